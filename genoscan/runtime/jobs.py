"""Checkpoints and shards, which are one mechanism: the results of durable passes are stored unit by unit.

Whatever precedes a pass is repeated, and is deterministic. So a resumed run, or a merge, is the same command run again,
with stored results in place of computed ones.
"""

import heapq
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any, Protocol

from genoscan.runtime.executor import Item, Pass, Result, Runtime
from genoscan.runtime.log import counted, log

# Quicker runs write no checkpoint, and slower ones repeat no more than this much work.
CHECKPOINT_AFTER_SECONDS = 1.0
# A pass's place among the run's, and a unit's number in it.
Key = tuple[str, int]
# Runs a pass somewhere, and yields its results in order.
Compute = Callable[[Pass[Any, Any], Runtime], Iterator[Any]]


class Unfinished(Exception):
    """A shard has done its share of a pass, or a dry run has timed one. What follows needs the whole result."""


class Store(Protocol):
    def __contains__(self, key: Key) -> bool: ...

    def load(self, key: Key) -> Any: ...

    def save(self, key: Key, result: Any) -> None: ...


def in_threads(work: Pass[Any, Result], runtime: Runtime) -> Iterator[Result]:
    return runtime.in_threads(work.task, work.units, work.unit_memory)


class Passes:
    """Names a run's passes, alike whether or not those before them were finished."""

    def __init__(self) -> None:
        self._place = [0]

    def next_name(self) -> str:
        self._place[-1] += 1
        return ".".join(map(str, self._place))

    def each(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        self.next_name()
        outer, results, unfinished = self._place, [], False
        for number, item in enumerate(items):
            self._place = [*outer, number, 0]
            try:
                results.append(action(item))
            except Unfinished:
                unfinished = True
        self._place = outer
        if unfinished:
            raise Unfinished
        return results


@dataclass(frozen=True)
class Shard:
    number: int  # from 1
    count: int

    def own(self, units: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Each unit goes to the shard with the least so far. That mixes the genome's easy and hard stretches."""
        loads = [(0, number) for number in range(1, self.count + 1)]
        for place, unit in enumerate(units):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + max(unit.size, 1), number))
            if number == self.number:
                yield place, unit


class StoredJob(Passes):
    """Computes what `store` lacks."""

    def __init__(self, store: Store | None, compute: Compute = in_threads, shard: Shard | None = None) -> None:
        super().__init__()
        self._store, self._compute, self._shard = store, compute, shard
        self._saving_from = float("inf")

    def run(self, work: Pass[Any, Result], runtime: Runtime) -> Iterator[Result]:
        name, store, shard, reused = self.next_name(), self._store, self._shard, 0
        self._saving_from = min(self._saving_from, 0 if shard else time.monotonic() + CHECKPOINT_AFTER_SECONDS)
        units = shard.own(work.units) if shard else enumerate(work.units)
        ahead, behind = tee(
            (place, unit.size, None if store and (name, place) in store else unit) for place, unit in units
        )
        computed = self._compute(replace(work, units=(unit for *_, unit in ahead if unit is not None)), runtime)
        total = work.total // shard.count if shard else work.total
        with closing(computed), runtime.progress(work.label, total) as advance:  # type: ignore[type-var]
            for place, size, unit in behind:
                if store and unit is None:
                    reused += 1
                    result: Any = None if shard else store.load((name, place))
                else:
                    result = next(computed)
                    if store and time.monotonic() >= self._saving_from:
                        store.save((name, place), result)
                advance(size)
                if not shard:
                    yield result
        if reused:
            log.info("%s: reused %s of earlier work.", work.label, counted(reused, "stored unit"))
        if shard:
            raise Unfinished

"""A dry run: each durable pass is counted, and timed on a few of its units."""

import math
import time
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Pass, Result, Runtime
from genoscan.runtime.jobs import Passes, Unfinished
from genoscan.runtime.log import counted, duration, log

SHARD_SECONDS = 3600
_SAMPLED_UNITS, _SAMPLING_SECONDS = 8, 2.0


class DryRun(Passes):
    def __init__(self) -> None:
        super().__init__()
        self._started = time.monotonic()
        self._sampling = self._seconds = 0.0
        self._memory = self._most_units = 0

    def run(self, work: Pass[Any, Result], runtime: Runtime) -> Iterator[Result]:
        # Like a real pass, it starts when its first result is asked for.
        yield from ()
        started, workers = time.monotonic(), runtime.workers(work.unit_memory)
        # Every `stride`-th unit is kept, and the stride doubles when there are too many.
        sample, stride, count, total = [], 1, 0, 0
        for unit in work.units:
            if count % stride == 0:
                sample.append(unit)
            if len(sample) > 2 * _SAMPLED_UNITS:
                sample, stride = sample[::2], 2 * stride
            count, total = count + 1, total + unit.size
        seconds = total * _seconds_per_size(work, sample) / max(min(workers, count), 1)
        log.info(
            "%s: %s, of size %s in all; about %s.",
            work.label,
            counted(count, "work unit"),
            f"{total:,}",
            duration(seconds),
        )
        self._memory = max(self._memory, max(BASE_MEMORY, runtime.held()) + workers * work.unit_memory)
        self._seconds, self._most_units = self._seconds + seconds, max(self._most_units, count)
        self._sampling += time.monotonic() - started
        raise Unfinished

    def report(self, runtime: Runtime) -> None:
        preparing = time.monotonic() - self._started - self._sampling
        shards = max(min(math.ceil(self._seconds / max(SHARD_SECONDS, 10 * preparing)), self._most_units), 1)
        log.info(
            "Expected time: %s on %s, after %s of preparation, which each shard repeats.",
            duration(self._seconds),
            counted(runtime.threads, "thread"),
            duration(preparing),
        )
        log.info("Expected memory: up to %s MiB.", f"{max(self._memory, BASE_MEMORY, runtime.held()) // MIB + 1:,}")
        each = duration(preparing + self._seconds / shards)
        log.info("Suggested shards: %d (--parallel K %d), of about %s each. Nothing was written.", shards, shards, each)


def _seconds_per_size(work: Pass[Any, Any], sample: list[Any]) -> float:
    """The first unit also loads the kernels, so it counts only if there is no time for another."""
    timings, deadline = [], time.monotonic() + _SAMPLING_SECONDS
    with threadpool_limits(1):
        for unit in sample[:1] + sample[::2] + sample[1::2]:
            start = time.monotonic()
            work.task(unit)
            timings.append((time.monotonic() - start, unit.size))
            if time.monotonic() > deadline and (len(timings) > 1 or timings[0][0] > 60):
                break
    timings = timings[1:] or timings
    return sum(seconds for seconds, _ in timings) / max(sum(size for _, size in timings), 1)

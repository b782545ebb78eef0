"""Runs an analysis's work units, and hands back their results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

from genoscan.errors import InputError
from genoscan.runtime.budget import MIB, allocated_memory, allocated_threads

# Python, the libraries, compiled kernels and file buffers.
BASE_MEMORY = 300 * MIB


class WorkUnit(Protocol):
    @property
    def size(self) -> int:
        """How much work this is, in the things that progress counts."""


Unit = TypeVar("Unit", bound=WorkUnit)
Result = TypeVar("Result")
# Called with a label and a total; the context gives a function that advances by an amount.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


def no_progress(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda amount: None)


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """The resources of one run. Results never depend on them. `memory` is in bytes."""

    threads: int = field(default_factory=allocated_threads)
    memory: int = field(default_factory=allocated_memory)
    progress: Progress = no_progress

    def workers(self, unit_memory: int) -> int:
        """How many units that need `unit_memory` bytes each can run at once."""
        if self.memory < BASE_MEMORY + unit_memory:
            needed = -(-(BASE_MEMORY + unit_memory) // MIB)
            raise InputError(
                f"This analysis needs about {needed:,} MiB but has {self.memory // MIB:,}. Raise --memory."
            )
        return min(self.threads, (self.memory - BASE_MEMORY) // max(unit_memory, 1))

    def map(
        self,
        task: Callable[[Unit], Result],
        units: Iterable[Unit],
        *,
        label: str,
        total: int,
        unit_memory: int,
    ) -> Iterator[Result]:
        """Only a few units are in flight, so a slow consumer does not make results pile up."""
        workers = self.workers(unit_memory)
        pending: deque[tuple[int, Future[Result]]] = deque()
        pool = ThreadPoolExecutor(workers)

        def oldest() -> Result:
            size, future = pending.popleft()
            result = future.result()
            advance(size)
            return result

        # Units are the parallelism; threads inside BLAS would only compete with them.
        with threadpool_limits(1), self.progress(label, total) as advance:
            try:
                for unit in units:
                    pending.append((unit.size, pool.submit(task, unit)))
                    if len(pending) > 2 * workers:
                        yield oldest()
                while pending:
                    yield oldest()
            finally:
                pool.shutdown(cancel_futures=True)

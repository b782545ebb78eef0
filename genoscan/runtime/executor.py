"""Runs an analysis's work units, and hands back their results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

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
Item = TypeVar("Item")
Result = TypeVar("Result")
# Called with a label and a total; the context gives a function that advances by an amount.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


def no_progress(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda amount: None)


@dataclass(frozen=True)
class Pass(Generic[Unit, Result]):
    """A task, and the units to run it on. `total` is the sum of their sizes."""

    task: Callable[[Unit], Result]
    units: Iterable[Unit]
    label: str
    total: int
    unit_memory: int


class Job(Protocol):
    """Decides what becomes of a run's durable passes: checkpoints, a shard, other machines, or an estimate."""

    def run(self, work: Pass[Any, Result], runtime: "Runtime") -> Iterator[Result]: ...

    def each(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]: ...


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """The resources of one run. Results never depend on them. `memory` is in bytes, of which `held` are in use."""

    threads: int = field(default_factory=allocated_threads)
    memory: int = field(default_factory=allocated_memory)
    progress: Progress = no_progress
    held: Callable[[], int] = int
    job: Job | None = None

    def __reduce__(self) -> tuple[type["Runtime"], tuple[()]]:
        """Resources do not travel with a task: another process has its own."""
        return Runtime, ()

    def workers(self, unit_memory: int) -> int:
        """How many units that need `unit_memory` bytes each can run at once."""
        base = max(BASE_MEMORY, self.held())
        if self.memory < base + unit_memory:
            needed = -(-(base + unit_memory) // MIB)
            raise InputError(
                f"This analysis needs about {needed:,} MiB but has {self.memory // MIB:,}. Raise --memory."
            )
        return min(self.threads, (self.memory - base) // max(unit_memory, 1))

    def map(
        self,
        task: Callable[[Unit], Result],
        units: Iterable[Unit],
        *,
        label: str,
        total: int,
        unit_memory: int,
        durable: bool = False,
    ) -> Iterator[Result]:
        """A `durable` pass may be stored, split or sent elsewhere. Its units must depend on the input alone, its
        task must pickle and change nothing, and its results must be plain data. A shard ends after its first."""
        work = Pass(task, units, label, total, unit_memory)
        return self.job.run(work, self) if durable and self.job else self._counted(work)

    def each(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Actions that need nothing of one another, so that a shard can do its share of every one."""
        return self.job.each(action, items) if self.job else [action(item) for item in items]

    def in_threads(self, task: Callable[[Item], Result], items: Iterable[Item], unit_memory: int) -> Iterator[Result]:
        """Only a few items are in flight, so a slow consumer does not make results pile up."""
        workers = self.workers(unit_memory)
        pending: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(workers)
        interrupted = False
        # Units are the parallelism; threads inside BLAS would only compete with them.
        with threadpool_limits(1):
            try:
                for item in items:
                    pending.append(pool.submit(task, item))
                    if len(pending) > 2 * workers:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            except KeyboardInterrupt:
                interrupted = True
                raise
            finally:
                pool.shutdown(wait=not interrupted, cancel_futures=True)

    def _counted(self, work: Pass[Unit, Result]) -> Iterator[Result]:
        with self.progress(work.label, work.total) as advance:
            for size, result in self.in_threads(
                lambda unit: (unit.size, work.task(unit)), work.units, work.unit_memory
            ):
                advance(size)
                yield result

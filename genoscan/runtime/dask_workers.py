"""Runs a durable pass on a Dask cluster. Tasks carry the names of files, which the workers read themselves."""

import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from genoscan import __version__
from genoscan.errors import InputError
from genoscan.runtime.executor import Pass, Result, Runtime
from genoscan.runtime.log import counted, log

# Units go out in batches of about this length, beside which the scheduler's millisecond a task is nothing.
_BATCH_SECONDS, _BATCH_BYTES = 1.0, 32 << 20
_RECOUNT_SECONDS = 5.0
_loading = Lock()
_loaded: dict[str, Callable[[Any], Any]] = {}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A worker has its own working folder."""
        return (Path, (str(value.absolute()),)) if isinstance(value, Path) else super().reducer_override(value)


def _pickled(value: Any) -> bytes:
    buffer = BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


@cache
def _prepare_worker() -> None:
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)

    threadpool_limits(1)


def _run_batch(version: str, name: str, task: bytes, units: bytes) -> tuple[bytes, float]:
    """On a worker: the pickled results, and the seconds they took."""
    if version != __version__:
        raise InputError(f"A worker has genoscan {__version__}, not {version}. Install one version everywhere.")
    with _loading:
        _prepare_worker()
        if name not in _loaded:
            _loaded.clear()
            _loaded[name] = pickle.loads(task)
        function = _loaded[name]
    start = time.monotonic()
    return pickle.dumps([function(unit) for unit in pickle.loads(units)]), time.monotonic() - start


class DaskWorkers:
    """`connect` is called only when there is something to compute, and gives the same client each time."""

    def __init__(self, connect: Callable[[], Client]) -> None:
        self._connect = connect
        self._threads, self._counted_at = 0, -_RECOUNT_SECONDS

    def __call__(self, work: Pass[Any, Result], runtime: Runtime) -> Iterator[Result]:
        client, name, units = self._connect(), f"genoscan-{uuid.uuid4().hex}", iter(work.units)
        # As a task's result, unlike scattered data, it can be made again when the workers that hold it die.
        task = client.submit(bytes, _pickled(work.task), key=name)
        pending: deque[Any] = deque()
        size, sent = 1, 0
        while True:
            while len(pending) < 3 * self._thread_count(client) and (batch := list(islice(units, size))):
                sent += 1
                arguments = __version__, name, task, _pickled(batch)
                pending.append(client.submit(_run_batch, *arguments, key=f"{name}-{sent}", priority=-sent))
            if not pending:
                return
            try:
                data, seconds = client.gather(pending.popleft(), direct=True)
            except KilledWorker:
                raise OSError("Workers keep dying on one unit. Give them more memory, or fewer threads") from None
            except CancelledError:
                raise OSError("Lost the Dask scheduler. Run the same command again to resume") from None
            results = pickle.loads(data)
            room = min(_BATCH_SECONDS / max(seconds, 1e-6), _BATCH_BYTES / len(data), 4)
            size = max(int(room * len(results)), 1)
            yield from results

    def _thread_count(self, client: Client) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS or not self._threads:
            threads = sum(client.nthreads().values())
            if threads != self._threads or self._counted_at < 0:
                log.info(f"Dask has {counted(threads, 'worker thread')}." if threads else "Waiting for Dask workers.")
            self._threads, self._counted_at = threads, time.monotonic()
        return max(self._threads, 1)

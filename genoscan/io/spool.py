"""Private temporary storage for what can be read only once, or only slowly."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from genoscan.data.variants import split_indices
from genoscan.runtime.arrays import Array, Integers

# Reading through a gap this long is quicker than starting another read.
_SKIPPED_BYTES = 4096
_TABLE_ROWS = 1 << 15


class Spool:
    """A file with no name, so that nothing is left of it however the process ends.

    On Linux it can be pickled for another process of this user and machine, while the original lives.
    """

    _new_path: ClassVar[Callable[[], Path] | None] = None

    def __init__(self) -> None:
        self._path = Spool._new_path() if Spool._new_path else None
        if self._path:
            self._adopt(os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600))
        else:
            with tempfile.TemporaryFile() as file:
                self._adopt(os.dup(file.fileno()))

    @classmethod
    @contextmanager
    def shared(cls, name: Callable[[], Path]) -> Iterator[None]:
        """Meanwhile spools have names, by which workers on other machines can read them."""
        paths: list[Path] = []

        def new_path() -> Path:
            paths.append(name().absolute())
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            return paths[-1]

        cls._new_path = new_path
        try:
            yield
        finally:
            cls._new_path = None
            for path in paths:
                path.unlink(missing_ok=True)

    def _adopt(self, descriptor: int) -> None:
        self._descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)

    def __getstate__(self) -> tuple[Path, int]:
        # This flushes a network file system's cache.
        if self._path:
            os.fsync(self._descriptor)
        return self._path or Path(f"/proc/{os.getpid()}/fd/{self._descriptor}"), os.fstat(self._descriptor).st_ino

    def __setstate__(self, state: tuple[Path, int]) -> None:
        self._path = state[0]
        self._adopt(os.open(state[0], os.O_RDONLY))
        if os.fstat(self._descriptor).st_ino != state[1]:
            raise OSError("The temporary data no longer exist")

    def append(self, data: Array) -> int:
        """Returns where the data start."""
        start, left = os.fstat(self._descriptor).st_size, data.reshape(-1).view(np.uint8)
        try:
            while len(left):
                left = left[os.write(self._descriptor, left.data) :]
        except OSError as error:
            problem = f"{error.strerror} in {tempfile.gettempdir()}. Set TMPDIR to a folder with more room"
            raise OSError(error.errno, problem) from None
        return start

    def read_into(self, data: Array, offset: int) -> None:
        left = data.reshape(-1).view(np.uint8)
        while len(left):
            if not (count := os.preadv(self._descriptor, [left.data], offset)):
                raise OSError("The temporary data were cut short")
            left, offset = left[count:], offset + count


class SpooledRows:
    """An array that grows by rows. Several may share a spool."""

    def __init__(self, spool: Spool, width: int, dtype: Any) -> None:
        self._spool, self._width, self._dtype = spool, width, dtype
        self._row_bytes = width * np.dtype(dtype).itemsize
        self._starts = [0]
        self._offsets: list[int] = []

    def append(self, rows: Array) -> None:
        if len(rows):
            self._offsets.append(self._spool.append(rows))
            self._starts.append(self._starts[-1] + len(rows))

    def read(self, indices: Integers) -> Array:
        rows, done = np.empty((len(indices), self._width), self._dtype), 0
        for number, own in split_indices(indices, self._starts):
            gaps = np.diff(own, prepend=own[:1]) - 1
            firsts = np.flatnonzero((gaps < 0) | (gaps * self._row_bytes > _SKIPPED_BYTES))
            for start, stop in pairwise([*firsts.tolist(), len(own)]):
                self._read_run(self._offsets[number], own[start:stop], rows[done + start : done + stop])
            done += len(own)
        return rows

    def _read_run(self, offset: int, indices: Integers, rows: Array) -> None:
        first, last = int(indices[0]), int(indices[-1])
        span = rows if last - first < len(rows) else np.empty((last + 1 - first, self._width), self._dtype)
        self._spool.read_into(span, offset + first * self._row_bytes)
        if span is not rows:
            rows[:] = span[indices - first]


class SpooledTable:
    """A table that grows by rows. Call `flush` after the last."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._starts = spool, [0]
        self._places: list[tuple[int, int]] = []
        self._held: list[pl.DataFrame] = []
        self._held_rows = 0

    def append(self, table: pl.DataFrame) -> None:
        self._held.append(table)
        self._held_rows += table.height
        if self._held_rows >= _TABLE_ROWS:
            self.flush()

    def flush(self) -> None:
        if self._held:
            buffer = BytesIO()
            pl.concat(self._held, rechunk=True).write_ipc(buffer, compression="lz4")
            self._places.append((self._spool.append(np.frombuffer(buffer.getvalue(), np.uint8)), buffer.tell()))
            self._starts.append(self._starts[-1] + self._held_rows)
            self._held, self._held_rows = [], 0

    def read(self, indices: Integers) -> pl.DataFrame:
        parts = split_indices(indices, self._starts)
        return pl.concat(_load(weakref.ref(self._spool), *self._places[number])[own] for number, own in parts)


@lru_cache(maxsize=4)
def _load(spool: Any, offset: int, size: int) -> pl.DataFrame:
    """The reference is weak so that this cache does not keep a spool's disk space in use."""
    data = np.empty(size, np.uint8)
    spool().read_into(data, offset)
    return pl.read_ipc(data.tobytes())

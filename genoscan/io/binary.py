"""Reading the fields of a binary file, none of which may reach past its end."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers


class Cursor:
    """`order` is "<" or ">". Every size that the file declares is checked before anything is allocated."""

    def __init__(self, data: bytes | bytearray, path: Path, order: str) -> None:
        self._data, self._path, self._order = memoryview(data), path, order
        self.place = 0

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self._path}: {cause}, so the file is damaged or cut short. Copy it again.")

    def take(self, size: int) -> memoryview:
        if size < 0 or self.place + size > len(self._data):
            raise self.damaged(f"{size:,} bytes are declared at byte {self.place:,} of {len(self._data):,}")
        self.place += size
        return self._data[self.place - size : self.place]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(self._order + layout, self.take(struct.calcsize(self._order + layout)))

    def count(self) -> int:
        return self.numbers("I")[0]

    def string(self, character_size: int = 1) -> bytes:
        """Bytes that follow their number of characters."""
        return bytes(self.take(character_size * self.count()))

    def array(self, dtype: Any, count: int) -> Array:
        return np.frombuffer(self.take(np.dtype(dtype).itemsize * count), dtype)

    def check_room(self, size: float) -> None:
        if size > len(self._data):
            raise self.damaged(f"{size:,.0f} bytes of records are declared in a file of {len(self._data):,}")

    def gather(self, dtype: Any, places: Integers) -> Array:
        """The records that start at these bytes."""
        size = np.dtype(dtype).itemsize
        self.check_room(places.max(initial=0) + size)
        everywhere: Array = np.ndarray((len(self._data) - size + 1,), f"V{size}", self._data, strides=(1,))
        records: Array = everywhere[places].view(dtype)
        return records

"""Stored work units: a run's checkpoint, which is renamed to become a finished shard.

After a signature come records, each with its lengths and a checksum, so one that a kill cut short is recognised.
"""

import os
import struct
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from genoscan.errors import InputError
from genoscan.io.outputs import lock
from genoscan.io.plain_data import decode, encode
from genoscan.runtime.jobs import Key
from genoscan.runtime.log import log

SIGNATURE = b"genoscan units 1\n"
# The unit's number, the lengths of the pass's name and of the data, whether those are compressed, and the checksum.
_RECORD = struct.Struct("<QHQ?I")
# Small results are mostly column names, which compress well. Large ones would take too long.
_COMPRESSED_BELOW = 1 << 14
HEADER: Key = ("header", 0)
END: Key = ("end", 0)
_OWNER: Key = ("owner", 0)


class Journal:
    """The intact records of a file, up to the first that is not."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self._descriptor = path, descriptor
        self.places: dict[Key, tuple[int, int, bool]] = {}
        self.end = 0
        if os.pread(descriptor, len(SIGNATURE), 0) == SIGNATURE:
            self.end = len(SIGNATURE)
            self.places.update(self._scan(os.fstat(descriptor).st_size))

    def _scan(self, file_size: int) -> Iterator[tuple[Key, tuple[int, int, bool]]]:
        while self.end + _RECORD.size <= file_size:
            head = os.pread(self._descriptor, _RECORD.size, self.end)
            number, name_size, size, compressed, checksum = _RECORD.unpack(head)
            start = self.end + _RECORD.size
            if start + name_size + size > file_size:
                return
            body = os.pread(self._descriptor, name_size + size, start)
            if zlib.crc32(body, zlib.crc32(head[:-4])) != checksum:
                return
            self.end = start + len(body)
            yield (body[:name_size].decode(), number), (start + name_size, size, compressed)

    def load(self, key: Key) -> Any:
        start, size, compressed = self.places[key]
        data = os.pread(self._descriptor, size, start)
        return decode(zlib.decompress(data) if compressed else data)

    def append(self, key: Key, value: Any) -> None:
        data, name = encode(value), key[0].encode()
        if compressed := len(data) < _COMPRESSED_BELOW:
            data = zlib.compress(data, 1)
        head = _RECORD.pack(key[1], len(name), len(data), compressed, 0)[:-4]
        checksum = zlib.crc32(data, zlib.crc32(head + name)).to_bytes(4, "little")
        left = memoryview(b"".join([b"" if self.end else SIGNATURE, head, checksum, name, data]))
        while len(left):
            written = os.pwrite(self._descriptor, left, self.end)
            left, self.end = left[written:], self.end + written

    def truncate(self) -> None:
        os.ftruncate(self._descriptor, self.end)

    def close(self) -> None:
        os.close(self._descriptor)


class Checkpoint:
    """One run's journal. It is locked while the run lives, and made only when there is something to store.

    `describe` gives the header, which a journal must match to be resumed. It may be slow, so is called only if needed.
    `token` is in the names of the run's temporary files, which the next run removes. A run goes on without a checkpoint
    that it cannot write, unless that is `required`.
    """

    def __init__(self, path: Path, describe: Callable[[], dict[str, Any]], token: str, *, required: bool) -> None:
        self.path, self._describe, self._token, self._required = path, describe, token, required
        self._journal: Journal | None = None
        self._stored: set[Key] = set()
        self._unwritten_header: dict[str, Any] | None = None
        self._writable = True
        if required or path.exists():
            self._attempt(self._open)

    def __contains__(self, key: Key) -> bool:
        return key in self._stored

    def load(self, key: Key) -> Any:
        assert self._journal
        return self._journal.load(key)

    def save(self, key: Key, result: Any) -> None:
        if self._writable and not self._journal:
            self._attempt(self._open)
        if self._writable and (journal := self._journal):
            self._attempt(lambda: self._append(journal, key, result))

    def finish_as(self, path: Path) -> None:
        self.save(END, None)
        self.path.replace(path)
        self.close()

    def remove(self) -> None:
        if self._journal:
            self.path.unlink(missing_ok=True)
        self.close()

    def close(self) -> None:
        if self._journal:
            self._journal.close()
        self._journal, self._writable = None, False

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except BlockingIOError:
            if self._required:
                raise InputError(f"{self.path} is in use: this shard is already running. Let it finish.") from None
            log.warning("Another run is using %s, so this one cannot be resumed.", self.path)
            self._writable = False
        except OSError as error:
            if self._required:
                raise
            log.warning("Cannot write %s: %s. This run goes on without it.", self.path, error.strerror)
            self._writable = False
            if self._journal and not self._stored:
                self.remove()

    def _open(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            lock(descriptor, wait=False)
            # Its last owner may have renamed or removed it since it was opened.
            if not (self.path.exists() and os.path.samestat(self.path.stat(), os.fstat(descriptor))):
                raise BlockingIOError
        except OSError:
            os.close(descriptor)
            raise
        journal, header = Journal(self.path, descriptor), self._describe()
        self._journal = journal
        if _OWNER in journal.places:
            for leftover in self.path.parent.glob(f".genoscan-{uuid.UUID(journal.load(_OWNER)).hex}-*.partial"):
                leftover.unlink(missing_ok=True)
        if HEADER in journal.places and journal.load(HEADER)["identity"] == header["identity"]:
            log.info("Resuming from the checkpoint %s.", self.path)
            self._stored = set(journal.places)
        elif journal.end:
            log.info("Inputs or options have changed since the checkpoint %s, so this run starts afresh.", self.path)
            # The change may be a slip that stops this run, so the old units stay until there is a new one.
            journal.end, self._unwritten_header = 0, header
            return
        self._claim(journal, header)

    def _claim(self, journal: Journal, header: dict[str, Any]) -> None:
        journal.truncate()
        journal.append(HEADER, header)
        journal.append(_OWNER, self._token)

    def _append(self, journal: Journal, key: Key, result: Any) -> None:
        if self._unwritten_header:
            self._claim(journal, self._unwritten_header)
            self._unwritten_header = None
        journal.append(key, result)

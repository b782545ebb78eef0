"""A file's bytes as a stream of pieces, whether it is plain, gzipped or bgzipped. BGZF is inflated on all threads."""

import os
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Semaphore
from typing import BinaryIO, cast

import deflate

from genoscan.errors import InputError
from genoscan.io.text import GZIP_MAGIC
from genoscan.runtime.executor import Runtime

EOF_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_HEADER_BYTES, _MAX_BLOCK_BYTES = 18, 1 << 16
# As in bgzip: even data that do not shrink then fit a block.
_WRITTEN_BYTES = 0xFF00
_UNIT_BYTES = 4 << 20
_UNIT_BLOCKS = _UNIT_BYTES // _MAX_BLOCK_BYTES
_WHOLE = slice(0, None)
# An index's virtual offsets: a block's place in the file, shifted up 16 bits, plus a place in its contents.
Span = tuple[int, int]


@dataclass
class _Unit:
    """`size` bytes of the file: BGZF blocks, each with the part of it that is wanted, or `ready` contents."""

    size: int = 0
    blocks: list[tuple[bytes, slice]] = field(default_factory=list)
    ready: bytes = b""


class ByteStream:
    """`slots` is taken for each piece of work, so that this and its consumer together keep to the run's threads."""

    def __init__(self, file: BinaryIO, path: Path, runtime: Runtime, slots: Semaphore) -> None:
        self._file, self._path, self._runtime, self._slots = file, path, runtime, slots
        self._size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        self._head = file.read(_HEADER_BYTES)
        self.is_bgzf = _is_block(self._head)
        if self.is_bgzf and self._size:
            self._check_end(os.pread(file.fileno(), len(EOF_BLOCK), max(self._size - len(EOF_BLOCK), 0)))

    def whole(self) -> Generator[bytes, None, None]:
        if self.is_bgzf:
            return self._pieces(_in_units(self._all_blocks()), self._size)
        raw = chain([self._head], iter(partial(self._file.read, _UNIT_BYTES), b""))
        if self._head.startswith(GZIP_MAGIC):
            return self._pieces(self._gunzip(raw), self._size)
        return self._pieces((_Unit(len(data), ready=data) for data in raw), self._size)

    def spans(self, spans: Sequence[Span], last: int) -> Generator[bytes, None, None]:
        """Parts of a BGZF file, whose index has the records end at `last`. Close the stream from `whole` first."""
        # Copying or touching an old index makes it look new, so its date is not enough.
        end = self._size * _MAX_BLOCK_BYTES
        after = (self._inflate(_Unit(blocks=[block]))[0] for block in self._blocks_in((last, end)))
        if last > end or (last and any(data.strip() for data in after)):
            raise self._misfit()
        blocks = chain.from_iterable(map(self._blocks_in, spans))
        return self._pieces(_in_units(blocks), sum((end >> 16) - (start >> 16) for start, end in spans))

    def _pieces(self, units: Iterator[_Unit], total: int) -> Generator[bytes, None, None]:
        label = f"Reading {self._path.name}"
        for pieces in self._runtime.map(self._inflate, units, label=label, total=total, unit_memory=8 * _UNIT_BYTES):
            yield from pieces

    def _inflate(self, unit: _Unit) -> list[bytes]:
        with self._slots:
            try:
                inflated = [(deflate.gzip_decompress(block), part) for block, part in unit.blocks]
            except (deflate.DeflateError, ValueError):
                raise self._damaged() from None
        # These are bytearrays, which a slice or a conversion would copy.
        return [cast(bytes, data if part == _WHOLE else data[part]) for data, part in inflated] or [unit.ready]

    def _all_blocks(self) -> Iterator[tuple[bytes, slice]]:
        header, block = self._head, b""
        while header:
            block = self._read_block(header)
            yield block, _WHOLE
            header = self._file.read(_HEADER_BYTES)
        self._check_end(block)

    def _blocks_in(self, span: Span) -> Iterator[tuple[bytes, slice]]:
        (offset, skip), (last, stop) = (divmod(virtual, _MAX_BLOCK_BYTES) for virtual in span)
        self._file.seek(min(offset, self._size))
        while (offset, skip) < (last, stop):
            header = self._file.read(_HEADER_BYTES)
            if not _is_block(header):
                raise self._misfit()
            block = self._read_block(header)
            yield block, slice(skip, stop if offset == last else None)
            offset, skip = offset + len(block), 0

    def _read_block(self, header: bytes) -> bytes:
        size = int.from_bytes(header[16:], "little") + 1
        if not _is_block(header) or size < len(EOF_BLOCK):
            raise self._damaged()
        block = header + self._file.read(size - _HEADER_BYTES)
        if len(block) < size or int.from_bytes(block[-4:], "little") > _MAX_BLOCK_BYTES:
            raise self._damaged()
        return block

    def _gunzip(self, raw: Iterator[bytes]) -> Iterator[_Unit]:
        inflater = zlib.decompressobj(wbits=31)
        for data in raw:
            yield _Unit(len(data))
            while data:
                if inflater.eof:
                    inflater = zlib.decompressobj(wbits=31)
                try:
                    yield _Unit(ready=inflater.decompress(data, _UNIT_BYTES))
                except zlib.error:
                    raise self._damaged() from None
                data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        if not inflater.eof:
            raise self._damaged()

    def _check_end(self, last: bytes) -> None:
        if last != EOF_BLOCK:
            raise InputError(f"{self._path}: bgzip's end-of-file block is absent, so it is cut short. Copy it again.")

    def _misfit(self) -> InputError:
        return InputError(f"{self._path}: its index does not fit it. Run bcftools index --force on it.")

    def _damaged(self) -> InputError:
        return InputError(f"{self._path}: the compressed data are damaged or cut short. Copy the file again.")


def compress(data: bytes) -> bytes:
    """BGZF blocks, at the fastest level. A file ends with EOF_BLOCK."""
    blocks = []
    for start in range(0, len(data), _WRITTEN_BYTES):
        # What follows gzip's plain header is the deflated data, their checksum and their length.
        rest = deflate.gzip_compress(data[start : start + _WRITTEN_BYTES], 1)[10:]
        blocks += [EOF_BLOCK[:16], (_HEADER_BYTES + len(rest) - 1).to_bytes(2, "little"), bytes(rest)]
    return b"".join(blocks)


def write_bgzf(file: BinaryIO, parts: Iterable[bytes]) -> None:
    """A whole file, from parts that may be much smaller than a block."""
    held = bytearray()
    for part in parts:
        held += part
        if len(held) >= _UNIT_BYTES:
            file.write(compress(bytes(held)))
            held.clear()
    file.write(compress(bytes(held)) + EOF_BLOCK)


def _is_block(header: bytes) -> bool:
    return len(header) == _HEADER_BYTES and header[:4] == EOF_BLOCK[:4] and header[10:16] == EOF_BLOCK[10:16]


def _in_units(blocks: Iterator[tuple[bytes, slice]]) -> Iterator[_Unit]:
    unit = _Unit()
    for block in blocks:
        unit.size += len(block[0])
        unit.blocks.append(block)
        if len(unit.blocks) == _UNIT_BLOCKS:
            yield unit
            unit = _Unit()
    yield unit

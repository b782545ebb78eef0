"""Reading a text file's characters."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import numpy as np
from isal import igzip, isal_zlib

from genoscan.errors import InputError

MAX_TEXT_BYTES = 2 << 30
GZIP_MAGIC = b"\x1f\x8b"
_NOT_TEXT = "this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."


def read_text(path: Path) -> str:
    """The whole of a UTF-8 file, gzipped or not, with any line ending turned into a newline."""
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    """The whole of a file, gzipped or not, whatever its name says."""
    too_large = InputError(f"{path}: tables are limited to {MAX_TEXT_BYTES >> 30} GiB of text. Keep fewer columns.")
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise too_large
    blocks = []
    # A plain file is one block, which is then not copied.
    for block in read_blocks(path, max(size, 1 << 24)):
        blocks.append(block)
        if sum(map(len, blocks)) > MAX_TEXT_BYTES:
            raise too_large
    return b"".join(blocks)


def read_blocks(path: Path, size: int) -> Iterator[bytes]:
    """A file's bytes, gzipped or not, in blocks that end with a line unless it is longer than a block."""
    with open_bytes(path) as stream:
        while block := stream.read(size):
            yield block + stream.readline(size)


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        try:
            yield cast(BinaryIO, igzip.IGzipFile(fileobj=file)) if file.peek(2)[:2] == GZIP_MAGIC else file
        except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:
            raise InputError(f"{path}: the compressed data are damaged or cut short ({error}).") from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_bytes(path) as stream:
        try:
            yield TextIOWrapper(stream, encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path}: {_NOT_TEXT}") from None


def count_byte(data: bytes, character: str) -> int:
    """Several times faster than `bytes.count`, and lets other threads run."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def decode(data: bytes | bytearray, path: Path, first_line: int = 1) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        bad = error.start
    else:
        if (bad := data.find(b"\0")) < 0:
            return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    line = first_line + data.count(b"\n", 0, bad)
    raise InputError(f"{path}, line {line}: {_NOT_TEXT}")

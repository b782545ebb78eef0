"""Cuts the bytes of a VCF or BCF into its header and batches of whole records."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from genoscan.data.regions import BUILDS
from genoscan.data.variants import contig_name
from genoscan.errors import InputError

MAX_HEADER_BYTES = MAX_RECORD_BYTES = 256 << 20
BATCH_BYTES = 4 << 20
_BCF_MAGIC, _VCF_MAGIC = b"BCF\2", b"##fileformat=VCF"
_BCF_PREAMBLE, _BCF_FIXED_BYTES = 9, 24
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


@dataclass(frozen=True)
class Header:
    data: bytes
    is_bcf: bool
    sample_ids: list[str]

    @cached_property
    def _meta(self) -> bytes:
        return self.data[: self.data.rindex(b"\n#CHROM") + 1]

    def _declared(self, kinds: bytes) -> Iterator[dict[str, str]]:
        for line in re.findall(rb"\n##(?:%b)=<([^\n]*)>" % kinds, self._meta):
            yield dict(re.findall(r'\b(\w+)=("(?:\\.|[^"\\])*"|[^,]*)', line.decode(errors="replace")))

    def _numbered(self, kinds: bytes, numbers: dict[str, int]) -> dict[int, str]:
        """A BCF's records and index know names by number: that of IDX, or else the order of first appearance."""
        for one in self._declared(kinds):
            number = one.get("IDX", "")[:10]
            numbers.setdefault(one.get("ID", ""), int(number) if number.isdecimal() else len(numbers))
        return {number: name for name, number in numbers.items()}

    def contig_numbers(self) -> dict[int, str]:
        return self._numbered(b"contig", {})

    def format_numbers(self, *names: str) -> dict[int, str]:
        return {key: name for key, name in self._numbered(b"FILTER|INFO|FORMAT", {"PASS": 0}).items() if name in names}

    def bcf_without_samples(self) -> bytes:
        text = self._meta[_BCF_PREAMBLE:] + "\t".join(_COLUMNS[:-1]).encode() + b"\n\0"
        return self.data[:5] + len(text).to_bytes(4, "little") + text

    def build(self) -> str | None:
        """The human genome build, where the length of X shows it."""
        lengths = {
            contig.get("length") for contig in self._declared(b"contig") if contig_name(contig.get("ID", "")) == "X"
        }
        return next((name for name, build in BUILDS.items() if str(build.x_length) in lengths), None)


@dataclass(frozen=True)
class Records:
    """Whole records, in pieces that a worker joins."""

    pieces: list[bytes]
    # Progress is counted as the file is read, not here.
    size: int = 0


def read_header(pieces: Iterator[bytes], path: Path) -> tuple[Header, bytes]:
    """The header, and what was read past it."""
    data = bytearray()

    def read_more() -> None:
        if len(data) > MAX_HEADER_BYTES:
            raise InputError(f"{path}: headers are limited to {MAX_HEADER_BYTES >> 20} MiB.")
        if (piece := next(pieces, None)) is None:
            raise InputError(f"{path}: the file is empty, or ends before the end of a VCF header's #CHROM line.")
        data.extend(piece)

    def find(wanted: bytes, start: int) -> int:
        while (found := data.find(wanted, start)) < 0:
            start = max(start, len(data) - len(wanted))
            read_more()
        return found

    while len(data) < len(_BYTE_ORDER_MARK + _VCF_MAGIC):
        read_more()
    if is_bcf := data.startswith(_BCF_MAGIC):
        end = _BCF_PREAMBLE + int.from_bytes(data[5:_BCF_PREAMBLE], "little")
        while len(data) < end:
            read_more()
        last_line = data[:end].rpartition(b"\n#CHROM")[2].rstrip(b"\0")
    elif data.removeprefix(_BYTE_ORDER_MARK).startswith(_VCF_MAGIC):
        start = find(b"\n#CHROM", 0) + len(b"\n#CHROM")
        end = find(b"\n", start) + 1
        last_line = data[start:end]
    else:
        raise InputError(f"{path}: this is neither a VCF, which starts with ##fileformat=VCF, nor a BCF.")
    return Header(bytes(data[:end]), is_bcf, _sample_ids(b"#CHROM" + last_line, path)), bytes(data[end:])


def _sample_ids(line: bytes, path: Path) -> list[str]:
    try:
        columns = line.rstrip(b"\r\n").decode().split("\t")
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: the #CHROM line is not UTF-8 text. Rename the samples with bcftools reheader."
        ) from None
    ids = columns[len(_COLUMNS) :]
    if columns[: len(_COLUMNS)] not in (_COLUMNS, _COLUMNS[:-1]) or "" in ids:
        raise InputError(f"{path}: the #CHROM line must have {' '.join(_COLUMNS)} and the samples, with tabs between.")
    if not ids:
        raise InputError(f"{path}: the file has no samples, so it holds no genotypes.")
    if len(set(ids)) < len(ids):
        repeated = Counter(ids).most_common(1)[0][0]
        raise InputError(f"{path}: sample {repeated[:100]!r} appears twice. Rename one with bcftools reheader.")
    return ids


def text_batches(pieces: Iterator[bytes], path: Path) -> Iterator[Records]:
    held: list[bytes] = []
    size = line_size = 0
    for piece in pieces:
        cut = piece.rfind(b"\n") + 1
        size, line_size = size + len(piece), len(piece) - cut + (0 if cut else line_size)
        if line_size > MAX_RECORD_BYTES:
            raise InputError(f"{path}: lines are limited to {MAX_RECORD_BYTES >> 20} MiB. Remove unused FORMAT fields.")
        if cut and size >= BATCH_BYTES:
            yield Records([*held, piece[:cut]])
            held, size, piece = [], line_size, piece[cut:]
        held.append(piece)
    if line_size:
        raise InputError(
            f"{path}: the last line has no line ending, so the file may be cut short. If it is whole, add one."
        )
    if size:
        yield Records(held)


def bcf_batches(pieces: Iterator[bytes], path: Path) -> Iterator[Records]:
    data, end = bytearray(), 0
    for piece in pieces:
        data += piece
        while end + 8 <= len(data):
            shared, individual = struct.unpack_from("<II", data, end)
            size = 8 + shared + individual
            if shared < _BCF_FIXED_BYTES or size > MAX_RECORD_BYTES:
                raise InputError(f"{path}: a record is damaged, or over the limit of {MAX_RECORD_BYTES >> 20} MiB.")
            if end + size > len(data):
                break
            end += size
        if end >= BATCH_BYTES:
            yield Records([bytes(memoryview(data)[:end])])
            data, end = data[end:], 0
    if end < len(data):
        raise InputError(f"{path}: the file ends inside a record, so it is cut short. Copy it again.")
    if data:
        yield Records([bytes(data)])

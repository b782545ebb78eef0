"""The .tbi and .csi indexes of bgzipped VCF and of BCF."""

import gzip
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from genoscan.data.regions import Region
from genoscan.errors import InputError
from genoscan.io.bgzf import Span
from genoscan.runtime.log import log

INDEX_SUFFIXES = (".csi", ".tbi")
_MAX_INDEX_BYTES = 1 << 30


def find_index(path: Path) -> Path | None:
    for index in (Path(f"{path}{suffix}") for suffix in INDEX_SUFFIXES):
        if index.is_file():
            # An index of an earlier version of the file could leave variants out unnoticed.
            if index.stat().st_mtime_ns >= path.stat().st_mtime_ns:
                return index
            log.warning("%s is older than its file, and is not used.", index)
    return None


def find_spans(
    index: Path, regions: Sequence[Region], contigs: dict[int, str], autosomes: int | None
) -> tuple[list[Span], int]:
    """The parts of the file that hold the regions' records, in order, and where the last record of all ends.

    `contigs` are a BCF's, by number.
    """
    spans, last = list[Span](), 0
    try:
        with gzip.open(index) as file:
            for offsets, wanted in _bins(file.read(_MAX_INDEX_BYTES), regions, contigs, autosomes):
                last = max((last, *offsets))
                if wanted:
                    spans += zip(offsets[::2], offsets[1::2], strict=True)
    except (EOFError, gzip.BadGzipFile, zlib.error, struct.error, ValueError):
        raise InputError(f"{index}: this index is damaged. Make it again with bcftools index --force.") from None
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged, last


def _bins(
    data: bytes, regions: Sequence[Region], contigs: dict[int, str], autosomes: int | None
) -> Iterator[tuple[tuple[int, ...], bool]]:
    """The starts and ends of each bin's chunks, and whether a region touches it."""
    offset = 4

    def take(layout: str) -> tuple[Any, ...]:
        nonlocal offset
        values = struct.unpack_from(f"<{layout}", data, offset)
        offset += struct.calcsize(f"<{layout}")
        return values

    if is_tbi := data.startswith(b"TBI\1"):
        shift, depth, (count, length) = 14, 5, take("I24xI")
        (names,) = take(f"{length}s")
    else:
        shift, depth, length = take("3I")
        extra, count = take(f"{length}sI")
        names = extra[28:]
        if not data.startswith(b"CSI\1") or shift + 3 * depth > 64:
            raise ValueError
    contigs = dict(enumerate(names.decode().split("\0"))) if names else contigs
    for contig in range(count):
        # Each level cuts its bins in eight. These are the first and last bins that a region touches in each.
        touched = [
            [(8**level - 1) // 7 + min(max(at - 1, 0) >> shift + 3 * (depth - level), 8**level - 1) for at in ends]
            for ends in ((one.start, one.end) for one in regions if one.is_on(contigs.get(contig, ""), autosomes))
            for level in range(depth + 1)
        ]
        for _ in range(*take("I")):
            number, chunks = take("II" if is_tbi else "I8xI")
            offsets = take(f"{2 * chunks}Q")
            # A bin past the last level holds counts.
            if number < (8 ** (depth + 1) - 1) // 7:
                yield offsets, any(first <= number <= last for first, last in touched)
        if is_tbi:
            take(f"{8 * take('I')[0]}x")

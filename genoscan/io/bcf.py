"""BCF records. cyvcf2 reads the sites. The samples' arrays are used where they lie, which is ten times faster."""

import ctypes
import struct
import tempfile
from collections.abc import Iterator

import numpy as np

from genoscan.io.vcf_stream import Header
from genoscan.runtime.arrays import Array

_TYPES = {1: "<i1", 2: "<i2", 3: "<i4", 5: "<f4", 7: "S1"}
# Where a record has its numbers of samples and of FORMAT fields, after its two lengths.
_COUNTS_AT, _COUNTS_END = 28, 32
_LONG = 15
Site = tuple[str, ...]


def read_records(header: Header, data: bytes) -> Iterator[tuple[Site, dict[str, Array]]]:
    """Each record's first seven fields, and any GT and DS as (samples, values). Damage raises a ValueError."""
    from cyvcf2 import cyvcf2

    # htslib would print its own errors. The cyvcf2 that runs on numpy 1 has no wrapper for this call.
    ctypes.CDLL(cyvcf2.__file__).hts_set_log_level(0)
    view, wanted = memoryview(data), header.format_numbers("GT", "DS")
    bounds = list(_find_records(data))
    # htslib never gets a user's file name, which it might take for a URL.
    with tempfile.TemporaryFile() as file:
        file.write(header.bcf_without_samples())
        for start, middle, _ in bounds:
            file.write(data[start : start + 4] + bytes(4) + data[start + 8 : start + _COUNTS_AT] + bytes(4))
            file.write(view[start + _COUNTS_END : middle])
        file.seek(0)
        try:
            reader = cyvcf2.VCF(f"/dev/fd/{file.fileno()}")
            for start, middle, end in bounds:
                one = next(reader)
                site = one.CHROM, str(one.POS), one.ID or ".", one.REF, ",".join(one.ALT) or ".", ".", one.FILTER or "."
                fields, samples = divmod(struct.unpack_from("<I", data, start + _COUNTS_AT)[0], 1 << 24)
                if fields and samples != len(header.sample_ids):
                    raise ValueError
                arrays = _read_fields(view[middle:end], fields, samples)
                yield site, {wanted[key]: values for key, values in arrays if key in wanted and values.nbytes}
        except MemoryError:
            raise
        except Exception as error:  # cyvcf2 raises this very class
            raise ValueError from error


def _find_records(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Where each starts, where its samples start, and where it ends."""
    start = 0
    while start < len(data):
        shared, individual = struct.unpack_from("<II", data, start)
        yield start, start + 8 + shared, (start := start + 8 + shared + individual)


def _read_fields(data: memoryview, count: int, samples: int) -> Iterator[tuple[int, Array]]:
    at = 0
    for _ in range(count):
        key, at = _read_integer(data, at)
        length, kind = divmod(data[at], 16)
        length, at = _read_integer(data, at + 1) if length == _LONG else (length, at + 1)
        if kind:
            values = np.frombuffer(data, _TYPES[kind], samples * length, at).reshape(samples, length)
            at += values.nbytes
            yield key, values
    if at != len(data):
        raise ValueError


def _read_integer(data: memoryview, at: int) -> tuple[int, int]:
    size = {0x11: 1, 0x12: 2, 0x13: 4}[data[at]]
    return int.from_bytes(data[at + 1 : at + 1 + size], "little"), at + 1 + size

"""Writes the CDF and probe_tab of a Mapping chip whose SNPs all have the same probes but for their sequences.

Both take a table with a row for each probe: ID, ALLELE (A or B), IS_PM, OFFSET, STRAND, BASE, SEQUENCE, X and Y.
"""

import struct
from typing import BinaryIO

import numpy as np
import polars as pl

from genoscan.data.probes import PROBE_LENGTH, Chip
from genoscan.errors import InputError
from genoscan.io.cdf import BINARY_MAGIC, CELL

_GENOTYPING = 2
_NAME_BYTES = 64
_MIDDLE = PROBE_LENGTH // 2
_UNIT = np.dtype([("type", "<u2"), ("direction", "u1"), ("counts", "<i4", 3), ("number", "<i4"), ("per_atom", "u1")])
_BLOCK = np.dtype(
    [("counts", "<i4", 2), ("per_atom", "u1"), ("direction", "u1"), ("ends", "<i4", 2), ("name", f"S{_NAME_BYTES}")]
)


def write_probe_tab(file: BinaryIO, probes: pl.DataFrame) -> None:
    """As in Affymetrix's files, there is no header and no mismatch probe."""
    rows = probes.filter("IS_PM").select("ID", "X", "Y", "OFFSET", "SEQUENCE", "STRAND", pl.lit("PM"), "BASE")
    file.write(rows.write_csv(separator="\t", include_header=False, quote_style="never").encode())


def write_cdf_header(file: BinaryIO, chip: Chip, ids: pl.Series, probes_per_snp: int) -> None:
    """Start a binary CDF, which `write_cdf_units` then fills in the order of `ids`."""
    if len(long := ids.filter(ids.str.len_bytes() >= _NAME_BYTES)):
        raise InputError(f"A CDF's names have at most {_NAME_BYTES - 1} bytes. Shorten the ID {long[0][:80]!r}.")
    header = BINARY_MAGIC + struct.pack("<iHHiii", 1, chip.columns, chip.rows, len(ids), 0, 0)
    unit_size = _UNIT.itemsize + 4 * _BLOCK.itemsize + probes_per_snp * CELL.itemsize
    starts = len(header) + len(ids) * (_NAME_BYTES + 4) + unit_size * np.arange(len(ids))
    if starts[-1] >= 2**31:
        raise InputError("A CDF cannot hold this many probes. Simulate fewer SNPs or --quartets.")
    file.write(header + np.array([name.encode() for name in ids], f"S{_NAME_BYTES}").tobytes())
    file.write(starts.astype("<i4").tobytes())


def write_cdf_units(file: BinaryIO, probes: pl.DataFrame, first_number: int) -> None:
    """Each SNP has four blocks: A and B for the forward strand, and then for the reverse."""
    count = probes["ID"].n_unique()
    units = np.zeros(count, _UNIT)
    size = probes.height // count
    units["type"], units["counts"], units["per_atom"] = _GENOTYPING, (size // 2, 4, size), 2
    units["number"] = first_number + np.arange(count)
    parts = [units.view(np.uint8).reshape(count, -1)]
    middle = pl.col("SEQUENCE").str.slice(_MIDDLE, 1)
    for direction, strand in enumerate("fr", 1):
        for allele in "AB":
            own = probes.filter(STRAND=strand, ALLELE=allele).sort(pl.col("ID").rle_id(), "OFFSET", maintain_order=True)
            size = own.height // count
            blocks, cells = np.zeros(count, _BLOCK), np.zeros(own.height, CELL)
            blocks["counts"], blocks["per_atom"], blocks["direction"] = (size // 2, size), 2, direction
            blocks["ends"], blocks["name"] = (0, size // 2 - 1), own["BASE"].gather_every(size).to_list()
            cells["X"], cells["Y"], cells["EXPOS"] = own["X"], own["Y"], own["OFFSET"] + _MIDDLE
            cells["ATOM"] = np.arange(own.height) % size // 2
            cells["PBASE"] = np.frombuffer(own.select(middle.str.join()).item().encode(), np.uint8)
            # A mismatch probe follows its perfect match, and has the same target.
            target = cells["PBASE"][::2].tobytes().translate(bytes.maketrans(b"ACGT", b"TGCA"))
            cells["TBASE"] = np.frombuffer(target, np.uint8).repeat(2)
            parts += [records.view(np.uint8).reshape(count, -1) for records in (blocks, cells)]
    file.write(np.hstack(parts).tobytes())

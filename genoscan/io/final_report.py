"""Illumina Final Reports: a row per marker and sample, with whichever columns were exported."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from genoscan.errors import InputError
from genoscan.io.large_tables import LargeTable, open_large_table

MAX_INTERLEAVED_ROWS = 50_000_000
_MARKER = ("SNP Name",)
_SAMPLE = ("Sample ID", "Sample Name", "Sample Index")


def is_final_report(path: Path) -> bool:
    table = open_large_table(path)
    has_block = any(line.lower().lstrip('"').startswith("[data]") for line in table.preamble)
    return has_block or None not in (table.find(*_MARKER), table.find(*_SAMPLE))


def read_final_report(
    path: Path, numbers: Sequence[str], *, optional: Sequence[str] = ()
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each sample's ID and rows, a sample at a time.

    The rows have the marker's ID, the columns `numbers` (such as "X" and "Y") as Float32 with NaN for missing, those
    of `optional` that the report has, and CHROM and POS as text if it has both.
    """
    table = open_large_table(path)
    texts = {"ID": _required(table, *_MARKER), "IID": _required(table, *_SAMPLE)}
    contig, position = table.find("Chr", "Chromosome"), table.find("Position", "MapInfo")
    if contig is not None and position is not None:
        texts |= {"CHROM": contig, "POS": position}
    places = {name: _required(table, name) for name in numbers}
    places |= {name: place for name in optional if (place := table.find(name)) is not None}
    seen: set[str] = set()
    for rows in _by_sample(table.pieces(texts, places), path):
        sample = rows["IID"][0]
        if sample in seen or rows["ID"].n_unique() < rows.height:
            raise InputError(
                f"{path}: sample {sample[:60]!r} has a marker twice, or its rows are not together. "
                "Give each array its own Sample ID, and export the report grouped by sample."
            )
        seen.add(sample)
        yield sample, rows.drop("IID").with_columns(pl.col(list(places)).fill_null(float("nan")))
    if not seen:
        raise InputError(f"{path}: the report has no rows. Is it cut short?")


def _required(table: LargeTable, *names: str) -> int:
    if (place := table.find(*names)) is None:
        raise InputError(
            f"{table.path}: the report has no column {names[0]}. Export it from GenomeStudio again, in the Standard "
            "format and with that column."
        )
    return place


def _by_sample(pieces: Iterator[pl.DataFrame], path: Path) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for piece in pieces:
        runs = piece["IID"].rle().struct.unnest()
        if runs["value"].n_unique() < runs.height:
            yield from _regrouped(chain(held, [piece], pieces), path)
            return
        for length, sample in runs.iter_rows():
            if held and held[0]["IID"][0] != sample:
                yield pl.concat(held)
                held = []
            held.append(piece.head(length))
            piece = piece.slice(length)
    if held:
        yield pl.concat(held)


def _regrouped(pieces: Iterator[pl.DataFrame], path: Path) -> list[pl.DataFrame]:
    """A report that is grouped by marker has to be held whole."""
    held, rows = [], 0
    for piece in pieces:
        held.append(piece)
        if (rows := rows + piece.height) > MAX_INTERLEAVED_ROWS:
            raise InputError(
                f"{path}: a report that is grouped by marker is limited to {MAX_INTERLEAVED_ROWS:,} rows. "
                "Export it grouped by sample."
            )
    return pl.concat(held).partition_by("IID", maintain_order=True)

"""Affymetrix probe_tab files, which give each probe's cell and sequence."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from genoscan.errors import InputError
from genoscan.io.large_tables import open_large_table
from genoscan.io.probe_columns import describe_probes, find_probe_columns

# An expression chip's file has the first six, and a Mapping chip's all eight.
_USUAL_ORDER = ("SET", "X", "Y", "POSITION", "SEQUENCE", "STRAND", "IS_PM", "ALLELE")
_NEEDED = {"SET": "Probe Set Name", "X": "Probe X", "Y": "Probe Y", "SEQUENCE": "Probe Sequence"}


def read_probe_tab(path: Path, *, skipped: Collection[str] = ()) -> pl.DataFrame:
    """Probes in the file's order: SET, X, Y, SEQUENCE and IS_PM, and POSITION, STRAND and ALLELE where it has them.

    Columns are found by name, or by their usual order where there is no header. `skipped` ones cost no time.
    """
    table = open_large_table(path)
    first = table.names
    if lacks_header := len(first) >= 5 and first[1].isdigit() and first[2].isdigit():
        places = {name: place for place, name in enumerate(_USUAL_ORDER[: len(first)])}
    else:
        places = find_probe_columns(table)
        if lacking := [header for name, header in _NEEDED.items() if name not in places]:
            raise InputError(
                f"{path}, line {len(table.preamble) + 1}: there is no column {lacking[0]!r}. "
                "Give the chip's probe_tab file, not its FASTA or annotation file."
            )
    numbers = {name: places.pop(name) for name in "XY"}
    texts = {name: place for name, place in places.items() if name not in skipped}
    pieces = list(table.pieces(texts, numbers))
    if lacks_header:
        row = pl.DataFrame({name: [first[place]] for name, place in (texts | numbers).items()})
        pieces.insert(0, row.with_columns(pl.col("X", "Y").cast(pl.Float32, strict=False)))
    probes = describe_probes(pieces, path)
    return probes.select("SET", "X", "Y", pl.exclude("SET", "X", "Y"))

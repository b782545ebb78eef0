"""Probe-level tables, such as apt-cel-extract's: columns that describe each probe, and one for each array."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.probes import ProbeTable
from genoscan.errors import InputError
from genoscan.io.large_tables import column_key, open_large_table
from genoscan.io.probe_columns import describe_probes, find_probe_columns
from genoscan.runtime.arrays import Array

# Probes' own numbers, and the row names that R and pandas write, are not arrays.
_NUMBERINGS = ("probe", "probeid", "atom", "")


def read_probe_table(path: Path) -> ProbeTable:
    """The probes have SET and IS_PM, and whatever else the table gives. Arrays keep their headers as names."""
    parts: list[Array] = []
    probes, names = stream_probe_table(path, parts.append)
    return ProbeTable(probes, names, np.concatenate(parts, axis=1))


def stream_probe_table(path: Path, keep: Callable[[Array], None]) -> tuple[pl.DataFrame, list[str]]:
    """The probes and the arrays' names. The intensities go to `keep`, as arrays x probes, some probes at a time."""
    table = open_large_table(path)
    places = find_probe_columns(table)
    arrays = {
        f"array {place}": place
        for place, name in enumerate(table.names)
        if place not in places.values() and column_key(name) not in _NUMBERINGS
    }
    names = [table.names[place] for place in arrays.values()]
    where = f"{path}, line {len(table.preamble) + 1}"
    if "SET" not in places or not arrays:
        raise InputError(f"{where}: expected a column probeset_id, and one for each array. Name the columns so.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: several columns are called {repeated[0]}. Give each array its own name.")
    texts: list[pl.DataFrame] = []
    for piece in table.pieces(places, arrays):
        values = piece.select(list(arrays)).to_numpy().T
        if len(infinite := np.argwhere(np.isinf(values))):
            array, row = infinite[0][0], sum(map(len, texts)) + infinite[0][1] + 1
            raise InputError(f"{path}, probe row {row:,}: {names[array]} is infinite. Write NA for a missing value.")
        texts.append(piece.select(list(places)))
        keep(values)
    return describe_probes(texts, path), names

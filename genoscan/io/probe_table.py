"""Probe-level tables, such as apt-cel-extract's: columns that describe each probe, and one for each array."""

from collections import Counter
from pathlib import Path

import numpy as np

from genoscan.data.probes import ProbeTable
from genoscan.errors import InputError
from genoscan.io.large_tables import column_key, open_large_table
from genoscan.io.probe_columns import describe_probes, find_probe_columns

# Probes' own numbers, and the row names that R and pandas write, are not arrays.
_NUMBERINGS = ("probe", "probeid", "atom", "")


def read_probe_table(path: Path) -> ProbeTable:
    """The probes have SET and IS_PM, and whatever else the table gives. Arrays keep their headers as names."""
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
    texts, numbers = [], []
    for piece in table.pieces(places, arrays):
        texts.append(piece.select(list(places)))
        numbers.append(piece.select(list(arrays)).to_numpy().T)
    probes, values = describe_probes(texts, path), np.concatenate(numbers, axis=1)
    if len(infinite := np.argwhere(np.isinf(values))):
        array, probe = infinite[0]
        raise InputError(f"{path}, probe row {probe + 1:,}: {names[array]} is infinite. Write NA for a missing value.")
    return ProbeTable(probes, names, values)

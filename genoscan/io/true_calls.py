"""Known genotypes to train on: a row per SNP and a column per array, in APT's codes."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.intensities import places_among
from genoscan.errors import InputError
from genoscan.io.array_sheets import array_spellings
from genoscan.io.large_tables import open_large_table
from genoscan.runtime.arrays import Array
from genoscan.runtime.log import counted, log


def read_truth(path: Path, ids: pl.Series, sample_ids: list[str]) -> Array:
    """A matrix of calls as int8, with a row for each of `ids` and a column for each array, and -1 where unknown."""
    table = open_large_table(path)
    key = table.find("probeset_id", "ID") or 0
    names = [name for place, name in enumerate(table.names) if place != key]
    spellings = array_spellings(names, sample_ids)
    if not spellings:
        raise InputError(
            f"{path}: no column is named after an array. Its header starts {table.names[:4]}; the arrays are called "
            f"{tuple(sample_ids[:3])}. Spell them alike, and remove any title above the header."
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: several columns are called {twice[0][:60]!r}. Keep one.")
    places = {name: place for place, name in enumerate(table.names)}
    columns = [number for number, name in enumerate(sample_ids) if name in spellings]
    labels, parts = [pl.Series("ID", [], pl.String)], [np.empty((0, len(columns)), np.int8)]
    for piece in table.pieces({"ID": key}, {str(number): places[spellings[sample_ids[number]]] for number in columns}):
        labels.append(piece.drop_in_place("ID"))
        calls = np.nan_to_num(piece.to_numpy(), nan=-1)
        if (odd := ~np.isin(calls, (-1, 0, 1, 2))).any():
            name, value = labels[-1][int(odd.any(axis=1).argmax())], calls[odd][0]
            raise InputError(f"{path}: {name[:60]!r} has the call {value:g}. Write 0 AA, 1 AB, 2 BB, and -1 or NA.")
        parts.append(calls.astype(np.int8))
    theirs = pl.concat(labels)
    if (repeated := theirs.filter(theirs.is_duplicated())).len():
        raise InputError(f"{path}: several rows are called {repeated[0][:60]!r}. Keep one.")
    rows = places_among(ids, theirs)
    if not (found := int((rows >= 0).sum())) or 2 * found < min(len(ids), len(theirs)):
        raise InputError(f"{path} has only {found:,} of the markers, such as {ids[0][:40]!r}. Is it for another chip?")
    log.info("%s has calls for %s and %s.", path, counted(len(columns), "array"), counted(found, "SNP"))
    truth = np.full((len(ids), len(sample_ids)), -1, np.int8)
    truth[np.flatnonzero(rows >= 0)[:, None], columns] = np.concatenate(parts)[rows[rows >= 0]]
    return truth

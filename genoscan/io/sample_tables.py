"""Tables with a row per sample: phenotypes, covariates, and lists to keep or remove."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.samples import Samples, label_ids
from genoscan.errors import InputError
from genoscan.io.columns import TextColumn
from genoscan.io.sample_ids import find_id_columns, match_rows
from genoscan.io.tables import Table, read_table
from genoscan.runtime.arrays import Mask
from genoscan.runtime.log import log

# Columns of a .psam, or of a .fam with a header, that describe the pedigree.
_PEDIGREE = {"fid", "sid", "pat", "mat"}
# What pandas and R call the row numbers of a table that they have saved and read again.
_ROW_NUMBERS = re.compile(r"Unnamed: \d+(\.\d+)?|index|X(\.\d+)?|\.\.\.\d+")


class SampleTable:
    """A table's columns, lined up with `samples`. Without a header they are called `stem`1, `stem`2 and so on."""

    def __init__(self, path: Path, samples: Samples, stem: str, table: Table | None = None) -> None:
        self.path = path
        self._table, ids, self._columns = _identify(table or read_table(path), samples, stem)
        located = match_rows(self._table, ids, samples)
        self._rows = np.full(len(samples), -1)
        self._rows[located[located >= 0]] = np.flatnonzero(located >= 0)
        if len(repeated := np.flatnonzero((located >= 0) & (self._rows[located] != np.arange(len(located))))):
            first, last = int(repeated[0]), int(self._rows[located[repeated[0]]])
            raise InputError(
                f"{path}, lines {self._table.lines[first]} and {self._table.lines[last]}: sample "
                f"{label_ids(ids)[first]!r} appears twice. Keep one row per sample."
            )

    @property
    def listed(self) -> Mask:
        """The samples that have a row."""
        return self._rows >= 0

    def has(self, name: str) -> bool:
        return any(own.casefold() == name.casefold() for own, _ in self._columns)

    def columns(self, names: Sequence[str] = ()) -> list[TextColumn]:
        """The named columns, in any case; by default all but the IDs and parents."""
        if not names:
            names = [name for name, _ in self._columns if name.casefold() not in _PEDIGREE]
            if not names:
                raise InputError(f"{self.path}: the table has no column besides the sample IDs.")
        chosen = dict(map(self._find, names))
        index = pl.Series(self._rows).replace(-1, None)
        aligned = replace(self._table, rows=self._table.rows.gather(index), lines=self._table.lines.gather(index))
        cells = aligned.columns(list(chosen.values()))
        return [
            TextColumn(self.path, column.alias(name), aligned.lines) for name, column in zip(chosen, cells, strict=True)
        ]

    def _find(self, wanted: str) -> tuple[str, int]:
        found = [column for column in self._columns if column[0] == wanted]
        found = found or [column for column in self._columns if column[0].casefold() == wanted.casefold()]
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are called {wanted!r}. Give each its own name.")
        if not found:
            known = ", ".join(name[:40] for name, _ in self._columns[:20])
            raise InputError(f"{self.path}: no column is called {wanted!r}. It has: {known}.")
        return found[0]


def read_sample_list(path: Path, samples: Samples, *, must_match: bool = True) -> Mask:
    """Flag the samples that a file names, by IID or by FID and IID. A list to remove may name nobody."""
    listed = np.zeros(len(samples), bool)
    table = read_table(path, leading=2)
    if not must_match and not table.first_row:
        log.warning("%s is empty.", path)
        return listed
    table, ids, _ = _identify(table, samples, "")
    located = match_rows(table, ids, samples, must_match=must_match)
    listed[located[located >= 0]] = True
    return listed


def _identify(table: Table, samples: Samples, stem: str) -> tuple[Table, pl.DataFrame, list[tuple[str, int]]]:
    """The table's data rows, their IDs, and the other columns' names and places. A list has no `stem`."""
    if not table.first_row:
        raise InputError(f"{table.path}: the file is empty.")
    header = [table.first_row[0].removeprefix("#").strip(), *table.first_row[1:]]
    places, has_header = find_id_columns(table, samples)
    first, last = min(places.values()), max(places.values())
    if not has_header:
        table = table.with_first_row_as_data()
        header = [f"{stem}{index - last}" if index > last else "" for index in range(len(header))]
    ids = pl.DataFrame(dict(zip(places, table.columns(list(places.values())), strict=True)))
    if not stem:
        return table, ids, []
    _refuse_other_header(table, ids["IID"], places["IID"])
    # An unnamed column before the IDs holds row names. After them it is harmless only if empty.
    unnamed = [index for index, name in enumerate(header) if not name and index > last]
    for index, cells in zip(unnamed, table.columns(unnamed) if unnamed else [], strict=True):
        if (cells != "").any():
            raise InputError(
                f"{table.path}, line {table.first_line}: column {index + 1} has values but no name. "
                "Name it, or remove any title above the header."
            )
    skipped = {*places.values(), *(index for index in range(first) if _ROW_NUMBERS.fullmatch(header[index]))}
    return table, ids, [(name, index) for index, name in enumerate(header) if name and index not in skipped]


def _refuse_other_header(table: Table, ids: pl.Series, place: int) -> None:
    """Joined files repeat their header, which is harmless only if their columns are the same."""
    is_header = ids == table.first_row[place]
    if table.first_line and table.first_row[place] and is_header.any():
        headers = replace(table, rows=table.rows.filter(is_header)).columns(range(len(table.first_row)))
        for line, row in zip(table.lines.filter(is_header), zip(*headers, strict=True), strict=True):
            if list(row) != table.first_row:
                raise InputError(f"{table.path}, line {line}: a second header names other columns. Keep one table.")

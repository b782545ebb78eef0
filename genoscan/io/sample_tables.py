"""Tables with a row per sample: phenotypes, covariates, and lists to keep or remove."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.samples import Samples, label_ids
from genoscan.errors import InputError
from genoscan.io.columns import TextColumn, is_value
from genoscan.io.tables import Table, read_table
from genoscan.runtime.arrays import Integers, Mask
from genoscan.runtime.log import log

# Columns of a .psam, or of a .fam with a header, that describe the pedigree.
_PEDIGREE = {"sid", "pat", "mat"}


class SampleTable:
    """A table's columns, lined up with `samples`. Without a header they are called `stem`1, `stem`2 and so on."""

    def __init__(self, path: Path, samples: Samples, stem: str) -> None:
        self.path = path
        self._table, ids, self._columns = _identify(read_table(path), samples, stem)
        located = samples.locate(ids, str(path))
        self._rows = np.full(len(samples), -1)
        self._rows[located[located >= 0]] = np.flatnonzero(located >= 0)
        if len(repeated := np.flatnonzero((located >= 0) & (self._rows[located] != np.arange(len(located))))):
            first, last = int(repeated[0]), int(self._rows[located[repeated[0]]])
            raise InputError(
                f"{path}, lines {self._table.lines[first]} and {self._table.lines[last]}: sample "
                f"{label_ids(ids)[first]!r} appears twice. Keep one row per sample."
            )
        _log_overlap(path, ids, located, samples)

    def columns(self, names: Sequence[str] = ()) -> list[TextColumn]:
        """The named columns, in any case; by default all but the IDs and parents."""
        if not names:
            names = [name for name, _ in self._columns if name.casefold() not in _PEDIGREE]
            if not names:
                raise InputError(f"{self.path}: the table has no column besides the sample IDs.")
        return [self._column(name) for name in dict.fromkeys(names)]

    def _column(self, wanted: str) -> TextColumn:
        found = [column for column in self._columns if column[0] == wanted]
        found = found or [column for column in self._columns if column[0].casefold() == wanted.casefold()]
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are called {wanted!r}. Give each its own name.")
        if not found:
            known = ", ".join(name[:40] for name, _ in self._columns[:20])
            raise InputError(f"{self.path}: no column is called {wanted!r}. It has: {known}.")
        name, index = found[0]
        return TextColumn(self.path, self._table.cells.to_series(index).alias(name), self._table.lines).take(self._rows)


def read_sample_list(path: Path, samples: Samples, *, must_match: bool = True) -> Mask:
    """Flag the samples that a file names, by IID or by FID and IID. A list to remove may name nobody."""
    listed = np.zeros(len(samples), bool)
    if not must_match and path.is_file() and path.stat().st_size == 0:
        return listed
    _, ids, _ = _identify(read_table(path, leading=3), samples, "")
    located = samples.locate(ids, str(path), must_match=must_match)
    _log_overlap(path, ids, located, samples)
    listed[located[located >= 0]] = True
    return listed


def _identify(table: Table, samples: Samples, stem: str) -> tuple[Table, pl.DataFrame, list[tuple[str, int]]]:
    """The table's data rows, their IDs, and the other columns' names and places."""
    header = [table.first_row[0].removeprefix("#").strip(), *table.first_row[1:]]
    keys = [name.removeprefix("#").upper() for name in header]
    places: dict[str, int]
    if "IID" in keys:
        places = {key: keys.index(key) for key in ("FID", "IID") if key in keys}
    else:
        _refuse_title(table)
        places = _guess_id_columns(table, samples)
        rest = header[max(places.values()) + 1 :]
        is_sample = table.first_row[places["IID"]] in samples.table["IID"]
        if is_sample or (stem and rest and any(is_value(cell) for cell in rest if cell)):
            table = table.with_first_row_as_data()
            header = [f"{stem}{index - max(places.values())}" for index in range(len(header))]
    ids = pl.DataFrame({key: table.cells.to_series(index) for key, index in places.items()})
    columns = []
    for index, name in enumerate(header):
        # An unnamed column before the IDs holds row names. After them it is harmless only if empty.
        if name and index not in places.values():
            columns.append((name, index))
        elif not name and stem and index > max(places.values()) and (table.cells.to_series(index) != "").any():
            raise InputError(f"{table.path}, line {table.first_line}: column {index + 1} has values but no name.")
    return table, ids, columns


def _guess_id_columns(table: Table, samples: Samples) -> dict[str, int]:
    """With no IID in the header: PLINK's FID and IID columns if they name samples, else the IID alone."""
    known = samples.table["IID"].implode()
    cells = table.with_first_row_as_data().cells
    matches = [
        cells.to_series(index).filter(cells.to_series(index).is_in(known)).n_unique()
        for index in range(min(cells.width, 2))
    ]
    if cells.width > 1 and matches[1] >= matches[0]:
        has_row_names = table.first_row[0] == "" and matches[1] > 0
        return {"IID": 1} if has_row_names else {"FID": 0, "IID": 1}
    if cells.width > 1:
        pairs = cells.select(FID=pl.nth(0), IID=pl.nth(1)).unique().join(samples.table, on=["FID", "IID"]).height
        if pairs > matches[0] / 2:
            return {"FID": 0, "IID": 1}
    return {"IID": 0}


def _refuse_title(table: Table) -> None:
    for line, row in zip(table.lines, table.cells.head(20).iter_rows(), strict=False):
        if any(cell.removeprefix("#").upper() == "IID" for cell in row):
            raise InputError(f"{table.path}, line {line}: the header must come first. Remove the title rows above it.")


def _log_overlap(path: Path, ids: pl.DataFrame, located: Integers, samples: Samples) -> None:
    matched = np.zeros(len(samples), bool)
    matched[located[located >= 0]] = True
    report = log.info if matched.any() else log.warning
    report(
        "%s: %s of its %s rows match one of the %s samples.",
        path,
        *(f"{n:,}" for n in ((located >= 0).sum(), len(located), len(samples))),
    )
    unmatched = samples.table["IID"].filter(~matched)
    strays = ids["IID"].filter(located < 0)
    stripped = unmatched.filter(
        unmatched.str.starts_with("0") & unmatched.str.strip_chars_start("0").is_in(strays.implode())
    )
    if len(stripped):
        log.warning(
            "%s: %s IDs such as %r seem to have lost their leading zeros, and do not match.",
            path,
            len(stripped),
            stripped[0],
        )

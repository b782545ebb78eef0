"""Tables and lists with a row per array."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.samples import NO_ID, Samples
from genoscan.errors import InputError
from genoscan.io.columns import MISSING
from genoscan.io.sample_tables import SampleTable
from genoscan.io.tables import Table, parse_table, read_table
from genoscan.io.text import read_text
from genoscan.runtime.arrays import Mask
from genoscan.runtime.log import counted, examples, log, log_dropped

# The folder and the ending of a CEL file's path.
_CEL_SUFFIX = re.compile(r"^.*[/\\](?=[^/\\]*\.cel(\.gz)?$)|\.cel(\.gz)?$", re.IGNORECASE)
# Columns that are searched for names. Sheets from GEO and from sequencing centres have dozens.
_SEARCHED = 100


def read_sample_sheet(path: Path, arrays: Sequence[str], *, drops_absent: bool = True) -> SampleTable:
    """A row for each of the arrays, which one of the columns names, with or without the `.CEL` of their files."""
    table = read_table(path)
    place, spellings = _name_column(table, arrays)
    if array_spellings([table.first_row[place]], arrays):
        raise InputError(f"{path}, line {table.first_line}: the table needs a header that names its columns.")
    # The column called IID is the one that is matched.
    header = [f"{name}_" if name.lstrip("#").upper() == "IID" else name for name in table.first_row]
    header[place] = "IID"
    samples = Samples.from_ids([spellings.get(name, name) for name in arrays])
    sheet = SampleTable(path, samples, "COLUMN", replace(table, first_row=header))
    absent = [name for name in arrays if name not in spellings]
    if 2 * len(spellings) < min(len(arrays), len(table.rows)):
        raise InputError(f"{path}: it lacks most of the arrays, such as {examples(absent)}. Spell the names alike.")
    if absent and len(spellings) < len(table.rows):
        log.warning("%s: some rows name no array, and some arrays have no row, such as %s.", path, examples(absent))
    if drops_absent:
        log_dropped(len(absent), "sample", f"not in {path}", absent)
    return sheet


def parent_columns(sheet: SampleTable, arrays: Sequence[str]) -> list[pl.Series]:
    """The sheet's PAT and MAT, if it has them. A parent who has an array goes by that array's name."""
    columns = []
    for name in filter(sheet.has, ("PAT", "MAT")):
        cells = sheet.columns([name])[0].cells.fill_null(NO_ID)
        cells = cells.set(cells.str.to_lowercase().is_in(MISSING), NO_ID)
        spellings = array_spellings(cells.filter(cells != NO_ID).to_list(), arrays)
        columns.append(cells.replace({cell: array for array, cell in spellings.items()}).alias(name))
    return columns


def read_array_list(path: Path, arrays: Sequence[str], *, must_match: bool) -> Mask:
    """Flag the arrays that a list names."""
    text = read_text(path).replace("\ufeff", "")
    # A name may hold spaces, which would split it in a table.
    spellings = array_spellings([line.strip().strip('"') for line in text.split("\n")], arrays)
    if not any(re.search(r"[ ,;]", cell) for cell in spellings.values()):
        table = parse_table(text, path, leading=2)
        if not table.first_row and not must_match:
            return np.zeros(len(arrays), bool)
        _, spellings = _name_column(table.with_first_row_as_data() if table.first_row else table, arrays, must_match)
    (log.info if spellings else log.warning)("%s names %s.", path, counted(len(spellings), "sample"))
    return np.array([name in spellings for name in arrays])


def _name_column(table: Table, arrays: Sequence[str], must_match: bool = True) -> tuple[int, dict[str, str]]:
    """The first column that names the most arrays, and how it spells each."""
    if not table.first_row:
        raise InputError(f"{table.path}: the file is empty.")
    columns = [column.to_list() for column in table.columns(range(min(len(table.first_row), _SEARCHED)))]
    found = [array_spellings(cells, arrays) for cells in columns]
    most = max(map(len, found))
    if not most and must_match:
        raise InputError(
            f"{table.path}: no sample matches. Its rows start with {examples(columns[0])}; the arrays are called "
            f"{examples(arrays)}. A matrix needs a column per sample, and names are text: 007 is not 7."
        )
    best = [place for place, spellings in enumerate(found) if len(spellings) == most]
    place, *rivals = [place for place in best if table.first_row[place].lstrip("#").upper() == "IID"] or best
    for rival in rivals if most else []:
        if _named_rows(columns[rival], found[rival]) != _named_rows(columns[place], found[place]):
            raise InputError(
                f"{table.path}: columns {place + 1} and {rival + 1} both hold the arrays' names, in different orders. "
                "Call the right one IID."
            )
    return place, found[place]


def _named_rows(cells: list[str], spellings: dict[str, str]) -> list[str | None]:
    names = {cell: name for name, cell in spellings.items()}
    return [names.get(cell) for cell in cells]


def array_spellings(cells: list[str], arrays: Sequence[str]) -> dict[str, str]:
    """Each array's cell. One that is another array's whole name is never taken loosely."""
    exact, own = set(cells), set(arrays)
    by_stem = {_CEL_SUFFIX.sub("", cell): cell for cell in cells}
    loose = {name: by_stem.get(_CEL_SUFFIX.sub("", name)) for name in arrays}
    found = {name: cell for name, cell in loose.items() if cell and cell not in own}
    return found | {name: name for name in arrays if name in exact}

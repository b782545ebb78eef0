"""Tables that describe an expression matrix: a row per array, or a row per gene."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io.results import escape
from genoscan.io.sample_tables import SampleTable
from genoscan.io.tables import Table, read_table
from genoscan.runtime.arrays import Mask
from genoscan.runtime.log import counted, log, log_dropped

# The folder and the ending of a CEL file's path.
_CEL_SUFFIX = re.compile(r"^.*[/\\](?=[^/\\]*\.cel(\.gz)?$)|\.cel(\.gz)?$", re.IGNORECASE)
# The lines around the table in GEO's platform files.
_GEO_METADATA = re.compile(r"^(?:[!^]|#[^\t\n]* =).*", re.MULTILINE)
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
        raise InputError(f"{path}: it lacks most of the arrays, such as {_examples(absent)}. Spell the names alike.")
    if absent and len(spellings) < len(table.rows):
        log.warning("%s: some rows name no array, and some arrays have no row, such as %s.", path, _examples(absent))
    if drops_absent:
        log_dropped(len(absent), "sample", f"not in {path}", absent)
    return sheet


def read_array_list(path: Path, arrays: Sequence[str], *, must_match: bool) -> Mask:
    """Flag the arrays that a list names."""
    table = read_table(path, leading=2)
    if not table.first_row and not must_match:
        return np.zeros(len(arrays), bool)
    _, spellings = _name_column(table.with_first_row_as_data() if table.first_row else table, arrays, must_match)
    (log.info if spellings else log.warning)("%s names %s.", path, counted(len(spellings), "sample"))
    return np.array([name in spellings for name in arrays])


def read_annotation(path: Path, ids: pl.Series, names: Sequence[str], taken: Sequence[str]) -> pl.DataFrame:
    """The named columns, or all, with a row for each ID. Several rows for one ID are joined by semicolons."""
    table = read_table(path, metadata=_GEO_METADATA)
    if not table.rows.len():
        raise InputError(f"{path}: the table has no rows below its header.")
    columns = table.columns(range(len(table.first_row)))
    matches = [int(ids.is_in(column.implode()).sum()) for column in columns]
    key = int(np.argmax(matches))
    if not matches[key] or 2 * matches[key] < min(len(ids), columns[key].n_unique()):
        raise InputError(
            f"{path}: it has only {matches[key]:,} of the {len(ids):,} IDs, which look like {_examples(ids)}; its own "
            f"look like {_examples(columns[key])}. Is it for the same chip?"
        )
    log.info("%s annotates %s of the %s.", path, f"{matches[key]:,}", counted(len(ids), "row"))
    places = {name.casefold(): place for place, name in enumerate(table.first_row) if name and place != key}
    if unknown := [name for name in names if name.casefold() not in places]:
        raise InputError(f"{path}: no column is called {unknown[0]!r}. It has: {', '.join(table.first_row[:20])}.")
    chosen = {"ID": columns[key]}
    for place in dict.fromkeys(places[name.casefold()] for name in names or places):
        name = pl.select(escape(pl.lit(table.first_row[place]))).item()
        while name in chosen or name in taken:
            name = f"ANNOTATION_{name}"
        chosen[name] = columns[place].str.replace_all(r"\s", " ").replace(["", "NA"], None)
    distinct = pl.all().drop_nulls().unique(maintain_order=True)
    joined = pl.DataFrame(chosen).group_by("ID").agg(distinct.str.join(";"))
    aligned = ids.to_frame("ID").join(joined, on="ID", how="left", maintain_order="left")
    return aligned.select(pl.exclude("ID").replace("", None))


def _name_column(table: Table, arrays: Sequence[str], must_match: bool = True) -> tuple[int, dict[str, str]]:
    """The first column that names the most arrays, and how it spells each."""
    if not table.first_row:
        raise InputError(f"{table.path}: the file is empty.")
    columns = [column.to_list() for column in table.columns(range(min(len(table.first_row), _SEARCHED)))]
    found = [array_spellings(cells, arrays) for cells in columns]
    most = max(map(len, found))
    if not most and must_match:
        raise InputError(
            f"{table.path}: no sample matches. Its rows start with {_examples(columns[0])}; the arrays are called "
            f"{_examples(arrays)}. A matrix needs a column per sample, and names are text: 007 is not 7."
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


def _examples(names: Sequence[str] | pl.Series) -> str:
    return ", ".join(repr(name[:40]) for name in names[:3])

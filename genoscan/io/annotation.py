"""Columns that describe genes, to put beside their results."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.io.results import escape
from genoscan.io.tables import read_table
from genoscan.runtime.log import counted, examples, log

# The lines around the table in GEO's platform files.
_GEO_METADATA = re.compile(r"^(?:[!^]|#[^\t\n]* =).*", re.MULTILINE)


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
            f"{path}: it has only {matches[key]:,} of the {len(ids):,} IDs, which look like {examples(ids)}; its own "
            f"look like {examples(columns[key])}. Is it for the same chip?"
        )
    log.info("%s annotates %s of the %s.", path, f"{matches[key]:,}", counted(len(ids), "row"))
    places = {name.casefold(): place for place, name in enumerate(table.first_row) if name and place != key}
    if unknown := [name for name in names if name.casefold() not in places]:
        raise InputError(f"{path}: no column is called {unknown[0]!r}. It has: {', '.join(table.first_row[:20])}.")
    chosen = {"ID": columns[key]}
    for place in dict.fromkeys(places[name.casefold()] for name in names or places):
        name = _free_name(table.first_row[place], [*chosen, *taken])
        chosen[name] = columns[place].str.replace_all(r"\s", " ").replace(["", "NA"], None)
    distinct = pl.all().drop_nulls().unique(maintain_order=True)
    joined = pl.DataFrame(chosen).group_by("ID").agg(distinct.str.join(";"))
    aligned = ids.to_frame("ID").join(joined, on="ID", how="left", maintain_order="left")
    return aligned.select(pl.exclude("ID").replace("", None))


def append_texts(results: pl.DataFrame, texts: pl.DataFrame | None) -> pl.DataFrame:
    """`texts` has the same rows."""
    for column in () if texts is None else texts:
        tidy = column.str.replace_all(r"\s", " ").str.strip_chars().replace(["", "NA"], None)
        results = results.with_columns(tidy.alias(_free_name(column.name, results.columns)))
    return results


def _free_name(header: str, taken: Sequence[str]) -> str:
    name: str = pl.select(escape(pl.lit(header))).item()
    while name in taken:
        name = f"ANNOTATION_{name}"
    return name

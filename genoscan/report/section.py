"""What a result contributes to the page. All text is plain: the page escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from matplotlib.figure import Figure

TOP_ROWS = 10


@dataclass(frozen=True)
class Plot:
    # Ends the file's name.
    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Table:
    caption: str
    rows: pl.DataFrame


@dataclass(frozen=True)
class Section:
    # The page adds the trait and the prefix.
    title: str
    text: str
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()


def top_rows(table: pl.DataFrame, by: str = "NEG_LOG10_P", count: int = TOP_ROWS) -> pl.DataFrame:
    """The rows with the largest values, ties in the table's order."""
    values = table[by].fill_nan(None)
    if values.count():
        table = table.filter(values >= values.drop_nulls().top_k(count).min())
        return table.sort(by, descending=True, maintain_order=True).head(count)
    return table.clear()

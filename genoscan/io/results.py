"""Result tables: tab-separated, with one header line and NA for missing."""

from typing import BinaryIO

import polars as pl
import polars.selectors as cs

SIGNIFICANT_DIGITS = 10
# Text that a spreadsheet would run as a formula. A lone sign, which is an allele, is not.
_FORMULA = r"[=@]|[-+].*[^\d.]"


def unescape(text: pl.Expr) -> pl.Expr:
    """Undo the apostrophe that `TableWriter` puts before a formula, so that results can be read back."""
    return text.str.replace(f"^'({_FORMULA})", "$1")


def _rounded(numbers: pl.Series) -> pl.Series:
    """Polars scales by a power of ten, which is inexact past 1e22 and would print 1.7e-100 with seventeen digits."""
    rounded = numbers.fill_nan(None).round_sig_figs(SIGNIFICANT_DIGITS)
    size = rounded.abs()
    extreme = (size.is_between(0, 1e-12, closed="none") | (size > 1e10)).arg_true()
    if extreme.is_empty():
        return rounded
    return rounded.scatter(extreme, [float(f"{number:.{SIGNIFICANT_DIGITS}g}") for number in numbers.gather(extreme)])


class TableWriter:
    """Writes a table a part at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._started = False

    def write(self, table: pl.DataFrame) -> None:
        formatted = table.with_columns(
            *map(_rounded, table.select(cs.float())),
            cs.string().str.replace(f"^({_FORMULA})", "'$1"),
        )
        text = formatted.write_csv(separator="\t", null_value="NA", include_header=not self._started)
        self._file.write(text.encode())
        self._started = True

"""Result tables: tab-separated, with one header line and NA for missing."""

from typing import BinaryIO

import numpy as np
import polars as pl
import polars.selectors as cs

from genoscan.runtime.arrays import Floats

SIGNIFICANT_DIGITS = 10
# The powers of ten that a double holds exactly.
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
# Text that a spreadsheet would run as a formula. A lone sign, which is an allele, is not.
_FORMULA = r"[=@]|[-+].*[^\d.]"


def escape(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^({_FORMULA})", "'$1")


def unescape(text: pl.Expr) -> pl.Expr:
    """Undo the apostrophe that `TableWriter` puts before a formula, so that results can be read back."""
    return text.str.replace(f"^'({_FORMULA})", "$1")


def _rounded(numbers: Floats) -> Floats:
    """The doubles nearest to the rounded decimals, which therefore print with no more digits than those."""
    with np.errstate(divide="ignore"):
        decimals = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))
    usual = (decimals >= 0) & (decimals < len(_EXACT_POWERS))
    scale = _EXACT_POWERS[np.where(usual, decimals, 0).astype(np.intp)]
    rounded: Floats = np.rint(numbers * scale) / scale
    extreme = np.isfinite(decimals) & ~usual
    rounded[extreme] = [float(f"{number:.{SIGNIFICANT_DIGITS}g}") for number in numbers[extreme]]
    return rounded


class TableWriter:
    """Writes a table a part at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._started = False

    def write(self, table: pl.DataFrame) -> None:
        floats = [column for column in table if column.dtype.is_float()]
        rounded = _rounded(np.array([column.to_numpy() for column in floats], np.float64))
        formatted = table.with_columns(
            *(pl.Series(column.name, row, nan_to_null=True) for column, row in zip(floats, rounded, strict=True)),
            escape(cs.string().as_expr()),
        )
        text = formatted.write_csv(separator="\t", null_value="NA", include_header=not self._started)
        self._file.write(text.encode())
        self._started = True

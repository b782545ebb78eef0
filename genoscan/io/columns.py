"""Turns a column of text into a trait or a covariate, and stops where its meaning is in doubt."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats, Integers, Mask
from genoscan.runtime.log import counted, log

MAX_LEVELS = 1_000
_MISSING = ["", "na", "nan", ".", "n/a", "#n/a", "<na>"]
# Numbers that a locale or a spreadsheet has dressed up: 1,5 and 1 234.5 and 12% and $3.
_DRESSED_NUMBER = r"^[-+−(]?[$€£]?\s*[-+−]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?$"  # noqa: RUF001


@dataclass(frozen=True)
class TextColumn:
    """A cell per sample, null where the file has no row for it. `cells.name` is the column's name."""

    path: Path
    cells: pl.Series
    lines: pl.Series

    def take(self, rows: Integers) -> "TextColumn":
        """A row of -1 gives a null."""
        index = pl.Series(rows).replace(-1, None)
        return replace(self, cells=self.cells.gather(index), lines=self.lines.gather(index))

    def error(self, where: Mask, problem: str) -> InputError:
        row = int(np.argmax(where))
        return InputError(
            f"{self.path}, line {self.lines[row]}: {self.cells.name} is {self.cells[row][:60]!r}{problem}"
        )


@dataclass(frozen=True, kw_only=True)
class Coding:
    """What the user has said about how values are written."""

    case_label: str | None = None
    zero_one: bool = False
    trait_type: Literal["binary", "quantitative"] | None = None
    minus_nine: Literal["missing", "value"] | None = None
    categorical: tuple[str, ...] = ()


def parse_trait(column: TextColumn, coding: Coding, *, in_fam: bool = False) -> Trait:
    name = column.cells.name
    numbers, words = _split(column)
    if words.any() and np.isnan(numbers[numbers != -9]).all():
        return _labelled_trait(column, words, coding)
    _refuse_words(column, words, "Write NA for a missing value.")
    numbers = _without_minus_nine(column, numbers, coding)
    seen = set(np.unique(numbers[~np.isnan(numbers)])[:4].tolist())
    if coding.trait_type == "quantitative" or (coding.trait_type is None and not seen <= {0, 1, 2}):
        return Trait(name, numbers)
    if not (coding.zero_one or in_fam or coding.trait_type) and seen == {0, 1, 2}:
        raise InputError(
            f"{column.path}: {name} holds 0, 1 and 2. Give --trait-type binary if 0 means missing, "
            "or --trait-type quantitative if they are measurements."
        )
    control = 0 if coding.zero_one or (not in_fam and 0 in seen and 2 not in seen) else 1
    if (other := ~np.isnan(numbers) & ~np.isin(numbers, (0, control, control + 1))).any():
        raise column.error(other, f", but controls are {control} and cases {control + 1}. See --1 and --trait-type.")
    if coding.case_label == str(control):
        numbers = np.where(numbers < control, np.nan, 2 * control + 1 - numbers)
    return Trait(name, np.where(numbers < control, np.nan, numbers - control), binary=True)


def parse_covariate(column: TextColumn, coding: Coding) -> Covariate:
    name = column.cells.name
    numbers, words = _split(column)
    declared = name.casefold() in map(str.casefold, coding.categorical)
    if not declared and not (words.any() and np.isnan(numbers[numbers != -9]).all()):
        _refuse_words(column, words, f"Write NA for a missing value, or give --categorical {name}.")
        return Covariate(name, _without_minus_nine(column, numbers, coding))
    if not declared:
        _refuse_dressed(column, words)
    # PLINK 2 writes NONE for a missing category.
    known = (words & (column.cells != "NONE").fill_null(False).to_numpy()) | (~np.isnan(numbers) & (numbers != -9))
    levels = _levels(column, known)
    if len(levels) > min(MAX_LEVELS, max(known.sum() // 2, 10)):
        raise InputError(
            f"{column.path}: {name} is text with {len(levels):,} different values, such as {levels[0][:40]!r}. "
            f"A categorical covariate may have {MAX_LEVELS:,}, or half the samples if fewer. See --covar-name."
        )
    log.info("Covariate %s is categorical, with %s.", name, counted(len(levels), "level"))
    codes = column.cells.replace_strict(levels, list(range(len(levels))), default=None, return_dtype=pl.Float64)
    return Covariate(name, codes.to_numpy(), tuple(levels))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a missing value, as no column's name is."""
    return cell.lower() in _MISSING or pl.Series([cell]).cast(pl.Float64, strict=False)[0] is not None


def _split(column: TextColumn) -> tuple[Floats, Mask]:
    """The cells that are numbers (NaN elsewhere), and which are other text that is not a missing value."""
    cells = column.cells.fill_null("")
    numbers = cells.cast(pl.Float64, strict=False)
    words = (numbers.is_null() & ~cells.str.to_lowercase().is_in(_MISSING)).to_numpy()
    if (infinite := np.isinf(numbers.to_numpy())).any():
        raise column.error(infinite, ", which is not finite. Write NA for a missing value.")
    return numbers.to_numpy(), words


def _refuse_dressed(column: TextColumn, words: Mask) -> None:
    if (dressed := words & column.cells.str.contains(_DRESSED_NUMBER).fill_null(False).to_numpy()).any():
        raise column.error(
            dressed, ". Write numbers with a decimal point, not a comma, and no separators or signs of units."
        )


def _refuse_words(column: TextColumn, words: Mask, remedy: str) -> None:
    if words.any():
        _refuse_dressed(column, words)
        raise column.error(words, f", but other values are numbers. {remedy}")


def _without_minus_nine(column: TextColumn, numbers: Floats, coding: Coding) -> Floats:
    marked = numbers == -9
    if coding.minus_nine == "value" or not marked.any():
        return numbers
    others = numbers[~marked & ~np.isnan(numbers)]
    # It could be real when other values are negative too, and it lies among them or not far below.
    if not coding.minus_nine and len(others) and others.min() < 0 and others.min() - 0.25 * np.ptp(others) <= -9:
        raise column.error(
            marked,
            f", which may mean missing, but other values go down to {others.min():g}. "
            "Give --minus-nine missing or --minus-nine value.",
        )
    return np.where(marked, np.nan, numbers)


def _levels(column: TextColumn, known: Mask) -> list[str]:
    levels: list[str] = sorted(column.cells.filter(known).unique())
    spellings: dict[str, str] = {}
    for level in levels:
        if (other := spellings.setdefault(level.casefold(), level)) != level:
            where = (column.cells == level).fill_null(False).to_numpy()
            raise column.error(where, f" here and {other!r} elsewhere. Spell each label one way.")
    return levels


def _labelled_trait(column: TextColumn, words: Mask, coding: Coding) -> Trait:
    _refuse_dressed(column, words)
    name, labels = column.cells.name, _levels(column, words)
    shown = ", ".join(repr(label[:40]) for label in labels[:4])
    if len(labels) > 2 or coding.trait_type == "quantitative":
        raise InputError(
            f"{column.path}: {name} holds text ({shown}), but a trait is numbers or two labels. "
            "Choose columns with --pheno-name."
        )
    case = [label for label in labels if label.casefold() == (coding.case_label or "").casefold()]
    if not case:
        raise InputError(f"{column.path}: {name} has the labels {shown}. Say which marks a case with --case LABEL.")
    return Trait(name, np.where(words, (column.cells == case[0]).fill_null(False).to_numpy(), np.nan), binary=True)

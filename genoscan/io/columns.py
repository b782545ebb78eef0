"""Turns a column of text into a trait or a covariate, and stops where its meaning is in doubt."""

import unicodedata
from collections.abc import Iterable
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
MISSING = ["", "na", "nan", ".", "n/a", "#n/a", "<na>", "null", "#null!"]
# `null` may name a group of knock-outs.
MISSING_LABELS = [word for word in MISSING if word != "null"]
NO_BATCH = "NA"
# Codes that other programs use for a missing value.
_SENTINELS = [sign * (10**digits - 1) for digits in range(1, 7) for sign in (1, -1)]
# Numbers that a locale or a spreadsheet has dressed up: 1,5 and 1 234.5 and 12% and $3.
_DRESSED_NUMBER = r"^[-+−(]?[$€£]?\s*[-+−]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?$"  # noqa: RUF001
_GROUPED_BY_POINTS = r"^-?(0|[1-9]\d{0,2}(\.\d{3})?)$"


@dataclass(frozen=True)
class TextColumn:
    """A cell per sample, null where the file has no row for it. `cells.name` is the column's name."""

    path: Path
    cells: pl.Series
    lines: pl.Series

    def take(self, rows: Integers) -> "TextColumn":
        return replace(self, cells=self.cells.gather(rows), lines=self.lines.gather(rows))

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
    numbers = _measurements(column, numbers, coding)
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
        return _check_presence(column, Covariate(name, _measurements(column, numbers, coding)))
    column = _as_labels(column)
    # PLINK 2 writes NONE for a missing category.
    known = (words & (column.cells != "NONE").fill_null(False).to_numpy()) | (~np.isnan(numbers) & (numbers != -9))
    levels = sorted(column.cells.filter(known).unique())
    if not declared:
        _refuse_dressed(column, words)
        _refuse_units(column, known, levels)
        _refuse_respellings(column, levels, f"Spell each label one way, or give --categorical {name}.")
    if len(levels) > min(MAX_LEVELS, max(known.sum() // 2, 10)):
        raise InputError(
            f"{column.path}: {name} is text with {len(levels):,} different values, such as {levels[0][:40]!r}. "
            f"A categorical covariate may have {MAX_LEVELS:,}, or half the samples if fewer. See --covar-name."
        )
    shown = ", ".join(level[:40] for level in levels[:10]) + (", ..." if len(levels) > 10 else "")
    log.info("Covariate %s is categorical, with %s: %s.", name, counted(len(levels), "level"), shown)
    return _check_presence(column, _coded(column, levels))


def parse_labels(column: TextColumn, coding: Coding) -> Covariate:
    """Groups, blocks or pairs. They may be many and small, and `null` or `NONE` may be the name of one."""
    column, name = _as_labels(column), column.cells.name
    labels = sorted(column.cells.drop_nulls().unique())
    levels = [label for label in labels if label.lower() not in {*MISSING_LABELS, "-9"}]
    if name.casefold() not in map(str.casefold, coding.categorical):
        _refuse_respellings(column, levels, f"Spell each label one way, or give --categorical {name}.")
    return _coded(column, levels)


def batch_labels(labels: Iterable[object]) -> list[str]:
    """Arrays without a batch form one."""
    return [NO_BATCH if label is None or str(label).lower() in MISSING else str(label) for label in labels]


def _coded(column: TextColumn, levels: list[str]) -> Covariate:
    codes = column.cells.replace_strict(levels, list(range(len(levels))), default=None, return_dtype=pl.Float64)
    return Covariate(column.cells.name, codes.cast(pl.Float64).to_numpy(), tuple(levels))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a missing value, as no column's name is."""
    return cell.lower() in MISSING or pl.Series([cell]).cast(pl.Float64, strict=False)[0] is not None


def _split(column: TextColumn) -> tuple[Floats, Mask]:
    """The cells that are numbers (NaN elsewhere), and which are other text that is not a missing value."""
    cells = column.cells.fill_null("")
    numbers = cells.cast(pl.Float64, strict=False)
    words = numbers.is_null().to_numpy(writable=True)
    words[words] = ~cells.filter(words).str.to_lowercase().is_in(MISSING).to_numpy()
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


def _measurements(column: TextColumn, numbers: Floats, coding: Coding) -> Floats:
    """The numbers with -9 made missing, unless some may not mean what they say."""
    _check_thousands_points(column, numbers)
    if coding.minus_nine == "value":
        return numbers
    marked = numbers == -9
    measured = np.where(marked, np.nan, numbers)
    others = measured[~np.isnan(measured)]
    _refuse_sentinels(column, measured)
    if not marked.any():
        return numbers
    if not coding.minus_nine and len(others) and others.min() < 0:
        # It could be real if it lies among the other values or not far below. Among fractions that is less likely.
        reach = np.ptp(others) * (1 if (others == others.round()).all() else 0.25)
        if others.min() - reach <= -9:
            raise column.error(
                marked,
                f", which may mean missing, but other values go down to {others.min():g}. "
                "Give --minus-nine missing or --minus-nine value.",
            )
    return measured


def find_sentinels(numbers: Floats) -> Mask:
    """The runs of nines that are far from all the other values, such as -999, or 9 among 1 and 2."""
    is_nines = np.isin(numbers, _SENTINELS)
    if not is_nines.any() or len(rest := numbers[~is_nines & ~np.isnan(numbers)]) < 10 or not (spread := np.ptp(rest)):
        return np.zeros(numbers.shape, bool)
    return np.asarray(is_nines & ((numbers < rest.min() - 3 * spread) | (numbers > rest.max() + 3 * spread)))


def _refuse_sentinels(column: TextColumn, numbers: Floats) -> None:
    if (far := find_sentinels(numbers)).any():
        rest = numbers[~far]
        raise column.error(
            far,
            f", but other values lie between {np.nanmin(rest):g} and {np.nanmax(rest):g}. "
            "Write NA if it means missing, or give --minus-nine value.",
        )


def _check_thousands_points(column: TextColumn, numbers: Floats) -> None:
    """Where every point has three digits after it, 950 beside 1.250 shows that it is not a decimal point."""
    rows = np.flatnonzero(~np.isnan(numbers) & (numbers != -9))
    if not all(column.cells.gather(part).str.contains(_GROUPED_BY_POINTS).all() for part in (rows[:20], rows)):
        return
    pointed = column.cells.str.contains(".", literal=True).fill_null(False).to_numpy() & (numbers != -9)
    if pointed.sum() < 5:
        return
    if (plain := ~pointed & (numbers >= 100)).any() and np.median(numbers[pointed]) < 100:
        example = column.cells[int(np.argmax(plain))]
        raise column.error(pointed, f" and elsewhere {example!r}. Write numbers without thousands points.")
    log.warning("%s", column.error(pointed, ". Its points are read as decimal points, not as thousands marks."))


def _check_presence(column: TextColumn, covariate: Covariate) -> Covariate:
    """A sample without a covariate is lost to every trait."""
    present, rows = np.count_nonzero(~np.isnan(covariate.values)), column.cells.count()
    if not present:
        raise InputError(f"{column.path}: {covariate.name} has no values. Choose columns with --covar-name.")
    if present < rows / 2:
        log.warning(
            "Covariate %s is missing for %s of %s, who are all left out.",
            *(covariate.name, f"{rows - present:,}", counted(rows, "sample")),
        )
    return covariate


def _as_labels(column: TextColumn) -> TextColumn:
    """macOS stores accents apart from their letters, and pandas writes 1 as 1.0 in a column with gaps."""
    labels = column.cells.str.normalize("NFC").str.replace(r"^(\d+)\.0$", "$1")
    if (failed := labels.str.contains(r"^#[A-Z/0]+[!?]$").fill_null(False).to_numpy()).any():
        raise column.error(failed, ", a spreadsheet's error. Write NA for a missing value.")
    return replace(column, cells=labels)


def _refuse_units(column: TextColumn, known: Mask, levels: list[str]) -> None:
    units = pl.Series(levels, dtype=pl.String).str.extract(r"^-?[\d.,]+\s*(\D.*)$")
    if len(levels) > 10 and not units.has_nulls() and units.n_unique() == 1:
        raise column.error(known, f". Write numbers without units, or give --categorical {column.cells.name}.")


def _refuse_respellings(column: TextColumn, levels: list[str], remedy: str) -> None:
    spellings: dict[str, str] = {}
    for level in levels:
        plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
        if (other := spellings.setdefault(plain, level)) != level:
            where = (column.cells == level).fill_null(False).to_numpy()
            raise column.error(where, f" here and {other!r} elsewhere. {remedy}")


def _labelled_trait(column: TextColumn, words: Mask, coding: Coding) -> Trait:
    _refuse_dressed(column, words)
    column = _as_labels(column)
    name, labels = column.cells.name, sorted(column.cells.filter(words).unique())
    _refuse_respellings(column, labels, "Spell each label one way.")
    shown = ", ".join(repr(label[:40]) for label in labels[:4])
    if len(labels) > 2 or coding.trait_type == "quantitative":
        raise InputError(
            f"{column.path}: {name} holds text ({shown}), but a trait is numbers or two labels. "
            "Choose columns with --pheno-name."
        )
    wanted = unicodedata.normalize("NFC", coding.case_label or "").casefold()
    by_key = {label.casefold(): label for label in labels}
    # R's and pandas' logical columns need no --case.
    case = by_key.get(wanted) or (by_key["true"] if by_key.keys() == {"true", "false"} else None)
    if not case:
        raise InputError(f"{column.path}: {name} has the labels {shown}. Say which marks a case with --case LABEL.")
    return Trait(name, np.where(words, (column.cells == case).fill_null(False).to_numpy(), np.nan), binary=True)

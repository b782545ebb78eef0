"""Tables as people save them: any common separator, quotes, blank rows, and R's row names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from genoscan.errors import InputError
from genoscan.io.results import unescape
from genoscan.io.text import read_text

MAX_COLUMNS = 100_000
_SNIFFED_ROWS = 50
_BATCH_CELLS = 1 << 20
_WHITE_SPACE = " "


@dataclass(frozen=True)
class Table:
    """Trimmed text cells. The first row is kept apart, since only the caller can tell whether it is a header."""

    path: Path
    first_row: list[str]
    first_line: int
    cells: pl.DataFrame
    lines: pl.Series

    def with_first_row_as_data(self) -> "Table":
        first = pl.DataFrame([self.first_row], schema=self.cells.schema, orient="row")
        lines = pl.concat([pl.Series([self.first_line]), self.lines])
        return Table(self.path, [], 0, pl.concat([first, self.cells]), lines)


def read_table(path: Path, *, leading: int | None = None) -> Table:
    """Every row must have the same width, unless only its `leading` cells are wanted."""
    text = read_text(path)
    separator, width = _choose_separator(text, path)
    if width > MAX_COLUMNS:
        raise InputError(f"{path}: the table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    rows = _rows(text, separator, path)
    first_line, first_row = next(rows)
    first_row = [cell.strip() for cell in first_row]
    if leading is not None:
        width = min(width, leading)
        first_row = first_row[:width]
    elif len(first_row) == width - 1 and first_row[-1] and _filled(text, separator, path) == width:
        # R's write.table gives its row names no header.
        first_row = ["", *first_row]
    first_row = _fit(first_row, width, path, first_line, is_first=True)
    schema = {f"column_{index}": pl.String for index in range(width)}
    parts, lines = [pl.DataFrame(schema=schema)], []
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        cells = [row if len(row) == width else _fit(row[:leading], width, path, line) for line, row in batch]
        parts.append(pl.DataFrame(dict(zip(schema, zip(*cells, strict=True), strict=True)), schema=schema))
        lines += [line for line, _ in batch]
    table = pl.concat(parts).select(unescape(pl.all().str.strip_chars()))
    return Table(path, first_row, first_line, table, pl.Series(lines, dtype=pl.Int64))


def read_words(path: Path) -> frozenset[str]:
    """Every word of a list, such as variant IDs, whether white space or commas part them."""
    words = read_text(path).split()
    parts = {part.strip('"') for word in words if "," in word or '"' in word for part in word.split(",")}
    return frozenset(pl.select(unescape(pl.lit(pl.Series([*words, *parts], dtype=pl.String)))).to_series()) - {""}


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with its line number. `##` starts a comment."""
    lines: Iterator[str] = io.StringIO(text)
    if separator == _WHITE_SPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            if "".join(row).strip() and not row[0].startswith("##"):
                if reader.line_num > start and _swallows_rows(row, separator):
                    raise csv.Error("a quote that is never closed swallows the rows after it")
                yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Check the quotes and the length of this line.") from None


def _swallows_rows(row: list[str], separator: str) -> bool:
    """A quoted cell may hold line breaks, but not what look like whole rows."""
    rest = (line for cell in row for line in cell.split("\n")[1:])
    return any(line.count(separator) >= len(row) - 1 for line in rest)


def _choose_separator(text: str, path: Path) -> tuple[str, int]:
    """The separator that cuts the first rows most evenly, and the usual number of cells."""
    best: tuple[float, str, int] | None = None
    for separator in ("\t", ";", ",", _WHITE_SPACE):
        try:
            rows = [row for _, row in islice(_rows(_head(text), separator, path), _SNIFFED_ROWS)]
        except InputError:
            continue
        # With a space in every first cell, the separator belongs to the values, as a decimal comma does.
        if not rows or (separator != _WHITE_SPACE and all(re.search(r"\S\s+\S", row[0]) for row in rows)):
            continue
        width, count = Counter(len(row) for row in reversed(rows)).most_common(1)[0]
        # A single column is the last resort.
        evenness = count / len(rows) if width > 1 else 0.0
        if best is None or evenness > best[0] + 1.5 / len(rows) or (evenness > 0 and best[0] == 0):
            best = (evenness, separator, width)
    if best is None:
        # This raises whatever kept the usual separators from working.
        for separator in "\t,":
            list(_rows(_head(text), separator, path))
        raise InputError(f"{path}: the file has no rows that can be read. Is it empty, or is a quote left open?")
    return best[1:]


def _head(text: str) -> str:
    return text[: text.find("\n", 1 << 20) + 1 or None]


def _filled(text: str, separator: str, path: Path) -> int:
    """The width of the first rows, without trailing empty cells."""
    rows = islice(_rows(_head(text), separator, path), _SNIFFED_ROWS)
    return max(len(row) - (not row[-1].strip()) for _, row in rows)


def _fit(row: list[str], width: int, path: Path, line: int, *, is_first: bool = False) -> list[str]:
    """Empty cells past the end are harmless. Any other mismatch could shift values between columns."""
    if is_first and len(row) == width - 1:
        return [*row, ""]
    if len(row) < width or "".join(row[width:]).strip():
        remedy = (
            "Remove any title above the header."
            if is_first
            else "Write NA for a missing value, and use a decimal point."
        )
        raise InputError(f"{path}, line {line}: found {len(row)} cells where other rows have {width}. {remedy}")
    return row[:width]

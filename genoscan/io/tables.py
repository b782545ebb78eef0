"""Tables as people save them: any common separator, quotes, blank rows, and R's row names."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from genoscan.errors import InputError
from genoscan.io.results import unescape
from genoscan.io.text import read_text
from genoscan.runtime.log import counted, log

MAX_COLUMNS = 100_000
MAX_LINE = 16 << 20
_SNIFFED_ROWS = 50
_BATCH_CELLS = 1 << 20
_WHITE_SPACE = " "
# A row is held as one string, with a character that `read_text` refuses between its cells.
_JOINT = "\0"
_CONTENT = re.compile(r"[^\s\0]")
HEADER_REMEDY = "Remove any title above the header, name every column, and use no decimal or thousands commas."
ROW_REMEDY = "Write NA for a missing value, use a decimal point, and check that the file is not cut short."

Rows = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Table:
    """The first row is kept apart, since only the caller can tell whether it is a header. It is [] in an empty file."""

    path: Path
    first_row: list[str]
    first_line: int
    rows: pl.Series
    lines: pl.Series

    def columns(self, places: Sequence[int]) -> list[pl.Series]:
        """Trimmed text cells. They are cut out on demand, because a biobank's table has far more than a run uses."""
        last, step = max(places), _BATCH_CELLS // (max(places) + 1) + 1
        trimmed: list[list[pl.Series]] = []
        for start in range(0, len(self.rows) or 1, step):
            cells = self.rows.slice(start, step).str.split_exact(_JOINT, last).struct.unnest()
            wanted = cells.select(pl.nth(sorted(set(places)))).select(unescape(pl.all().str.strip_chars()))
            trimmed.append([wanted[f"field_{place}"] for place in places])
        return [pl.concat(parts) for parts in zip(*trimmed, strict=True)]

    def cells(self, start: int, count: int) -> pl.Series:
        """Every cell of some rows, untrimmed, one row after another. Far faster than `columns` for thousands."""
        return self.rows.slice(start, count).str.split(_JOINT).explode()

    def with_first_row_as_data(self) -> "Table":
        rows = pl.concat([pl.Series([_JOINT.join(self.first_row)]), self.rows])
        return Table(self.path, self.first_row, 0, rows, pl.concat([pl.Series([self.first_line]), self.lines]))


def read_table(path: Path, *, leading: int | None = None, metadata: re.Pattern[str] | None = None) -> Table:
    """Every row must have the same width, unless only its `leading` cells are needed. `metadata` is skipped."""
    return parse_table(metadata.sub("", _read(path)) if metadata else _read(path), path, leading=leading)


def parse_table(text: str, path: Path, *, leading: int | None = None) -> Table:
    separator, sniffed = _choose_separator(text, path)
    if not sniffed:
        return Table(path, [], 0, pl.Series(dtype=pl.String), pl.Series(dtype=pl.Int64))
    width = _usual_width(sniffed)[0]
    if width > MAX_COLUMNS:
        raise InputError(f"{path}: the table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    rows = _rows(text, separator, path)
    first_line, first = next(rows)
    if first.count(_JOINT) == width - 2:
        if not any(row.rpartition(_JOINT)[2].strip() for row in sniffed[1:]):
            first += _JOINT
        elif _lacks_row_names_column(first, separator, is_quoted='"' in text, is_ragged=leading is not None):
            first = _JOINT + first
    first_row = _fit(first, width, leading, f"{path}, line {first_line}", HEADER_REMEDY).split(_JOINT)
    parts, lines = [pl.Series(dtype=pl.String)], []
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        fitted = [
            row if row.count(_JOINT) == width - 1 else _fit(row, width, leading, f"{path}, line {line}", ROW_REMEDY)
            for line, row in batch
        ]
        parts.append(pl.Series(fitted))
        lines += [line for line, _ in batch]
    first_row = [cell.strip() for cell in first_row]
    table = Table(path, first_row, first_line, pl.concat(parts), pl.Series(lines, dtype=pl.Int64))
    if lines and not text.endswith("\n") and lines[-1] > text.count("\n"):
        _check_last_cell(table)
    return table


def read_words(path: Path) -> frozenset[str]:
    """Every word of a list, such as variant IDs."""
    words = _read(path).replace('"', " ").split()
    for separator in ",;":
        # Where few words have one, it is part of an ID, as in 1:100:A:G,T.
        if 3 * sum(separator in word for word in words) >= len(words):
            words += [part for word in words if separator in word for part in word.split(separator)]
    trimmed = pl.lit(pl.Series(words, dtype=pl.String)).str.strip_chars(",;")
    return frozenset(pl.select(unescape(trimmed)).to_series()) - {""}


def _read(path: Path) -> str:
    """Joined files have byte-order marks inside."""
    return read_text(path).replace("\ufeff", "")


def _lines(text: str, path: Path) -> Rows:
    start = number = 0
    while start < len(text):
        end, number = text.find("\n", start) + 1 or len(text), number + 1
        if end - start > MAX_LINE:
            raise InputError(f"{path}, line {number}: lines are limited to {MAX_LINE >> 20} MiB. Is this a table?")
        yield number, text[start:end]
        start = end


def _rows(text: str, separator: str, path: Path) -> Rows:
    """Each row that holds something, with its line number. `##` or `#%` starts a comment; `sep=` is for Excel."""
    lines = _lines(text, path)
    for number, line in lines:
        if line.startswith(("##", "#%")) or (number == 1 and line.startswith("sep=")):
            continue
        if '"' in line:
            try:
                row = _JOINT.join(_quoted_cells(line, lines, separator))
            except csv.Error as error:
                raise InputError(
                    f"{path}, line {number}: {error}. Check the quotes, or is the file cut short?"
                ) from None
        elif separator == _WHITE_SPACE:
            row = _JOINT.join(line.split())
        else:
            row = line.rstrip("\n").replace(separator, _JOINT)
        if _CONTENT.search(row):
            yield number, row


def _quoted_cells(line: str, following: Rows, separator: str) -> list[str]:
    """A quoted cell may hold line breaks, but not what look like whole rows."""

    def continuation() -> Iterator[str]:
        yield from (text for _, text in following)
        raise csv.Error("a quote is never closed")

    if separator == _WHITE_SPACE:
        line = line.replace("\t", " ").strip() + "\n"
    reader = csv.reader(chain([line], continuation()), delimiter=separator, skipinitialspace=True)
    cells = next(reader)
    if reader.line_num > 1 and any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells):
        raise csv.Error("a stray quote swallows the rows after it")
    return cells


def _choose_separator(text: str, path: Path) -> tuple[str, list[str]]:
    """The separator that cuts the first rows most evenly, and those rows."""
    best: tuple[float, str, list[str]] | None = None
    failure = None
    for separator in ("\t", ";", ",", _WHITE_SPACE):
        try:
            rows = [row for _, row in islice(_rows(text, separator, path), _SNIFFED_ROWS)]
        except InputError as error:
            failure = failure or error
            continue
        if not rows:
            return separator, []
        # With a space in every first cell, the separator belongs to the values, as a decimal comma does.
        if separator != _WHITE_SPACE and all(len(row.partition(_JOINT)[0].split(maxsplit=1)) > 1 for row in rows):
            continue
        width, count = _usual_width(rows)
        # A single column is the last resort.
        evenness = count / len(rows) if width > 1 else 0.0
        if best is None or evenness > best[0] + 1.5 / len(rows) or (evenness > 0 and best[0] == 0):
            best = (evenness, separator, rows)
    if best is None or (failure and best[0] == 0):
        assert failure
        raise failure
    return best[1:]


def _usual_width(rows: list[str]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return Counter(row.count(_JOINT) + 1 for row in reversed(rows)).most_common(1)[0]


def _lacks_row_names_column(first: str, separator: str, *, is_quoted: bool, is_ragged: bool) -> bool:
    """Whether a first row that is one cell short is from R's write.table, which gives its row names no header."""
    names = first.upper().split(_JOINT)
    if "IID" not in names and not all(name[:1].isalpha() and name != "NA" for name in names):
        return False
    # A decimal comma also adds a cell to every row, and so does a word more in a list's remarks.
    return is_quoted or (separator != "," and (not is_ragged or "IID" in names))


def _fit(row: str, width: int, leading: int | None, where: str, remedy: str) -> str:
    """Empty cells past the end are harmless. Any other mismatch could shift values between columns."""
    cells = row.split(_JOINT)
    has_leading = leading is not None and min(len(cells), width) >= leading
    if not has_leading and (len(cells) < width or "".join(cells[width:]).strip()):
        raise InputError(f"{where}: found {counted(len(cells), 'cell')} where other rows have {width}. {remedy}")
    return _JOINT.join((cells + [""] * width)[:width])


def _check_last_cell(table: Table) -> None:
    """Editors leave the last line end out too, so only a cell shorter than all those above shows a cut."""
    (cells,) = table.columns([len(table.first_row) - 1])
    where, last, above = f"{table.path}, line {table.lines[-1]}", cells[-1], cells[:-1]
    lengths = above.filter(~above.is_in(["NA", "."])).str.len_chars()
    if len(lengths) >= 20 and last not in ("NA", ".", "-9") and (lengths > len(last)).all():
        raise InputError(f"{where}: the file seems cut short, at {last[:40]!r}. If it is whole, add a line end.")
    log.warning("%s: the file has no final line end. If it was cut short, its last value may be wrong.", where)

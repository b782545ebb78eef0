"""The rows of a matrix of numbers: quickly where they are tidy, and else with care."""

import csv
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.io.columns import MISSING
from genoscan.io.results import unescape
from genoscan.io.text import decode
from genoscan.runtime.arrays import Floats
from genoscan.runtime.budget import MIB
from genoscan.runtime.log import counted

# From this size of file, the kernel repays the time that numba takes to load.
_LARGE_FILE = 32 * MIB
_NULLS = ["NA", "null"]

# The number of the first line, and whole lines.
Block = tuple[int, bytes]
# IDs, and a row of values for each.
Rows = tuple[pl.Series, Floats]


@dataclass(frozen=True)
class Matrix:
    """The numbers as the file has them, on whatever scale, with each sample's least and greatest."""

    path: Path
    ids: pl.Series
    samples: tuple[str, ...]
    values: Floats
    least: Floats
    greatest: Floats


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    samples: tuple[str, ...]
    # The header of the IDs, of which R's write.table gives none.
    corner: str | None


def split_cells(line: str, separator: str, where: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"{where}: {error}. Is this a matrix?") from None


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def parse_block(layout: Layout, block: Block) -> Matrix:
    rows = _parse_plain(layout, block) if layout.path.stat().st_size >= _LARGE_FILE else None
    ids, values = rows or _parse_tidy(layout, block[1]) or _parse_untidy(layout, block)
    ids = pl.select(unescape(pl.lit(ids).str.strip_chars()).alias("ID")).to_series()
    return Matrix(layout.path, ids, layout.samples, values, *column_extremes(values))


def column_extremes(values: Floats) -> tuple[Floats, Floats]:
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


def _parse_plain(layout: Layout, block: Block) -> Rows | None:
    """None unless every cell is a plain decimal or NA."""
    from genoscan.kernels.decimals import parse_rows

    line, text = block
    if (count := count_lines(text)) * len(layout.samples) > len(text):
        return None
    labels, values = np.empty((count, 2), np.int64), np.empty((count, len(layout.samples)))
    if not parse_rows(np.frombuffer(text, np.uint8), ord(layout.separator), labels, values):
        return None
    names = decode(b"".join(text[start:end] + b"\n" for start, end in labels.tolist()), layout.path, line).split("\n")
    ids = pl.Series(names[:-1], dtype=pl.String).str.replace(r'^"([^"]*)"$', "$1")
    return (ids, values) if _are_ordinary(ids, layout) else None


def _parse_tidy(layout: Layout, text: bytes) -> Rows | None:
    """All at once, or None where that could hide a fault."""
    schema = {"ID": pl.String} | dict.fromkeys(map(str, range(len(layout.samples))), pl.Float64)
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_csv(text, has_header=False, separator=layout.separator, schema=schema, null_values=_NULLS)
        ids, values = table.drop_in_place("ID"), table.to_numpy()
        # A short row is padded with nulls.
        is_whole = not np.isnan(values[:, -1]).any() or text.count(layout.separator.encode()) == values.size
        if is_whole and _are_ordinary(ids, layout):
            return ids, values
    return None


def _are_ordinary(ids: pl.Series, layout: Layout) -> bool:
    """Not empty, a comment, lines that a stray quote has joined, or the header again, as in joined files."""
    return not (ids.is_null() | ids.eq_missing(layout.corner) | ids.str.contains(r'^#|^\s*$|["\n\x00]')).any()


def _parse_untidy(layout: Layout, block: Block) -> Rows:
    path, count = layout.path, len(layout.samples)
    lines, ids, texts = [], [], []
    for line, text in enumerate(decode(block[1], path, block[0]).split("\n"), block[0]):
        cells = split_cells(text, layout.separator, f"{path}, line {line}")
        if not any(cells) or (text.startswith("#") and len(cells) != count + 1):
            continue
        if len(cells) <= count or any(cells[count + 1 :]):
            raise InputError(
                f"{path}, line {line}: found {counted(len(cells) - 1, 'value')} for {counted(count, 'sample')}. Write "
                "NA for a missing value, use a decimal point, remove any title, and check that the file is whole."
            )
        if cells[0] == layout.corner and tuple(cells[1 : count + 1]) == layout.samples:
            continue
        if not cells[0]:
            raise InputError(f"{path}, line {line}: the row has no ID. Give it one, or delete it.")
        lines.append(line)
        ids.append(cells[0])
        texts += cells[1 : count + 1]
    words = pl.Series(texts, dtype=pl.String)
    numbers = words.cast(pl.Float64, strict=False)
    if len(bad := (numbers.is_null() & ~words.str.to_lowercase().is_in(MISSING)).arg_true()):
        row, column = divmod(bad[0], count)
        raise InputError(
            f"{path}, line {lines[row]}: {layout.samples[column][:60]} is {texts[bad[0]][:60]!r}, not a number. Use a "
            "decimal point, not a comma, and NA for a missing value. Move columns of text to --annotation."
        )
    return pl.Series(ids, dtype=pl.String), numbers.to_numpy().reshape(-1, count)

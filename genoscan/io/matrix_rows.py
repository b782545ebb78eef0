"""The rows of a matrix of numbers: quickly where they are tidy, and else with care."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.io.columns import MISSING
from genoscan.io.text import count_byte, decode
from genoscan.runtime.arrays import Floats
from genoscan.runtime.budget import MIB
from genoscan.runtime.log import counted

# From this size of file, the kernel repays the time that numba takes to load.
_LARGE_FILE = 32 * MIB
_NULLS = ["NA", "null"]
_ODD_ID = re.compile(r'^#|^\s*$|["\n\x00]')
_QUOTED_ID = re.compile(r'^"([^"\n]*)"$', re.MULTILINE)

# The number of the first line, and whole lines.
Block = tuple[int, bytes]
# IDs, and a row of values and of texts for each.
Rows = tuple[pl.Series, Floats, pl.DataFrame]


@dataclass(frozen=True)
class Matrix:
    """The numbers as the file has them, on whatever scale, with each sample's least and greatest."""

    path: Path
    ids: pl.Series
    samples: tuple[str, ...]
    values: Floats
    least: Floats
    greatest: Floats
    texts: pl.DataFrame


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    # The columns after the IDs.
    names: tuple[str, ...]
    # The header of the IDs, of which R's write.table gives none.
    corner: str | None
    # The places in `names` of columns such as gene symbols.
    texts: tuple[int, ...] = ()

    @cached_property
    def samples(self) -> tuple[str, ...]:
        return tuple(name for place, name in enumerate(self.names) if place not in self.texts)


def split_cells(line: str, separator: str, where: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"{where}: {error}. Is this a matrix?") from None


def parse_block(layout: Layout, block: Block) -> Matrix:
    is_worth_kernel = not layout.texts and layout.path.stat().st_size >= _LARGE_FILE
    rows = _parse_plain(layout, block) if is_worth_kernel else None
    ids, values, texts = rows or _parse_tidy(layout, block[1]) or _parse_untidy(layout, block)
    return Matrix(layout.path, ids, layout.samples, values, *column_extremes(values), texts)


def column_extremes(values: Floats) -> tuple[Floats, Floats]:
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


def _parse_plain(layout: Layout, block: Block) -> Rows | None:
    """None unless every cell is a plain decimal or NA."""
    from genoscan.kernels.decimals import parse_rows

    line, text = block
    if (count := count_byte(text, "\n")) * len(layout.samples) > len(text):
        return None
    labels, values = np.empty((count, 2), np.int64), np.empty((count, len(layout.samples)))
    if not parse_rows(np.frombuffer(text, np.uint8), ord(layout.separator), labels, values):
        return None
    names = decode(b"".join([text[start:end] + b"\n" for start, end in labels.tolist()]), layout.path, line)
    ids = _QUOTED_ID.sub(r"\1", names).split("\n")[:-1]
    return (pl.Series(ids, dtype=pl.String), values, pl.DataFrame()) if _are_ordinary(ids, layout) else None


def _parse_tidy(layout: Layout, text: bytes) -> Rows | None:
    """All at once, or None where that could hide a fault."""
    types = {str(place): pl.String if place in layout.texts else pl.Float64 for place in range(len(layout.names))}
    schema = {"ID": pl.String} | types
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_csv(text, has_header=False, separator=layout.separator, schema=schema, null_values=_NULLS)
        ids = table.drop_in_place("ID")
        # A short row is padded with nulls.
        cells = table.height * table.width
        is_whole = not table.to_series(-1).has_nulls() or count_byte(text, layout.separator) == cells
        # In text, a stray quote joins lines, and a quoted separator could make up for a short row's.
        is_plain = not layout.texts or (
            count_byte(text, "\n") == table.height and not (b'"' in text and table.to_series(-1).has_nulls())
        )
        if is_whole and is_plain and _are_ordinary(ids.to_list(), layout):
            texts = pl.DataFrame({layout.names[place]: table.drop_in_place(str(place)) for place in layout.texts})
            return ids, table.to_numpy(), texts
    return None


def _are_ordinary(ids: Sequence[str | None], layout: Layout) -> bool:
    """Not empty, a comment, lines that a stray quote has joined, or the header again, as in joined files."""
    return all(name and name != layout.corner and not _ODD_ID.search(name) for name in ids)


def _parse_untidy(layout: Layout, block: Block) -> Rows:
    path, count = layout.path, len(layout.names)
    lines, ids, written = [], [], []
    for line, text in enumerate(decode(block[1], path, block[0]).split("\n"), block[0]):
        cells = split_cells(text, layout.separator, f"{path}, line {line}")
        if not any(cells) or (text.startswith("#") and len(cells) != count + 1):
            continue
        if len(cells) <= count or any(cells[count + 1 :]):
            raise InputError(
                f"{path}, line {line}: found {counted(len(cells) - 1, 'value')} for {counted(count, 'sample')}. Write "
                "NA for a missing value, use a decimal point, remove any title, and check that the file is whole."
            )
        if cells[0] == layout.corner and tuple(cells[1 : count + 1]) == layout.names:
            continue
        if not cells[0]:
            raise InputError(f"{path}, line {line}: the row has no ID. Give it one, or delete it.")
        lines.append(line)
        ids.append(cells[0])
        written += cells[1 : count + 1]
    texts = pl.DataFrame([pl.Series(layout.names[at], written[at::count], pl.String) for at in layout.texts])
    is_sample = np.isin(np.arange(count), layout.texts, invert=True)
    words = pl.Series(written, dtype=pl.String).filter(np.tile(is_sample, len(ids)))
    numbers = words.cast(pl.Float64, strict=False)
    if len(bad := (numbers.is_null() & ~words.str.to_lowercase().is_in(MISSING)).arg_true()):
        row, column = divmod(bad[0], len(layout.samples))
        raise InputError(
            f"{path}, line {lines[row]}: {layout.samples[column][:60]} is {words[bad[0]][:60]!r}, not a number. Use a "
            "decimal point, not a comma, and NA for a missing value. Move columns of text to --annotation."
        )
    return pl.Series(ids, dtype=pl.String), numbers.to_numpy().reshape(-1, len(layout.samples)), texts

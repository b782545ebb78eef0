"""The header of a matrix, and the layout that its first rows show."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.io.columns import MISSING
from genoscan.io.matrix_rows import Block, Layout, split_cells
from genoscan.io.results import unescape
from genoscan.io.tables import MAX_COLUMNS
from genoscan.io.text import decode

_CELLS_TO_JUDGE = 5_000
_NUMBER = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
# A line that is not blank, a comment, GEO's metadata or a hint for Excel.
_CONTENT_LINE = re.compile(rb'^(?!"?[!#]|sep=|[ \t,;"]*$).*\n', re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')


def read_header(path: Path, blocks: Iterator[Block]) -> tuple[Layout, Iterator[Block]]:
    """The layout that the first two rows show, and the blocks below the header."""
    first_line, text = 1, b""
    for _, block in blocks:
        text += block
        if (header := _CONTENT_LINE.search(text)) and (row := _CONTENT_LINE.search(text, header.end())):
            break
        if not header:
            # The last line may be a header marked with #.
            last = text.rstrip(b"\n").rfind(b"\n") + 1
            first_line, text = first_line + text.count(b"\n", 0, last), text[last:]
    else:
        raise InputError(f"{path}: found no header with rows below it. Some GEO series keep their values elsewhere.")
    start = header.end()
    line = first_line + text.count(b"\n", 0, header.start())
    names, cells = decode(header[0], path, line), decode(row[0], path, line + 1)
    shared = (each for each in ";," if each in _QUOTED.sub("", names) and each in cells)
    separator = "\t" if "\t" in cells else next(shared, " ")
    width = len(split_cells(cells, separator, f"{path}, line {line + 1}"))
    above = text[: header.start()].rstrip(b"\n").rpartition(b"\n")[2]
    if above.startswith(b"#") and above.count(separator.encode()) == names.count(separator) == width - 1:
        names, start = decode(above, path, line - 1), header.start()
        line -= 1
    layout = _layout(path, line, separator, split_cells(names, separator, f"{path}, line {line}"), width)
    rows = [match[0] for match in islice(_CONTENT_LINE.finditer(text, start), _CELLS_TO_JUDGE // width + 2)]
    layout = replace(layout, texts=_text_columns(layout, rows))
    return layout, chain([(line + 1, text[start:])], blocks)


def _text_columns(layout: Layout, rows: list[bytes]) -> tuple[int, ...]:
    """Those where the first rows have more words than numbers. A word among numbers is a fault, to report later."""
    width, balance = len(layout.names), np.zeros(len(layout.names), int)
    for row in rows:
        cells = split_cells(row.decode(errors="replace"), layout.separator, str(layout.path))[1 : width + 1]
        balance[: len(cells)] += np.fromiter(map(_wordiness, cells), int)
    places = tuple(np.flatnonzero(balance > 0).tolist())
    return places if len(places) < width - 1 else ()


def _wordiness(cell: str) -> int:
    if _NUMBER.fullmatch(cell):
        return -1
    return int(cell.lower() not in MISSING and any(map(str.isalpha, cell)))


def _layout(path: Path, line: int, separator: str, names: list[str], width: int) -> Layout:
    while len(names) > 1 and not names[-1]:
        names, width = names[:-1], min(width, len(names) - 1)
    is_short = len(names) == width - 1 and bool(names[0])
    samples = tuple(
        pl.select(unescape(pl.lit(pl.Series(names if is_short else names[1:], dtype=pl.String)))).to_series()
    )
    if len(samples) > MAX_COLUMNS:
        raise InputError(f"{path}: the matrix has {len(samples):,} samples; the limit is {MAX_COLUMNS:,}.")
    if len(samples) < 2 or "" in samples:
        raise InputError(
            f"{path}, line {line}: the header must name every sample, and there must be two or more. "
            "Remove any title above it, and use no decimal commas."
        )
    name, count = Counter(samples).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path}, line {line}: {count} columns are called {name[:60]!r}. Give each its own name.")
    return Layout(path, separator, samples, None if is_short else names[0])

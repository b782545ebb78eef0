"""Matrices with a row per gene and a column per sample: plain ones, and GEO's series matrix files."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.expression import ExpressionMatrix
from genoscan.errors import InputError
from genoscan.io.matrix_rows import Block, Layout, Matrix, column_extremes, count_lines, parse_block, split_cells
from genoscan.io.outputs import Outputs
from genoscan.io.results import TableWriter, escape, unescape
from genoscan.io.tables import MAX_COLUMNS, MAX_LINE
from genoscan.io.text import decode, read_blocks
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Runtime
from genoscan.runtime.log import counted, log

_BLOCK = 2 * MIB
_WRITTEN_CELLS = 1 << 20
_GEO_BEGIN, _GEO_END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
# A line that is not blank, a comment, GEO's metadata or a hint for Excel.
_CONTENT_LINE = re.compile(rb'^(?!"?[!#]|sep=|[ \t,;"]*$).*\n', re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')


def read_matrix(path: Path, runtime: Runtime) -> Matrix:
    layout, blocks = _read_header(path, _numbered_blocks(path))
    ids, values = [], np.empty((0, len(layout.samples)))
    extremes = []
    for part in runtime.in_threads(partial(parse_block, layout), blocks, 32 * _BLOCK):
        if values.nbytes + part.values.nbytes > runtime.memory - BASE_MEMORY:
            raise InputError(f"{path}: the matrix does not fit in {runtime.memory // MIB:,} MiB. Raise --memory.")
        # Growing in place moves pages, where joining the parts would hold the matrix twice.
        start = len(values)
        values.resize((start + len(part.ids), len(layout.samples)), refcheck=False)
        values[start:] = part.values
        ids.append(part.ids)
        extremes += [part.least, part.greatest]
    least, greatest = column_extremes(np.array(extremes))
    if layout.corner is None and np.isnan(least[-1]):
        raise InputError(f"{path}: the rows end in an empty cell that the header lacks. Remove it, or add its name.")
    if np.isinf([least, greatest]).any():
        infinite = np.isinf(values)
        log.warning(
            "%s: %s, as the log of 0 gives, treated as missing.", path, counted(infinite.sum(), "infinite value")
        )
        values[infinite] = np.nan
        least, greatest = column_extremes(values)
    matrix = Matrix(path, pl.concat(ids), layout.samples, values, least, greatest)
    log.info("%s: %s, %s.", path, counted(len(values), "row"), counted(len(layout.samples), "sample"))
    if (empty := np.isnan(least)).any():
        first = layout.samples[empty.argmax()]
        log.warning("%s: there are no values for %s, such as %r.", path, counted(empty.sum(), "sample"), first)
    if (repeated := matrix.ids.filter(matrix.ids.is_duplicated())).len():
        log.warning("%s: %s share an ID, such as %r. Each is tested.", path, counted(len(repeated), "row"), repeated[0])
    return matrix


def write_matrices(outputs: Outputs, matrix: ExpressionMatrix) -> None:
    names = pl.select(escape(pl.lit(pl.Series(matrix.samples)))).to_series().to_list()
    step = _WRITTEN_CELLS // len(names) + 1
    for suffix, values in ((".expression.tsv", matrix.values), (".variances.tsv", matrix.variances)):
        if values is None:
            outputs.remove(suffix)
            continue
        writer = TableWriter(outputs.open(suffix))
        for start in range(0, len(values), step):
            table = pl.DataFrame(values[start : start + step], schema=names, orient="row")
            writer.write(table.insert_column(0, matrix.ids.slice(start, step).alias("" if "ID" in names else "ID")))


def _numbered_blocks(path: Path) -> Iterator[Block]:
    """Lines end in a newline alone, and whatever follows GEO's table is left out."""
    line, rest, is_open = 1, b"", False
    for raw in read_blocks(path, _BLOCK):
        block = rest + (raw.removeprefix(b"\xef\xbb\xbf") if line == 1 else raw)
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = block.rfind(b"\n") + 1
        block, rest = block[:end], block[end:]
        if len(rest) > MAX_LINE:
            raise InputError(f"{path}, line {line}: lines are limited to {MAX_LINE // MIB} MiB. Is this a matrix?")
        if b"!" in block or is_open:
            is_open = is_open or _GEO_BEGIN in block
            if (end := (block + rest).find(_GEO_END)) >= 0:
                yield line, block[:end].rstrip(b'"')
                return
        yield line, block
        line += count_lines(block)
    if is_open:
        raise InputError(f"{path}: the file is cut short, since it lacks {_GEO_END.decode()}. Download it again.")
    if rest:
        log.warning("%s: the file has no final line end. If it was cut short, its last value may be wrong.", path)
        yield line, rest + b"\n"


def _read_header(path: Path, blocks: Iterator[Block]) -> tuple[Layout, Iterator[Block]]:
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
    return layout, chain([(line + 1, text[start:])], blocks)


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

"""Matrices with a row per gene and a column per sample: plain ones, and GEO's series matrix files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.expression import ExpressionMatrix
from genoscan.errors import InputError
from genoscan.io.matrix_header import read_header
from genoscan.io.matrix_rows import Block, Layout, Matrix, column_extremes, parse_block
from genoscan.io.outputs import Outputs
from genoscan.io.results import TableWriter, escape, unescape
from genoscan.io.tables import MAX_LINE
from genoscan.io.text import count_byte, read_blocks
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Runtime
from genoscan.runtime.log import counted, log

_BLOCK = 2 * MIB
_WRITTEN_CELLS = 1 << 20
_GEO_BEGIN, _GEO_END = b"!series_matrix_table_begin", b"!series_matrix_table_end"


def read_matrix(path: Path, runtime: Runtime) -> Matrix:
    layout, blocks = read_header(path, _numbered_blocks(path))
    width, most_rows = len(layout.samples), max(runtime.memory - BASE_MEMORY, 0) // (8 * len(layout.samples))
    # A value takes two bytes or more of nearly any file, and room that stays unused costs no memory.
    values = np.empty((min(path.stat().st_size // (2 * width), most_rows), width))
    count, ids, texts, extremes = 0, [], [], []
    for part in runtime.in_threads(partial(parse_block, layout), blocks, 32 * _BLOCK):
        start, count = count, count + len(part.ids)
        if count > most_rows:
            raise InputError(f"{path}: the matrix does not fit in {runtime.memory // MIB:,} MiB. Raise --memory.")
        if count > len(values):
            values.resize((count, width), refcheck=False)
        values[start:count] = part.values
        ids.append(part.ids)
        texts.append(part.texts)
        extremes += [part.least, part.greatest]
    values = values[:count]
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
    names, described = _identify(layout, pl.concat(ids), pl.concat(texts))
    matrix = Matrix(path, names, layout.samples, values, least, greatest, described)
    log.info("%s: %s, %s.", path, counted(len(values), "row"), counted(len(layout.samples), "sample"))
    if (empty := np.isnan(least)).any():
        first = layout.samples[empty.argmax()]
        log.warning("%s: there are no values for %s, such as %r.", path, counted(empty.sum(), "sample"), first)
    if (repeated := matrix.ids.filter(matrix.ids.is_duplicated())).len():
        log.warning("%s: %s share an ID, such as %r. Each is tested.", path, counted(len(repeated), "row"), repeated[0])
    return matrix


def _identify(layout: Layout, ids: pl.Series, texts: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """R and pandas number a table's rows, under no header, and the IDs then come second."""
    counts = (pl.int_range(start, start + len(ids), eager=True).cast(pl.String) for start in (0, 1))
    if not layout.corner and 0 in layout.texts and any(map(ids.equals, counts)):
        ids = texts.drop_in_place(texts.columns[0]).replace("", None).fill_null("NA")
    if texts.width:
        log.warning("%s: these columns hold text, so they are not samples: %s.", layout.path, ", ".join(texts.columns))
    return pl.select(unescape(pl.lit(ids).str.strip_chars()).alias("ID")).to_series(), texts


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
        line += count_byte(block, "\n")
    if is_open:
        raise InputError(f"{path}: the file is cut short, since it lacks {_GEO_END.decode()}. Download it again.")
    if rest:
        log.warning("%s: the file has no final line end. If it was cut short, its last value may be wrong.", path)
        yield line, rest + b"\n"

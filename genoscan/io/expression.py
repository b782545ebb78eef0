"""Matrices with a row per gene and a column per sample: plain ones, and GEO's series matrix files."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.expression import ExpressionMatrix
from genoscan.errors import InputError
from genoscan.io.columns import MISSING
from genoscan.io.outputs import Outputs
from genoscan.io.results import TableWriter, escape, unescape
from genoscan.io.tables import MAX_COLUMNS
from genoscan.io.text import decode, read_blocks
from genoscan.runtime.arrays import Floats
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Runtime
from genoscan.runtime.log import counted, log

_BLOCK = 8 * MIB
_WRITTEN_CELLS = 1 << 20
_GEO_BEGIN, _GEO_END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
# A line that is not blank, a comment, GEO's metadata or a hint for Excel.
_CONTENT_LINE = re.compile(rb'^(?!"?[!#]|sep=|[ \t,;"]*$).*\n', re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')

# The number of the first line, and whole lines.
Block = tuple[int, bytes]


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
class _Layout:
    path: Path
    separator: str
    samples: tuple[str, ...]
    # The header of the IDs, of which R's write.table gives none.
    corner: str | None


def read_matrix(path: Path, runtime: Runtime) -> Matrix:
    layout, blocks = _read_header(path, _numbered_blocks(path))
    ids, values = [], np.empty((0, len(layout.samples)))
    extremes = []
    for part in runtime.in_threads(partial(_parse, layout), blocks, 8 * _BLOCK):
        if values.nbytes + part.values.nbytes > runtime.memory - BASE_MEMORY:
            raise InputError(f"{path}: the matrix does not fit in {runtime.memory // MIB:,} MiB. Raise --memory.")
        # Growing in place moves pages, where joining the parts would hold the matrix twice.
        start = len(values)
        values.resize((start + len(part.ids), len(layout.samples)), refcheck=False)
        values[start:] = part.values
        ids.append(part.ids)
        extremes += [part.least, part.greatest]
    least, greatest = _extremes(np.array(extremes))
    if layout.corner is None and np.isnan(least[-1]):
        raise InputError(f"{path}: the rows end in an empty cell that the header lacks. Remove it, or add its name.")
    if np.isinf([least, greatest]).any():
        infinite = np.isinf(values)
        log.warning(
            "%s: %s, as the log of 0 gives, treated as missing.", path, counted(infinite.sum(), "infinite value")
        )
        values[infinite] = np.nan
        least, greatest = _extremes(values)
    matrix = Matrix(path, pl.concat(ids), layout.samples, values, least, greatest)
    log.info("%s: %s, %s.", path, counted(len(values), "row"), counted(len(layout.samples), "sample"))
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
        if len(rest) > _BLOCK:
            raise InputError(f"{path}, line {line}: lines are limited to {_BLOCK // MIB} MiB. Is this a matrix?")
        if b"!" in block or is_open:
            is_open = is_open or _GEO_BEGIN in block
            if (end := (block + rest).find(_GEO_END)) >= 0:
                yield line, block[:end].rstrip(b'"')
                return
        yield line, block
        line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    if is_open:
        raise InputError(f"{path}: the file is cut short, since it lacks {_GEO_END.decode()}. Download it again.")
    if rest:
        log.warning("%s: the file has no final line end. If it was cut short, its last value may be wrong.", path)
        yield line, rest + b"\n"


def _read_header(path: Path, blocks: Iterator[Block]) -> tuple[_Layout, Iterator[Block]]:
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
    width = len(_cells(cells, separator, f"{path}, line {line + 1}"))
    above = text[: header.start()].rstrip(b"\n").rpartition(b"\n")[2]
    if above.startswith(b"#") and above.count(separator.encode()) == names.count(separator) == width - 1:
        names, start = decode(above, path, line - 1), header.start()
        line -= 1
    layout = _layout(path, line, separator, _cells(names, separator, f"{path}, line {line}"), width)
    return layout, chain([(line + 1, text[start:])], blocks)


def _layout(path: Path, line: int, separator: str, names: list[str], width: int) -> _Layout:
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
    return _Layout(path, separator, samples, None if is_short else names[0])


def _cells(line: str, separator: str, where: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"{where}: {error}. Is this a matrix?") from None


def _parse(layout: _Layout, block: Block) -> Matrix:
    table = _parse_tidy(layout, block[1])
    table = _parse_untidy(layout, block) if table is None else table
    values = table.drop("ID").to_numpy()
    ids = table.select(unescape(pl.col("ID").str.strip_chars())).to_series()
    return Matrix(layout.path, ids, layout.samples, values, *_extremes(values))


def _extremes(values: Floats) -> tuple[Floats, Floats]:
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


def _parse_tidy(layout: _Layout, text: bytes) -> pl.DataFrame | None:
    """All at once, or None where that could hide a fault."""
    schema = {"ID": pl.String} | dict.fromkeys(map(str, range(len(layout.samples))), pl.Float64)
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_csv(text, has_header=False, separator=layout.separator, schema=schema, null_values="NA")
        # A short row is padded with nulls, a stray quote joins lines, and joined files repeat their header.
        ids, separators = table["ID"], table.height * len(layout.samples)
        is_whole = not table[:, -1].has_nulls() or text.count(layout.separator.encode()) == separators
        is_odd = ids.is_null() | ids.eq_missing(layout.corner) | ids.str.contains(r"^#|^\s*$|[\n\x00]")
        if is_whole and not is_odd.any():
            return table
    return None


def _parse_untidy(layout: _Layout, block: Block) -> pl.DataFrame:
    path, count = layout.path, len(layout.samples)
    lines, ids, texts = [], [], []
    for line, text in enumerate(decode(block[1], path, block[0]).split("\n"), block[0]):
        cells = _cells(text, layout.separator, f"{path}, line {line}")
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
    table = pl.DataFrame(numbers.to_numpy().reshape(-1, count), orient="row")
    return table.insert_column(0, pl.Series("ID", ids, dtype=pl.String))

"""Tables of array signals, which are too large to hold as text and are parsed a piece at a time."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from genoscan.errors import InputError
from genoscan.io.results import unescape
from genoscan.io.tables import HEADER_REMEDY, MAX_LINE, ROW_REMEDY
from genoscan.io.text import count_byte, open_text

PIECE_BYTES = 16 << 20
_PREAMBLE_LINES = 1_000
_MISSING = ["", "na", "nan", "-nan", ".", "n/a", "#n/a", "<na>", "null", "-", "---"]


def column_key(name: str) -> str:
    """`Log R Ratio`, R's `Log.R.Ratio` and `log_r_ratio` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


@dataclass(frozen=True)
class LargeTable:
    """`preamble` has the lines above the header, such as an Illumina report's [Header] block."""

    path: Path
    preamble: tuple[str, ...]
    names: tuple[str, ...]
    separator: str

    def find(self, *names: str) -> int | None:
        """The place of the first of `names` that is a column."""
        keys = [column_key(name) for name in self.names]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                raise InputError(f"{self.path}: several columns are called {self.names[keys.index(key)]}. Keep one.")
            if key in keys:
                return keys.index(key)
        return None

    def pieces(self, texts: Mapping[str, int], numbers: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """The columns at the given places, renamed. Text is trimmed; numbers are Float32, null or NaN if missing."""
        # Each piece costs some time for every column.
        line, size = len(self.preamble) + 2, PIECE_BYTES * (1 + len(self.names) // 4_000)
        with open_text(self.path) as file:
            for _ in range(line - 1):
                file.readline()
            while text := file.read(size) + file.readline(MAX_LINE):
                if "\0" in text:
                    nul_line = line + text.count("\n", 0, text.index("\0"))
                    raise InputError(f"{self.path}, line {nul_line}: this is not text. Is the file damaged?")
                # Without its line end, a last row that was cut short shows only by its missing cells.
                piece = self._parse_tidy(text, texts, numbers) if text.endswith("\n") else None
                if piece is None:
                    piece, lines = self._parse_untidy(text, line, texts, numbers), text.count("\n")
                else:
                    lines = piece.height
                line += lines
                # Tidying names takes longer than parsing, and few files need it.
                if not text.isascii() or any(mark in text for mark in " \t'" if mark != self.separator):
                    piece = piece.with_columns(unescape(pl.col(name).str.strip_chars()) for name in texts)
                if piece.height:
                    yield piece

    def _parse_tidy(self, text: str, texts: Mapping[str, int], numbers: Mapping[str, int]) -> pl.DataFrame | None:
        """None unless every line is a whole row of plain values."""
        floats, last = set(numbers.values()), len(self.names) - 1
        schema = {str(place): pl.Float32() if place in floats else pl.String() for place in range(last + 1)}
        data = text.encode()
        try:
            piece = pl.read_csv(
                data,
                has_header=False,
                separator=self.separator,
                schema=schema,
                columns=sorted({*texts.values(), *floats, last}),
                null_values={str(place): "NA" for place in floats},
            )
        except pl.exceptions.PolarsError:
            return None
        # polars pads short rows, and ignores the extra cells of long ones.
        if count_byte(data, self.separator) != last * piece.height or any(
            piece[str(place)].has_nulls() for place in texts.values()
        ):
            return None
        return pl.DataFrame({name: piece[str(place)] for name, place in {**texts, **numbers}.items()})

    def _parse_untidy(
        self, text: str, first_line: int, texts: Mapping[str, int], numbers: Mapping[str, int]
    ) -> pl.DataFrame:
        width, rows, lines = len(self.names), [], []
        for line, content in enumerate(text.split("\n"), first_line):
            cells = _cells(content, self.separator)
            if not any(map(str.strip, cells)):
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                remedy = HEADER_REMEDY if line == len(self.preamble) + 2 else ROW_REMEDY
                raise InputError(
                    f"{self.path}, line {line}: found {len(cells):,} cells under a header of {width:,}. {remedy}"
                )
            rows.append("\0".join(cells[:width]))
            lines.append(line)
        split = pl.Series(rows, dtype=pl.String).str.split_exact("\0", width - 1).struct.unnest()
        columns = {name: split.to_series(place) for name, place in texts.items()}
        for name, place in numbers.items():
            written = split.to_series(place).str.strip_chars()
            columns[name] = written.cast(pl.Float32, strict=False)
            if (words := columns[name].is_null() & ~written.str.to_lowercase().is_in(_MISSING)).any():
                row = words.arg_true()[0]
                raise InputError(
                    f"{self.path}, line {lines[row]}: {self.names[place]} is {written[row][:40]!r}, "
                    f"not a number. {ROW_REMEDY}"
                )
        return pl.DataFrame(columns)


def open_large_table(path: Path) -> LargeTable:
    """Reads as far as the header: the first line that is not blank, a comment, or part of a [Header] block."""
    preamble: list[str] = []
    in_block = False
    with open_text(path) as file:
        while len(preamble) < _PREAMBLE_LINES and (line := file.readline(MAX_LINE)):
            bare = line.strip('\t\n ,;"').lower()
            if bare and not in_block and not bare.startswith(("##", "#%", "#calls:", "sep=", "[header]", "[data]")):
                separator = max("\t;,", key=line.count) if re.search("[\t;,]", line) else " "
                names = [name.strip() for name in _cells(line.rstrip("\n"), separator)]
                while not names[-1]:
                    names.pop()
                # R's write.table quotes its row names, and gives them no header.
                below = file.readline(MAX_LINE).rstrip("\n")
                is_wider = len(_cells(below.rstrip(separator), separator)) == len(names) + 1
                if is_wider and below.startswith('"') and separator in "\t ":
                    names.insert(0, "")
                return LargeTable(path, tuple(preamble), tuple(names), separator)
            in_block = (in_block or bare == "[header]") and bare != "[data]"
            preamble.append(line.rstrip("\n"))
    raise InputError(f"{path}: found no header line. Is the file empty, or cut short?")


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        line = line.strip() if separator == " " else line
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(None if separator == " " else separator)

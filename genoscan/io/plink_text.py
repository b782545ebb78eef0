"""The white-space-separated files of a PLINK fileset: .fam and .bim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.regions import split_par
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX, Samples, label_ids
from genoscan.data.variants import Contigs, split_indices
from genoscan.errors import InputError
from genoscan.io.columns import TextColumn
from genoscan.io.text import decode, read_text
from genoscan.runtime.arrays import Integers

_CHUNK_BYTES = 4 << 20
MAX_LINE_BYTES = 16 << 20
SEXES = {"1": MALE, "M": MALE, "MALE": MALE, "2": FEMALE, "F": FEMALE, "FEMALE": FEMALE}
_BIM_COLUMNS = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]


def _read_fields(text: str, names: list[str], path: Path, first_line: int = 1) -> pl.DataFrame:
    """The leading fields of each line as text, with the line's number. Blank lines are skipped."""
    text = text.replace("\t", " ")
    if "  " in text or "\n " in text or text.startswith(" "):
        text = re.sub(r"(?m)^ +|(?<= ) +", "", text)
    # A header of our own fixes the width, whatever the first line holds.
    data = f"{' '.join(names)}\n{text}".encode()
    fields = pl.read_csv(data, separator=" ", quote_char=None, infer_schema=False, truncate_ragged_lines=True)
    fields = fields.with_row_index("line", first_line).filter(pl.col(names[0]).is_not_null())
    if fields[names[-1]].has_nulls():
        short = fields.filter(pl.col(names[-1]).is_null()).row(0)
        raise InputError(
            f"{path}, line {short[0]}: expected {len(names)} fields ({' '.join(names)}) but found "
            f"{sum(field is not None for field in short[1:])}. Is the file cut short?"
        )
    return fields


def read_fam(path: Path) -> tuple[Samples, TextColumn]:
    """The samples, and their trait as it is written."""
    fields = _read_fields(read_text(path), ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"], path)
    if fields.is_empty():
        raise InputError(f"{path}: the file has no samples.")
    repeats = fields.filter(~pl.struct("FID", "IID").is_first_distinct())
    if repeats.height:
        raise InputError(
            f"{path}, line {repeats['line'][0]}: sample {label_ids(repeats)[0]!r} appears twice. "
            "Give each sample its own ID."
        )
    sex = pl.col("SEX").str.to_uppercase().replace_strict(SEXES, default=UNKNOWN_SEX, return_dtype=pl.Int8)
    return Samples(fields.select("FID", "IID", "PAT", "MAT", sex)), TextColumn(path, fields["PHENO1"], fields["line"])


@dataclass(frozen=True)
class _Chunk:
    path: Path
    offset: int
    length: int
    first_line: int
    modified: int  # keeps a rewritten file's chunks out of the cache


@lru_cache(maxsize=4)
def _parse(chunk: _Chunk) -> pl.DataFrame:
    with chunk.path.open("rb") as file:
        file.seek(chunk.offset)
        text = decode(file.read(chunk.length), chunk.path, chunk.first_line)
    fields = _read_fields(text, _BIM_COLUMNS, chunk.path, chunk.first_line)
    # R writes 100000 as 1e+05.
    position = fields["POS"].cast(pl.Float64, strict=False)
    if (bad := (position != position.floor()).fill_null(True) | ~(position.abs() < 2.0**53)).any():
        line, value = fields.filter(bad).select("line", "POS").row(0)
        raise InputError(
            f"{chunk.path}, line {line}: the position {value!r} is not a whole number. A .bim has no header."
        )
    return fields.select("CHROM", position.cast(pl.Int64), "ID", pl.col("REF", "ALT").replace("0", "."), "CM")


class BimFile:
    """Checks a .bim once, then reads parts of it on demand, so that memory does not grow with its length."""

    def __init__(self, path: Path, autosomes: int | None = None, build: str | None = None) -> None:
        self._chunks = list(_find_chunks(path))
        runs, unplaced, starts = [], [], [0]
        for chunk in self._chunks:
            table = _parse(chunk)
            runs.append(split_par(table, build, autosomes)["CHROM"].rle().struct.unnest())
            unplaced.append(starts[-1] + np.flatnonzero(table["POS"].to_numpy() < 0))
            starts.append(starts[-1] + table.height)
        if not starts[-1]:
            raise InputError(f"{path}: the file has no variants.")
        self._starts = starts
        self.contigs = Contigs.from_runs(pl.concat(runs), autosomes)
        # The format marks variants to be ignored with a negative position.
        self.ignored = np.concatenate(unplaced)

    def rows(self, indices: Integers) -> pl.DataFrame:
        parts = [_parse(self._chunks[number])[own] for number, own in split_indices(indices, self._starts)]
        return pl.concat(parts).with_columns(CHROM=self.contigs.names_of(indices))


def _find_chunks(path: Path) -> Iterator[_Chunk]:
    offset, line, modified = 0, 1, path.stat().st_mtime_ns
    with path.open("rb") as file:
        while data := file.read(_CHUNK_BYTES):
            rest = file.readline(MAX_LINE_BYTES)
            line_count = data.count(b"\n") + rest.count(b"\n")
            if len(rest) == MAX_LINE_BYTES:
                raise InputError(f"{path}, line {line + line_count}: lines are limited to {MAX_LINE_BYTES >> 20} MiB.")
            yield _Chunk(path, offset, len(data) + len(rest), line, modified)
            offset, line = offset + len(data) + len(rest), line + line_count


def format_fam(samples: Samples, trait: pl.Series) -> pl.DataFrame:
    return samples.table.select("FID", "IID", "PAT", "MAT", "SEX", trait)


def format_bim(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.select("CHROM", "ID", "CM" if "CM" in variants else pl.lit(0).alias("CM"), "POS", "ALT", "REF")

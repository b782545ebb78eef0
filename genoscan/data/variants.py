"""Variants are polars tables with the columns CHROM, POS, ID, REF and ALT. This module knows their contigs."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
import polars as pl

from genoscan.runtime.arrays import Array, Integers, Mask

HUMAN_AUTOSOMES = 22
# PLINK numbers these after the autosomes.
_AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")
# The pseudo-autosomal regions have contigs of their own here, but annotations keep them on X.
PARS_AS_X = dict.fromkeys(("PAR1", "PAR2", "XY"), "X")
_STANDARD = re.compile(r"(?:chr)?(?:0*(\d{1,3})|(X|Y|XY|MT?|PAR[12]))", re.IGNORECASE | re.ASCII)


class Inheritance(IntEnum):
    AUTOSOMAL = 0  # also the pseudo-autosomal regions, and contigs with other names
    X = 1
    Y = 2
    MT = 3


def contig_name(raw: str, autosomes: int | None = None) -> str:
    """`chr1` is `1` and `chrM` is `MT`. Given the number of autosomes, PLINK's 23 is `X`, and so on."""
    if not (match := _STANDARD.fullmatch(raw)):
        return raw
    if match[2]:
        return "MT" if match[2].upper() == "M" else match[2].upper()
    number = int(match[1])
    if autosomes is not None and autosomes < number <= autosomes + len(_AFTER_AUTOSOMES):
        return _AFTER_AUTOSOMES[number - autosomes - 1]
    return str(number)


def highest_beyond_human(raw: Iterable[str]) -> int | None:
    """The highest chromosome number, if it is too high to be a human code."""
    highest = max((int(name) for name in map(contig_name, raw) if name.isdecimal()), default=0)
    return highest if highest > HUMAN_AUTOSOMES + len(_AFTER_AUTOSOMES) else None


def standard_contigs(raw: pl.Series) -> pl.Series:
    """Markers' contigs, from names or numbers. Human codes are assumed unless some number is too high for them."""
    # pandas has 23.0 in a column of numbers with gaps.
    names = raw.cast(pl.String).str.replace(r"^(\d+)\.0+$", "${1}")
    distinct = names.drop_nulls().unique().to_list()
    autosomes = None if highest_beyond_human(distinct) else HUMAN_AUTOSOMES
    return names.replace({name: contig_name(name, autosomes) for name in distinct})


def standard_markers(markers: pl.DataFrame) -> pl.DataFrame:
    """A user's own table of markers, with IDs and contigs as the readers of files give them."""
    contigs = [standard_contigs(markers["CHROM"])] if "CHROM" in markers.columns else []
    return markers.with_columns(pl.col("ID").cast(pl.String), *contigs)


def inheritance_of(contig: str) -> Inheritance:
    return Inheritance[contig] if contig in ("X", "Y", "MT") else Inheritance.AUTOSOMAL


def split_indices(indices: Integers, starts: Sequence[int]) -> Iterator[tuple[int, Integers]]:
    """Share increasing indices among parts that lie between `starts`: each part's number, and indices within it.

    No indices still give the first part, from which a caller gets an empty result of the right shape.
    """
    first, last = (bisect_right(starts, indices[end]) - 1 for end in (0, -1)) if len(indices) else (0, 0)
    bounds = np.searchsorted(indices, starts[first : last + 2])
    for number, (start, stop) in enumerate(pairwise(bounds.tolist()), first):
        if start < stop or not len(indices):
            yield number, indices[start:stop] - starts[number]


@dataclass(frozen=True)
class Contigs:
    """Every variant's contig, as runs. Run r covers the variants from `bounds[r]` up to `bounds[r + 1]`.

    `written` has the runs as the files name them.
    """

    written: pl.DataFrame
    names: pl.Series
    bounds: Integers
    inheritance: Array
    autosomes: int | None

    @classmethod
    def from_runs(cls, runs: pl.DataFrame, autosomes: int | None = None) -> "Contigs":
        """`runs` is an unnested `Series.rle()` of raw names. With no `autosomes`, human codes are assumed
        unless some number is too high for them; numbers then all mean autosomes."""
        raw = runs["value"].unique().to_list()
        if autosomes is None and not highest_beyond_human(raw):
            autosomes = HUMAN_AUTOSOMES
        names = runs["value"].replace({name: contig_name(name, autosomes) for name in raw})
        kinds = {name: int(inheritance_of(name)) for name in names.unique()}
        return cls(
            written=runs,
            names=names,
            bounds=np.concatenate([[0], np.cumsum(runs["len"].to_numpy(), dtype=np.int64)]),
            inheritance=names.replace_strict(kinds, return_dtype=pl.Int8).to_numpy(),
            autosomes=autosomes,
        )

    @property
    def variant_count(self) -> int:
        return int(self.bounds[-1])

    def run_of(self, variants: Integers) -> Integers:
        return np.searchsorted(self.bounds, variants, side="right") - 1

    def names_of(self, variants: Integers) -> pl.Series:
        return self.names.gather(self.run_of(variants))

    def expand(self, runs: Mask) -> Mask:
        """From a flag per run to a flag per variant."""
        return np.repeat(runs, np.diff(self.bounds))

"""The signals of SNPs' two alleles on arrays, and the sources that they are read from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from genoscan.data.variants import standard_markers
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers, unmasked


@dataclass(frozen=True)
class Intensities:
    """`a` and `b` are (SNPs, arrays) float32 on a linear scale, NaN where missing. They may be negative.

    Estimated copy numbers also have a `covariance`: (SNPs, arrays or 1, 3), holding var(a), cov(a, b) and var(b).
    """

    a: Array
    b: Array
    covariance: Array | None = None


class IntensitySource(Protocol):
    """Signals that can be read again, by any thread or, after pickling, any process."""

    @property
    def sample_ids(self) -> list[str]: ...

    @property
    def markers(self) -> pl.DataFrame:
        """A row per SNP: its unique ID and, where the source knows them, CHROM, POS, ALLELE_A and ALLELE_B.

        A column INTENSITY_ONLY flags markers that measure copy number alone. Half of their signal is each allele's.
        """

    def read(self, indices: Integers) -> Intensities:
        """A new block of the SNPs at these increasing indices."""


def places_among(wanted: pl.Series, ids: pl.Series) -> Integers:
    """Of each of `wanted` among `ids`, or -1."""
    if wanted.equals(ids):
        return np.arange(len(ids))
    places = wanted.replace_strict(ids, pl.int_range(len(ids), eager=True), default=-1, return_dtype=pl.Int64)
    return places.to_numpy()


def genome_order(markers: pl.DataFrame) -> Integers:
    """Numbered chromosomes, then X, Y, XY and MT as PLINK has them, then other contigs, then the unplaced."""
    named = pl.col("CHROM").replace_strict(["X", "Y", "XY", "MT"], range(1000, 1004), default=None)
    rank = pl.coalesce(pl.col("CHROM").cast(pl.Int64, strict=False), named)
    order = markers.select(pl.arg_sort_by(rank, "CHROM", "POS", nulls_last=True, maintain_order=True))
    return order.to_series().to_numpy().astype(np.int64)


def describe_markers(markers: pl.DataFrame, *others: pl.DataFrame | None) -> pl.DataFrame:
    """`markers` with every column. Places and alleles are from the first of `others` that has them, else its own."""
    described = markers.select("ID", INTENSITY_ONLY=markers.get_column("INTENSITY_ONLY", default=pl.lit(False)))
    tables = [table for table in (*others, markers) if table is not None]
    for first, second, kind in (("CHROM", "POS", pl.Int64), ("ALLELE_A", "ALLELE_B", pl.String)):
        # Two tables may be of different builds, so they are never mixed.
        table = next((table for table in tables if first in table.columns and table[first].count()), None)
        if table is None:
            described = described.with_columns(pl.lit(None, pl.String).alias(first), pl.lit(None, kind).alias(second))
        else:
            rows = pl.Series(places_among(markers["ID"], table["ID"])).replace(-1, None)
            described = described.hstack([table[name].gather(rows) for name in (first, second)])
    return described


class ArrayIntensities:
    """A source held in memory."""

    def __init__(self, signals: Intensities, *, markers: pl.DataFrame, sample_ids: list[str]) -> None:
        if not signals.a.shape == signals.b.shape == (markers.height, len(sample_ids)):
            raise InputError(
                f"The signals are {signals.a.shape} and {signals.b.shape}, but there are {markers.height} markers "
                f"and {len(sample_ids)} samples. Give a row per marker."
            )
        self._signals, self.markers, self.sample_ids = signals, standard_markers(markers), sample_ids

    def read(self, indices: Integers) -> Intensities:
        signals = self._signals
        covariance = None if signals.covariance is None else signals.covariance[indices]
        a, b = (unmasked(allele[indices], np.float32) for allele in (signals.a, signals.b))
        return Intensities(a, b, covariance)

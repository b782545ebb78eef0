"""The signals of SNPs' two alleles on arrays, and the sources that they are read from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers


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
        """A row per SNP: its unique ID and, where the source knows them, CHROM, POS, ALLELE_A and ALLELE_B."""

    def read(self, indices: Integers) -> Intensities:
        """A new block of the SNPs at these increasing indices."""


class ArrayIntensities:
    """A source held in memory."""

    def __init__(self, signals: Intensities, *, markers: pl.DataFrame, sample_ids: list[str]) -> None:
        if not signals.a.shape == signals.b.shape == (markers.height, len(sample_ids)):
            raise InputError(
                f"The signals are {signals.a.shape} and {signals.b.shape}, but there are {markers.height} markers "
                f"and {len(sample_ids)} samples. Give a row per marker."
            )
        self._signals, self.markers, self.sample_ids = signals, markers, sample_ids

    def read(self, indices: Integers) -> Intensities:
        signals = self._signals
        covariance = None if signals.covariance is None else signals.covariance[indices]
        return Intensities(signals.a[indices].astype(np.float32), signals.b[indices].astype(np.float32), covariance)

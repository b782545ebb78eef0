"""What a copy-number scan inferred at every marker of every sample."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.samples import MALE
from genoscan.runtime.arrays import Array

STATES = 5
CERTAIN = np.iinfo(np.uint16).max
# A marker of a sample that may not be normal: the called copies, and the posteriors of 0 to 4 copies times CERTAIN.
DEPARTURE = np.dtype([("marker", "<u4"), ("sample", "<u4"), ("copies", "u1"), ("posteriors", "<u2", STATES)])


def normal_copies(contigs: pl.Series, sex: Array) -> Array:
    """The copies that a sample without any variant has, shaped (contigs, samples). Only males are called on Y."""
    copies = np.full((len(contigs), len(sex)), 2, np.int8)
    copies[(contigs == "X").to_numpy()] = np.where(sex == MALE, 1, 2)
    copies[(contigs == "Y").to_numpy()] = sex == MALE
    return copies


@dataclass(frozen=True)
class CopyNumbers:
    """`markers` has CHROM, POS and ID, in order along each contig. `samples` has IID, SEX and QC_PASS.

    `departures` are DEPARTURE records, sorted by marker and then sample. Everywhere else a sample has its
    `normal_copies` with a probability of at least 0.999, which is taken for 1.
    """

    markers: pl.DataFrame
    samples: pl.DataFrame
    departures: Array

    def called(self, start: int, stop: int) -> Array:
        """The called copies at a range of markers, shaped (markers, samples)."""
        copies, records = self._normal(start, stop), self._between(start, stop)
        copies[records["marker"] - start, records["sample"]] = records["copies"]
        return copies

    def posteriors(self, start: int, stop: int) -> Array:
        """The probabilities of 0 to 4 copies at a range of markers, shaped (markers, samples, 5)."""
        dense: Array = np.eye(STATES)[self._normal(start, stop)]
        records = self._between(start, stop)
        weights = records["posteriors"].astype(np.float64)
        dense[records["marker"] - start, records["sample"]] = weights / weights.sum(axis=1, keepdims=True)
        return dense

    def _normal(self, start: int, stop: int) -> Array:
        return normal_copies(self.markers["CHROM"][start:stop], self.samples["SEX"].to_numpy())

    def _between(self, start: int, stop: int) -> Array:
        # numpy's search would first copy the whole field.
        markers = self.departures["marker"]
        return self.departures[bisect_left(markers, start) : bisect_left(markers, stop)]

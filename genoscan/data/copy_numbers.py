"""What a copy-number scan inferred at every marker of every sample."""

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

    @classmethod
    def from_records(cls, markers: pl.DataFrame, samples: pl.DataFrame, records: Array) -> "CopyNumbers":
        """From departures in any order."""
        return cls(markers, samples, records[np.lexsort((records["sample"], records["marker"]))])

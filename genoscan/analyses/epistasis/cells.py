"""The trait in the nine genotype cells of a scan's best pairs."""

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import unpack
from genoscan.data.traits import Trait
from genoscan.runtime.arrays import Mask

TOP_PAIRS = 10
_NAMES = ("CHROM1", "POS1", "ID1", "CHROM2", "POS2", "ID2", "A1_1", "A1_2", "NEG_LOG10_P")


def best_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """Of equals, the first in the scan's order."""
    return pairs[np.argsort(-pairs["NEG_LOG10_P"].to_numpy(), kind="stable")[:TOP_PAIRS]]


def cell_table(pairs: pl.DataFrame, cohort: Cohort, trait: Trait, used: list[Mask]) -> pl.DataFrame:
    """Nine rows for each pair. `used` has the samples of each one's test, before missing calls."""
    counts, sums = np.zeros((2, len(pairs), 9))
    for row, (indices, samples) in enumerate(zip(pairs.select("INDEX1", "INDEX2").rows(), used, strict=True)):
        first, second = (unpack(cohort.read(np.array([index])))[0, : len(samples)] for index in indices)
        cells = 3 * first + second
        called = samples & ~np.isnan(cells)
        counts[row], sums[row] = (np.bincount(cells[called].astype(int), by, 9) for by in (None, trait.values[called]))
    pair, cell = np.divmod(np.arange(counts.size), 9)
    with np.errstate(invalid="ignore"):
        means = pl.Series((sums / counts).ravel(), nan_to_null=True)
    table = pl.DataFrame({"RANK": pair + 1}).hstack(pairs.select(_NAMES)[pair])
    table = table.with_columns(A1_CT1=cell // 3, A1_CT2=cell % 3, OBS_CT=counts.ravel().astype(np.int64))
    return table.with_columns(means.alias("CASE_FRACTION" if trait.binary else "MEAN"))

"""What a scan's top statistics look like when the trait has no genetic effect."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.runtime.arrays import Floats
from genoscan.stats.permutation import permutation_p

CURVE_RANKS = 100
# Fits of one pair to equal traits agree this closely.
_TIE = 1e-7


@dataclass(frozen=True)
class PermutedTops:
    """The largest values of -log10 P, in decreasing order. 0 fills the ranks for which no pair has a test."""

    observed: Floats  # (ranks,)
    permuted: Floats  # (replicates, ranks)

    def family_p(self, statistics: Floats) -> Floats:
        return permutation_p(statistics, self.permuted[:, 0], tie=_TIE)

    def curve(self) -> pl.DataFrame:
        low, median, high = np.quantile(self.permuted, [0.025, 0.5, 0.975], axis=0)
        ranks = zip(self.observed, self.permuted.T, strict=True)
        return pl.DataFrame(
            {
                "RANK": np.arange(1, len(self.observed) + 1),
                "NEG_LOG10_P": self.observed,
                "PERM_MEAN": self.permuted.mean(axis=0),
                "PERM_MEDIAN": median,
                "PERM_L95": low,
                "PERM_U95": high,
                "P_RANK": [float(permutation_p(observed, permuted, tie=_TIE)) for observed, permuted in ranks],
            }
        )

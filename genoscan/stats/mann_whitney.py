"""The Mann-Whitney statistic of cases' scores against controls'."""

from typing import NamedTuple

import numpy as np

from genoscan.runtime.arrays import Floats, Mask


class MannWhitney(NamedTuple):
    u: float  # the pairs in which the case scores higher, a tie counting half
    z: float  # NaN where the variance is zero, as when all scores tie
    auc: float


def mann_whitney(scores: Floats, cases: Mask) -> MannWhitney:
    """The variance comes from each person's share of U (Wen 2012, equation 3.3), so it allows for ties."""
    _, ranks = np.unique(scores, return_inverse=True)
    ill, well = (np.bincount(ranks[side], minlength=ranks.max() + 1).astype(np.float64) for side in (cases, ~cases))
    controls_below, cases_above = well.cumsum() - well / 2, ill.sum() - ill.cumsum() + ill / 2
    u, pairs = ill @ controls_below, ill.sum() * well.sum()
    variance = ill @ (controls_below - u / ill.sum()) ** 2 + well @ (cases_above - u / well.sum()) ** 2
    return MannWhitney(float(u), float((u - pairs / 2) / np.sqrt(variance)) if variance else np.nan, float(u / pairs))

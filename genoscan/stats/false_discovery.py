"""Control of the false discovery rate."""

import numpy as np

from genoscan.runtime.arrays import Floats


def benjamini_hochberg(p: Floats) -> Floats:
    """Adjusted p-values. A NaN stays NaN, and does not count as a test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    scaled = p[order] * (len(order) / np.arange(1, len(order) + 1))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted

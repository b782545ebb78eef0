"""The p-value columns that every result table shares, and genomic inflation."""

import numpy as np

from genoscan.runtime.arrays import Floats
from genoscan.stats.tails import chi_square_1_quantile

_BINS = 1 << 14


def p_value_columns(log_p: Floats, log_p_nominal: Floats, tests: int) -> dict[str, Floats]:
    """From natural logarithms. `P_ADJ` is Bonferroni's."""
    return {
        "P": np.exp(log_p),
        "NEG_LOG10_P": np.abs(log_p) / np.log(10),
        "P_NOMINAL": np.exp(log_p_nominal),
        "P_ADJ": np.exp(np.minimum(log_p + np.log(tests), 0.0)),
    }


class Inflation:
    """The median chi-square over its null value, from a histogram so that memory stays flat."""

    def __init__(self) -> None:
        self._histogram = np.zeros(_BINS, np.int64)

    def add(self, p: Floats) -> None:
        bins = np.minimum(p[~np.isnan(p)] * _BINS, _BINS - 1).astype(np.int64)
        self._histogram += np.bincount(bins, minlength=_BINS)

    @property
    def tests(self) -> int:
        return int(self._histogram.sum())

    @property
    def factor(self) -> float:
        middle = np.searchsorted(np.cumsum(self._histogram), [(self.tests + 1) // 2, self.tests // 2 + 1])
        return sum(chi_square_1_quantile((bin + 0.5) / _BINS) for bin in middle) / 2 / chi_square_1_quantile(0.5)

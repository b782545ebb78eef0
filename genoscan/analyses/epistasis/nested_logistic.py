"""Logistic fits whose likelihoods can be compared with one another."""

from dataclasses import dataclass

import numpy as np

from genoscan.kernels.logistic import COLLINEAR
from genoscan.runtime.arrays import Array, Floats, Mask
from genoscan.stats.grouped_logistic import SEPARATED_VARIANCE
from genoscan.stats.logistic import LogisticModel


@dataclass(frozen=True)
class NestedFits:
    ratio: Floats  # against the covariates alone, on the same samples; its limit, under separation
    beta: Floats  # of the last term; NaN where it is separated
    error: Floats


class NestedLogistic(LogisticModel):
    """Always in double precision and never penalised, since Firth's penalty differs from model to model."""

    def add(self, columns: Array, used: Mask) -> NestedFits:
        """Add the terms of `columns[fit]` that `used[fit]` flags. `columns` is as for `fit`."""
        result = NestedFits(np.zeros(len(columns)), *np.full((2, len(columns)), np.nan))
        for pattern in np.unique(used[used.any(axis=1)], axis=0):
            chosen = np.flatnonzero((used == pattern).all(axis=1))
            terms = np.ascontiguousarray(columns[chosen][:, pattern])
            fits = self._run(terms, np.float64, firth=False, with_ratio=True)
            variance = fits.covariance[:, -1, -1]
            finite = variance < SEPARATED_VARIANCE
            result.ratio[chosen] = np.where(fits.status == COLLINEAR, 0.0, fits.ratio)
            result.beta[chosen[finite]] = fits.estimates[finite, -1]
            result.error[chosen[finite]] = np.sqrt(variance[finite])
        return result

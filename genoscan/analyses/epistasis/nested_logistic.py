"""Logistic fits whose likelihoods can be compared with one another."""

from dataclasses import dataclass

import numpy as np

from genoscan.kernels.logistic import GAIN, RATIO
from genoscan.runtime.arrays import Array, Floats, Mask
from genoscan.stats.grouped_logistic import SEPARATED_VARIANCE
from genoscan.stats.logistic import LogisticModel, needs_double


@dataclass(frozen=True)
class NestedFits:
    gain: Floats  # twice the log-likelihood, up to a constant of the samples used; its limit, under separation
    null_gain: Floats  # the same for the covariates alone; NaN unless asked for
    beta: Floats  # of the last term; NaN where it is separated
    error: Floats


class NestedLogistic(LogisticModel):
    """Never penalised, since Firth's penalty differs from model to model."""

    def rough_gain(self, columns: Array) -> Floats:
        """The gain in single precision, or NaN where that cannot be trusted."""
        fits = self._run(np.ascontiguousarray(columns), np.float32, firth=False, wanted=GAIN)
        return np.where(needs_double(fits), np.nan, fits.gain)

    def add(self, columns: Array, used: Mask, *, with_null: bool = False) -> NestedFits:
        """Add the terms of `columns[fit]` that `used[fit]` flags. `columns` is as for `fit`."""
        result = NestedFits(*np.full((4, len(columns)), np.nan))
        for pattern in np.unique(used[used.any(axis=1)], axis=0):
            chosen = np.flatnonzero((used == pattern).all(axis=1))
            terms = np.ascontiguousarray(columns[chosen][:, pattern])
            rough = self._run(terms, np.float32, firth=False)
            rough.estimates[needs_double(rough)] = 0.0
            fits = self._run(terms, np.float64, firth=False, wanted=RATIO if with_null else GAIN, start=rough.estimates)
            variance = fits.covariance[:, -1, -1]
            finite = variance < SEPARATED_VARIANCE
            result.gain[chosen], result.null_gain[chosen] = fits.gain, fits.gain - fits.ratio
            result.beta[chosen[finite]] = fits.estimates[finite, -1]
            result.error[chosen[finite]] = np.sqrt(variance[finite])
        return result

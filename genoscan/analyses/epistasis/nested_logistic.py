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

    def rough(self, columns: Array) -> tuple[Floats, Floats]:
        """The gain and the estimates in single precision; NaN and zeros where that cannot be trusted."""
        fits = self._run(np.ascontiguousarray(columns), np.float32, firth=False, wanted=GAIN)
        fits.gain[needs_double(fits)], fits.estimates[needs_double(fits)] = np.nan, 0.0
        return fits.gain, fits.estimates

    def add(self, columns: Array, used: Mask, start: Floats, *, with_null: bool = False) -> NestedFits:
        """Add the terms of `columns[fit]` that `used[fit]` flags. `start` is from `rough`."""
        result = NestedFits(*np.full((4, len(columns)), np.nan))
        for pattern in np.unique(used[used.any(axis=1)], axis=0):
            chosen = np.flatnonzero((used == pattern).all(axis=1))
            terms = np.ascontiguousarray(columns[chosen][:, pattern])
            own = start[chosen] if pattern.all() else None
            fits = self._run(terms, np.float64, firth=False, wanted=RATIO if with_null else GAIN, start=own)
            variance = fits.covariance[:, -1, -1]
            finite = variance < SEPARATED_VARIANCE
            result.gain[chosen], result.null_gain[chosen] = fits.gain, fits.gain - fits.ratio
            result.beta[chosen[finite]] = fits.estimates[finite, -1]
            result.error[chosen[finite]] = np.sqrt(variance[finite])
        return result

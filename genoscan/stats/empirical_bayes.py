"""A scaled inverse chi-square prior for many variances, by the moments of their logarithms (Smyth 2004)."""

import math
from dataclasses import dataclass

import numpy as np

from genoscan.runtime.arrays import Floats
from genoscan.stats.gamma import polygamma
from genoscan.stats.smoothing import natural_spline_basis

# A variance of zero has no logarithm, so it counts as this share of the median.
_FLOOR = 1e-5


@dataclass(frozen=True)
class VariancePrior:
    """Each field has a value per variance. `freedom` is infinite where they differ no more than chance makes them."""

    scale: Floats
    freedom: Floats

    def moderate(self, variances: Floats, freedom: Floats) -> Floats:
        """The posterior scales. A variance on no degrees of freedom may be NaN, and gets the prior's."""
        with np.errstate(invalid="ignore"):
            return np.where(
                freedom > 0, self.scale + (variances - self.scale) * freedom / (freedom + self.freedom), self.scale
            )


def fit_prior(variances: Floats, freedom: Floats, *, covariate: Floats | None = None) -> VariancePrior:
    """With a `covariate`, the log scale is a smooth function of it.

    Variances on no degrees of freedom are ignored. Fewer than two others give a prior with no weight.
    """
    usable = (freedom > 0) & np.isfinite(variances)
    count, everywhere = int(usable.sum()), np.ones(len(variances))
    if count < 2:
        return VariancePrior(everywhere * (variances[usable][0] if count else np.nan), 0 * everywhere)
    floored = np.maximum(variances[usable], _FLOOR * (np.median(variances[usable]) or 1.0))
    halves, which = np.unique(freedom[usable] / 2, return_inverse=True)
    unbiased = np.log(floored) - _log_bias(halves)[which]
    basis = everywhere[:, None] if covariate is None else _trend_basis(covariate, covariate[usable])
    weights, _, rank, _ = np.linalg.lstsq(basis[usable], unbiased, rcond=None)
    centre = basis @ weights
    spread = np.sum((unbiased - centre[usable]) ** 2) / (count - rank)
    excess = spread - polygamma(1, halves)[which].mean()
    if excess <= 0:
        return VariancePrior(np.exp(centre) if rank > 1 else everywhere * floored.mean(), everywhere * np.inf)
    half = everywhere[:1] * inverse_trigamma(excess)
    return VariancePrior(np.exp(centre + _log_bias(half)), everywhere * 2 * half)


def inverse_trigamma(value: float) -> float:
    """Newton's method on 1 / trigamma, which is nearly a straight line."""
    root = 0.5 + 1 / value
    step = math.inf
    while abs(step) > 1e-10 * root:
        reached = float(polygamma(1, np.array(root)))
        step = reached * (1 - reached / value) / float(polygamma(2, np.array(root)))
        root += step
    return root


def _log_bias(half_freedom: Floats) -> Floats:
    """The mean logarithm of a chi-square over its degrees of freedom."""
    return np.asarray(polygamma(0, half_freedom) - np.log(half_freedom))


def _trend_basis(covariate: Floats, seen: Floats) -> Floats:
    """As in limma, the spline has four knots at quantiles, or fewer where there is little to fit it to."""
    knots = min(1 + sum(len(seen) >= enough for enough in (3, 6, 30)), len(np.unique(seen)))
    return natural_spline_basis(covariate, np.unique(np.quantile(seen, np.linspace(0, 1, knots))))

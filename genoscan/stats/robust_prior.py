"""A prior for many variances that a few extreme ones neither distort nor hide behind (Phipson et al. 2016)."""

from collections.abc import Callable

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats
from genoscan.stats.empirical_bayes import VariancePrior, fit_prior
from genoscan.stats.smoothing import lowess
from genoscan.stats.tails import ratio_log_p

# Log variances are Winsorized at these quantiles.
_LOW, _HIGH = 0.05, 0.9
_SPAN = 0.4
_FLOOR = 1e-12
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_HALVINGS = 44


def fit_robust_prior(variances: Floats, freedom: Floats, *, covariate: Floats | None = None) -> VariancePrior:
    """As `fit_prior`, but from Winsorized moments, and with fewer degrees of freedom for outlying variances."""
    plain = fit_prior(variances, freedom, covariate=covariate)
    usable = (freedom > 0) & np.isfinite(variances)
    if usable.sum() * (1 - _HIGH) < 1 - 1e-9 or not (middle := np.median(variances[usable])):
        return plain
    common, plain_freedom = int(freedom.max()), float(plain.freedom[0])
    ratios = np.maximum(variances[usable], _FLOOR * middle) / plain.scale[usable]
    logs = np.log(plain.scale[usable] * _on_common_freedom(ratios, freedom[usable], common, plain_freedom))
    trend: Floats = np.zeros(len(variances))
    if covariate is not None:
        order = np.argsort(seen := covariate[usable])
        trend = np.interp(covariate, seen[order], lowess(seen, logs, _SPAN)[order])
    residuals = logs - trend[usable]
    clipped = np.clip(residuals, *np.quantile(residuals, [_LOW, _HIGH]))
    spread = clipped.var(ddof=1)
    if spread <= _winsorized_moments(common, np.inf)[1]:
        typical = np.inf
    elif np.isinf(plain_freedom):
        return plain
    else:
        # Outliers can only have lowered the plain estimate.
        typical = _bisect(lambda prior: _winsorized_moments(common, prior)[1] < spread, plain_freedom)
    offset = clipped.mean() - _winsorized_moments(common, typical)[0]
    own = np.full(len(variances), typical)
    own[usable] = _own_freedom(np.exp(residuals - offset), common, typical)
    return VariancePrior(np.exp(trend + offset), own)


def _on_common_freedom(ratios: Floats, freedom: Floats, common: int, prior: float) -> Floats:
    """F ratios with the same tail probabilities on `common` degrees of freedom."""
    fewer = freedom < common
    own, observed = freedom[fewer], ratios[fewer]
    if np.isinf(prior):
        below, above = special.chdtr(own, own * observed), special.chdtrc(own, own * observed)
    else:
        below, above = (np.asarray(side(own, prior, observed), np.float64) for side in (special.fdtr, special.fdtrc))
    # Each tail is precise only where it is the smaller one.
    is_low, tail = below < above, np.maximum(np.minimum(below, above), 1e-300)
    tail[is_low] = _quantile(tail[is_low], common, prior)
    tail[~is_low] = 1 / _quantile(tail[~is_low], prior, common)
    converted = ratios.copy()
    converted[fewer] = tail
    return converted


def _quantile(p: Floats, numerator: float, denominator: float) -> Floats:
    """Of the F distribution, either of whose degrees of freedom may be infinite."""
    if np.isinf(denominator):
        return np.asarray(2 * special.gammaincinv(numerator / 2, p) / numerator)
    if np.isinf(numerator):
        return np.asarray(denominator / special.chdtri(denominator, p))
    return np.asarray(special.fdtri(numerator, denominator, p))


def _winsorized_moments(freedom: int, prior: float) -> tuple[float, float]:
    """The mean and variance of log F, by quadrature over its quantiles."""
    half = (_HIGH - _LOW) / 2
    logs = np.log(_quantile(np.r_[_LOW, _LOW + half * (_NODES + 1), _HIGH], freedom, prior))
    mass = np.r_[_LOW, half * _WEIGHTS, 1 - _HIGH]
    mean = float(mass @ logs)
    return mean, float(mass @ (logs - mean) ** 2)


def _bisect(is_too_many: Callable[[float], bool], least: float) -> float:
    """Degrees of freedom between `least` and infinity, searched for on the scale 1 / (1 + d)."""
    low, high = 0.0, 1 / (1 + least)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_too_many(1 / middle - 1) else (low, middle)
    return 1 / high - 1


def _own_freedom(ratios: Floats, freedom: int, typical: float) -> Floats:
    """Each variance mixes the typical and an outlier's degrees of freedom, by the chance that it is an outlier."""
    count = len(ratios)
    order = np.argsort(-ratios)
    descending = ratios[order]
    log_p = ratio_log_p(descending, freedom, np.array(typical))
    ranks = (np.searchsorted(-descending, -descending) + np.searchsorted(-descending, -descending, side="right")) / 2
    ordinary = np.exp(np.minimum(log_p - np.log(ranks / count), 0))
    if np.isinf(typical):
        mixed = np.where(ordinary < 1, ordinary * count * freedom, np.inf)
    else:
        # Two steps towards the degrees of freedom that would make the largest ratio a median one.
        outlying = typical
        for _ in range(2):
            outlying *= np.log(0.5) / ratio_log_p(descending[:1], freedom, np.array(outlying))[0]
        mixed = outlying + ordinary * (typical - outlying)
        # A larger variance must never get more weight from the prior than a smaller one.
        means = np.cumsum(mixed) / np.arange(1, count + 1)
        mixed[: means.argmin() + 1] = means.min()
    own = np.empty(count)
    own[order] = np.maximum.accumulate(mixed)
    return own

"""B, the log odds that a gene has changed (Smyth 2004, sections 5 and 6.3)."""

import math

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats, Mask
from genoscan.stats.tails import t_log_p

# limma's defaults: the share of genes that change, and limits on the spread of their log fold changes.
_CHANGED = 0.01
_SPREAD = np.array([0.1, 4.0])
_HALVINGS = 50


def log_odds(t: Floats, log_p: Floats, unscaled: Floats, freedom: Floats, scale: float, is_normal: Mask) -> Floats:
    """`unscaled` is an effect's variance over the gene's, whose typical prior value is `scale`."""
    tested = ~np.isnan(t)
    effects = _effect_variance(np.abs(t[tested]), log_p[tested], unscaled[tested], freedom[tested], scale)
    widening = 1 + effects / unscaled
    heavy_tailed = (1 + freedom) / 2 * np.log((t**2 + freedom) / (t**2 / widening + freedom))
    evidence = np.where(is_normal, t**2 * (1 - 1 / widening) / 2, heavy_tailed)
    return np.asarray(math.log(_CHANGED / (1 - _CHANGED)) - np.log(widening) / 2 + evidence)


def _effect_variance(t: Floats, log_p: Floats, unscaled: Floats, freedom: Floats, scale: float) -> float:
    """The unscaled variance of true changes, by matching each of the top statistics to its rank in the mixture."""
    count = math.ceil(_CHANGED / 2 * len(t))
    top = np.argsort(log_p, kind="stable")[:count]
    changed, most = max(count / len(t), _CHANGED), freedom.max()
    null_tail = np.exp(log_p[top])
    changed_tail = ((np.arange(count) + 0.5) / len(t) - (1 - changed) * null_tail) / changed
    is_beyond = changed_tail > null_tail
    quantiles = special.stdtrit(most, np.where(is_beyond, changed_tail, 0.5) / 2)
    alike = t[top]
    if (fewer := freedom[top] < most).any():
        alike[fewer] = _t_with_log_p(log_p[top][fewer], most, alike[fewer])
    estimates = np.where(is_beyond, unscaled[top] * ((alike / quantiles) ** 2 - 1), 0)
    return float(np.clip(estimates, *(_SPREAD**2 / scale)).mean())


def _t_with_log_p(log_p: Floats, freedom: float, above: Floats) -> Floats:
    """By bisection, which works where the p-values themselves underflow."""
    below = np.zeros(len(above))
    for _ in range(_HALVINGS):
        middle = (below + above) / 2
        is_short = t_log_p(middle, np.array(freedom)) > log_p
        below, above = np.where(is_short, middle, below), np.where(is_short, above, middle)
    return above

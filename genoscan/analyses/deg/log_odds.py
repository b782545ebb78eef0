"""B, the log odds that a gene has changed (Smyth 2004, sections 5 and 6.3)."""

import math

import numpy as np

from genoscan.runtime.arrays import Floats, Mask
from genoscan.stats.gamma import student_quantile

# limma's defaults: the share of genes that change, and limits on the spread of their log fold changes.
_CHANGED = 0.01
_SPREAD = np.array([0.1, 4.0])


def log_odds(t: Floats, log_p: Floats, unscaled: Floats, freedom: Floats, scale: float, is_normal: Mask) -> Floats:
    """`unscaled` is an effect's variance over the gene's, whose typical prior value is `scale`."""
    tested = ~np.isnan(t)
    effects = _effect_variance(log_p[tested], unscaled[tested], freedom[tested], scale)
    widening = 1 + effects / unscaled
    heavy_tailed = (1 + freedom) / 2 * np.log((t**2 + freedom) / (t**2 / widening + freedom))
    evidence = np.where(is_normal, t**2 * (1 - 1 / widening) / 2, heavy_tailed)
    return np.asarray(math.log(_CHANGED / (1 - _CHANGED)) - np.log(widening) / 2 + evidence)


def _effect_variance(log_p: Floats, unscaled: Floats, freedom: Floats, scale: float) -> float:
    """The unscaled variance of true changes, by matching each of the top statistics to its rank in the mixture."""
    count = math.ceil(_CHANGED / 2 * len(log_p))
    top = np.argsort(log_p, kind="stable")[:count]
    changed, most = max(count / len(log_p), _CHANGED), np.full(count, freedom.max())
    null_tail = np.exp(log_p[top])
    changed_tail = ((np.arange(count) + 0.5) / len(log_p) - (1 - changed) * null_tail) / changed
    is_beyond = changed_tail > null_tail
    expected = student_quantile(np.log(np.where(is_beyond, changed_tail, 0.5)), most)
    # The statistics are compared on the same degrees of freedom.
    found = student_quantile(np.minimum(log_p[top], -1e-9), most)
    estimates = np.where(is_beyond, unscaled[top] * ((found / expected) ** 2 - 1), 0)
    return float(np.clip(estimates, *(_SPREAD**2 / scale)).mean())

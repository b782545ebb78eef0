"""The Cauchy combination of dependent p-values (Liu and Xie 2020)."""

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats

_TINY_LOG_P = -35.0


def cauchy_log_p(log_ps: Floats, weights: Floats) -> float:
    """One p-value of nearly 1 would outweigh any evidence, so each is capped at 1 - 1 / (100 x their number)."""
    shares = weights / weights.sum()
    harmonic = -float(special.logsumexp(-log_ps, b=shares))
    if harmonic < _TINY_LOG_P:
        # Here tan((1/2 - p) pi) is 1 / (p pi), and the result is the weighted harmonic mean.
        return harmonic
    p = np.clip(np.exp(log_ps), 1e-300, 1 - 0.01 / len(log_ps))
    return float(np.log(np.arctan2(1, shares @ (1 / np.tan(np.pi * p))) / np.pi))

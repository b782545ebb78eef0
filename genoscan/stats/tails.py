"""Tail probabilities as natural logarithms, which stay finite where the probability underflows."""

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats

_UNDERFLOW = 1e-290


def normal_log_p(z: Floats) -> Floats:
    """Two-sided."""
    log_p: Floats = np.minimum(np.log(2.0) + special.log_ndtr(-np.abs(z)), 0.0)
    return log_p


def chi_square_1_log_p(statistic: Floats) -> Floats:
    return normal_log_p(np.sqrt(statistic))


def chi_square_1_quantile(p: float) -> float:
    """The statistic whose upper tail is `p`."""
    return float(special.ndtri(p / 2) ** 2)


def t_log_p(t: Floats, freedom: Floats) -> Floats:
    """Two-sided."""
    t, freedom = np.broadcast_arrays(np.abs(t), freedom)
    p = 2 * special.stdtr(freedom, -t)
    log_p: Floats = np.log(np.clip(p, _UNDERFLOW, 1.0))
    if (far := p < _UNDERFLOW).any():
        # p is the incomplete beta function I_x(a, 1/2), x = df / (df + t^2). Pfaff's transformation of its
        # series has terms that shrink by about 1 / t^2 each, and t is above 36 here.
        half, ratio = freedom[far] / 2, t[far] ** 2 / freedom[far]
        series = term = np.ones_like(half)
        for order in range(8):
            term = -term * (order + 0.5) / ((half + 1 + order) * ratio)
            series = series + term
        log_p[far] = (
            (0.5 - half) * np.log1p(ratio) - 0.5 * np.log(ratio) + np.log(series / half) - special.betaln(half, 0.5)
        )
    return log_p


def t_quantile(upper_tail: float, freedom: Floats) -> Floats:
    distinct, where = np.unique(freedom, return_inverse=True)
    return np.asarray(-special.stdtrit(distinct, upper_tail)[where], np.float64)

"""Tail probabilities as natural logarithms, which stay finite where the probability underflows."""

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats

_UNDERFLOW = 1e-290
_FAR_TERMS = 16


def normal_log_p(z: Floats) -> Floats:
    """Two-sided."""
    log_p: Floats = np.minimum(np.log(2.0) + special.log_ndtr(-np.abs(z)), 0.0)
    return log_p


def chi_square_1_log_p(statistic: Floats) -> Floats:
    return normal_log_p(np.sqrt(statistic))


def chi_square_log_p(statistic: Floats, freedom: float) -> Floats:
    if freedom == 1:
        return chi_square_1_log_p(statistic)
    p = special.chdtrc(freedom, statistic)
    log_p: Floats = np.log(np.clip(p, _UNDERFLOW, 1.0))
    if (far := p < _UNDERFLOW).any():
        # The asymptotic series of the incomplete gamma function.
        a, x = freedom / 2, statistic[far] / 2
        series = 1 + np.cumprod((a - np.arange(1, _FAR_TERMS)) / x[:, None], axis=1).sum(axis=1)
        log_p[far] = (a - 1) * np.log(x) - x - special.gammaln(a) + np.log(series)
    return log_p


def chi_square_quantile(p: float, freedom: int) -> float:
    """The statistic whose upper tail is `p`."""
    return float(special.chdtri(freedom, p))


def chi_square_1_quantile(p: float) -> float:
    """The statistic whose upper tail is `p`."""
    return float(special.ndtri(p / 2) ** 2)


def t_log_p(t: Floats, freedom: Floats) -> Floats:
    """Two-sided."""
    t, freedom = np.broadcast_arrays(np.abs(t), freedom)
    p = 2 * special.stdtr(freedom, -t)
    log_p: Floats = np.log(np.clip(p, _UNDERFLOW, 1.0))
    if (far := p < _UNDERFLOW).any():
        log_p[far] = _far_beta_log_p(freedom[far] / 2, 0.5, t[far] ** 2 / freedom[far])
    return log_p


def f_log_p(f: Floats, terms: int, freedom: Floats) -> Floats:
    f, freedom = np.broadcast_arrays(f, freedom)
    p = special.fdtrc(terms, freedom, f)
    log_p: Floats = np.log(np.clip(p, _UNDERFLOW, 1.0))
    if (far := p < _UNDERFLOW).any():
        log_p[far] = _far_beta_log_p(freedom[far] / 2, terms / 2, terms * f[far] / freedom[far])
    return log_p


def ratio_log_p(f: Floats, terms: int, freedom: Floats) -> Floats:
    """As `f_log_p`, where `freedom` may be infinite."""
    f, freedom = np.broadcast_arrays(f, freedom)
    log_p, known = np.empty(f.shape), np.isinf(freedom)
    log_p[known] = chi_square_log_p(terms * f[known], terms)
    log_p[~known] = f_log_p(f[~known], terms, freedom[~known])
    return log_p


def _far_beta_log_p(a: Floats, b: float, ratio: Floats) -> Floats:
    """The incomplete beta function I_x(a, b) at x = 1 / (1 + ratio), by Pfaff's transformation of its series.

    Where it underflows, `a * ratio` is above 600, and each term is about b over that times the last.
    """
    series = term = np.ones_like(a)
    for order in range(_FAR_TERMS):
        term = -term * (order + 1 - b) / ((a + 1 + order) * ratio)
        series = series + term
    log_p: Floats = (1 - a - b) * np.log1p(ratio) + (b - 1) * np.log(ratio) + np.log(series / a) - special.betaln(a, b)
    return log_p


def t_quantile(upper_tail: float, freedom: Floats) -> Floats:
    distinct, where = np.unique(freedom, return_inverse=True)
    return np.asarray(-special.stdtrit(distinct, upper_tail)[where], np.float64)

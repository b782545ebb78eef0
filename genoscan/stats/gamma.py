"""Derivatives of the log gamma function, and Student's t, in numpy alone.

Importing scipy.special takes longer than the moderated tests of a whole study, which need nothing else from it.
"""

import math

import numpy as np

from genoscan.runtime.arrays import Floats

# Stirling's series is exact to a double once its argument has been raised by this much.
_SHIFT = 16
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
# Beyond this, rounding costs more than the difference from the normal distribution.
_MOST_FREEDOM = 1e9
_FRACTION_DEPTH = 56


def polygamma(order: int, x: Floats) -> Floats:
    """Order 0 is the digamma function. `x` must be positive."""
    far, factorial = x + _SHIFT, math.factorial
    total = -np.log(far) if order == 0 else factorial(order - 1) / far**order
    total += factorial(order) * (0.5 / far ** (order + 1) + sum((x + n) ** -(order + 1.0) for n in range(_SHIFT)))
    for n, bernoulli in _BERNOULLI.items():
        total += bernoulli * factorial(n + order - 1) / factorial(n) * (1 / far) ** (n + order)
    return np.asarray(total if order % 2 else -total)


def student_log_p(t: Floats, freedom: Floats) -> Floats:
    """The logarithm of the two-sided tail, which is the incomplete beta function I(d / (d + t²); d / 2, 1 / 2)."""
    freedom = np.minimum(freedom, _MOST_FREEDOM)
    half, ratio = freedom / 2, t**2 / freedom
    scale = _log_density(t, freedom) + np.log(np.maximum(np.abs(t), 1e-300))
    # The fraction converges quickly in the tail, and that of the complement elsewhere.
    is_tail = t**2 > 4 * freedom / (freedom + 3)
    a, b, x = np.where(is_tail, half, 0.5), np.where(is_tail, 0.5, half), np.where(is_tail, 1, ratio) / (1 + ratio)
    log_p = scale - np.log(a * _beta_fraction(a, b, x))
    log_p[~is_tail] = np.log1p(-np.exp(log_p[~is_tail]))
    return np.asarray(log_p)


def student_quantile(log_p: Floats, freedom: Floats) -> Floats:
    """The positive t whose two-sided tail has this logarithm. The tail is concave in log t, which suits Newton."""
    t = np.sqrt(-2 * log_p)
    for _ in range(100):
        reached = student_log_p(t, freedom)
        step = (reached - log_p) * np.exp(reached - _log_density(t, freedom)) / (2 * t)
        t *= np.exp(np.minimum(step, 5))
        if not (np.abs(step) > 1e-6).any():
            break
    return t


def _log_density(t: Floats, freedom: Floats) -> Floats:
    distinct, which = np.unique(np.minimum(freedom, _MOST_FREEDOM), return_inverse=True)
    # log Γ(d/2 + 1/2) - log Γ(d/2), as a series that does not cancel for large d.
    near = distinct[:, None] / 2 + np.arange(_SHIFT)
    far = distinct / 2 + _SHIFT
    series = sum(
        (2.0 ** (1 - n) - 2) * bernoulli / (n * (n - 1)) / far ** (n - 1) for n, bernoulli in _BERNOULLI.items()
    )
    constant = np.log(far / (np.pi * distinct)) / 2 + series - np.log1p(0.5 / near).sum(axis=1)
    return np.asarray(constant[which] - (distinct[which] + 1) / 2 * np.log1p(t**2 / distinct[which]))


def _beta_fraction(a: Floats, b: Floats, x: Floats) -> Floats:
    """The continued fraction of DLMF 8.17.22, from its far end."""
    value = np.ones(len(x))
    for m in range(_FRACTION_DEPTH, -1, -1):
        shifted = a + (2 * m + 1)
        even = (m + 1) * (b - (m + 1)) * x / (shifted * (shifted + 1))
        value = 1 - (a + m) * (a + b + m) * x / (shifted * (shifted - 1) * (1 + even / value))
    return value

"""The combined multivariate and collapsing test (Li and Leal 2008): one joint test of several columns."""

import numpy as np
from scipy import linalg, special

from genoscan.analyses.rarevar.null_model import ROUNDING, NullModel, Scores
from genoscan.analyses.rarevar.outcome import EXPLAINED, Outcome
from genoscan.methods.variant_fits import NORMAL_95
from genoscan.runtime.arrays import Floats
from genoscan.stats.saddlepoint import saddlepoint_log_p
from genoscan.stats.tails import chi_square_log_p, f_log_p

# A column with less of its variance left, given those before it, repeats them.
_REDUNDANT = 1e-8
_CALIBRATED_BELOW = np.log(0.05)


def joint_test(scores: Scores, model: NullModel) -> Outcome:
    """An F-test for a quantitative trait, and a score test for a binary one."""
    varying = np.flatnonzero(scores.varies)
    if not len(varying):
        return Outcome(note=EXPLAINED)
    spread = np.sqrt(scores.covariance.diagonal()[varying])
    correlation = scores.covariance[np.ix_(varying, varying)] / spread / spread[:, None]
    np.fill_diagonal(correlation, 1.0)
    factor, pivots, terms, _ = linalg.lapack.dpstrf(correlation, lower=True, tol=_REDUNDANT)
    if terms >= model.freedom:
        return Outcome(freedom=terms, note="TOO_FEW_SAMPLES")
    pivots = pivots[:terms] - 1
    kept, factor = varying[pivots], np.tril(factor[:terms, :terms]) * spread[pivots, None]
    z = linalg.solve_triangular(factor, scores.values[kept], lower=True)
    statistic = np.array([z @ z])
    if model.logistic is None:
        left = model.freedom - terms
        statistic = statistic / terms * left / np.maximum(model.freedom - statistic, 1e-12)
        log_p = nominal = f_log_p(statistic, terms, np.array([left], float))[0]
    else:
        log_p = nominal = chi_square_log_p(statistic, terms)[0]
        if nominal < _CALIBRATED_BELOW:
            table = model.table
            adjusted = (
                scores.columns.take(kept).dense(model.samples) - scores.loadings[kept] @ table[:, 2:].T / table[:, 0]
            )
            whitened = linalg.solve_triangular(factor, adjusted, lower=True)
            log_p = _matched_log_p(statistic, whitened, model.logistic.risk, table[:, 0])
            if model.unbalanced:
                log_p = max(log_p, _by_components_log_p(z, whitened, model.logistic.risk))
    return Outcome(statistic[0], log_p, nominal, freedom=terms)


def _matched_log_p(statistic: Floats, whitened: Floats, risk: Floats, variance: Floats) -> float:
    """Variants in strong LD differ in a few people, so the chi-square is wrong either way. Use the exact variance."""
    terms = len(whitened)
    leverage = (whitened * whitened).sum(axis=0) * variance
    spread = 2 * terms + leverage**2 @ (1 / variance - 6)
    scale = max(spread / (2 * terms), 0.1)
    return float(chi_square_log_p(statistic / scale, terms / scale)[0])


def _by_components_log_p(z: Floats, whitened: Floats, risk: Floats) -> float:
    """Far out, a few skewed components make the statistic, so each is replaced by the deviate with its tail."""
    far, deviates = np.abs(z) > NORMAL_95, z.copy()
    deviates[far] = special.ndtri_exp(saddlepoint_log_p(whitened[far], risk, z[far], ROUNDING) - np.log(2))
    return float(chi_square_log_p(np.array([deviates @ deviates]), len(z))[0])

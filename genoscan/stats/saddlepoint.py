"""Tails of a score for a binary outcome, which is far from normal when cases or carriers are few (Dey et al. 2017)."""

import numpy as np
from scipy import special

from genoscan.kernels.saddlepoint import LANES, find_saddlepoints
from genoscan.runtime.arrays import Floats, round_up


def saddlepoint_log_p(weights: Floats, risk: Floats, scores: Floats, rest: float = 0.0) -> Floats:
    """log P(|S| >= |score|) for each row of `weights`, where S = sum of weight (y - risk) and y ~ Bernoulli(risk).

    Samples of little weight may be left to a normal term of variance `rest`.
    The formula is 0 / 0 at a score of 0. Within about two standard deviations, use the normal tail.
    """
    samples = len(risk)
    padding = (0, round_up(samples, LANES) - samples)
    weights = np.pad(weights, ((0, 0), padding)) if padding[1] else np.ascontiguousarray(weights)
    risk = np.pad(risk, padding)
    log_p: Floats = np.logaddexp(_log_tail(weights, risk, scores, rest), _log_tail(weights, risk, -scores, rest))
    return np.minimum(log_p, 0.0)


def _log_tail(weights: Floats, risk: Floats, values: Floats, rest: float) -> Floats:
    """Barndorff-Nielsen's formula. It fails near the largest possible sum, where Chernoff's bound becomes exact."""
    exponent, spread = np.empty((2, len(values)))
    find_saddlepoints(weights, risk, np.array(values, np.float64), rest, exponent, spread)
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(2 * exponent)
        deviate = root + np.log(np.sqrt(spread) / root) / root
    log_p: Floats = np.fmin(special.log_ndtr(-deviate), -exponent)
    return log_p

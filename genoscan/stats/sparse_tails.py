"""How far chi-square understates the p-value of a likelihood ratio that rests on few events."""

import numpy as np
from scipy import special

from genoscan.kernels.bernoulli_sum import convolve_events
from genoscan.runtime.arrays import Floats

# Weights are rounded to this many parts of the largest, and deviances to this many parts of the observed one.
_WEIGHT_PARTS, _DEVIANCE_PARTS = 24, 1000
# Log odds per largest weight. A deviance is flat at its best tilt, so the nearest of these will do.
_TILTS = np.outer([-1, 1], np.geomspace(0.01, 400, 70)).ravel()
# Past this, the tails underflow.
_LARGEST_DEVIANCE = 1000.0


def log_tail_factor(ratio: float, freedom: int, columns: Floats, outcome: Floats, risks: Floats) -> float:
    """The log of the exact tail over chi-square's, for a likelihood `ratio` in which `columns` are sparse.

    Each 0/1 outcome is independent, with the chance `risks`. Each column adds the deviance of its score,
    sum(column * outcome), whose distribution is found exactly. The other degrees of freedom stay chi-square.
    """
    parts = [part for column in columns[:freedom] if (part := _deviances(column, outcome, risks))]
    smooth, sparse = freedom - len(parts), sum(deviances[observed] for deviances, _, observed in parts)
    if not parts or not 0 < (whole := max(ratio, sparse) if smooth else sparse) < _LARGEST_DEVIANCE:
        return 0.0
    # The last bin holds every sum that is sure to reach the observed one.
    width, masses, reached, last = whole / _DEVIANCE_PARTS, np.ones(1), 0, _DEVIANCE_PARTS + len(parts)
    for deviances, chances, observed in parts:
        bins = np.minimum(np.rint(deviances / width), last).astype(np.intp)
        masses = np.convolve(masses, np.bincount(bins, chances))
        masses, reached = np.append(masses[:last], masses[last:].sum()), reached + bins[observed]
    if smooth:
        tail = masses @ special.chdtrc(smooth, np.maximum(whole - width * np.arange(len(masses)), 0.0))
    else:
        tail = masses[min(reached, len(masses) - 1) :].sum()
    return float(np.log(max(tail / special.chdtrc(freedom, whole), 1.0)))


def _deviances(weights: Floats, outcome: Floats, risks: Floats) -> tuple[Floats, Floats, int] | None:
    """Each possible score's deviance and chance, and which was observed. None if that is too unlikely to hold."""
    if not (largest := np.abs(weights).max()):
        return None
    steps = np.rint(weights * (_WEIGHT_PARTS / largest)).astype(np.int64)
    steps, outcome, risks = steps[steps != 0], outcome[steps != 0], risks[steps != 0]
    # A negative weight is a positive one on the opposite event.
    happened, chances = np.where(steps > 0, outcome, 1 - outcome), np.where(steps > 0, risks, 1 - risks)
    steps = np.abs(steps) // np.gcd.reduce(steps)
    masses = np.zeros(steps.sum() + 1)
    convolve_events(steps, chances, masses)
    if not masses[observed := int(steps @ happened)]:
        return None
    scores = np.flatnonzero(masses)
    tilted = np.outer(_TILTS / steps.max(), scores)
    logs = tilted + np.log(masses[scores])
    top = logs.max(axis=1, keepdims=True)
    cumulants = top + np.log(np.exp(np.maximum(logs - top, -50)).sum(axis=1, keepdims=True))
    return 2 * (tilted - cumulants).max(axis=0, initial=0.0), masses[scores], int(np.searchsorted(scores, observed))

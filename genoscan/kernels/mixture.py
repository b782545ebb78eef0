"""EM for a mixture of normals in one dimension, with conjugate priors.

A mixture is an array (3, components), and a prior is an array (6, components); the constants name their rows.
Values come padded to whole vectors, each with a count, which is 0 for the padding and for a missing value.
"""

import math

from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.simd import filled, lane_sum, load, store
from genoscan.kernels.vector_math import exp_and_expm1, log_near_one, maximum
from genoscan.runtime.arrays import Floats

LANES = 4
PROPORTION, MEAN, VARIANCE = range(3)
CENTRE, CENTRE_WEIGHT, MAX_SHIFT, PRIOR_VARIANCE, VARIANCE_WEIGHT, PSEUDOCOUNT = range(6)
# The work space is (components, WORK): a vector of densities, three of sums, then two numbers.
_SIZE, _SUM, _SQUARES, _HEIGHT = range(LANES, 5 * LANES, LANES)
_SHARPNESS = _HEIGHT + 1
WORK = 5 * LANES
# Lower densities would make subnormal products, which are slow.
_LOWEST_LOG = -300.0


@helper
def _expect(values: Floats, counts: Floats, mixture: Floats, work: Floats) -> float:
    """Sum each component's responsibilities and their moments about its mean. Returns the log likelihood."""
    components = mixture.shape[1]
    likelihood = zero = filled(load(work, 0), 0.0)
    for k in range(components):
        work[k, _HEIGHT] = math.log(mixture[PROPORTION, k] / math.sqrt(2 * math.pi * mixture[VARIANCE, k]))
        work[k, _SHARPNESS] = 0.5 / mixture[VARIANCE, k]
        for place in range(_SIZE, _HEIGHT, LANES):
            store(work, k * WORK + place, zero)
    for start in range(0, len(values), LANES):
        value, top, total = load(values, start), filled(zero, -math.inf), zero
        for k in range(components):
            distance = value - mixture[MEAN, k]
            log_density = work[k, _HEIGHT] - distance * distance * work[k, _SHARPNESS]
            store(work, k * WORK, log_density)
            top = maximum(top, log_density)
        for k in range(components):
            density = exp_and_expm1(maximum(load(work, k * WORK) - top, filled(zero, _LOWEST_LOG)))[0]
            store(work, k * WORK, density)
            total = total + density
        likelihood = likelihood + load(counts, start) * (top + log_near_one(total, total - 1.0))
        scale = load(counts, start) / total
        for k in range(components):
            term, distance = load(work, k * WORK) * scale, value - mixture[MEAN, k]
            for place in range(k * WORK + _SIZE, k * WORK + _HEIGHT, LANES):
                store(work, place, load(work, place) + term)
                term = term * distance
    return float(lane_sum(likelihood))


@helper
def _maximise(mixture: Floats, prior: Floats, work: Floats) -> None:
    total = 0.0
    for k in range(mixture.shape[1]):
        # A component that starts with no share stays out.
        if mixture[PROPORTION, k] == 0.0:
            continue
        size, moment = lane_sum(load(work, k * WORK + _SIZE)), lane_sum(load(work, k * WORK + _SUM))
        offset, weight, limit = mixture[MEAN, k] - prior[CENTRE, k], prior[CENTRE_WEIGHT, k], prior[MAX_SHIFT, k]
        shift = min(max((moment + size * offset) / (size + weight), -limit), limit)
        move = shift - offset
        squares = lane_sum(load(work, k * WORK + _SQUARES)) - move * (2 * moment - size * move) + weight * shift * shift
        freedom = prior[VARIANCE_WEIGHT, k]
        mixture[MEAN, k] += move
        mixture[VARIANCE, k] = (max(squares, 0.0) + freedom * prior[PRIOR_VARIANCE, k]) / (size + freedom)
        mixture[PROPORTION, k] = size + prior[PSEUDOCOUNT, k]
        total += mixture[PROPORTION, k]
    for k in range(mixture.shape[1]):
        mixture[PROPORTION, k] /= total


@helper
def fit_mixture(
    values: Floats, counts: Floats, mixture: Floats, prior: Floats, steps: int, tolerance: float, work: Floats
) -> float:
    """Improve `mixture` until a step changes its log likelihood by less than `tolerance`, and return that."""
    likelihood = previous = -math.inf
    for step in range(steps + 1):
        likelihood = _expect(values, counts, mixture, work)
        # With no values the likelihood is 0, and there is nothing to learn.
        if step == steps or likelihood == 0.0 or abs(likelihood - previous) < tolerance:
            break
        _maximise(mixture, prior, work)
        previous = likelihood
    return likelihood


@kernel
def fit_rows(
    values: Floats,
    counts: Floats,
    mixtures: Floats,
    priors: Floats,
    steps: int,
    tolerance: float,
    work: Floats,
    likelihoods: Floats,
) -> None:
    for row in range(len(values)):
        likelihoods[row] = fit_mixture(values[row], counts[row], mixtures[row], priors[row], steps, tolerance, work)

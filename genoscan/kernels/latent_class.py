"""The log likelihood of a regression on classes that are known only by their probabilities, with two derivatives.

The parameters are an effect per class, then the covariates' slopes, then for a normal outcome its log standard
deviation. Samples are padded to whole vectors. One whose weights are all 0 is left out.
"""

import math
from typing import NamedTuple

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.simd import Vector, filled, lane_sum, load, store, where
from genoscan.kernels.vector_math import exp_and_expm1, log_near_one, maximum, minimum
from genoscan.runtime.arrays import Floats, Integers

LANES = 4
# Products of two such exponentials are still normal numbers.
_MAX_LOG = 150.0


class Work(NamedTuple):
    """Rows of samples. The first three have a row per class, and then one for the sum over classes."""

    slope: Floats  # of the log likelihood, in the class's effect
    bend: Floats  # the likelihood's second derivative in it, over the likelihood
    twist: Floats  # the log likelihood's, in it and the log standard deviation
    offset: Floats
    product: Floats
    odds: Floats  # (classes, 2): of a control and of a case


@inline
def _exp(x: Vector) -> Vector:
    return exp_and_expm1(minimum(maximum(x, filled(x, -_MAX_LOG)), filled(x, _MAX_LOG)))[0]


@helper
def _dot(first: Floats, second: Floats) -> float:
    even = odd = filled(load(first, 0), 0.0)
    for at in range(0, len(first), 2 * LANES):
        even = even + load(first, at) * load(second, at)
        odd = odd + load(first, at + LANES) * load(second, at + LANES)
    return float(lane_sum(even + odd))


@helper
def _bernoulli(weights: Floats, outcome: Floats, theta: Floats, work: Work) -> float:
    classes, size = weights.shape
    for k in range(classes):
        work.odds[k, 1] = math.exp(min(max(theta[k], -_MAX_LOG), _MAX_LOG))
        work.odds[k, 0] = 1.0 / work.odds[k, 1]
    total = zero = filled(load(outcome, 0), 0.0)
    for at in range(0, size, LANES):
        sign = load(outcome, at) * 2.0 - 1.0
        against, likelihood = _exp(zero - sign * load(work.offset, at)), zero
        for k in range(classes):
            odds = against * where(sign > 0.0, filled(zero, work.odds[k, 0]), filled(zero, work.odds[k, 1]))
            chance = 1.0 / (odds + 1.0)
            joint, other = load(weights, k * size + at) * chance, odds * chance
            store(work.slope, k * size + at, joint * other * sign)
            store(work.bend, k * size + at, joint * other * (other - chance))
            likelihood = likelihood + joint
        likelihood = where(likelihood > 0.0, likelihood, filled(zero, 1.0))
        total = total + log_near_one(likelihood, likelihood - 1.0)
        scale, slopes, bends = 1.0 / likelihood, zero, zero
        for place in range(at, classes * size, size):
            slope, bend = load(work.slope, place) * scale, load(work.bend, place) * scale
            store(work.slope, place, slope)
            store(work.bend, place, bend)
            slopes, bends = slopes + slope, bends + bend
        store(work.slope, classes * size + at, slopes)
        store(work.bend, classes * size + at, bends)
    return float(lane_sum(total))


@helper
def _normal(weights: Floats, outcome: Floats, theta: Floats, work: Work, score: Floats, information: Floats) -> float:
    classes, size = weights.shape
    last = len(theta) - 1
    precision = math.exp(-theta[last])
    total = spread_score = spread_information = zero = filled(load(outcome, 0), 0.0)
    for at in range(0, size, LANES):
        residual, nearest = load(outcome, at) - load(work.offset, at), filled(zero, math.inf)
        for k in range(classes):
            u = (residual - theta[k]) * precision
            nearest = where(load(weights, k * size + at) > 0.0, minimum(nearest, u * u), nearest)
        present = nearest < math.inf
        likelihood = where(present, zero, filled(zero, 1.0))
        for k in range(classes):
            u = (residual - theta[k]) * precision
            joint = load(weights, k * size + at) * _exp((nearest - u * u) * 0.5)
            store(work.slope, k * size + at, joint)
            likelihood = likelihood + joint
        logged = log_near_one(likelihood, likelihood - 1.0) - nearest * 0.5 - theta[last]
        total = total + where(present, logged, zero)
        scale, slopes, bends, spread, twists = 1.0 / likelihood, zero, zero, zero, zero
        for k in range(classes):
            u, share = (residual - theta[k]) * precision, load(work.slope, k * size + at) * scale
            excess, slope = u * u - 1.0, share * u * precision
            bend = share * excess * (precision * precision)
            store(work.slope, k * size + at, slope)
            store(work.bend, k * size + at, bend)
            store(work.twist, k * size + at, slope * (excess - 2.0))
            slopes, bends, spread = slopes + slope, bends + bend, spread + share * excess
            spread_information = spread_information + share * (u * u * 2.0 - excess * excess)
        for place in range(at, classes * size, size):
            twist = load(work.twist, place) - load(work.slope, place) * spread
            store(work.twist, place, twist)
            twists = twists + twist
        store(work.slope, classes * size + at, slopes)
        store(work.bend, classes * size + at, bends)
        store(work.twist, classes * size + at, twists)
        spread_score, spread_information = spread_score + spread, spread_information + spread * spread
    score[last], information[last, last] = lane_sum(spread_score), lane_sum(spread_information)
    return float(lane_sum(total))


@helper
def _sum_over_samples(design: Floats, work: Work, score: Floats, information: Floats) -> None:
    classes, slopes = len(work.odds), len(design) - 1
    last, product = classes + slopes, work.product
    for k in range(classes + 1):
        slope, bend, total = work.slope[k], work.bend[k], work.slope[classes]
        for at in range(0, len(product) if slopes else 0, LANES):
            store(product, at, load(slope, at) * load(total, at) - load(bend, at))
        if k < classes:
            score[k] = _dot(slope, design[0])
            for other in range(k + 1):
                information[k, other] = _dot(slope, work.slope[other])
            information[k, k] -= _dot(bend, design[0])
            for column in range(slopes):
                information[classes + column, k] = _dot(product, design[column + 1])
            if len(score) > last:
                information[last, k] = -_dot(work.twist[k], design[0])
    for column in range(slopes):
        values = design[column + 1]
        score[classes + column] = _dot(work.slope[classes], values)
        for at in range(0, len(product), LANES):
            store(work.offset, at, load(product, at) * load(values, at))
        for other in range(column + 1):
            information[classes + column, classes + other] = _dot(work.offset, design[other + 1])
        if len(score) > last:
            information[last, classes + column] = -_dot(work.twist[classes], values)
    for row in range(len(score)):
        for other in range(row):
            information[other, row] = information[row, other]


@kernel
def differentiate(
    weights: Floats,
    rows: Integers,
    outcome: Floats,
    design: Floats,
    thetas: Floats,
    work: Work,
    likelihoods: Floats,
    scores: Floats,
    informations: Floats,
) -> None:
    """Evaluate `thetas[n]` on `weights[rows[n]]`. The first row of `design` is 1. The normal's constant is left out."""
    classes = weights.shape[1]
    for n in range(len(rows)):
        theta = thetas[n]
        for at in range(0, len(outcome), LANES):
            offset = filled(load(outcome, 0), 0.0)
            for column in range(1, len(design)):
                offset = offset + load(design, column * len(outcome) + at) * theta[classes + column - 1]
            store(work.offset, at, offset)
        if len(theta) < classes + len(design):
            likelihoods[n] = _bernoulli(weights[rows[n]], outcome, theta, work)
        else:
            likelihoods[n] = _normal(weights[rows[n]], outcome, theta, work, scores[n], informations[n])
        _sum_over_samples(design, work, scores[n], informations[n])

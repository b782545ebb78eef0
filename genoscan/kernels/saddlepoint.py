"""Saddlepoints of weighted sums of independent Bernoulli variables, less their means."""

import numpy as np

from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.simd import filled, lane_count, lane_sum, load, where
from genoscan.kernels.vector_math import exp_and_expm1, log_near_one, maximum, minimum
from genoscan.runtime.arrays import Floats

LANES = 4
_MAX_STEPS = 200
_MAX_EXPONENT = 300.0
# A value this close to the largest possible sum is taken as equal to it.
_EDGE = 1e-9


@helper
def _cumulants(weights: Floats, risk: Floats, tilt: float, with_value: bool) -> tuple[float, float, float]:
    """The cumulant generating function at `tilt`, if wanted, and its first two derivatives."""
    value = slope = curvature = filled(load(risk, 0), 0.0)
    limit = filled(value, _MAX_EXPONENT)
    for at in range(0, len(risk), lane_count(value)):
        weight, chance = load(weights, at), load(risk, at)
        power, safety = weight * tilt, 1.0 - chance
        growth, excess = exp_and_expm1(minimum(maximum(power, 0.0 - limit), limit))
        total = safety + chance * growth
        scale = 1.0 / total
        shared = weight * chance * safety * scale
        slope += shared * excess
        curvature += shared * weight * (growth * scale)
        if with_value:
            value += log_near_one(total, chance * excess) + (power - minimum(power, limit)) - chance * power
    return lane_sum(value), lane_sum(slope), lane_sum(curvature)


@helper
def _extent(weights: Floats, risk: Floats, sign: float) -> tuple[float, float]:
    """The largest value of `sign` times the sum, and the sum's variance."""
    largest = variance = filled(load(risk, 0), 0.0)
    for at in range(0, len(risk), lane_count(largest)):
        weight, chance = load(weights, at) * sign, load(risk, at)
        largest += where(weight > 0.0, weight, 0.0) - weight * chance
        variance += weight * weight * chance * (1.0 - chance)
    return lane_sum(largest), lane_sum(variance)


@kernel
def find_saddlepoints(
    weights: Floats, risk: Floats, values: Floats, rest: float, exponent: Floats, spread: Floats
) -> None:
    """For each row of `weights`, find the tilt t at which the sum's mean is the row's value, of either sign.

    The sum also has a normal term of variance `rest`.
    `exponent` is t value - K(t), or infinity for a value out of reach. `spread` is t^2 K''(t).
    """
    for row in range(len(weights)):
        sign = 1.0 if values[row] > 0.0 else -1.0
        largest, variance = _extent(weights[row], risk, sign)
        if rest > 0.0:
            largest, variance = np.inf, variance + rest
        if abs(values[row]) > largest * (1.0 + _EDGE):
            exponent[row], spread[row] = np.inf, np.nan
            continue
        target = min(abs(values[row]), largest * (1.0 - _EDGE))
        low, high, tilt = 0.0, np.inf, target / variance
        for _ in range(_MAX_STEPS):
            _, slope, curvature = _cumulants(weights[row], risk, sign * tilt, False)
            step = (target - sign * slope - rest * tilt) / (curvature + rest)
            low, high = (tilt, high) if step > 0.0 else (low, tilt)
            # Newton's next step would be about the square of this one.
            if abs(step) < 1e-4 * tilt:
                tilt += step
                break
            tilt = min(tilt + step, 4.0 * tilt) if low < tilt + step < high else min((low + high) / 2, 4.0 * tilt)
        value, _, curvature = _cumulants(weights[row], risk, sign * tilt, True)
        exponent[row], spread[row] = tilt * (target - rest * tilt / 2) - value, tilt * tilt * (curvature + rest)

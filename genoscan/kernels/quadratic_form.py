"""The tail of a weighted sum of independent chi-squares, by inverting its moment generating function.

With K the cumulant generating function, the tail at q is the integral of exp(K(s) - s q) / (2 pi i s) up any path
between the pole at 0 and the first branch point. Through the saddlepoint nothing cancels, so the error is relative,
however small the tail. A hyperbola that bends right makes the integrand fall doubly exponentially.
"""

import math

from genoscan.kernels.jit import helper, kernel
from genoscan.runtime.arrays import Floats

_BEND = 0.4
_MAX_STEPS = 400
_HUGE = 1e100


@helper
def _saddlepoint(weights: Floats, q: float, upper: bool) -> tuple[float, float]:
    """Near enough, since any point gives the same integral; and the peak's width there. The largest weight is 1."""
    if upper:
        low, high = 0.0, (q - 3 + math.sqrt((q - 3) ** 2 + 8 * q)) / (4 * q)
    else:
        low, high = -(len(weights) / 2 + 1) / q, -1 / q
    point, width = high, 0.0
    for _ in range(_MAX_STEPS):
        slope, curvature = -q - 1 / point, 1 / (point * point)
        for weight in weights:
            term = weight / (1 - 2 * weight * point)
            slope += term
            curvature += 2 * term * term
        width = 1 / math.sqrt(curvature)
        if abs(slope) * width < 0.05:
            break
        low, high = (low, point) if slope > 0 else (point, high)
        point -= slope / curvature
        if not low < point < high:
            point = (low + high) / 2
    return point, width


@helper
def _log_product(rates: Floats, across: float, up: float) -> tuple[float, float]:
    """The log modulus and the whole angle of the product of 1 - rate (across + i up). Each turns it clockwise."""
    real, imaginary, scale, turns = 1.0, 0.0, 0.0, 0
    for rate in rates:
        a, b, below = 1 - rate * across, -rate * up, imaginary < 0
        real, imaginary = real * a - imaginary * b, real * b + imaginary * a
        turns += below and imaginary >= 0
        size = abs(real) + abs(imaginary)
        if not 1 / _HUGE < size < _HUGE:
            real, imaginary, scale = real / size, imaginary / size, scale + math.log(size)
    return scale + math.log(real * real + imaginary * imaginary) / 2, math.atan2(imaginary, real) - 2 * math.pi * turns


@kernel
def log_tails(weights: Floats, values: Floats, step: float, rates: Floats, tails: Floats) -> None:
    """`weights` are positive, and the largest is 1. The relative error is about exp(-2.4 / `step`)."""
    mean, growth, negligible = 0.0, math.exp(step), math.exp(-3.0 / step)
    for weight in weights:
        mean += weight
    for number in range(len(values)):
        q = values[number]
        if q < 1 / _HUGE:
            tails[number] = 0.0
            continue
        # Left of the pole, the integral is minus the lower tail.
        centre, width = _saddlepoint(weights, q, q > mean)
        for index in range(len(weights)):
            rates[index] = 2 * weights[index]
        log_height = -_log_product(rates, centre, 0.0)[0] / 2 - centre * q
        for index in range(len(weights)):
            rates[index] /= 1 - rates[index] * centre
        total, power = 0.5 / centre, 1.0
        for _ in range(_MAX_STEPS):
            power *= growth
            cosh, sinh = (power + 1 / power) / 2, (power - 1 / power) / 2
            across, up = width * _BEND * (cosh - 1), width * sinh
            log_modulus, angle = _log_product(rates, across, up)
            size, phase = math.exp(-log_modulus / 2 - across * q), -angle / 2 - up * q
            term = (
                complex(math.cos(phase), math.sin(phase)) * complex(_BEND * sinh, cosh) / complex(centre + across, up)
            )
            total += size * term.imag
            if size < negligible:
                break
        log_tail = log_height + math.log(abs(total) * width * step / math.pi)
        tails[number] = log_tail if q > mean else math.log1p(-math.exp(log_tail))

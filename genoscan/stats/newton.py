"""Newton's method for many small maximisations at once, with bounds, where the objective need not be concave."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from genoscan.runtime.arrays import Floats, Integers, Mask

_MAX_EVALUATIONS = 300
_MAX_MOVE = 2.0
# In units of the objective: a gain that ends the search, one that is close enough if it must end, and rounding.
_SETTLED, _NEARLY_SETTLED, _ROUNDING = 1e-11, 1e-5, 1e-9
_FLAT = 1e-12


class Derivatives(NamedTuple):
    value: Floats
    score: Floats
    information: Floats


class Maxima(NamedTuple):
    theta: Floats
    value: Floats
    converged: Mask


def positive_inverse(information: Floats, free: Mask) -> Floats:
    """The inverse among the `free` parameters, and 0 elsewhere. Curvature of the wrong sign is reversed."""
    diagonal = np.abs(np.diagonal(information, axis1=1, axis2=2))
    scale = free / np.sqrt(np.maximum(diagonal, 1e-100))
    scales = scale[:, :, None] * scale[:, None, :]
    roots, vectors = np.linalg.eigh(information * scales + np.eye(free.shape[1]) * ~free[:, None])
    inverse: Floats = (vectors / np.maximum(np.abs(roots), _FLAT)[:, None]) @ vectors.transpose(0, 2, 1) * scales
    return inverse


def maximise(
    evaluate: Callable[[Integers, Floats], Derivatives], start: Floats, free: Mask, lower: Floats, upper: Floats
) -> Maxima:
    """Climb from each row of `start`. `evaluate` takes the rows' numbers and their parameters."""
    theta, rows = start.copy(), np.arange(len(start))
    here = evaluate(rows, theta)
    value = here.value
    step, gain = _step(theta, here, free, lower, upper)
    for _ in range(_MAX_EVALUATIONS):
        if not len(rows := rows[gain[rows] > _SETTLED]):
            break
        trial = theta[rows] + step[rows]
        # Rounding must not leave a parameter just short of the bound that it was sent to.
        trial = np.where(trial < lower + 1e-14, lower, np.where(trial > upper - 1e-14, upper, trial))
        there = evaluate(rows, trial)
        rose = (there.value >= value[rows] - _ROUNDING) & np.isfinite(there.information).all(axis=(1, 2))
        step[rows[~rose]] /= 2
        moved, reached = rows[rose], Derivatives(*(part[rose] for part in there))
        theta[moved], value[moved] = trial[rose], reached.value
        step[moved], gain[moved] = _step(theta[moved], reached, free[moved], lower, upper)
    return Maxima(theta, value, gain < _NEARLY_SETTLED)


def _step(theta: Floats, at: Derivatives, free: Mask, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Newton's step, cut short at the first bound that it meets, and twice the gain that the whole step promises."""

    def leaves(direction: Floats) -> Mask:
        outward: Mask = ((theta <= lower) & (direction < 0)) | ((theta >= upper) & (direction > 0))
        return outward

    free = free & ~leaves(at.score)
    step = np.zeros_like(theta)
    unsolved = np.ones(len(theta), bool)
    while unsolved.any():
        inverse = positive_inverse(at.information[unsolved], free[unsolved])
        step[unsolved] = (inverse @ at.score[unsolved, :, None])[..., 0]
        unsolved[:] = leaves(step).any(axis=1)
        free = free & ~leaves(step)
    room = np.minimum(np.where(step < 0, theta - lower, upper - theta), _MAX_MOVE)
    share = np.divide(room, np.abs(step), out=np.ones_like(step), where=np.abs(step) > room).min(axis=1)
    return step * share[:, None], (step * at.score).sum(axis=1)

"""Position-dependent nearest-neighbour binding energies (Zhang et al. 2003), and their training.

A probe's energy is the sum, over its 24 pairs of neighbouring bases, of the place's weight times the pair's stacking
energy. Pairs are coded 4 * first + second, with A, C, G, T as 0 to 3. A model may use further codes, from 16, for pairs
that a mismatch breaks: their energies are then its penalties.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.probes import PAIR_COUNT, PLACES, PROBE_LENGTH, Energy
from genoscan.runtime.arrays import Array, Floats

# Maps parameters to the residuals (observed less fitted), and the fitted values' slopes: residuals x parameters.
Model = Callable[[Floats], tuple[Floats, Floats]]

_BASE_CODES = bytes.maketrans(b"ACGT", bytes(range(4)))
_MAX_STEPS = 60
_TILE = 4096


def base_codes(sequences: pl.Series) -> Array:
    """(probes, 25), from sequences of capital bases."""
    joined = sequences.str.join("").item().encode().translate(_BASE_CODES)
    return np.frombuffer(joined, np.uint8).reshape(len(sequences), PROBE_LENGTH)


def pair_codes(bases: Array) -> Array:
    return np.asarray(4 * bases[..., :-1] + bases[..., 1:])


def energies(energy: Energy, pairs: Array) -> Floats:
    """`pairs` is (probes, 24). It is taken a tile at a time, as its energies would be eight times its size."""
    tiles = [energy.stacks.take(pairs[start : start + _TILE]) @ energy.weights for start in range(0, len(pairs), _TILE)]
    return np.concatenate([np.empty(0), *tiles])


def affinity(energy: Floats) -> Floats:
    """1 / (1 + exp(E)), whose slope in E is -f (1 - f)."""
    return np.asarray(1 / (1 + np.exp(np.minimum(energy, 300))))


def energy_slopes(energy: Energy, pairs: Array) -> Floats:
    """(probes, parameters): the slope of each probe's energy in each of `energy.parameters`."""
    count, kinds = len(pairs), len(energy.stacks)
    cells = pairs + kinds * np.arange(count)[:, None]
    totals = np.bincount(cells.ravel(), np.tile(energy.weights, count), count * kinds)
    return np.hstack([totals.reshape(count, kinds), energy.stacks.take(pairs)])


def starting_energy(level: float) -> Energy:
    """A guess with a mean near `level`: the middle of a probe counts most, and C and G bind best."""
    weights = np.sin(np.pi * (np.arange(PLACES) + 1) / (PLACES + 1))
    by_base = np.array([0.1, -0.1, -0.05, 0.05])
    stacks = np.add.outer(by_base, by_base).reshape(PAIR_COUNT) + level / PLACES
    return Energy(stacks, weights / weights.mean())


@dataclass(frozen=True)
class _Trial:
    parameters: Floats
    loss: float
    residuals: Floats
    slopes: Floats


def train(model: Model, start: Floats, prior_sd: Floats | float, *, tolerance: float = 1e-4) -> Floats:
    """Levenberg-Marquardt least squares, with a normal prior about `start`, until a step gains under `tolerance`.

    The prior keeps few probes from overfitting, and settles the scale that weights and stacks could trade.
    Residuals should have about unit variance.
    """
    precision = np.broadcast_to(1 / np.square(prior_sd), start.shape)

    def attempt(parameters: Floats) -> _Trial:
        residuals, slopes = model(parameters)
        loss = float(residuals @ residuals + precision @ (parameters - start) ** 2)
        return _Trial(parameters, loss, residuals, slopes)

    best, damping = attempt(start), 1e-3
    for _ in range(_MAX_STEPS):
        information = best.slopes.T @ best.slopes + np.diag(precision)
        score = best.slopes.T @ best.residuals - precision * (best.parameters - start)
        step = np.linalg.solve(information + damping * np.diag(information.diagonal()), score)
        if score @ step < tolerance * best.loss:
            break
        trial = attempt(best.parameters + step)
        best, damping = (trial, damping / 5) if trial.loss < best.loss else (best, damping * 10)
    return best.parameters

"""Mixtures of normals in one dimension, fitted by EM to many rows of values at once."""

from dataclasses import dataclass

import numpy as np

from genoscan.kernels.mixture import LANES, WORK, fit_rows
from genoscan.runtime.arrays import Array, Floats, round_up


@dataclass(frozen=True)
class Mixtures:
    """Each array is (rows, components). A component with a proportion of 0 is absent, and stays so."""

    proportions: Floats
    means: Floats
    variances: Floats

    def log_densities(self, values: Array) -> Floats:
        """Of each value and component jointly: (rows, values) gives (rows, components, values)."""
        with np.errstate(divide="ignore"):
            heights = np.log(self.proportions / np.sqrt(2 * np.pi * self.variances))
        distances = values[:, None, :] - self.means[..., None]
        densities: Floats = heights[..., None] - distances * distances * (0.5 / self.variances)[..., None]
        return densities

    def posteriors(self, values: Array) -> Floats:
        """(rows, components, values), NaN where the value is."""
        logs = self.log_densities(values)
        densities: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        densities /= densities.sum(axis=1, keepdims=True)
        return densities


@dataclass(frozen=True, kw_only=True)
class MixturePrior:
    """Each field broadcasts to (rows, components). Weights count observations.

    A component whose responsibilities r sum to n is updated to

        mean     = (sum r x + centre_weight centre) / (n + centre_weight), kept within max_shift of centre
        variance = (variance_weight variance + centre_weight (mean - centre)^2 + sum r (x - mean)^2)
                   / (n + variance_weight)

    and a proportion that goes as n + pseudocount. `variance` and its weight must be positive: without them the
    likelihood has no maximum, since a component can shrink onto one value.
    """

    variance: Floats | float
    variance_weight: Floats | float
    centre: Floats | float = 0.0
    centre_weight: Floats | float = 0.0
    max_shift: Floats | float = np.inf
    pseudocount: Floats | float = 0.0


def fit_mixtures(
    values: Array,
    start: Mixtures,
    prior: MixturePrior,
    *,
    counts: Array | None = None,
    steps: int = 200,
    tolerance: float = 1e-4,
) -> tuple[Mixtures, Floats]:
    """A mixture for each row of `values`, which are NaN where missing, and its log likelihood.

    `counts` says how often each value occurs. A row stops when a step changes its log likelihood by less than
    `tolerance`, and one with no values keeps its start.
    """
    rows, width = values.shape
    shape = (rows, start.means.shape[-1])
    present = ~np.isnan(values)
    padded, weights = np.zeros((2, rows, round_up(width, LANES)))
    np.copyto(padded[:, :width], values, where=present)
    np.copyto(weights[:, :width], 1.0 if counts is None else counts, where=present)
    mixtures = _stacked(shape, start.proportions, start.means, start.variances)
    priors = _stacked(
        shape,
        *(prior.centre, prior.centre_weight, prior.max_shift),
        *(prior.variance, prior.variance_weight, prior.pseudocount),
    )
    likelihoods = np.empty(rows)
    fit_rows(padded, weights, mixtures, priors, steps, float(tolerance), np.zeros((shape[1], WORK)), likelihoods)
    return Mixtures(*mixtures.transpose(1, 0, 2)), likelihoods


def _stacked(shape: tuple[int, int], *parts: Floats | float) -> Floats:
    stacked = np.empty((shape[0], len(parts), shape[1]))
    for place, part in enumerate(parts):
        stacked[:, place] = part
    return stacked

"""Null copies of a trait's residuals in a few samples only, at a cost that does not grow with the others.

The copies follow the law of `NullTraits`, and are adjusted for the covariates again. The other samples enter that
adjustment only through one sum per covariate, which is drawn from the normal law with its mean and covariance.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.shuffle import deal
from genoscan.runtime.arrays import Floats, Integers
from genoscan.stats.basis import Basis
from genoscan.stats.logistic import LogisticModel

# A copy's variance is an approximation, which very few cases could otherwise take below zero.
_LEAST_VARIANCE = 0.1


class Copies(NamedTuple):
    values: Floats  # (copies, samples)
    deviations: Floats  # each copy's SD over all the samples


class NullResiduals:
    """Without covariates `values` is the trait itself, so that whole numbers tie exactly. Every copy has its `mean`."""

    def __init__(self, values: Floats, basis: Basis, *, binary: bool) -> None:
        self.adjusted = len(basis.vectors) > 1
        self.risk = LogisticModel(basis, values).risk if binary and self.adjusted else None
        self.mean, self.columns = 0.0, np.ascontiguousarray(basis.vectors[1:].T)
        if self.risk is not None:
            weights = self.risk * (1 - self.risk)
            # Orthonormal under the weights, so that one step of the fit is a projection.
            lengths, axes = np.linalg.eigh((basis.vectors * weights) @ basis.vectors.T)
            self.columns = basis.vectors.T @ (axes / np.sqrt(np.maximum(lengths, 1e-12 * lengths[-1])))
            self.values = values - self.risk
            self.values -= weights * (self.columns @ (self.values @ self.columns))
            self.variance = float(weights.mean())
            self.variance_slopes = (weights * (1 - 2 * self.risk)) @ self.columns / weights.sum()
        else:
            self.values = basis.residuals(values) if self.adjusted else values - values.min()
            self.mean, self.variance = float(self.values.mean()), float(self.values.var())


class PartialNull:
    """The copies in some `samples`, for one thread."""

    def __init__(self, null: NullResiduals, samples: Integers, generator: np.random.Generator) -> None:
        self._null, self._generator, self._size = null, generator, len(samples)
        self.observed = Copies(null.values[None, samples], np.sqrt([null.variance]))
        self._others = max(len(null.values) - len(samples), 1)
        self._columns = self._loadings = null.columns[samples]
        if null.risk is None:
            self._pool = null.values.copy()
        else:
            self._risk = null.risk[samples]
            self._loadings = self._columns * (self._risk * (1 - self._risk))[:, None]
        if null.adjusted:
            covariance = np.eye(null.columns.shape[1]) - self._loadings.T @ self._columns
            if null.risk is None:
                # Columns and residuals each sum to zero, which fixes the others' means.
                self._others_mean = -self._columns.sum(axis=0) / self._others
                covariance -= self._others * np.outer(self._others_mean, self._others_mean)
            lengths, axes = np.linalg.eigh(covariance)
            self._root = (axes * np.sqrt(np.maximum(lengths, 0))).T

    def draw(self, count: int) -> Copies:
        null, values = self._null, self._generator.random((count, self._size))
        if null.risk is None:
            deal(self._pool, values)
        else:
            np.subtract(values < self._risk, self._risk, out=values)
        if not null.adjusted:
            return Copies(values, self.observed.deviations.repeat(count))
        fit, others = values @ self._columns, self._generator.standard_normal((count, len(self._root))) @ self._root
        if null.risk is None:
            squares, totals = null.variance * len(null.values), values.sum(axis=1)
            left = squares - np.einsum("ij,ij->i", values, values) - totals**2 / self._others
            fit += others * np.sqrt(np.maximum(left, 0) / max(self._others - 1, 1))[:, None]
            fit -= totals[:, None] * self._others_mean
            ratios = 1 - (fit**2).sum(axis=1) / squares
        else:
            fit += others
            ratios = 1 + fit @ null.variance_slopes
        values -= np.dot(fit, self._loadings.T)
        return Copies(values, np.sqrt(null.variance * np.maximum(ratios, _LEAST_VARIANCE)))

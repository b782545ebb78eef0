"""The null model that every set test shares, and scores against it that cost only their carriers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from genoscan.analyses.rarevar.carriers import Sparse
from genoscan.kernels.carriers import collapse_rows, sum_products
from genoscan.methods.score_tests import null_deviation
from genoscan.methods.variant_fits import NORMAL_95
from genoscan.runtime.arrays import Floats, Mask
from genoscan.stats.basis import Basis
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.saddlepoint import saddlepoint_log_p
from genoscan.stats.tails import normal_log_p

UNBALANCED_BELOW = 0.2
# With fewer in an unbalanced trait's smaller class, SKAT rejects about three times too often even when corrected.
MIN_KERNEL_CLASS = 10
# A covariance's eigenvalues take time as the cube of this, and memory as its square.
MAX_COLUMNS = 5_000
# A column that keeps less of its sum of squares is explained by the covariates.
_EXPLAINED = 1e-9
# A normal term with this share of the variance keeps within reach a score that rounding took past its largest value.
ROUNDING = 1e-6


class TooManyColumns(Exception):
    pass


class NullModel:
    """A quantitative trait's residuals are divided by `scale`, so that each has variance 1."""

    def __init__(self, basis: Basis, values: Floats, *, binary: bool) -> None:
        self.samples = len(values)
        self.freedom = self.samples - len(basis.vectors)
        self.logistic = LogisticModel(basis, values) if binary else None
        self.unbalanced = binary and min(values.mean(), 1 - values.mean()) < UNBALANCED_BELOW
        self.too_few_cases = self.unbalanced and min(values.sum(), self.samples - values.sum()) < MIN_KERNEL_CLASS
        deviation = null_deviation(self.logistic.risk) if self.logistic else np.ones(self.samples)
        directions = np.linalg.qr((basis.vectors * deviation).T)[0]
        residuals = (values - (self.logistic.risk if self.logistic else 0.0)) / deviation
        residuals = Basis(directions.T, {}).residuals(residuals)
        self.scale = 1.0 if binary else float(np.sqrt(residuals @ residuals / self.freedom))
        # A row per sample: its variance, its residual, and its variance times each covariate.
        self.table = np.column_stack([deviation, residuals / self.scale, directions]) * deviation[:, None]


@dataclass(frozen=True)
class Scores:
    """Of some columns, each adjusted for the covariates. `loadings` is what the adjustment took away."""

    columns: Sparse
    values: Floats
    covariance: Floats
    loadings: Floats
    varies: Mask

    @cached_property
    def z(self) -> Floats:
        return np.where(self.varies, self.values, 0.0) / np.sqrt(np.where(self.varies, self.covariance.diagonal(), 1.0))


class Scorer:
    """A null model with one thread's work space."""

    def __init__(self, model: NullModel) -> None:
        self.model = model
        self._marks = np.full(model.samples, -1, np.int32)

    def collapse(self, rows: Sparse, weights: Floats, *, add: bool) -> Sparse:
        """One row with each sample's weighted sum, or else its largest weighted value."""
        room = min(len(rows.samples), self.model.samples)
        samples, values = np.empty(room, np.int32), np.empty(room)
        count = collapse_rows(rows.starts, rows.samples, rows.values, weights, add, self._marks, samples, values)
        return Sparse(np.array([0, count]), samples[:count], values[:count])

    def scores(self, columns: Sparse) -> Scores:
        table, count = self.model.table, len(columns)
        if count > MAX_COLUMNS:
            raise TooManyColumns
        sums, lower = np.zeros((count, table.shape[1])), np.zeros((count, count))
        links = np.empty((len(columns.samples), 2), np.int32)
        sum_products(columns.starts, columns.samples, columns.values, table, self._marks, links, sums, lower)
        loadings = sums[:, 2:]
        covariance = lower + lower.T - loadings @ loadings.T
        covariance.flat[:: count + 1] -= lower.diagonal()
        return Scores(columns, sums[:, 1], covariance, loadings, covariance.diagonal() > _EXPLAINED * lower.diagonal())

    def log_p(self, scores: Scores) -> Floats:
        """Each column's own test. A binary trait's tails are saddlepoint tails."""
        z = scores.z
        log_p = normal_log_p(z)
        if self.model.logistic:
            for row in np.flatnonzero(np.abs(z) > NORMAL_95):
                entries = slice(*scores.columns.starts[row : row + 2])
                samples = scores.columns.samples[entries]
                own = self.model.table[samples]
                weights = scores.columns.values[entries] - own[:, 2:] @ scores.loadings[row] / own[:, 0]
                rest = max(scores.covariance[row, row] - own[:, 0] @ weights**2, ROUNDING * scores.covariance[row, row])
                risk = self.model.logistic.risk[samples]
                log_p[row] = saddlepoint_log_p(weights[None], risk, scores.values[row : row + 1], rest)[0]
        return log_p

    def inflation(self, scores: Scores) -> Floats:
        """What each variance must be multiplied by, for the normal tail to give the column's p-value."""
        z = scores.z
        far = np.abs(z) > NORMAL_95
        inflation = np.ones(len(z))
        if far.any():
            deviates = special.ndtri_exp(self.log_p(scores)[far] - np.log(2))
            inflation[far] = z[far] ** 2 / np.maximum(deviates**2, 1e-6)
        return inflation

"""Score tests of a binary trait, which need only the null model's fit."""

import numpy as np

from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.methods.projection import Projection, weighted_projection
from genoscan.methods.terms import ADDITIVE, Terms
from genoscan.methods.variant_fits import NORMAL_95, Note, VariantFits, first_note
from genoscan.runtime.arrays import Array, Floats, Words
from genoscan.stats.basis import Basis
from genoscan.stats.saddlepoint import saddlepoint_log_p
from genoscan.stats.tails import normal_log_p

# Calls adjusted for the covariates at a time: few enough for the cache.
_ADJUSTED_CALLS = 1 << 17


def null_deviation(risk: Floats) -> Floats:
    """Each outcome's standard deviation, which is the root of its weight."""
    return np.sqrt(np.maximum(risk * (1 - risk), 1e-16))


def score_projection(basis: Basis, outcome: Floats, risk: Floats, terms: Terms) -> tuple[Projection, float]:
    """The weighted regression whose scores, times the returned length, are the logistic model's standardised ones."""
    deviation = null_deviation(risk)
    return weighted_projection(basis, (outcome - risk) / deviation, terms, deviation)


class ScoreTests:
    """One term. Its score is made orthogonal to the covariates' in the variant's own complete cases."""

    def __init__(self, basis: Basis, outcome: Floats, risk: Floats, terms: Terms = ADDITIVE) -> None:
        self._projection, self._length = score_projection(basis, outcome, risk, terms)
        self._deviation = null_deviation(risk)
        self._risk, self._terms, self._cases = risk, terms, sample_flags(outcome > 0)
        self._batch = max(_ADJUSTED_CALLS // len(risk), 1)
        self.memory = self._projection.memory + 40 * self._batch * len(risk)

    def __call__(self, block: Words, dosages: Array | None = None) -> list[VariantFits]:
        counts, (scores, _, whitening, freedom) = self._projection.solve(block, dosages, whole=True)
        cases = count_genotypes(block, self._cases)[:, :3].sum(axis=1)
        reasons = {
            Note.TOO_FEW_SAMPLES: freedom < 1,
            Note.CONSTANT_TRAIT: (cases == 0) | (cases == counts[:, :3].sum(axis=1)),
            Note.COLLINEAR: np.isnan(scores[0, :, 0]),
        }
        note = first_note(self._terms.coded_counts(counts, dosages), reasons)
        error = np.where(note == Note.NONE, whitening[:, 0, -1], np.nan)
        z = np.where(note == Note.NONE, scores[0, :, 0] * self._length, np.nan)
        nominal = normal_log_p(z)
        log_p, far = nominal.copy(), np.flatnonzero(np.abs(z) > NORMAL_95)
        for start in range(0, len(far), self._batch):
            rows = far[start : start + self._batch]
            weights = self._projection.whitened(block, dosages, rows, whitening)[:, 0] / self._deviation
            log_p[rows] = saddlepoint_log_p(weights, self._risk, z[rows])
        no_others = np.empty((len(block), 0, 2))
        return [VariantFits(counts, z * error, error, error * NORMAL_95, nominal, log_p, note, z, no_others)]

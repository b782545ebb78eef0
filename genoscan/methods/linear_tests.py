"""Linear regression on each variant of a block, with covariates, on the variant's own complete cases."""

import numpy as np

from genoscan.kernels.linear import NOTHING_LEFT, Solutions
from genoscan.methods.projection import Projection, weighted_projection
from genoscan.methods.terms import ADDITIVE, Terms
from genoscan.methods.variant_fits import Note, VariantFits, first_note, split_estimates
from genoscan.runtime.arrays import Array, Floats, Words
from genoscan.stats.basis import Basis
from genoscan.stats.normality import Shape, rank_normalise
from genoscan.stats.tails import f_log_p, t_log_p, t_quantile
from genoscan.stats.variance import unequal_deviations


def normalised_twin(values: Floats, basis: Basis) -> Floats:
    """The rank-normalised trait; or its rank-normalised residuals, where covariates hide the skew from ranks."""
    twin = rank_normalise(values)
    if basis.spans(twin) or Shape.of(basis.residuals(twin)).clearly_not_normal:
        return rank_normalise(basis.residuals(values).round(12 - int(np.log10(np.abs(values).max()))))
    return twin


class LinearTests:
    """Quantitative traits that share their samples. A trait with a twin gets the larger of the two p-values.

    So does one whose variance depends on the covariate of an interaction, with a weighted fit as the second.
    """

    def __init__(self, basis: Basis, traits: list[Floats], twins: list[Floats | None], terms: Terms = ADDITIVE) -> None:
        self._terms, self._traits = terms, len(traits)
        self._twinned = [index for index, twin in enumerate(twins) if twin is not None]
        residuals = np.array([basis.residuals(values) for values in (*traits, *twins) if values is not None])
        self._lengths = np.linalg.norm(residuals, axis=1)
        self._projection = Projection(basis.vectors, residuals / self._lengths[:, None], terms)
        self.memory = self._projection.memory
        self._weighted: dict[int, Projection] = {}
        for response, values in enumerate(residuals if terms.modifiers else []):
            deviation = unequal_deviations(values, [modifier.values for modifier in terms.modifiers])
            if deviation is not None:
                self._weighted[response] = weighted_projection(basis, values / deviation, terms, 1 / deviation)[0]

    def reweights(self, trait: int) -> bool:
        owners = [*range(self._traits), *self._twinned]
        return any(owners[response] == trait for response in self._weighted)

    def __call__(self, block: Words, dosages: Array | None = None) -> list[VariantFits]:
        terms = self._terms
        counts, solutions = self._projection.solve(block, dosages)
        scores, variation, whitening, freedom = solutions
        collinear = np.isnan(variation[0])
        noise, statistic, log_p = _test(solutions, terms)
        guarded = log_p.copy()
        for response, projection in self._weighted.items():
            again = _test(projection.solve(block, dosages)[1], terms)[2][0]
            guarded[response] = np.fmax(log_p[response], again)
        calibrated = guarded[: self._traits]
        calibrated[self._twinned] = np.fmax(calibrated[self._twinned], guarded[self._traits :])
        quantile = t_quantile(0.025, np.maximum(freedom, 1))
        variance, coded = (whitening**2).sum(axis=1), terms.coded_counts(counts, dosages)
        results = []
        for trait, length in enumerate(self._lengths[: self._traits]):
            failed = np.isnan(statistic[trait])
            reasons = {Note.TOO_FEW_SAMPLES: freedom < 1, Note.COLLINEAR: collinear, Note.CONSTANT_TRAIT: failed}
            beta, error, others = split_estimates(
                length * np.einsum("vt,vtk->vk", scores[trait], whitening),
                length * np.sqrt(noise[trait, :, None] * variance),
                terms,
            )
            p, note = np.where(failed, np.nan, calibrated[trait]), first_note(coded, reasons)
            results.append(
                VariantFits(counts, beta, error, quantile * error, log_p[trait], p, note, statistic[trait], others)
            )
        return results


def _test(solutions: Solutions, terms: Terms) -> tuple[Floats, Floats, Floats]:
    """The residual variance, t or F, and its log p, each (responses, variants). NaN where there is no test."""
    scores, variation, _, freedom = solutions
    scores[~(variation > NOTHING_LEFT)] = np.nan
    # A perfect fit gets the smallest error that rounding allows.
    noise = np.maximum(variation - (scores**2).sum(axis=2), NOTHING_LEFT) / np.maximum(freedom, 1)
    if terms.tested == 1:
        statistic = scores[..., -1] / np.sqrt(noise)
        log_p = t_log_p(statistic, freedom)
    else:
        statistic = (scores[..., terms.untested :] ** 2).mean(axis=2) / noise
        log_p = f_log_p(statistic, terms.tested, freedom)
    return noise, statistic, log_p

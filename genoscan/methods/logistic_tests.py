"""Logistic regression on each variant of a block, with covariates, on the variant's own complete cases."""

import numpy as np

from genoscan.data.genotypes import ALT_COUNTS, count_genotypes, sample_flags, unpack
from genoscan.methods.variant_fits import Note, VariantFits, first_note
from genoscan.runtime.arrays import Floats, Integers, Mask, Words
from genoscan.stats.basis import Basis
from genoscan.stats.grouped_logistic import fit_tables
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.tails import chi_square_1_log_p, chi_square_1_quantile, normal_log_p

# Wald's test is too liberal in the tail when cases are few, so below p = 0.05 the likelihood ratio decides.
_CHI_SQUARE_95 = chi_square_1_quantile(0.05)
# Calls decoded at a time.
_DECODED_CALLS = 1 << 22
# With this few combinations of covariate values, counting each one's genotypes beats visiting the samples.
_MAX_STRATA = 16


class LogisticTests:
    """One binary trait. Firth's fit replaces the plain one under separation."""

    def __init__(self, basis: Basis, outcome: Floats) -> None:
        self.model = LogisticModel(basis, outcome)
        self._terms = len(basis.vectors) + 1
        self._batch = max(_DECODED_CALLS // self.model.padded, 16)
        self.memory = self.model.memory(1) + 10 * self._batch * self.model.padded
        rows = basis.vectors.T * np.sqrt(len(outcome))
        stratum = None if self.model.separated else basis.strata(_MAX_STRATA)
        self._cells = None
        if stratum is None:
            stratum = np.zeros(len(outcome), np.int64)
        else:
            first = np.unique(stratum, return_index=True)[1]
            self._cells = np.column_stack([np.repeat(rows[first], 3, axis=0), np.tile(np.arange(3.0), len(first))])
        groups = range(stratum.max() + 1)
        self._flags = [[sample_flags((outcome == status) & (stratum == n)) for n in groups] for status in (0, 1)]

    def __call__(self, block: Words) -> list[VariantFits]:
        tables = np.array([[count_genotypes(block, flags) for flags in strata] for strata in self._flags])
        controls, cases = tables.sum(axis=1)
        counts = controls + cases
        hopeless = {
            Note.TOO_FEW_SAMPLES: counts[:, :3].sum(axis=1) <= self._terms,
            Note.CONSTANT_TRAIT: ~(controls[:, :3].any(axis=1) & cases[:, :3].any(axis=1)),
        }
        note = first_note(counts, hopeless)
        separated = _all_at_most(controls, cases) | _all_at_most(cases, controls)
        results = np.full((3, len(block)), np.nan)
        beta, error, ratio = results
        if self._cells is not None:
            easy = (note == Note.NONE) & ~separated
            results[:, easy] = _fit_strata(self._cells, tables[:, :, easy, :3])
        waiting = np.flatnonzero((note == Note.NONE) & np.isnan(beta))
        for start in range(0, len(waiting), self._batch):
            batch = waiting[start : start + self._batch]
            columns = unpack(block[batch], ALT_COUNTS.astype(np.float32))[:, None]
            columns[..., self.model.samples :] = np.nan
            fits = self.model.fit(columns, firth=separated[batch], ratio_above=_CHI_SQUARE_95)
            results[:, batch] = fits.beta[:, 0], np.sqrt(fits.covariance[:, 0, 0]), fits.likelihood_ratio
            outcomes = {Note.COLLINEAR: fits.collinear, Note.NOT_CONVERGED: np.isnan(beta[batch])}
            note[batch] = first_note(counts[batch], outcomes | {Note.FIRTH: fits.firth})
        wald = normal_log_p(beta / error)
        calibrated = np.where(np.isnan(ratio), wald, chi_square_1_log_p(ratio))
        return [VariantFits(counts, beta, error, error * _CHI_SQUARE_95**0.5, wald, calibrated, note)]


def _fit_strata(cells: Floats, tables: Integers) -> Floats:
    """BETA, SE and the likelihood ratio from (status, stratum, variant, genotype) counts; NaN if not finite."""
    controls, cases = tables.transpose(0, 2, 1, 3).reshape(2, -1, len(cells))
    full = fit_tables(cells, cases, controls + cases)
    beta = np.where(full.separated | np.isnan(full.variance), np.nan, full.coefficients[:, -1])
    wanted = beta**2 > _CHI_SQUARE_95 * full.variance
    null = fit_tables(cells[:, :-1], cases[wanted], (controls + cases)[wanted])
    ratio = np.full(len(beta), np.nan)
    ratio[wanted] = 2 * (full.log_likelihood[wanted] - null.log_likelihood)
    return np.array([beta, np.sqrt(full.variance), ratio])


def _all_at_most(lower: Integers, upper: Integers) -> Mask:
    """Whether no genotype of the first group exceeds any of the second."""
    highest = 2 - np.argmax(lower[:, 2::-1] > 0, axis=1)
    below: Mask = highest <= np.argmax(upper[:, :3] > 0, axis=1)
    return below

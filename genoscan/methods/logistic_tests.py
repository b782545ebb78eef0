"""Logistic regression on each variant of a block, with covariates, on the variant's own complete cases."""

import numpy as np

from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.methods.terms import ADDITIVE, Terms
from genoscan.methods.variant_fits import NORMAL_95, Note, VariantFits, first_note, split_estimates
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words
from genoscan.stats.basis import Basis
from genoscan.stats.grouped_logistic import fit_tables
from genoscan.stats.logistic import LogisticModel, wald_chi_square
from genoscan.stats.tails import chi_square_log_p, chi_square_quantile

# Wald's test is too liberal in the tail when cases are few, so below this p the likelihood ratio decides.
_WALD_TRUSTED = 0.05
# Calls decoded at a time.
_DECODED_CALLS = 1 << 22
# With this few combinations of covariate values, counting each one's genotypes beats visiting the samples.
_MAX_STRATA = 16


class LogisticTests:
    """One binary trait. `test` is wald, lrt or firth. Firth's fit replaces the plain one under separation."""

    def __init__(
        self,
        basis: Basis,
        outcome: Floats,
        terms: Terms = ADDITIVE,
        test: str = "wald",
        null: LogisticModel | None = None,
    ) -> None:
        self.model = null or LogisticModel(basis, outcome)
        self._terms, self._test = terms, test
        self._width = len(basis.vectors) + len(terms)
        self._ratio_above = -1.0 if test == "lrt" else chi_square_quantile(_WALD_TRUSTED, terms.tested)
        self._batch = max(_DECODED_CALLS // (self.model.padded * len(terms)), 16)
        self.memory = self.model.memory(len(terms)) + 10 * self._batch * self.model.padded * len(terms)
        rows = basis.vectors.T * np.sqrt(len(outcome))
        by_sample = self.model.separated or test == "firth" or len(terms) > 1
        stratum = None if by_sample else basis.strata(_MAX_STRATA)
        self._cells = None
        if stratum is None:
            stratum = np.zeros(len(outcome), np.int64)
        else:
            first = np.unique(stratum, return_index=True)[1]
            self._cells = np.column_stack([np.repeat(rows[first], 3, axis=0), np.tile(np.arange(3.0), len(first))])
        groups = range(stratum.max() + 1)
        self._flags = [[sample_flags((outcome == status) & (stratum == n)) for n in groups] for status in (0, 1)]

    def __call__(self, block: Words, dosages: Array | None = None) -> list[VariantFits]:
        terms = self._terms
        tables = np.array([[count_genotypes(block, flags) for flags in strata] for strata in self._flags])
        counts, tables = tables.sum(axis=(0, 1)), terms.coded_counts(tables, dosages)
        controls, cases = tables.sum(axis=1)
        coded = controls + cases
        hopeless = {
            Note.TOO_FEW_SAMPLES: counts[:, :3].sum(axis=1) <= self._width,
            Note.CONSTANT_TRAIT: ~(controls[:, :3].any(axis=1) & cases[:, :3].any(axis=1)),
        }
        note = first_note(coded, hopeless)
        firth = np.full(len(block), self._test == "firth")
        beta, variance = np.full((2, len(block), len(terms)), np.nan)
        wald, ratio = np.full((2, len(block)), np.nan)
        if dosages is None:
            firth |= _all_at_most(controls, cases) | _all_at_most(cases, controls)
            if terms.model == "genotypic":
                firth |= ~(controls[:, :3] * cases[:, :3]).all(axis=1)
            if self._cells is not None:
                easy = (note == Note.NONE) & ~firth
                found = _fit_strata(self._cells, tables[:, :, easy, :3], self._ratio_above)
                beta[easy, 0], variance[easy, 0], ratio[easy] = found
                wald = beta[:, 0] ** 2 / variance[:, 0]
        waiting, tested = np.flatnonzero((note == Note.NONE) & np.isnan(wald)), slice(terms.untested, None)
        for start in range(0, len(waiting), self._batch):
            batch = waiting[start : start + self._batch]
            columns = terms.columns(block, dosages, batch, self.model.samples)
            fits = self.model.fit(columns, firth=firth[batch], ratio_above=self._ratio_above, untested=terms.untested)
            beta[batch], variance[batch] = fits.beta, fits.covariance.diagonal(axis1=1, axis2=2)
            ratio[batch], good = fits.likelihood_ratio, ~np.isnan(fits.beta[:, 0])
            wald[batch[good]] = wald_chi_square(fits.beta[good, tested], fits.covariance[good, tested, tested])
            outcomes = {Note.COLLINEAR: fits.collinear, Note.NOT_CONVERGED: ~good, Note.FIRTH: fits.firth}
            note[batch] = first_note(coded[batch], outcomes)
        nominal = chi_square_log_p(wald, terms.tested)
        log_p = np.where(np.isnan(ratio), nominal, chi_square_log_p(ratio, terms.tested))
        effect, error, others = split_estimates(beta, np.sqrt(variance), terms)
        statistic = ratio if self._test == "lrt" else wald if terms.tested > 1 else effect / error
        return [VariantFits(counts, effect, error, error * NORMAL_95, nominal, log_p, note, statistic, others)]


def _fit_strata(cells: Floats, tables: Integers, ratio_above: float) -> Floats:
    """BETA, its variance and the ratio from (status, stratum, variant, genotype) counts; NaN if not finite."""
    controls, cases = tables.transpose(0, 2, 1, 3).reshape(2, -1, len(cells))
    full = fit_tables(cells, cases, controls + cases)
    beta = np.where(full.separated | np.isnan(full.variance), np.nan, full.coefficients[:, -1])
    wanted = beta**2 > ratio_above * full.variance
    null = fit_tables(cells[:, :-1], cases[wanted], (controls + cases)[wanted])
    ratio = np.full(len(beta), np.nan)
    ratio[wanted] = np.maximum(2 * (full.log_likelihood[wanted] - null.log_likelihood), 0.0)
    return np.array([beta, full.variance, ratio])


def _all_at_most(lower: Integers, upper: Integers) -> Mask:
    """Whether no genotype of the first group exceeds any of the second."""
    highest = 2 - np.argmax(lower[:, 2::-1] > 0, axis=1)
    below: Mask = highest <= np.argmax(upper[:, :3] > 0, axis=1)
    return below

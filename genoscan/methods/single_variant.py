"""Regression of traits on each variant of a block, with covariates, on the variant's own complete cases."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from genoscan.data.genotypes import ALT_COUNTS, count_genotypes, sample_flags, unpack, word_count
from genoscan.kernels import linear
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words, aligned_zeros, round_up
from genoscan.stats.basis import Basis
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.normality import Shape, rank_normalise
from genoscan.stats.tails import chi_square_1_log_p, chi_square_1_quantile, normal_log_p, t_log_p, t_quantile

# Wald's test is too liberal in the tail when cases are few, so below this p the likelihood ratio decides.
RATIO_BELOW = 0.05
# Calls decoded at a time for logistic fits.
_DECODED_CALLS = 1 << 21


class Note(IntEnum):
    NONE = 0
    FIRTH = 1
    NO_CALLS = 2
    MONOMORPHIC = 3
    TOO_FEW_SAMPLES = 4
    CONSTANT_TRAIT = 5
    COLLINEAR = 6
    NOT_CONVERGED = 7


@dataclass(frozen=True)
class VariantFits:
    """One trait's results for a block: NaN, and a note that says why, where there is no fit."""

    counts: Integers
    beta: Floats
    error: Floats
    margin: Floats  # half of the 95% interval
    log_p_nominal: Floats
    log_p: Floats
    note: Array

    @classmethod
    def unfitted(cls, count: int) -> "VariantFits":
        beta, error, margin, nominal, log_p = np.full((5, count), np.nan)
        note = np.full(count, Note.TOO_FEW_SAMPLES)
        return cls(np.zeros((count, 4), np.int64), beta, error, margin, nominal, log_p, note)


def _first_note(counts: Integers, conditions: dict[Note, Mask]) -> Array:
    classes = np.count_nonzero(counts[:, :3], axis=1)
    conditions = {Note.NO_CALLS: classes == 0, Note.MONOMORPHIC: classes == 1} | conditions
    return np.select(list(conditions.values()), [int(note) for note in conditions], int(Note.NONE))


def normalised_twin(values: Floats, basis: Basis) -> Floats:
    """The rank-normalised trait; or its rank-normalised residuals, where covariates hide the skew from ranks."""
    twin = rank_normalise(values)
    if basis.spans(twin) or Shape.of(basis.residuals(twin)).clearly_not_normal:
        return rank_normalise(basis.residuals(values).round(12 - int(np.log10(np.abs(values).max()))))
    return twin


class LinearTests:
    """Quantitative traits that share their samples. A trait with a twin gets the larger of the two p-values."""

    def __init__(self, basis: Basis, traits: list[Floats], twins: list[Floats | None]) -> None:
        self._covariates, samples = basis.vectors.shape
        self._traits = len(traits)
        self._twinned = [index for index, twin in enumerate(twins) if twin is not None]
        residuals = [basis.residuals(values) for values in (*traits, *twins) if values is not None]
        self._lengths = np.linalg.norm(residuals, axis=1)
        used = self._covariates + len(residuals)
        shape = (word_count(samples) * CALLS_PER_WORD, round_up(used, linear.LANES))
        self._columns = aligned_zeros(shape, np.float64)
        self._columns[:samples, :used] = np.vstack([basis.vectors, residuals / self._lengths[:, None]]).T
        self._everyone = sample_flags(np.ones(samples, bool))
        self.memory = 4096 * 200 * used

    def __call__(self, block: Words) -> list[VariantFits]:
        counts = count_genotypes(block, self._everyone)
        beta, error, freedom = self._regress(block, counts)
        log_p = t_log_p(beta / error, freedom)
        calibrated = log_p[: self._traits].copy()
        calibrated[self._twinned] = np.fmax(calibrated[self._twinned], log_p[self._traits :])
        quantile = t_quantile(0.025, np.maximum(freedom, 1))
        results = []
        for trait in range(self._traits):
            failed = np.isnan(beta[trait])
            reasons = {Note.TOO_FEW_SAMPLES: freedom < 1, Note.COLLINEAR: failed & np.isnan(error[trait])}
            note = _first_note(counts, reasons | {Note.CONSTANT_TRAIT: failed})
            scaled = np.where(failed, np.nan, error[trait] * self._lengths[trait])
            p = np.where(failed, np.nan, calibrated[trait])
            results.append(
                VariantFits(
                    counts,
                    beta[trait] * self._lengths[trait],
                    scaled,
                    quantile * scaled,
                    log_p[trait],
                    p,
                    note,
                )
            )
        return results

    def _regress(self, block: Words, counts: Integers) -> tuple[Floats, Floats, Floats]:
        count, (padded, width) = len(block), self._columns.shape
        sums = aligned_zeros((width // linear.LANES, count, linear.LANES), np.float64)
        tables = aligned_zeros((8, 256, linear.LANES), np.float64)
        # The odd length keeps the strip's rows out of one cache set.
        strip = np.empty((linear.WORDS_PER_LINE, count + 9), np.uint64)
        linear.sum_products(block, np.nan_to_num(ALT_COUNTS), self._columns, tables, strip, sums)
        fixed = self._covariates
        scratch = linear.Scratch(
            np.empty(padded + 4, np.int64),
            np.zeros((width, width)),
            np.zeros((fixed, fixed)),
            np.zeros(fixed),
            np.zeros(fixed),
        )
        beta, error = np.full((2, len(self._lengths), count), np.nan)
        freedom = np.empty(count)
        squares = counts[:, 1] + 4.0 * counts[:, 2]
        by_variant = np.ascontiguousarray(sums.transpose(1, 0, 2).reshape(count, width))
        linear.solve_variants(
            block, counts, squares, by_variant, self._columns, fixed, scratch, beta, error, freedom
        )
        return beta, error, freedom


class LogisticTests:
    """One binary trait. Firth's fit replaces the plain one under separation."""

    def __init__(self, basis: Basis, outcome: Floats) -> None:
        self.model = LogisticModel(basis, outcome)
        self._terms = len(basis.vectors) + 1
        self._controls, self._cases = sample_flags(outcome == 0), sample_flags(outcome == 1)
        self._batch = max(_DECODED_CALLS // self.model.padded, 16)
        self.memory = self.model.memory(1) + 10 * self._batch * self.model.padded

    def __call__(self, block: Words) -> list[VariantFits]:
        controls, cases = count_genotypes(block, self._controls), count_genotypes(block, self._cases)
        counts = controls + cases
        hopeless = {
            Note.TOO_FEW_SAMPLES: counts[:, :3].sum(axis=1) <= self._terms,
            Note.CONSTANT_TRAIT: ~(controls[:, :3].any(axis=1) & cases[:, :3].any(axis=1)),
        }
        note = _first_note(counts, hopeless)
        separated = _all_at_most(controls, cases) | _all_at_most(cases, controls)
        beta, error, ratio = np.full((3, len(block)), np.nan)
        testable = np.flatnonzero(note == Note.NONE)
        for start in range(0, len(testable), self._batch):
            batch = testable[start : start + self._batch]
            columns = unpack(block[batch], ALT_COUNTS.astype(np.float32))[:, None]
            columns[..., self.model.samples :] = np.nan
            fits = self.model.fit(
                columns, firth=separated[batch], ratio_above=chi_square_1_quantile(RATIO_BELOW)
            )
            beta[batch], error[batch] = fits.beta[:, 0], np.sqrt(fits.covariance[:, 0, 0])
            ratio[batch] = fits.likelihood_ratio
            outcomes = {Note.COLLINEAR: fits.collinear, Note.NOT_CONVERGED: np.isnan(beta[batch])}
            note[batch] = _first_note(counts[batch], outcomes | {Note.FIRTH: fits.firth})
        wald = normal_log_p(beta / error)
        calibrated = np.where(np.isnan(ratio), wald, chi_square_1_log_p(ratio))
        return [
            VariantFits(
                counts, beta, error, error * chi_square_1_quantile(0.05) ** 0.5, wald, calibrated, note
            )
        ]


def _all_at_most(lower: Integers, upper: Integers) -> Mask:
    """Whether no genotype of the first group exceeds any of the second."""
    highest = 2 - np.argmax(lower[:, 2::-1] > 0, axis=1)
    below: Mask = highest <= np.argmax(upper[:, :3] > 0, axis=1)
    return below

"""Linear regression on each variant of a block, with covariates, on the variant's own complete cases."""

import numpy as np

from genoscan.data.genotypes import ALT_COUNTS, count_genotypes, sample_flags, word_count
from genoscan.kernels import linear
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.methods.variant_fits import Note, VariantFits, first_note
from genoscan.runtime.arrays import Floats, Integers, Words, aligned_zeros, round_up
from genoscan.stats.basis import Basis
from genoscan.stats.normality import Shape, rank_normalise
from genoscan.stats.tails import t_log_p, t_quantile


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
            note = first_note(counts, reasons | {Note.CONSTANT_TRAIT: failed})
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
        linear.solve_variants(block, counts, squares, by_variant, self._columns, fixed, scratch, beta, error, freedom)
        return beta, error, freedom

"""Least squares of residuals on each variant's terms and the covariates, in the variant's own complete cases."""

from itertools import combinations_with_replacement

import numpy as np

from genoscan.data.genotypes import ALT_COUNTS, count_genotypes, sample_flags, word_count
from genoscan.kernels import linear
from genoscan.kernels.linear import Solutions
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.methods.terms import Terms
from genoscan.runtime.arrays import Array, Floats, Integers, Words, aligned_zeros, round_up
from genoscan.stats.basis import Basis


class Projection:
    """`covariates` are orthonormal rows, and `residuals` are rows of length 1 that are orthogonal to them.

    For weighted least squares both already include `root_weights`, which then multiply the terms too.
    """

    def __init__(self, covariates: Floats, residuals: Floats, terms: Terms, root_weights: Floats | None = None) -> None:
        self._covariates, self._terms, self._traits = covariates, terms, len(residuals)
        self._root_weights = root_weights
        self._everyone = sample_flags(np.ones(covariates.shape[1], bool))
        rows = np.vstack([covariates, residuals])
        self._columns = self._factor_columns = _by_sample(rows)
        self._factor_products = None
        if root_weights is not None or terms.modifiers:
            factors = np.array([np.ones(rows.shape[1]), *(modifier.values for modifier in terms.modifiers)])
            factors *= 1.0 if root_weights is None else root_weights
            self._factor_columns = np.hstack([_by_sample(rows * factor) for factor in factors])
            self._factor_products = _by_sample((factors[:, None] * factors).reshape(-1, rows.shape[1]))
        self.memory = 4096 * 200 * (len(rows) + len(terms)) * len(terms)

    def solve(self, block: Words, dosages: Array | None, *, whole: bool = False) -> tuple[Integers, Solutions]:
        """Genotype counts, and solutions that are NaN where there is none. `whole` ones serve `whitened`."""
        counts = count_genotypes(block, self._everyone)
        count, terms, fixed = len(block), len(self._terms), len(self._covariates)
        (padded, width), size = self._columns.shape, fixed + terms
        # This turns NaN into 0, so that a missing call adds nothing to a sum.
        values = np.fmax(ALT_COUNTS if dosages is None else dosages, 0.0, dtype=np.float64)
        coded = [code(values) for code in self._terms.codings]
        sums = [_sums(block, part, self._factor_columns).reshape(count, -1, width) for part in coded]
        products = np.empty((count, terms, terms))
        for first, second in combinations_with_replacement(range(step := len(coded)), 2):
            pair = self._products(block, counts, coded[first], coded[second])
            products[:, first::step, second::step] = products[:, second::step, first::step] = pair
        scratch = linear.Scratch(
            np.empty(padded + 4, np.int64), np.zeros((width, width)), np.zeros((size, size)), np.zeros(size)
        )
        solutions = Solutions(
            scores=np.full((self._traits, count, terms), np.nan),
            variation=np.full((self._traits, count), np.nan),
            whitening=np.full((count, terms, size if whole else terms), np.nan),
            freedom=np.empty(count),
        )
        by_term = np.ascontiguousarray(np.stack(sums, axis=2).reshape(count, terms, width))
        linear.solve_variants(block, counts, products, by_term, self._columns, fixed, scratch, solutions)
        return counts, solutions

    def whitened(self, block: Words, dosages: Array | None, rows: Integers, whitening: Floats) -> Floats:
        """(rows, terms, samples): terms that are orthonormal, orthogonal to the covariates, and 0 where missing."""
        fixed, samples = self._covariates.shape
        columns = self._terms.columns(block, dosages, rows, samples)[..., :samples]
        weighted = columns if self._root_weights is None else columns * self._root_weights
        whitened: Floats = (whitening[rows, :, :fixed].reshape(-1, fixed) @ self._covariates).reshape(columns.shape)
        for term in range(len(self._terms)):
            whitened[:, term:] += whitening[rows, term:, fixed + term, None] * weighted[:, term, None]
        np.copyto(whitened, 0.0, where=np.isnan(columns))
        return whitened

    def _products(self, block: Words, counts: Integers, left: Floats, right: Floats) -> Floats:
        """(variants, factors, factors): the sums of two codings times each two of the weighted modifiers."""
        if self._factor_products is None:
            # Counts are by number of ALT alleles, and values by two-bit code.
            total: Floats = (
                counts @ (left * right)[[3, 2, 0, 1]] if left.ndim == 1 else np.einsum("vs,vs->v", left, right)
            )
            return total[:, None, None]
        factors = 1 + len(self._terms.modifiers)
        return _sums(block, left * right, self._factor_products)[:, : factors**2].reshape(-1, factors, factors)


def weighted_projection(basis: Basis, response: Floats, terms: Terms, root_weights: Floats) -> tuple[Projection, float]:
    """`response` already includes the weights. Also gives the length by which its residuals were divided."""
    weighted = Basis(np.ascontiguousarray(np.linalg.qr((basis.vectors * root_weights).T)[0].T), {})
    residuals = weighted.residuals(response)
    length = float(np.linalg.norm(residuals))
    return Projection(weighted.vectors, residuals[None] / length, terms, root_weights), length


def _by_sample(rows: Floats) -> Floats:
    count, samples = rows.shape
    columns = aligned_zeros((word_count(samples) * CALLS_PER_WORD, round_up(count, linear.LANES)), np.float64)
    columns[:samples, :count] = rows.T
    return columns


def _sums(block: Words, values: Floats, columns: Floats) -> Floats:
    """Genotypes times columns. `values` has one for each two-bit code, or else for each variant and sample."""
    if values.ndim == 2:
        return values @ columns[: values.shape[1]]
    count, width = len(block), columns.shape[1]
    sums = aligned_zeros((width // linear.LANES, count, linear.LANES), np.float64)
    tables = aligned_zeros((8, 256, linear.LANES), np.float64)
    # The odd length keeps the strip's rows out of one cache set.
    strip = np.empty((linear.WORDS_PER_LINE, count + 9), np.uint64)
    linear.sum_products(block, values, columns, tables, strip, sums)
    return sums.transpose(1, 0, 2).reshape(count, width)

"""Exact least squares for chosen pairs."""

from collections.abc import Sequence

import numpy as np

from genoscan.data.genotypes import sample_flags
from genoscan.kernels.pair_linear import LANES, Columns, Fits, Scratch, fit_pairs
from genoscan.runtime.arrays import Floats, Integers, Words, aligned_zeros, round_up
from genoscan.stats.basis import Basis


class PairLeastSquares:
    """Fits each of `responses`, which are residuals of `basis`, in units of its own length."""

    def __init__(self, basis: Basis, responses: Sequence[Floats]) -> None:
        fixed, samples = basis.vectors.shape
        self._responses = len(responses)
        used = np.vstack([basis.vectors, *(values / np.linalg.norm(values) for values in responses)])
        values = aligned_zeros((samples, round_up(len(used), LANES)), np.float64)
        values[:, : len(used)] = used.T
        self._columns = Columns(values, values.T @ values, sample_flags(np.ones(samples, bool)), fixed)

    def __call__(self, first: Words, second: Words, pairs: Integers) -> Fits:
        """`pairs` holds rows of `first` and of `second`."""
        (samples, width), terms, count = self._columns.values.shape, self._columns.fixed + 3, len(pairs)
        shapes: list[tuple[int, ...] | int] = [(width, width), (3, width), (terms, terms), (terms, terms), terms]
        scratch = Scratch(np.empty(samples + 4, np.int64), *map(np.zeros, shapes))
        fits = Fits(
            np.zeros((count, 9)),
            np.zeros(count, np.int64),
            np.zeros((count, 3, 3)),
            np.zeros((count, self._responses, 3)),
            np.zeros((count, self._responses)),
        )
        fit_pairs(first, second, pairs, self._columns, scratch, fits)
        return fits

"""How far a screen must lower its threshold for a variant, because it does not refit the covariates.

A pair's root threshold is multiplied by both variants' factors, and reduced by both their deductions. These are
generous estimates, not bounds.
"""

import numpy as np

from genoscan.data.genotypes import ALT_COUNTS, unpack
from genoscan.runtime.arrays import Floats, Words
from genoscan.stats.basis import Basis

_CALLS = 1 << 19


class Allowances:
    """`weights` are the null model's variances: all equal for a quantitative trait."""

    def __init__(self, basis: Basis, residual: Floats, weights: Floats) -> None:
        self._samples = len(residual)
        weights, residual = weights / weights.mean(), residual / residual.std()
        roots = np.sqrt(weights)[:, None]
        vectors = np.linalg.qr(basis.vectors.T * roots)[0]
        leverage = (vectors**2).sum(axis=1)
        self._linear = np.column_stack([vectors * roots, residual]).astype(np.float32)
        self._square = np.column_stack([np.ones(self._samples), weights, weights * leverage]).astype(np.float32)
        self._scores = (basis.vectors * residual).T.astype(np.float32)

    def __call__(self, words: Words) -> Floats:
        """(variants, 3): the factor, the deduction, and a further factor for a screen that ignores the weights."""
        step = max(_CALLS // self._samples, 1)
        return np.concatenate([self._of(words[start : start + step]) for start in range(0, len(words), step)])

    def _of(self, words: Words) -> Floats:
        counts = unpack(words, np.nan_to_num(ALT_COUNTS).astype(np.float32))[:, : self._samples]
        called = unpack(words, np.isfinite(ALT_COUNTS).astype(np.float32))[:, : self._samples]
        calls = np.maximum(called.sum(axis=1), 1)
        centred = counts - called * (counts.sum(axis=1) / calls)[:, None]
        linear = centred @ self._linear
        spread, weighted, leveraged = ((centred * centred) @ self._square).T + 1e-9
        rate = calls / self._samples
        # Covariates take a share of a product if they explain a factor, or fit the samples that carry it.
        explained = np.minimum((linear[:, :-1] ** 2).sum(axis=1) / weighted / rate, 1.0)
        loss = np.minimum(explained + 2 * leveraged / weighted / rate, 1.0)
        # They also move with the variant's own effect, and when its missing samples are left out.
        effect = np.abs(linear[:, -1]) / np.sqrt(weighted * np.maximum(1 - explained, 1e-3))
        drift = np.linalg.norm(called @ self._scores, axis=1) / np.sqrt(rate)
        deduction = effect * loss + drift * np.sqrt(loss)
        return np.column_stack([np.sqrt(1 - loss), deduction, np.sqrt(np.minimum(weighted / spread, 1.0))]).astype(
            float
        )

"""An orthonormal basis of a design's columns, which makes every later fit independent of their units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.runtime.arrays import Array, Floats, Integers, Mask

# A column that keeps less than this share of its spread is explained by the others. Files often round
# to six digits, which leaves an exact sum about this far from exact.
_COLLINEAR = 1e-5


@dataclass(frozen=True)
class Basis:
    vectors: Floats  # (rank, samples); the first is constant
    explained: dict[str, list[str]]  # each column left out, and the ones that explain it (none: constant)

    def residuals(self, values: Floats) -> Floats:
        # The second round removes what rounding left of the first.
        for _ in range(2):
            values = values - (self.vectors @ values) @ self.vectors
        return values

    def strata(self, limit: int) -> Integers | None:
        """Each sample's group, if the columns' values come in at most `limit` combinations."""
        rows = self.vectors.T * np.sqrt(self.vectors.shape[1])
        stratum = np.full(len(rows), -1)
        for number in range(limit):
            stratum[np.abs(rows - rows[stratum.argmin()]).max(axis=1) < 1e-10] = number
            if stratum.min() >= 0:
                return stratum
        return None

    def restricted(self, kept: Mask) -> "Basis":
        """A basis of the same columns in some of the samples."""
        others = self.vectors[1:, kept]
        _, lengths, directions = np.linalg.svd(others - others.mean(axis=1, keepdims=True), full_matrices=False)
        constant = np.full(others.shape[1], others.shape[1] ** -0.5)
        return Basis(np.vstack([constant, directions[lengths > 1e-9]]), {})

    def spans(self, values: Floats) -> bool:
        return not np.linalg.norm(self.residuals(values)) > _COLLINEAR * np.linalg.norm(values - values.mean())

    def leaves_variation(self, values: Floats) -> bool:
        """Rounding in the mean of a constant could pass for variation, so that case is tested exactly."""
        return bool(values.min() < values.max()) and not self.spans(values)


def orthonormal_basis(columns: dict[str, Floats], samples: int) -> Basis:
    """Gram-Schmidt on an intercept and then the columns, in order."""
    vectors = np.empty((len(columns) + 1, samples))
    vectors[0] = samples**-0.5
    kept: dict[str, Floats] = {}
    explained: dict[str, list[str]] = {}
    for name, values in columns.items():
        if values.min() == values.max():
            explained[name] = []
            continue
        centred = values / np.abs(values).max()
        centred = centred - centred.mean()
        centred /= np.linalg.norm(centred)
        rest = Basis(vectors[: len(kept) + 1], {}).residuals(centred)
        if (length := np.linalg.norm(rest)) > _COLLINEAR:
            vectors[len(kept) + 1] = rest / length
            kept[name] = centred
        else:
            weights = np.linalg.lstsq(np.array(list(kept.values())).T, centred, rcond=None)[0]
            explained[name] = [other for other, weight in zip(kept, weights, strict=True) if abs(weight) > 1e-4]
    return Basis(vectors[: len(kept) + 1], explained)


def extended(basis: Basis, columns: Sequence[Array]) -> Basis:
    """The same basis, followed by whatever the columns add to it."""
    named = {str(n): np.asarray(column, np.float64) for n, column in enumerate([*basis.vectors[1:], *columns])}
    return orthonormal_basis(named, basis.vectors.shape[1])

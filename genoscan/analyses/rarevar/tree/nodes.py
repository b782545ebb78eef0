"""The trait within one node of the tree, and its copies under the null."""

from dataclasses import dataclass

import numpy as np

from genoscan.runtime.arrays import Floats, Mask
from genoscan.stats.basis import Basis, orthonormal_basis
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.permutation import NullTraits, Replicates

# Multiples of this add without rounding, so equal scores stay equal whatever the order of the samples.
_GRAIN = 2.0**-26
_SMALLEST_NODE = 10


@dataclass(frozen=True)
class Response:
    """The trait of all the samples analysed, and the covariates to adjust it for."""

    values: Floats
    binary: bool
    basis: Basis

    def unadjusted(self) -> "Response":
        return Response(self.values, self.binary, orthonormal_basis({}, len(self.values)))

    def basis_in(self, inside: Mask) -> Basis:
        if len(self.basis.vectors) == 1:
            return orthonormal_basis({}, int(inside.sum()))
        return self.basis.restricted(inside)

    def can_split(self, inside: Mask) -> bool:
        values = self.values[inside]
        if len(values) < _SMALLEST_NODE or values.min() == values.max():
            return False
        basis = self.basis_in(inside)
        return len(values) >= 2 * len(basis.vectors) and not basis.spans(values)


class NodeTrait:
    """Traits come out adjusted: a binary one with its own mean and variance, and any other standardised."""

    def __init__(self, response: Response, inside: Mask, seed: int = 0) -> None:
        self.inside, self.binary = inside, response.binary
        values, basis = response.values[inside], response.basis_in(inside)
        self._null = NullTraits(values, binary=self.binary, seed=seed, basis=basis)
        self._design = self._effects = basis.vectors
        self._fitted = np.full(len(values), values.mean())
        if self.binary and len(basis.vectors) > 1:
            # A draw's logistic model is one Newton step from the model that it was drawn from.
            self._fitted = LogisticModel(basis, values).risk
            weighted = basis.vectors * (self._fitted * (1 - self._fitted))
            self._effects = np.linalg.pinv(weighted @ basis.vectors.T, hermitian=True) @ weighted
        self.observed = self._adjusted(values[None].copy())

    def draw(self, replicates: Replicates) -> Floats:
        """(replicates, people)"""
        return self._adjusted(self._null.draw(replicates))

    def _adjusted(self, traits: Floats) -> Floats:
        """Works in place."""
        rate = traits.mean(axis=1, keepdims=True)
        traits -= self._fitted
        traits -= (traits @ self._design.T) @ self._effects
        variance = np.maximum(np.einsum("ij,ij->i", traits, traits)[:, None] / traits.shape[1], 1e-300)
        traits *= np.sqrt((rate * (1 - rate) if self.binary else 1) / variance) / _GRAIN
        if self.binary:
            traits += rate / _GRAIN
        np.rint(traits, out=traits)
        traits *= _GRAIN
        return traits

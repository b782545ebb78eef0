"""Batch correction: each batch's clusters are fitted near the common ones, and its points are moved onto those."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.call.clusters import (
    between_clusters,
    centre_covariances,
    fit_clusters,
    improve,
    predictive,
    untrained_calls,
)
from genoscan.analyses.call.points import Points
from genoscan.data.call_model import ClusterPrior
from genoscan.kernels.clusters import VARIANCES, WEIGHT
from genoscan.runtime.arrays import Array, Floats, Integers

_ROUNDS = 4
_MIN_SELF_CALLED = 10
# The common allele frequency counts as this many of a batch's alleles.
_FREQUENCY_WEIGHT = 20.0
# The first guess counts as this many SNPs.
_GUESS_WEIGHT = 10.0
# No centre moves further than this share of the way to its neighbour.
_MAX_SHIFT = 0.5


@dataclass(frozen=True)
class Batches:
    """`members` has each batch's arrays. `covariance` is that of the six centres' shifts, over SNPs and batches.

    Because the shifts are correlated, a cluster that is empty in a batch moves with the others, and not onto them.
    """

    members: list[Integers]
    covariance: Floats

    def correct(self, points: Points, clusters: Array, prior: ClusterPrior) -> Points:
        shifts = np.zeros((2, *points.contrast.shape), np.float32)
        common = clusters[:, 0, :VARIANCES]
        limit = _MAX_SHIFT * np.abs(np.diff(common[:, :3])).min(axis=1, keepdims=True)
        for members in self.members:
            own = points.take_arrays(members)
            moves = (self._fit(own, clusters, prior)[:, :VARIANCES] - common).astype(np.float32)
            moves[:, :3] = np.clip(moves[:, :3], -limit, limit)
            by_axis = moves.reshape(-1, 2, 3, 1).swapaxes(0, 1)
            shifts[..., members] = between_clusters(own.contrast, common[:, :3] + moves[:, :3], by_axis)
        return points.moved(shifts)

    def _fit(self, points: Points, clusters: Array, prior: ClusterPrior) -> Floats:
        priors = clusters[:, 0].astype(np.float64)
        priors[:, WEIGHT] = _FREQUENCY_WEIGHT
        return improve(points, priors[:, None], priors, replace(prior, covariance=self.covariance))[:, 0]


def common_clusters(members: list[Integers], points: Points, prior: ClusterPrior) -> Array:
    """Fitted to genotypes that are called within each batch, so that two batches cannot pass for two genotypes."""
    known = points.known.copy()
    for own in members:
        if len(own) >= _MIN_SELF_CALLED:
            known[:, own] = untrained_calls(points.take_arrays(own), prior)
    return predictive(fit_clusters(replace(points, known=known), prior))


def learn_batches(members: list[Integers], panel: Points, clusters: Array, prior: ClusterPrior) -> Batches:
    """By EM, from a guess that batches differ by about a cluster's own width."""
    guess: Array = np.kron(np.diag(prior.variances[[1, 3]]), 0.4 * np.eye(3) + 0.6)
    batches = Batches(members, guess)
    parts = [panel.take_arrays(own) for own in members]
    for _ in range(_ROUNDS):
        squares = _GUESS_WEIGHT * guess
        for part in parts:
            fits = batches._fit(part, clusters, prior)
            shifts = fits[:, :VARIANCES] - clusters[:, 0, :VARIANCES]
            squares = squares + shifts.T @ shifts + centre_covariances(fits).sum(axis=0)
        batches = Batches(members, squares / (_GUESS_WEIGHT + len(parts) * len(clusters)))
    return batches

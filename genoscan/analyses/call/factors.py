"""Unrecorded differences among arrays, such as background, to which some SNPs are much more sensitive than others.

The leading components of the panel's residuals score each array. A SNP's six centres are then regressed on the
scores, under a prior on the coefficients that is learnt across SNPs.
"""

from dataclasses import dataclass

import numpy as np

from genoscan.analyses.call.clusters import assigned, between_clusters, call_points, own_cluster
from genoscan.analyses.call.points import Points
from genoscan.data.call_model import ClusterPrior
from genoscan.runtime.arrays import Array, Floats

MIN_ARRAYS, MIN_SNPS = 20, 50
_FACTORS = 3
_ROUNDS, _POWER_STEPS = 6, 20
# Residuals are cut off at this many standard deviations, so that a deletion is not taken for a factor.
_CUT = 6.0
# The variance of the clusters' t over its squared scale.
_T_VARIANCE = 1.4


@dataclass(frozen=True)
class Factors:
    """`scores` is (arrays, factors). `covariance` is that of a SNP's coefficients, by centre and then by factor."""

    scores: Array
    covariance: Floats

    def correct(self, points: Points, corrected: Points, clusters: Array, prior: ClusterPrior) -> Points:
        """`points` less the factors' effects. Genotypes are taken from the points as `corrected` so far."""
        information, products = _regression(self.scores, *_residuals(points, corrected, clusters, prior))
        coefficients = np.linalg.solve(information + np.linalg.inv(self.covariance), products[..., None])
        by_axis = coefficients.reshape(-1, 2, 3, _FACTORS).swapaxes(0, 1) * _units(prior)[..., None]
        shifts = by_axis.astype(np.float32) @ self.scores.T
        return points.moved(between_clusters(points.contrast, clusters[:, 0, :3], shifts))


def learn_factors(panel: Points, clusters: Array, prior: ClusterPrior) -> Factors:
    residuals, weights = _residuals(panel, panel, clusters, prior)
    # Whatever raises one allele's background shows most where that allele is absent.
    across, along = residuals * np.sqrt(panel.precision)[:, None]
    sides = [across * (weights[0, :, end] > 0) + across * (weights[0, :, 1] > 0) / 2 for end in (0, 2)]
    stacked = np.vstack([*sides, along / 2])
    basis = np.random.default_rng(0).normal(size=(len(stacked), _FACTORS + 3)).astype(np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(stacked @ (stacked.T @ basis))[0]
    scores = np.linalg.svd(basis.T @ stacked, full_matrices=False)[2][:_FACTORS].T * len(panel.haploid) ** 0.5
    information, products = _regression(scores, residuals, weights)
    covariance = np.kron(np.eye(2), np.kron(0.05 + 0.05 * np.eye(3), np.eye(_FACTORS)))
    for _ in range(_ROUNDS):
        doubts = np.linalg.inv(information + np.linalg.inv(covariance))
        coefficients = (doubts @ products[..., None])[..., 0]
        covariance = doubts.mean(axis=0) + coefficients.T @ coefficients / len(coefficients)
    return Factors(scores, covariance)


def _units(prior: ClusterPrior) -> Array:
    return np.sqrt(prior.variances[[1, 3]]).astype(np.float32)[:, None, None]


def _residuals(points: Points, corrected: Points, clusters: Array, prior: ClusterPrior) -> tuple[Array, Array]:
    """(2, SNPs, arrays) in a heterozygote's standard deviations, and weights for them: (2, SNPs, 3, arrays)."""
    calls = call_points(corrected, clusters)
    used = assigned(calls)
    centres = np.array([own_cluster(clusters, first, calls.likeliest) for first in (0, 3)])
    residuals = np.where(used, (np.array([points.contrast, points.strength]) - centres) / _units(prior), 0)
    members = (calls.likeliest[:, None] == np.arange(3)[:, None]) * (used * calls.posterior**2)[:, None]
    tightness = np.array([prior.variances[1] / prior.variances[:3], np.ones(3)], np.float32) / _T_VARIANCE
    return np.clip(residuals, -_CUT, _CUT), members * (tightness[:, :, None] * points.precision[:, None])[:, None]


def _regression(scores: Array, residuals: Array, weights: Array) -> tuple[Floats, Floats]:
    """Each SNP's normal equations, with every cluster's own mean taken out."""
    design = np.column_stack([np.ones(len(scores), np.float32), scores])
    pairs = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    snps, width = weights.shape[1], _FACTORS + 1
    squares = (weights @ pairs).swapaxes(0, 1).reshape(snps, 6, width, width).astype(np.float64)
    sums = ((weights * residuals[:, :, None]) @ design).swapaxes(0, 1).reshape(snps, 6, width)
    means = squares[..., 1:, 0] / (squares[..., :1, 0] + 1e-6)
    blocks = squares[..., 1:, 1:] - means[..., None] * squares[..., :1, 1:]
    information = blocks[:, :, :, None] * np.eye(6)[:, None, :, None]
    size = 6 * _FACTORS
    return information.reshape(snps, size, size), (sums[..., 1:] - means * sums[..., :1]).reshape(snps, size)

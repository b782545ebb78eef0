"""How each array departs from the clusters. No array's fit depends on the arrays beside it."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.call.clusters import assigned, call_points, own_cluster
from genoscan.analyses.call.points import Points, row_quantiles
from genoscan.data.call_model import ClusterPrior
from genoscan.kernels.clusters import CONTRAST_FREEDOM, SLOPES, STRENGTH_FREEDOM, VARIANCES
from genoscan.runtime.arrays import Array, Floats

_ROUNDS = 3
_TERMS = 5
_FREEDOM = np.array([CONTRAST_FREEDOM, STRENGTH_FREEDOM], np.float32)[:, None, None]
# A coefficient's prior counts as this many SNPs, and so does that of an array's noise.
_RIDGE, _NOISE_WEIGHT = 10.0, 20.0
# Curves are not extrapolated beyond these.
_CONTRAST_RANGE, _LEVEL_RANGE = 1.2, 3.0


@dataclass(frozen=True)
class ArrayFits:
    """Each array's `offset` in strength; its `curves` for either axis, (2, terms, arrays); and its `precision`."""

    offset: Array
    curves: Array
    precision: Array

    @classmethod
    def plain(cls, offset: Array) -> "ArrayFits":
        count = len(offset)
        curves, precision = np.zeros((2, _TERMS, count), np.float32), np.ones((2, count), np.float32)
        return cls(np.nan_to_num(offset).astype(np.float32), curves, precision)

    def normalise(self, points: Points, prior: ClusterPrior) -> Points:
        strength = points.strength - self.offset
        across, level = _positions(points.contrast, strength, prior)
        of_contrast, of_strength = (
            curve[0] + across * (curve[1] + across * curve[2]) + level * (curve[3] + across * curve[4])
            for curve in self.curves
        )
        return replace(
            points, contrast=points.contrast - of_contrast, strength=strength - of_strength, precision=self.precision
        )


def fit_arrays(points: Points, clusters: Array, prior: ClusterPrior, start: ArrayFits | None = None) -> ArrayFits:
    """Regresses each array's residuals on where its clusters lie, and calls again. A `start` gets one such round."""
    (offset,) = row_quantiles((points.strength - clusters[:, :1, 4]).T, (0.5,))
    fits = start or ArrayFits.plain(offset)
    for _ in range(1 if start else _ROUNDS):
        fits = _refit(fits, fits.normalise(points, prior), clusters, prior)
    return fits


def _positions(contrast: Array, strength: Array, prior: ClusterPrior) -> tuple[Array, Array]:
    level = np.clip(strength - np.float32(prior.centres[4]), -_LEVEL_RANGE, _LEVEL_RANGE)
    return np.clip(contrast, -_CONTRAST_RANGE, _CONTRAST_RANGE), level


def _refit(fits: ArrayFits, points: Points, clusters: Array, prior: ClusterPrior) -> ArrayFits:
    calls = call_points(points, clusters)
    used = assigned(calls)
    centres = np.array([own_cluster(clusters, first, calls.likeliest) for first in (0, 3)])
    residuals = np.where(used, np.array([points.contrast, points.strength]) - centres, 0)
    variances = np.array(np.broadcast_arrays(own_cluster(clusters, VARIANCES, calls.likeliest), clusters[:, :1, 9]))
    squares = residuals**2 / variances
    squares[0] = (residuals[0] - own_cluster(clusters, SLOPES, calls.likeliest) * residuals[1]) ** 2 / variances[0]
    weights = used * (_FREEDOM + 1) / (_FREEDOM + squares * fits.precision[:, None])
    across, level = _positions(centres[0], centres[1], prior)
    terms = np.array([np.ones_like(across), across, across * across, level, across * level])
    curves, precision = fits.curves.copy(), fits.precision.copy()
    for array, count in enumerate(used.sum(axis=0)):
        own = terms[..., array].astype(np.float64)
        for axis in range(2):
            # Tight clusters weigh more, but not so much that the heterozygotes go unheard.
            scaled = weights[axis, :, array] / np.sqrt(variances[axis, :, array] / prior.variances[(1, 3)[axis]])
            curves[axis, :, array] += _ridge(own, scaled, residuals[axis, :, array], curves[axis, :, array])
            noise = (weights[axis, :, array] * squares[axis, :, array]).sum(dtype=np.float64)
            precision[axis, array] = (count + _NOISE_WEIGHT) / (noise + _NOISE_WEIGHT)
    return ArrayFits(fits.offset, curves, precision)


def _ridge(terms: Floats, weights: Array, residuals: Array, so_far: Array) -> Array:
    weighted = terms * weights
    return np.linalg.solve(weighted @ terms.T + _RIDGE * np.eye(_TERMS), weighted @ residuals - _RIDGE * so_far)

"""Fitting each SNP's clusters under the prior, and calling from them."""

from dataclasses import dataclass

import numpy as np

from genoscan.analyses.call.points import NO_CALL, Points, row_quantiles
from genoscan.data.call_model import ClusterPrior
from genoscan.kernels import clusters as kernels
from genoscan.kernels.clusters import (
    B_FREQUENCY,
    CALLING_SIZE,
    COUNTS,
    FREQUENCIES,
    PRECISION,
    SLOPES,
    VARIANCES,
    WEIGHT,
)
from genoscan.runtime.arrays import Array, Floats, Mask

# Each start pins some genotypes to the lowest (0), middle (1) or highest (2) contrasts. The prior places the others.
_STARTS: tuple[dict[int, int], ...] = ({}, {0: 1}, {2: 1}, {1: 1}, {0: 2, 2: 0}, {0: 2, 1: 0}, {1: 2, 2: 0})
_EXTREME = 0.02
# The share by which two fits' counts must differ for them to be two labellings, and not one reached twice.
_DISTINCT = 0.1
_NEGLIGIBLE = 1e-3
# Losing one copy lowers strength by at most 1.
_ABSENT_DROP, _ABSENT_DEVIATIONS = 1.0, 5.0
# Heterozygotes that are this much weaker than the homozygotes must gain, in the other allele's signal, this share of
# what they lose in the first's.
_SUSPECT_DROP, _LEAST_GAIN = 0.35, 0.05
# Background alone has a contrast within this of 0.
_BACKGROUND = 0.15
# A cluster with a smaller count may be one stray array.
_SEEN = 1.5


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """A genotype is not called below this posterior probability, or beyond this quality score."""

    min_posterior: float = 0.9
    max_score: float = 3.56


@dataclass(frozen=True)
class Calls:
    """Each is (SNPs, arrays). `likeliest` counts B alleles; `posterior` is 0 where there is no signal."""

    likeliest: Array
    posterior: Array
    score: Array

    def confident(self, thresholds: Thresholds) -> Array:
        kept = (self.posterior >= max(thresholds.min_posterior, 1e-30)) & (np.abs(self.score) <= thresholds.max_score)
        return np.where(kept, self.likeliest, np.int8(NO_CALL))


def fit_clusters(points: Points, prior: ClusterPrior) -> Floats:
    """(SNPs, 2, values): the best fit, and the best that labels the clusters otherwise, with their probabilities.

    Where a SNP has one allele, a deletion's carriers can pass for the other genotypes. It is fitted again without them.
    """
    fits = _two_best_fits(points, prior)
    sole = _sole_homozygote(fits[:, 0])
    if len(rows := np.flatnonzero(sole != NO_CALL)):
        own = points.take_snps(rows)
        carriers = call_points(own, predictive(fits[rows])).likeliest != sole[rows, None]
        fits[rows] = _two_best_fits(own.without(carriers & (own.known == NO_CALL)), prior)
    return fits


def _sole_homozygote(fits: Floats) -> Array:
    """The homozygote beside which the other clusters only lose signal, and show no second allele; or else -1."""
    contrasts, strengths, counts = fits[:, :3], fits[:, 3:6], fits[:, COUNTS : COUNTS + 3]
    is_strong, is_seen = strengths > strengths[:, 1:2] + _SUSPECT_DROP, counts > _SEEN
    sole = np.full(len(fits), NO_CALL)
    for end, sign in ((0, 1), (2, -1)):
        own, other = (2**strengths * (1 + side * contrasts) for side in (sign, -sign))
        is_silent = other[:, 1] - other[:, end] < _LEAST_GAIN * (own[:, end] - own[:, 1])
        is_opposed = is_seen[:, 2 - end] & (is_strong[:, 2 - end] | (sign * contrasts[:, 2 - end] < -_BACKGROUND))
        sole[is_silent & is_strong[:, end] & is_seen[:, end] & is_seen[:, 1] & ~is_opposed] = end
    return sole


def _two_best_fits(points: Points, prior: ClusterPrior) -> Floats:
    priors = np.zeros((len(points.contrast), CALLING_SIZE))
    priors[:, :VARIANCES], priors[:, VARIANCES:SLOPES] = prior.centres, prior.variances
    priors[:, SLOPES:FREQUENCIES] = prior.slopes
    priors[:, FREQUENCIES:B_FREQUENCY], priors[:, B_FREQUENCY], priors[:, WEIGHT] = 1 / 3, 0.5, 1.0
    fits = improve(points, _starts(points, prior, priors), priors, prior)
    rows, scores = np.arange(len(fits)), fits[..., WEIGHT]
    best = fits[rows, scores.argmax(axis=1)]
    counts = fits[..., COUNTS : COUNTS + 3]
    moved = np.abs(counts - best[:, None, COUNTS : COUNTS + 3]).sum(axis=2)
    scores = np.where(moved > np.minimum(_DISTINCT * counts.sum(axis=2), 1.5), scores, -np.inf)
    pair = np.stack([best, fits[rows, scores.argmax(axis=1)]], axis=1)
    odds = np.exp(scores.max(axis=1) - best[:, WEIGHT])
    pair[:, 1, WEIGHT] = np.where(odds > _NEGLIGIBLE, odds / (1 + odds), 0)
    pair[:, 0, WEIGHT] = 1 - pair[:, 1, WEIGHT]
    return pair


def improve(points: Points, starts: Floats, priors: Floats, prior: ClusterPrior) -> Floats:
    """EM from each of `starts`, (SNPs, starts, values). `priors` has each SNP's centres, variances and frequency."""
    fits = np.zeros((*starts.shape[:2], kernels.FIT_SIZE))
    fits[..., :CALLING_SIZE] = starts
    padded, arrays = points.padded()
    work = np.zeros((10, padded.shape[2]), np.float32)
    kernels.fit_clusters(
        padded, arrays, priors, _settings(prior), fits, work, np.zeros((3, kernels.SUMS)), np.zeros((7, 6))
    )
    return fits


def centre_covariances(fits: Floats) -> Floats:
    """(..., 6, 6): how uncertain the centres still are."""
    return np.linalg.inv(fits[..., PRECISION:].reshape(*fits.shape[:-1], 6, 6)).astype(np.float64)


def predictive(fits: Floats) -> Array:
    """What calling needs. A cluster is widened by the doubt about its centre, so an empty one is the widest."""
    clusters, used = fits[..., :CALLING_SIZE].copy(), fits[..., WEIGHT] > 0
    clusters[used, VARIANCES : VARIANCES + 3] += np.diagonal(centre_covariances(fits[used]), 0, 1, 2)[:, :3]
    clusters[~used] = 0
    return clusters.astype(np.float32)


def call_points(points: Points, clusters: Array) -> Calls:
    padded, arrays = points.padded()
    results = np.empty((3, len(padded), padded.shape[2]), np.float32)
    work = np.zeros((12, padded.shape[2]), np.float32)
    kernels.call_points(padded, arrays, clusters.astype(np.float64), work, results)
    likeliest, posterior, squares = results[..., : len(points.haploid)]
    return Calls(likeliest.astype(np.int8), posterior, np.copysign(np.sqrt(np.abs(squares)), squares))


def untrained_calls(points: Points, prior: ClusterPrior) -> Array:
    return call_points(points, predictive(fit_clusters(points, prior))).confident(Thresholds())


def lacks_both_copies(points: Points, clusters: Array) -> Mask:
    """What is left of the signal is background, whose contrast would pass for a heterozygote's."""
    best = clusters[:, 0]
    drop = np.maximum(_ABSENT_DROP, _ABSENT_DEVIATIONS * np.sqrt(best[:, VARIANCES + 3]))
    return np.asarray(points.strength < (best[:, 3:6].min(axis=1) - drop)[:, None])


def own_cluster(clusters: Array, first: int, genotypes: Array) -> Array:
    """(SNPs, arrays): of the best fit's three values from `first` on, the one for each genotype."""
    return np.take_along_axis(clusters[:, 0, first : first + 3], genotypes, axis=1)


def between_clusters(contrast: Array, centres: Array, values: Array) -> Array:
    """Interpolates `values`, (..., SNPs, 3, arrays or 1), by where each contrast lies among its SNP's `centres`."""
    from_middle = contrast - centres[:, 1:2]
    with np.errstate(divide="ignore", invalid="ignore"):
        to_a, to_b = (np.clip(from_middle / (centres[:, [end]] - centres[:, 1:2]), 0, 1) for end in (0, 2))
    middle = values[..., 1, :]
    return np.asarray(middle + to_a * (values[..., 0, :] - middle) + to_b * (values[..., 2, :] - middle))


def assigned(calls: Calls) -> Mask:
    """The points that are sure enough of their cluster to learn from."""
    return np.asarray(calls.posterior > 0.5)


def _settings(prior: ClusterPrior) -> Floats:
    return np.concatenate([prior.freedom, [prior.inbreeding], np.linalg.inv(prior.covariance).ravel()])


def _starts(points: Points, prior: ClusterPrior, priors: Floats) -> Floats:
    """The prior's mean given the SNP's strength and the pinned contrasts."""
    anchors = row_quantiles(points.contrast, (_EXTREME, 0.5, 1 - _EXTREME))
    (level,) = row_quantiles(points.strength, (0.5,))
    starts = np.repeat(priors[:, None], len(_STARTS), axis=1)
    for start, pins in zip(starts.transpose(1, 0, 2), _STARTS, strict=True):
        views = np.vstack([np.eye(6)[list(pins)], np.repeat([0, 1 / 3], 3)])
        gaps = np.nan_to_num(np.vstack([anchors[list(pins.values())], level]).T - views @ prior.centres)
        noise = np.diag(prior.variances[[*pins, 3]] / 4)
        gains = np.linalg.solve(views @ prior.covariance @ views.T + noise, views @ prior.covariance)
        start[:, :VARIANCES] += (gaps[:, :, None] * gains).sum(axis=1)
    # Wide clusters can still find points that the start has missed.
    starts[..., VARIANCES + 3] *= 4
    return starts

"""Log R ratios and B allele frequencies."""

import numpy as np

from genoscan.analyses.call.clusters import between_clusters
from genoscan.analyses.call.deletions import has_no_copy, two_copy_strengths
from genoscan.analyses.call.points import Points
from genoscan.kernels.clusters import FREQUENCIES
from genoscan.runtime.arrays import Array, Mask

_B_SHARES = np.array([[[0], [0.5], [1]]], np.float32)


def reference_strengths(points: Points, clusters: Array, intensity_only: Mask) -> Array:
    """(markers, 3): each genotype's strength with two copies, at which its log R ratio is 0."""
    share = np.where(intensity_only[:, None], np.float32(0), _by_angle(points, clusters, _B_SHARES))
    looks = np.array([share < 0.25, np.abs(share - 0.5) <= 0.25, share > 0.75])
    looks &= ~np.isnan(points.contrast) & ~points.haploid
    return two_copy_strengths(points.strength, looks, _usual_level(clusters, intensity_only), clusters[:, 0, 3:6])


def lost_in_deletions(strength: Array, calls: Array, clusters: Array, references: Array) -> Mask:
    """The SNPs' points with no copy inside a common deletion, whose clusters are too wide to exclude them."""
    lost, rows = np.zeros(calls.shape, bool), np.flatnonzero((references != clusters[:, 0, 3:6]).any(axis=1))
    level = _usual_level(clusters[rows], np.zeros(len(rows), bool))
    lost[rows] = has_no_copy(strength[rows], calls[rows] == 1, level)
    return lost


def copy_number_signal(points: Points, clusters: Array, references: Array, intensity_only: Mask, lift: Array) -> Array:
    """(2, markers, arrays). `lift` is what was added to each array's strength for its having a single copy."""
    commonest = clusters[:, 0, FREQUENCIES : FREQUENCIES + 3].argmax(axis=1, keepdims=True)
    expected, b_share = _by_angle(points, clusters, np.array(np.broadcast_arrays(references[..., None], _B_SHARES)))
    has_no_angle = np.isnan(expected) | intensity_only[:, None]
    expected = np.where(has_no_angle, np.take_along_axis(references, commonest, axis=1), expected)
    signal = np.array([points.strength - lift - expected, b_share])
    signal[1, intensity_only] = np.nan
    return signal


def _usual_level(clusters: Array, intensity_only: Mask) -> Array:
    """The strength of the commoner homozygote, or with no alleles, of the largest cluster."""
    frequencies = clusters[:, 0, FREQUENCIES : FREQUENCIES + 3]
    usual = np.where(intensity_only, frequencies.argmax(axis=1), 2 * frequencies[:, ::2].argmax(axis=1))
    return np.asarray(clusters[np.arange(len(clusters)), 0, 3 + usual])


def _by_angle(points: Points, clusters: Array, values: Array) -> Array:
    """The angle arctan(b / a) falls in step with the arctangent of the contrast."""
    return between_clusters(np.arctan(points.contrast), np.arctan(clusters[:, 0, :3]), values)

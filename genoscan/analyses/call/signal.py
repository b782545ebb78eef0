"""Log R ratios and B allele frequencies."""

import numpy as np

from genoscan.analyses.call.clusters import between_clusters
from genoscan.analyses.call.deletions import two_copy_strengths
from genoscan.analyses.call.points import Points
from genoscan.kernels.clusters import FREQUENCIES
from genoscan.runtime.arrays import Array, Mask

_B_SHARES = np.array([[[0], [0.5], [1]]], np.float32)


def copy_number_signal(points: Points, clusters: Array, intensity_only: Mask, lift: Array, *, trained: bool) -> Array:
    """(2, markers, arrays). `lift` is what was added to each array's strength for its having a single copy.

    `trained` clusters are the reference as they stand, so that no array's signal depends on the others.
    """
    contrasts, strengths = clusters[:, 0, :3], clusters[:, 0, 3:6]
    frequencies, rows = clusters[:, 0, FREQUENCIES : FREQUENCIES + 3], np.arange(len(clusters))
    commonest = frequencies.argmax(axis=1)
    # The angle arctan(b / a) falls in step with the arctangent of the contrast.
    angles, centres = np.arctan(points.contrast), np.arctan(contrasts)
    b_share = between_clusters(angles, centres, _B_SHARES)
    if not trained:
        usual = np.where(intensity_only, commonest, 2 * frequencies[:, ::2].argmax(axis=1))
        share = np.where(intensity_only[:, None], np.float32(0), b_share)
        looks = np.array([share < 0.25, np.abs(share - 0.5) <= 0.25, share > 0.75])
        looks &= ~np.isnan(points.contrast) & ~points.haploid
        strengths = two_copy_strengths(points.strength, looks, strengths[rows, usual], strengths)
    expected = between_clusters(angles, centres, strengths[..., None])
    expected = np.where(np.isnan(expected) | intensity_only[:, None], strengths[rows, commonest, None], expected)
    signal = np.array([points.strength - lift - expected, b_share])
    signal[1, intensity_only] = np.nan
    return signal

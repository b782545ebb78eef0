"""Log R ratios and B allele frequencies."""

import numpy as np

from genoscan.analyses.call.clusters import between_clusters
from genoscan.analyses.call.points import Points
from genoscan.kernels.clusters import FREQUENCIES
from genoscan.runtime.arrays import Array, Mask

_B_SHARES = np.array([[[0], [0.5], [1]]], np.float32)


def copy_number_signal(points: Points, clusters: Array, intensity_only: Mask, lift: Array) -> Array:
    """(2, markers, arrays). `lift` is what was added to each array's strength for its having a single copy."""
    contrasts, strengths = clusters[:, 0, :3], clusters[:, 0, 3:6]
    # The angle arctan(b / a) falls in step with the arctangent of the contrast.
    angles, centres = np.arctan(points.contrast), np.arctan(contrasts)
    expected = between_clusters(angles, centres, strengths[..., None])
    commonest = np.take_along_axis(strengths, clusters[:, 0, FREQUENCIES : FREQUENCIES + 3].argmax(axis=1)[:, None], 1)
    expected = np.where(np.isnan(expected) | intensity_only[:, None], commonest, expected)
    signal = np.array([points.strength - lift - expected, between_clusters(angles, centres, _B_SHARES)])
    signal[1, intensity_only] = np.nan
    return signal

"""The global U-statistic of groups with sizes m and trait means Y (Li 2012, section 4.2).

    U = L (L - 1) / 2 * sum w m m' (Y - Y') / sum w,    w = sqrt(m + m') / (m m')

The sums run over pairs of the L occupied groups, the one with the higher training mean first.
"""

import numpy as np

from genoscan.kernels.u_statistic import LANES, score_splits
from genoscan.methods.forward_groups import Cells
from genoscan.runtime.arrays import Floats


class UScore:
    """U as the score of a forward search. Samples with no call are left out."""

    def of_splits(self, cells: Cells) -> Floats:
        searches, groups, _, candidates = cells.sizes.shape
        scores = np.empty((searches, candidates))
        score_splits(cells.sizes, cells.sums, np.zeros((2 * groups, 3, LANES)), scores)
        return scores

    def held_out(self, training: Cells, testing: Cells) -> Floats:
        with np.errstate(invalid="ignore"):
            order = training.sums / training.sizes
        return np.asarray((u_weights(testing.sizes, order) * testing.sums).sum(axis=-1))


def u_weights(sizes: Floats, training_means: Floats) -> Floats:
    """What each sample of each group (the last axis) adds to U per unit of trait.

    A group with no training mean is left out. With fewer than two groups U is 0.
    """
    used = (sizes > 0) & ~np.isnan(training_means)
    inverse, means = used / np.maximum(sizes, 1), np.where(used, training_means, 0.0)
    paired = used[..., None] & used[..., None, :] & ~np.eye(sizes.shape[-1], dtype=bool)
    roots = paired * np.sqrt(sizes[..., None] + sizes[..., None, :])
    total = (roots * inverse[..., None] * inverse[..., None, :]).sum(axis=(-2, -1))
    scale = paired.sum(axis=(-2, -1)) / np.where(total > 0, total, 1.0)
    signed = (roots * np.sign(means[..., None] - means[..., None, :])).sum(axis=-1)
    return np.asarray(scale[..., None] * signed * inverse)

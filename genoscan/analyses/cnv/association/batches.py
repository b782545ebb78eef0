"""Mixtures that differ by batch, with the same classes and the same proportions.

Proportions fitted per batch would pass their errors to every posterior in the batch, and so to the test wherever
cases and controls were run apart.
"""

import numpy as np

from genoscan.analyses.cnv.association.class_search import search_classes
from genoscan.runtime.arrays import Floats, Integers
from genoscan.stats.mixture import MixturePrior, Mixtures, fit_mixtures

_POINTS = 64
# The first grid, in standard deviations of the signal and in logarithms; each later one is finer about the best.
_SHIFTS, _LOG_SCALES = np.linspace(-2, 2, 41), np.linspace(-0.75, 0.75, 15)
_ZOOMS = (1.0, 0.08)
_LOG_SCALE_SPREAD = 0.3
_STRAY_DENSITY = 1e-3
_CENTRE_WEIGHT, _VARIANCE_WEIGHT, _FIXED = 0.5, 6.0, 1e12


def fit_batches(values: Floats, batches: Integers, count: int, fewest: Integers, most: Integers) -> Mixtures:
    """A row per batch, for one region's `values`. `fewest` and `most` each hold one number of classes."""
    members = [np.sort(values[(batches == batch) & ~np.isnan(values)]) for batch in range(count)]
    padded = np.full((count, max(1, *map(len, members))), np.nan)
    for row, own in zip(padded, members, strict=True):
        row[: len(own)] = own
    # The largest batch is the first pattern. It may lack a rare class, so the others are matched again to the pool.
    pooled = search_classes(padded[[np.argmax([len(own) for own in members])]], fewest, most)
    for _ in range(2):
        shifts, scales = np.array([_alignment(own, pooled) for own in members]).T[..., None]
        aligned = shifts + scales * padded
        pooled = search_classes(aligned.reshape(1, -1), fewest, most)
    prior = MixturePrior(
        variance=pooled.variances,
        variance_weight=_VARIANCE_WEIGHT,
        centre=pooled.means,
        centre_weight=_CENTRE_WEIGHT,
        max_shift=np.diff(pooled.means[pooled.proportions > 0]).min(initial=np.inf) / 2,
        pseudocount=_FIXED * pooled.proportions,
    )
    fitted, _ = fit_mixtures(aligned, pooled, prior)
    return Mixtures(fitted.proportions, (fitted.means - shifts) / scales, fitted.variances / scales**2)


def _alignment(values: Floats, pattern: Mixtures) -> tuple[float, float]:
    """The shift and scale that make sorted `values` likeliest under `pattern`."""
    if not len(values):
        return 0.0, 1.0
    shares, means, variances = (
        part[pattern.proportions > 0] for part in (pattern.proportions, pattern.means, pattern.variances)
    )
    count = min(len(values), _POINTS)
    points = values[(2 * np.arange(count) + 1) * len(values) // (2 * count)] - values.mean()
    centre, log_scale = shares @ means, 0.0
    spread = max(np.sqrt(shares @ (variances + (means - centre) ** 2)), values.std())
    for zoom in _ZOOMS:
        centres, log_scales = centre + zoom * spread * _SHIFTS, log_scale + zoom * _LOG_SCALES
        moved = centres[:, None, None] + np.exp(log_scales)[:, None] * points
        # Classes as wide as the grid's step cannot fall between its points.
        blurred = Mixtures(shares[None], means[None], variances[None] + (0.07 * zoom * spread) ** 2)
        densities = np.exp(np.maximum(blurred.log_densities(moved.reshape(1, -1))[0], -300)).sum(axis=0)
        fit = np.log(densities + _STRAY_DENSITY / spread).reshape(moved.shape).mean(axis=2) + log_scales
        best = (len(values) * fit - (log_scales / _LOG_SCALE_SPREAD) ** 2 / 2).argmax()
        centre, log_scale = centres[best // len(log_scales)], float(log_scales[best % len(log_scales)])
    return centre - np.exp(log_scale) * values.mean(), np.exp(log_scale)

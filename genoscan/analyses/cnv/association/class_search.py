"""Chooses the number of copy-number classes in each region's signals, by BIC."""

import numpy as np

from genoscan.runtime.arrays import Floats, Integers, Mask
from genoscan.stats.mixture import MixturePrior, Mixtures, fit_mixtures

# The search runs on this many bins of about equal width, each cut again at as many quantiles.
_BINS = 64
# Neighbours closer than this many of their mean standard deviations are one class that is skewed or heavy-tailed.
_LEAST_SEPARATION = 1.5
_PATIENCE = 2
_WILD = 8.0


def search_classes(values: Floats, fewest: Integers, most: Integers) -> Mixtures:
    """The best mixture for each row of `values`, in order of its means. Absent components come last."""
    rows, width = len(values), int(most.max())
    summaries = [_summarise(row[~np.isnan(row)]) for row in values]
    centre, spread, points, counts = (np.array(part) for part in zip(*summaries, strict=True))
    sizes = np.maximum(counts.sum(axis=1), 1)
    best = np.stack([np.zeros((rows, width)), np.zeros((rows, width)), np.ones((rows, width))])
    best_bic, chosen = np.full(rows, np.inf), fewest.copy()
    for classes in range(int(fewest.min()), width + 1):
        if not len(
            open_rows := np.flatnonzero((fewest <= classes) & (classes <= np.minimum(most, chosen + _PATIENCE)))
        ):
            continue
        own_points, own_counts = points[open_rows], counts[open_rows]
        for start in _starts(own_points, own_counts, classes):
            mixtures, likelihood = fit_mixtures(own_points, start, _prior(classes), counts=own_counts, tolerance=0.01)
            fitted = _in_order(mixtures)
            bic = (3 * classes - 1) * np.log(sizes[open_rows]) - 2 * likelihood
            better = (bic < best_bic[open_rows] - 1e-6) & (_distinct(fitted) | (classes == fewest[open_rows]))
            improved = open_rows[better]
            best[:, improved, :classes], best_bic[improved], chosen[improved] = fitted[:, better], bic[better], classes
    for classes in np.unique(chosen):
        own, prior = chosen == classes, _prior(classes)
        start = Mixtures(*best[:, own, :classes])
        start, _ = fit_mixtures(points[own], start, prior, counts=counts[own], steps=2000, tolerance=1e-6)
        mixtures, _ = fit_mixtures((values[own] - centre[own, None]) / spread[own, None], start, prior)
        best[:, own, :classes] = _in_order(mixtures)
    return Mixtures(best[0], best[1] * spread[:, None] + centre[:, None], best[2] * spread[:, None] ** 2)


def _prior(classes: int) -> MixturePrior:
    """One observation's worth, on standardised values. It keeps a class from shrinking onto a point, or vanishing."""
    return MixturePrior(variance=(2.5 * classes) ** -2, variance_weight=1.0, centre_weight=1e-9, pseudocount=1e-9)


def _summarise(values: Floats) -> tuple[float, float, Floats, Floats]:
    """The centre and spread, and the standardised means and sizes of the bins."""
    if not len(values):
        return 0.0, 1.0, np.zeros(2 * _BINS), np.zeros(2 * _BINS)
    values = np.sort(values)
    # One wild value must not set the scale of the prior.
    bulk = values[(trimmed := len(values) // 40) : len(values) - trimmed]
    bulk = bulk if bulk[0] < bulk[-1] else values
    centre, spread = float(bulk.mean()), float(bulk.std()) if bulk[0] < bulk[-1] else 1.0
    values = (values - centre) / spread
    # Far values are drawn in, or the bulk's bins would be so wide as to span the gaps between its classes.
    places = np.arcsinh(values / 2)
    by_width = ((places - places[0]) * ((_BINS - 0.5) / (places[-1] - places[0] or 1.0))).astype(np.intp)
    bins = by_width + np.arange(len(values)) * _BINS // len(values)
    counts = np.bincount(bins, minlength=2 * _BINS).astype(np.float64)
    return centre, spread, np.bincount(bins, values, 2 * _BINS) / np.maximum(counts, 1), counts


def _starts(points: Floats, counts: Floats, classes: int) -> list[Mixtures]:
    """Means at even quantiles suit common classes, and means evenly spaced over the bulk or the range, rarer ones."""
    shares = counts.cumsum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def quantiles(levels: Floats) -> Floats:
        return np.take_along_axis(points, (shares[:, None] >= levels[:, None]).argmax(axis=2), axis=1)

    means = [quantiles((np.arange(classes) + 0.5) / classes)]
    for tail in (0.03, 1e-9) if classes > 1 else ():
        ends = quantiles(np.array([tail, 1 - tail]))
        means.append(np.linspace(ends[:, 0], ends[:, 1], classes, axis=1))
    if classes > 2:
        # A wild value takes one class for itself, and leaves the bulk to the others.
        farthest = np.take_along_axis(points, np.abs(points).argmax(axis=1)[:, None], axis=1)
        if (is_wild := np.abs(farthest) > _WILD).any():
            bulk = np.linspace(means[1][:, 0], means[1][:, -1], classes - 1, axis=1)
            means[0] = np.where(is_wild, np.hstack([bulk, farthest]), means[0])
    starts = []
    for centres in means:
        # Each class starts with the values nearest to it.
        distances = (points[:, None] - centres[..., None]) ** 2
        members = counts[:, None] * (distances.argmin(axis=1)[:, None] == np.arange(classes)[:, None])
        sizes = members.sum(axis=2) + 0.1
        variance = (members * distances).sum(axis=(1, 2)) / sizes.sum(axis=1) + 1e-4
        starts.append(Mixtures(sizes / sizes.sum(axis=1, keepdims=True), centres, variance[:, None]))
    return starts


def _in_order(mixtures: Mixtures) -> Floats:
    parts = np.stack([mixtures.proportions, mixtures.means, mixtures.variances])
    return np.take_along_axis(parts, mixtures.means.argsort(axis=1)[None], axis=2)


def _distinct(fitted: Floats) -> Mask:
    deviations = np.sqrt(fitted[2])
    return np.asarray(
        (2 * np.diff(fitted[1]) >= _LEAST_SEPARATION * (deviations[:, 1:] + deviations[:, :-1])).all(axis=1)
    )

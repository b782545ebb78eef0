"""Learns what SNPs have in common, by fitting a panel of them again and again."""

from dataclasses import replace

import numpy as np

from genoscan.analyses.call.arrays import ArrayFits, fit_arrays
from genoscan.analyses.call.clusters import (
    assigned,
    call_points,
    centre_covariances,
    fit_clusters,
    own_cluster,
    predictive,
)
from genoscan.analyses.call.points import Points, row_quantiles
from genoscan.data.call_model import ClusterPrior
from genoscan.kernels.clusters import B_FREQUENCY, COUNTS, SQUARES, VARIANCES
from genoscan.runtime.arrays import Array, Floats
from genoscan.stats.empirical_bayes import fit_prior

_ROUNDS = 6
# The first guess counts as this many SNPs.
_GUESS_WEIGHT = 10.0
_MIN_FREEDOM, _MAX_FREEDOM = 3.0, 30.0
# A cluster pressed against a contrast of 1 is skewed, and its variance understates its tail.
_MIN_VARIANCES = np.array([0.015, 0.015, 0.015, 0.04]) ** 2
_MAX_INBREEDING = 0.95


def learn_prior(panel: Points) -> tuple[ClusterPrior, Array]:
    """The prior, and the panel's clusters."""
    (levels,) = row_quantiles(panel.strength, (0.5,))
    arrays = ArrayFits.plain(row_quantiles((panel.strength - levels[:, None]).T, (0.5,))[0])
    prior = guess = _first_guess(panel.contrast, levels[~np.isnan(levels)])
    for _ in range(_ROUNDS):
        points = arrays.normalise(panel, prior)
        fits = fit_clusters(points, prior)
        clusters = predictive(fits)
        arrays = fit_arrays(panel, clusters, prior, arrays)
        # Only the arrays' differences can be learnt here. What they share belongs to the clusters.
        arrays = replace(
            arrays,
            curves=arrays.curves - np.median(arrays.curves, axis=2, keepdims=True),
            precision=arrays.precision / np.median(arrays.precision, axis=1, keepdims=True),
        )
        prior = update_prior(fits, guess)
        prior = replace(prior, slopes=_slopes(points, clusters, prior))
    return prior, predictive(fit_clusters(arrays.normalise(panel, prior), prior))


def _first_guess(contrast: Array, levels: Array) -> ClusterPrior:
    """Most calls are homozygous, and homozygotes lie about as far to either side."""
    reach = float(np.clip(np.nanquantile(np.abs(contrast), 0.7), 0.3, 1.2))
    ways = np.array(
        [
            [0.10 * reach, 0.15 * reach, 0.10 * reach, 0, 0, 0],  # one allele is brighter
            [0.15 * reach, 0, -0.15 * reach, 0, 0, 0],  # the alleles cross-hybridise
            [0, 0, 0, *[levels.std() + 0.3] * 3],
        ]
    )
    return ClusterPrior(
        centres=np.array([reach, 0, -reach, *[levels.mean()] * 3]),
        covariance=ways.T @ ways + np.diag(np.repeat([0.1 * reach, 0.25], 3) ** 2),
        variances=np.array([0.05, 0.05, 0.05, 0.2]) ** 2,
        freedom=np.full(4, 6.0),
        slopes=np.zeros(3),
        inbreeding=0.0,
        haploid_drop=0.5,
    )


def update_prior(fits: Floats, guess: ClusterPrior) -> ClusterPrior:
    """One step of EM from the panel's `fits`."""
    fits = fits[fits[:, 0, COUNTS:SQUARES].sum(axis=1) > 0.5, 0]
    total = len(fits) + _GUESS_WEIGHT
    centres = (fits[:, :VARIANCES].sum(axis=0) + _GUESS_WEIGHT * guess.centres) / total
    gaps = fits[:, :VARIANCES] - centres
    covariance = (gaps.T @ gaps + centre_covariances(fits).sum(axis=0) + _GUESS_WEIGHT * guess.covariance) / total
    counts = fits[:, COUNTS:SQUARES]
    freedoms = np.maximum(counts - 1, 0)
    variances, freedom = guess.variances.copy(), guess.freedom.copy()
    for place, own in enumerate([*freedoms.T, freedoms.sum(axis=1)]):
        if (usable := own > 1.5).sum() > 2:
            found = fit_prior(fits[usable, SQUARES + place] / own[usable], own[usable])
            trust = usable.sum() / (usable.sum() + _GUESS_WEIGHT)
            variances[place] += trust * (found.scale[0] - variances[place])
            freedom[place] += trust * (np.clip(found.freedom[0], _MIN_FREEDOM, _MAX_FREEDOM) - freedom[place])
    expected = (2 * fits[:, B_FREQUENCY] * (1 - fits[:, B_FREQUENCY]) * freedoms.sum(axis=1)).sum()
    inbreeding = float(np.clip((expected - counts[:, 1].sum()) / (expected + _GUESS_WEIGHT), 0, _MAX_INBREEDING))
    variances = np.maximum(variances, _MIN_VARIANCES)
    return replace(
        guess, centres=centres, covariance=covariance, variances=variances, freedom=freedom, inbreeding=inbreeding
    )


def _slopes(points: Points, clusters: Array, prior: ClusterPrior) -> Floats:
    """Background draws a weak homozygote's contrast towards the middle."""
    calls = call_points(points, clusters)
    used = assigned(calls)
    across = (points.contrast - own_cluster(clusters, 0, calls.likeliest))[used]
    along = (points.strength - own_cluster(clusters, 3, calls.likeliest))[used]
    products, squares = (np.bincount(calls.likeliest[used], along * other, 3) for other in (across, along))
    return np.asarray(products / (squares + _GUESS_WEIGHT * prior.variances[3]))

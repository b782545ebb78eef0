"""The order in which a block's clusters are fitted and its points corrected."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.call.batches import Batches, common_clusters, learn_batches
from genoscan.analyses.call.clusters import fit_clusters, predictive
from genoscan.analyses.call.factors import MIN_ARRAYS, MIN_SNPS, Factors, learn_factors
from genoscan.analyses.call.learning import update_prior
from genoscan.analyses.call.points import Points, evenly
from genoscan.data.call_model import ClusterPrior
from genoscan.runtime.arrays import Array, Integers

_PANEL_POINTS, _MIN_PANEL = 1 << 19, 200
_FACTOR_ROUNDS = 2


@dataclass(frozen=True)
class Clustered:
    """`signal` has the points corrected for batches alone: the factors' regression could take up part of a CNV."""

    clusters: Array
    points: Points
    signal: Points


@dataclass(frozen=True)
class Clustering:
    """`prior` is for points as they come, and `corrected_prior` for the tighter clusters that correction leaves."""

    prior: ClusterPrior
    corrected_prior: ClusterPrior
    batches: Batches | None = None
    factors: Factors | None = None

    def __call__(self, points: Points, trained: Array | None) -> Clustered:
        members = self.batches.members if self.batches else []
        clusters = common_clusters(members, points, self.prior) if trained is None else trained
        if self.batches:
            points = self.batches.correct(points, clusters, self.prior)
            if trained is None:
                clusters = predictive(fit_clusters(points, self.corrected_prior))
        corrected = points
        if self.factors:
            for _ in range(_FACTOR_ROUNDS):
                corrected = self.factors.correct(points, corrected, clusters, self.prior)
                clusters = predictive(fit_clusters(corrected, self.corrected_prior))
        return Clustered(clusters, corrected, points)


def learn_clustering(panel: Points, trained: Array | None, prior: ClusterPrior, batches: list[Integers]) -> Clustering:
    """With `trained` clusters there are no factors, which would make one array's calls depend on the others."""
    rows = evenly(len(panel.contrast), max(_PANEL_POINTS // len(panel.haploid), _MIN_PANEL))
    panel, trained = panel.take_snps(rows), None if trained is None else trained[rows]
    clustering = Clustering(prior, prior)
    if batches:
        common = common_clusters(batches, panel, prior) if trained is None else trained
        clustering = replace(clustering, batches=learn_batches(batches, panel, common, prior))
    if trained is not None:
        return clustering
    working = np.count_nonzero(~np.isnan(panel.contrast).all(axis=0))
    if working >= MIN_ARRAYS and len(rows) >= MIN_SNPS:
        so_far = clustering(panel, None)
        clustering = replace(clustering, factors=learn_factors(so_far.points, so_far.clusters, prior))
    fits = fit_clusters(clustering(panel, None).points, prior)
    return replace(clustering, corrected_prior=update_prior(fits, prior))

"""What genotype calling learns about a chip."""

from dataclasses import dataclass, field

import polars as pl

from genoscan.runtime.arrays import Array, Floats


@dataclass(frozen=True, kw_only=True)
class ClusterPrior:
    """What the SNPs have in common. Contrast is (a - b) / (a + b), and strength is log2(a + b).

    The six `centres` are the contrasts of AA, AB and BB and then their strengths, and vary among SNPs with
    `covariance`. `variances`, on `freedom` degrees, are of the three contrasts and of strength. `slopes` are of
    contrast on strength within a cluster. A single copy's strength is lower by `haploid_drop`.
    """

    centres: Floats
    covariance: Floats
    variances: Floats
    freedom: Floats
    slopes: Floats
    inbreeding: float
    haploid_drop: float


@dataclass(frozen=True, kw_only=True)
class CallModel:
    """`markers` are as in `io.markers`. Each has `clusters`: (markers, fits, values), as `kernels.clusters` has them.

    `references` is (markers, 3): the genotypes' strengths with two copies. A common deletion's clusters are lower.
    `standardised` says that it was trained on copy numbers with covariances, and `affinity` is how those were made.
    """

    markers: pl.DataFrame
    prior: ClusterPrior
    clusters: Array
    references: Array
    standardised: bool
    affinity: dict[str, Array] = field(default_factory=dict)

"""The exact likelihood-ratio statistics of pairs, from their case/control tables."""

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.ranking import RankBy
from genoscan.methods.linkage import genotype_r2, haplotype_ld
from genoscan.runtime.arrays import Array, Integers, Mask
from genoscan.stats.grouped_logistic import fit_tables

_FIRST, _SECOND = np.divmod(np.arange(9.0), 3)
_INTERACTION = np.column_stack([np.ones(9), _FIRST, _SECOND, _FIRST * _SECOND])


def fit_pairs(pairs: Integers, tables: Array, swapped: Mask, threshold: float, rank_by: RankBy) -> pl.DataFrame:
    """The pairs whose interaction can be estimated and whose ranked likelihood ratio reaches `threshold`.

    `tables` is (pairs, status, 9), by minor alleles. `swapped` says for which variants that is REF.
    """
    cases, totals = tables[:, 1].astype(np.float64), tables.sum(axis=1, dtype=np.float64)
    full = fit_tables(_INTERACTION, cases, totals)
    additive = fit_tables(_INTERACTION[:, :3], cases, totals).log_likelihood
    statistic = np.maximum(2 * (full.log_likelihood - additive), 0.0)
    null = fit_tables(np.ones((1, 1)), cases.sum(axis=1)[:, None], totals.sum(axis=1)[:, None]).log_likelihood
    ranked = {"interaction": statistic, "full": 2 * (full.log_likelihood - null), "additive": 2 * (additive - null)}
    kept = (np.maximum(ranked[rank_by], 0.0) >= threshold) & ~np.isnan(full.variance)

    pairs, additive, null, separated = pairs[kept], additive[kept], null[kept], full.separated[kept]
    cases, totals = cases[kept].reshape(-1, 3, 3), totals[kept].reshape(-1, 3, 3)
    first, second = (
        fit_tables(_INTERACTION[:3, [0, 2]], cases.sum(axis=other), totals.sum(axis=other)).log_likelihood
        for other in (2, 1)
    )
    called = totals.sum(axis=(1, 2))
    sign = np.where(swapped[pairs[:, 0]] == swapped[pairs[:, 1]], 1.0, -1.0)
    phased_r2, d_prime = haplotype_ld(totals)
    columns = {
        "first": pairs[:, 0],
        "second": pairs[:, 1],
        "OBS_CT": called.astype(np.int64),
        "BETA": np.where(separated, np.nan, sign * full.coefficients[kept, 3]),
        "SE": np.where(separated, np.nan, np.sqrt(full.variance[kept])),
        "STAT": statistic[kept],
        "LLR_FULL": np.maximum(2 * (full.log_likelihood[kept] - null), 0.0),
        "LLR_ADD": np.maximum(2 * (additive - null), 0.0),
        "LLR_COND1": np.maximum(2 * (additive - second), 0.0),
        "LLR_COND2": np.maximum(2 * (additive - first), 0.0),
        "R2": genotype_r2(totals),
        "R2_PHASED": phased_r2,
        "DPRIME": d_prime,
        "DOUBLE_CARRIER_CT": totals[:, 1:, 1:].sum(axis=(1, 2)).astype(np.int64),
    }
    return pl.DataFrame(columns, nan_to_null=True)

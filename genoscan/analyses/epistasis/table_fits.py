"""The exact likelihood-ratio statistics of pairs, from their case/control tables."""

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.hits import Ratios, Tests, hit_table
from genoscan.analyses.epistasis.ranking import CELL_DESIGN, NESTED_TERMS, RankBy, testable
from genoscan.methods.linkage import genotype_r2
from genoscan.runtime.arrays import Array, Integers, Mask
from genoscan.stats.grouped_logistic import fit_tables


def fit_pairs(pairs: Integers, tables: Array, swapped: Mask, threshold: float, rank_by: RankBy) -> pl.DataFrame:
    """The pairs that can be tested and whose ranked likelihood ratio reaches `threshold`.

    `tables` is (pairs, status, 9), by minor alleles. `swapped` says for which variants that is REF.
    """
    cases, totals = tables[:, 1].astype(np.float64), tables.sum(axis=1, dtype=np.float64)
    full = fit_tables(CELL_DESIGN, cases, totals)
    likelihood = {
        1: fit_tables(np.ones((1, 1)), cases.sum(axis=1)[:, None], totals.sum(axis=1)[:, None]).log_likelihood,
        3: fit_tables(CELL_DESIGN[:, :3], cases, totals).log_likelihood,
        4: full.log_likelihood,
    }
    smaller, larger = NESTED_TERMS[rank_by]
    inestimable = np.isnan(full.variance)
    kept = np.maximum(2 * (likelihood[larger] - likelihood[smaller]), 0.0) >= threshold
    with np.errstate(invalid="ignore"):
        kept &= testable(genotype_r2(totals.reshape(-1, 3, 3)) < 1 - 1e-12, ~inestimable, rank_by)

    cases, totals = cases[kept].reshape(-1, 3, 3), totals[kept].reshape(-1, 3, 3)
    singles = (
        fit_tables(CELL_DESIGN[:3, [0, 2]], cases.sum(axis=other), totals.sum(axis=other)).log_likelihood
        for other in (2, 1)
    )
    ratios = Ratios(*(2 * (own - likelihood[1][kept]) for own in (*singles, likelihood[3][kept], likelihood[4][kept])))
    beta, error = np.where(full.separated | inestimable, np.nan, [full.coefficients[:, 3], np.sqrt(full.variance)])[
        :, kept
    ]
    return hit_table(
        pairs[kept], swapped, totals, beta, error, ratios, Tests.by_likelihood(ratios, rank_by), inestimable[kept]
    )

"""The null distribution of quantitative scans, and the share of pairs that adjusted screens keep."""

import numpy as np
import polars as pl
import pytest

from tests.pair_oracles import KINDS, brute_force, compare, hard_study, scan
from tests.support import random_genotypes


@pytest.mark.parametrize("covariates", [0, 2])
def test_a_log_normal_trait_is_calibrated(covariates):
    random, rejected, pairs = np.random.default_rng(1), np.zeros(2), 5 * 3000 * 2999 // 2
    for _ in range(5):
        counts = random_genotypes(random, 3000, 2000, frequency=(0.05, 0.5), missing=0.01)
        columns = random.standard_normal((covariates, 2000))
        found = scan(counts, np.exp(0.3 * columns.sum(axis=0) + random.standard_normal(2000)), columns, 1e-5)
        rejected += (found["P"] <= 1e-5).sum(), found.height
    calibrated, nominal = rejected / (pairs * 1e-5)
    print(
        f"\nlog-normal, {covariates} covariates, {pairs:,} pairs, at 1e-5, P {calibrated:.2f}x, nominal {nominal:.1f}x"
    )
    assert calibrated <= 2


@pytest.mark.parametrize("binary", [False, True])
def test_adjusted_screens_keep_the_pairs(binary):
    totals = {threshold: np.zeros(2, int) for threshold in (0.02, 1e-3)}
    for kind in KINDS:
        counts, values, columns = hard_study(kind, binary, seed=1, variants=140 if binary else 300, covariates=5)
        expected = brute_force(counts, values, columns, binary=binary)
        for threshold, total in totals.items():
            total += compare(scan(counts, values, columns, threshold, binary=binary), expected, threshold)
    for threshold, (found, wanted) in totals.items():
        print(f"\n{'case/control' if binary else 'quantitative'} at {threshold}: {found:,} of {wanted:,} pairs found")
        assert found >= 0.999 * wanted


@pytest.mark.parametrize("binary", [False, True])
def test_adjusted_screens_keep_the_pairs_far_in_the_tail(binary):
    """Brute force is too slow at 1e-4, so the reference is a scan whose screens pass far more."""
    found = wanted = 0
    for kind in KINDS:
        study = hard_study(kind, binary, seed=2, variants=2500, samples=1000, covariates=5)
        reference = scan(*study, 2e-3, binary=binary).filter(pl.col("P_NOMINAL") <= 1e-4)
        found, wanted = found + scan(*study, 1e-4, binary=binary).height, wanted + reference.height
    print(f"\n{'case/control' if binary else 'quantitative'} at 1e-4: {found:,} of {wanted:,} pairs found")
    assert found >= 0.999 * wanted

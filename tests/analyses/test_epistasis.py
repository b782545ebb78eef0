import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import special

from genoscan.analyses.epistasis.units import PairLayout
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.oracles import assert_scan_is_exact
from tests.support import random_genotypes, run_scan, variant_table


def names(count):
    return [f"v{n + 1}" for n in range(count)]


def hard_case(kind, seed=0, variants=150):
    random = np.random.default_rng(seed)
    samples = {"tiny": 40, "large": 30_000, "ten controls per case": 3300}.get(kind, 1500)
    frequency = {"MAF 0.01": (0.008, 0.03), "empty cells": (0.02, 0.15)}.get(kind, (0.02, 0.98))
    counts = random_genotypes(random, variants, samples, frequency=frequency)
    predictor = np.zeros(samples)
    if kind in ("strong LD", "odds ratio 5 in LD", "large"):
        for row in range(1, variants):
            if row % 15:
                counts[row] = np.where(random.random(samples) < 0.01, counts[row], counts[row - 1])
    if kind == "inbred":
        counts = 2.0 * (counts > 0)
    if kind == "mostly heterozygous":
        counts[random.random(counts.shape) < 0.9] = 1
    if kind in ("odds ratio 5", "odds ratio 5 in LD", "large"):
        predictor = np.log(5) * (counts[::20] - counts[::20].mean(axis=1, keepdims=True)).sum(axis=0)
    predictor -= {"ten controls per case": np.log(10), "hundred controls per case": np.log(100)}.get(kind, 0)
    status = (random.random(samples) < special.expit(predictor)).astype(float)
    missing = {"10% missing": 0.1, "60% missing": 0.6, "missing in cases": 0.3 * status, "inbred": 0}.get(kind, 0.005)
    counts[random.random(counts.shape) < missing] = np.nan
    return counts, status


HARD_CASES = [
    "10% missing",
    "60% missing",
    "missing in cases",
    "MAF 0.01",
    "empty cells",
    "strong LD",
    "odds ratio 5",
    "odds ratio 5 in LD",
    "ten controls per case",
    "hundred controls per case",
    "inbred",
    "mostly heterozygous",
    "tiny",
    "large",
]


@pytest.mark.parametrize("threshold", [0.05, 0.005])
@pytest.mark.parametrize("kind", HARD_CASES)
def test_reports_exactly_the_brute_force_pairs(kind, threshold):
    counts, status = hard_case(kind)
    assert_scan_is_exact(run_scan(counts, status, threshold), counts, status, threshold, names(len(counts)))


def test_is_exact_across_tiles_with_and_without_missing_calls():
    random = np.random.default_rng(1)
    counts = random_genotypes(random, 1100, 203)
    counts[300:500][random.random((200, 203)) < 0.05] = np.nan
    status = random.integers(2, size=203).astype(float)
    status[:7] = np.nan
    assert_scan_is_exact(run_scan(counts, status, 1e-3), counts, status, 1e-3, names(1100))


@given(st.integers(0, 2**32), st.integers(20, 300), st.floats(0, 0.4), st.floats(0.1, 0.9))
def test_is_exact_on_any_small_cohort(seed, samples, missing, risk):
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, 25, samples, frequency=(0.01, 0.99), missing=missing)
    status = (np.arange(samples) < risk * samples).astype(float)
    assert_scan_is_exact(run_scan(counts, status, 0.3), counts, status, 0.3, names(25))


def test_every_column_matches_fits_to_the_individuals():
    random = np.random.default_rng(2)
    counts = random_genotypes(random, 8, 900, frequency=(0.2, 0.8), missing=0.05)
    status = random.integers(2, size=900).astype(float)
    found = run_scan(counts, status, 1.0)
    assert found.height == 28
    for row in found.iter_rows(named=True):
        x, y = counts[row["POS1"] - 1], counts[row["POS2"] - 1]
        called = ~np.isnan(x + y)
        design = np.column_stack([np.ones(900), x, y, x * y])[called]
        null, first, second, additive, full = (
            sm.Logit(status[called], design[:, terms]).fit(disp=0, tol=1e-12)
            for terms in ([0], [0, 1], [0, 2], [0, 1, 2], [0, 1, 2, 3])
        )
        expected = {
            "OBS_CT": called.sum(),
            "BETA": full.params[3],
            "SE": full.bse[3],
            "LLR_FULL": 2 * (full.llf - null.llf),
            "LLR_ADD": 2 * (additive.llf - null.llf),
            "LLR_COND1": 2 * (additive.llf - second.llf),
            "LLR_COND2": 2 * (additive.llf - first.llf),
            "R2": np.corrcoef(x[called], y[called])[0, 1] ** 2,
            "P_ADJ": min(1, 28 * row["P"]),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_separation_gives_the_limit_and_a_note():
    carriers = np.repeat([[0, 1, 0, 1], [0, 0, 1, 1]], [100, 100, 100, 8], axis=1).astype(float)
    status = np.r_[np.arange(300) % 2, np.ones(8)]
    row = run_scan(carriers, status, 1.0, variants=variant_table(["1", "2"])).row(0, named=True)
    assert_scan_is_exact(run_scan(carriers, status, 0.5), carriers, status, 0.5, names(2))
    assert (row["BETA"], row["SE"], row["NOTE"]) == (None, None, "SEPARATION,LD,FEW_DOUBLE_CARRIERS")


def test_flags_neighbours_in_ld():
    counts, status = hard_case("strong LD", variants=3)
    assert all(note.startswith(("LD,CLOSE", "SEPARATION,LD,CLOSE")) for note in run_scan(counts, status, 1.0)["NOTE"])


def test_is_invariant_to_threads_sample_order_and_allele_flips():
    counts, status = hard_case("10% missing", variants=700)
    expected = run_scan(counts, status, 1e-3, runtime=Runtime(threads=1))
    order = np.random.default_rng(3).permutation(len(status))
    shuffled = run_scan(counts[:, order], status[order], 1e-3, runtime=Runtime(threads=5))
    assert_frame_equal(shuffled, expected, check_exact=True)
    counts[::2] = 2 - counts[::2]
    flipped = run_scan(counts, status, 1e-3)
    signs = np.where((expected["POS1"] + expected["POS2"]) % 2, -1, 1)
    np.testing.assert_allclose(flipped["STAT"], expected["STAT"], atol=1e-7)
    np.testing.assert_allclose(flipped["BETA"], signs * expected["BETA"].to_numpy(), rtol=1e-6)


def test_p_is_uniform_under_the_null():
    random = np.random.default_rng(4)
    counts = random_genotypes(random, 3000, 2000, frequency=(0.1, 0.5), missing=0.01)
    found = run_scan(counts, random.integers(2, size=2000), None)
    assert found.height / (3000 * 2999 / 2 * 1e-4) == pytest.approx(1, abs=0.2)


@given(st.integers(0, 2**32), st.integers(2, 1300), st.sampled_from([100, 300_000]), st.sampled_from([1e-9, 1.0]))
def test_units_cover_each_pair_once(seed, variants, samples, threshold):
    random = np.random.default_rng(seed)
    first, second, on_x = random.random((3, variants)) < random.choice([0.3, 1.0], (3, 1))
    first[0] = second[-1] = True
    layout, covered = PairLayout(first, second, on_x), np.zeros((variants, variants), int)
    for unit in layout.units(samples, threshold):
        covered[np.ix_(unit.rows, unit.columns)] += np.arange(len(unit.columns)) >= unit.starts[:, None]
    wanted = (np.outer(first, second) | np.outer(second, first)) & ~np.eye(variants, dtype=bool)
    np.testing.assert_array_equal(covered + covered.T, wanted)
    assert layout.pairs == covered.sum()


def test_needs_two_variants_that_vary():
    with pytest.raises(InputError, match="two variants"):
        run_scan(np.array([[0, 1, 2, 1], [1, 1, 1, 1]]), np.array([0, 1, 0, 1]), 0.1)

import logging

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import special, stats

from genoscan.analyses.assoc import associate
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests import oracles
from tests.support import random_genotypes, run_assoc, variant_table

FITTED = ["BETA", "SE", "P_NOMINAL", "P"]
both_kinds = pytest.mark.parametrize("binary", [False, True])


def study(seed, binary, *, samples=700, variants=20, covariates=3, missing=0.05, effect=0.5):
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, variants, samples, frequency=(0.1, 0.9), missing=missing)
    columns = random.standard_normal((covariates, samples))
    predictor = columns.sum(axis=0) * 0.3 + effect * (np.nan_to_num(counts[0]) - np.nanmean(counts[0]))
    values = predictor + (random.logistic(size=samples) if binary else random.uniform(-2, 2, samples))
    return counts, (values > 0).astype(float) if binary else values, columns


def assert_matches_statsmodels(found, counts, values, covariates, binary):
    expected = np.array([oracles.regression(row, values, covariates, binary=binary) for row in counts])
    np.testing.assert_allclose(found.select(FITTED[:2]), expected[:, :2], rtol=1e-6, atol=1e-9)
    p_values = found.select(FITTED[2 : 3 + binary]).to_numpy()
    np.testing.assert_allclose(np.log(p_values), np.log(expected[:, 2 : 3 + binary]), rtol=1e-6, atol=1e-6)


@both_kinds
@given(st.integers(0, 2**32), st.integers(300, 1200), st.integers(0, 14), st.sampled_from([0, 0.02, 0.3]))
def test_matches_statsmodels(binary, seed, samples, covariates, missing):
    counts, values, columns = study(seed, binary, samples=samples, variants=4, covariates=covariates, missing=missing)
    assert_matches_statsmodels(run_assoc(counts, values, columns, binary=binary), counts, values, columns, binary)


@both_kinds
@pytest.mark.parametrize("hardship", ["large", "strong effect", "nearly collinear", "outlier", "lost level", "strata"])
def test_hard_fits_match_statsmodels(binary, hardship):
    samples = 60_000 if hardship == "large" else 1000
    counts, values, columns = study(
        1, binary, samples=samples, variants=4, effect=2.5 if hardship == "strong effect" else 0.1
    )
    if hardship == "nearly collinear":
        columns[0] = np.nan_to_num(counts[1]) + 0.01 * columns[0]
    if hardship == "outlier":
        columns[0, np.argmax(values)] = 500
    if hardship == "strata":
        columns = (columns > 0.5) * 1.0
    if hardship == "lost level":
        columns[0] = np.isnan(counts[1])
    assert_matches_statsmodels(run_assoc(counts, values, columns, binary=binary), counts, values, columns, binary)


@pytest.mark.parametrize("carriers", [1, 3, 25])
@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("flipped", [False, True])
def test_separation_gets_firths_fit(carriers, status, flipped):
    _, values, columns = study(2, True)
    counts = np.zeros((1, len(values)))
    counts[0, np.flatnonzero(values == status)[:carriers]] = 1
    counts[0, -20:] = np.nan
    counts = 2 - counts if flipped else counts
    row = run_assoc(counts, values, columns, binary=True).row(0, named=True)
    beta, error, ratio = oracles.firth(counts[0], values, columns)
    p = stats.chi2.sf(ratio if abs(beta / error) > 1.96 else (beta / error) ** 2, 1)
    assert row["NOTE"] == "FIRTH"
    assert (row["BETA"], row["SE"], row["P"]) == pytest.approx((beta, error, p), rel=5e-6)


def test_separation_within_strata_gets_firths_fit():
    stratum = np.repeat([0.0, 1.0], 60)
    # Within each stratum no control has more alleles than a case; across them, some do.
    counts = np.repeat([[0.0, 1, 1, 2]], [20, 40, 10, 50], axis=1)
    values = np.tile(np.repeat([0.0, 1.0], 30), 2)
    row = run_assoc(counts, values, [stratum], binary=True).row(0, named=True)
    assert row["NOTE"] == "FIRTH"
    assert (row["BETA"], row["SE"]) == pytest.approx(oracles.firth(counts[0], values, [stratum])[:2], rel=5e-6)


def test_a_separating_covariate_makes_every_fit_firths():
    counts, values, columns = study(3, True, variants=3)
    columns[0] = values * (np.arange(len(values)) < 20)
    found = run_assoc(counts, values, columns, binary=True)
    assert found["NOTE"].to_list() == ["FIRTH"] * 3
    np.testing.assert_allclose(
        found.select("BETA", "SE"), [oracles.firth(row, values, columns)[:2] for row in counts], rtol=5e-6
    )


@both_kinds
def test_variants_that_cannot_be_fitted_say_why(binary):
    counts, values, columns = study(4, binary, variants=6, missing=0)
    counts[0] = np.nan
    counts[1] = 1
    counts[2, 3:], counts[2, :3] = np.nan, [0, 1, 2]
    columns[0] = 3 * counts[3] + 1
    values[:100] = 1
    counts[4, 100:] = np.nan
    found = run_assoc(counts, values, columns, binary=binary)
    assert found["NOTE"].to_list() == [
        "NO_CALLS",
        "MONOMORPHIC",
        "TOO_FEW_SAMPLES",
        "COLLINEAR",
        "CONSTANT_TRAIT",
        None,
    ]
    for name in [*FITTED, "STAT", "L95"]:
        assert found[name].is_null().to_list() == [True] * 5 + [False]


@both_kinds
def test_is_invariant_to_threads_blocks_order_units_and_flips(binary):
    counts, values, columns = study(5, binary, variants=300)
    expected = run_assoc(counts, values, columns, binary=binary, runtime=Runtime(threads=1))
    threaded = run_assoc(counts[7:], values, columns, binary=binary, runtime=Runtime(threads=4))
    assert_frame_equal(threaded.select(FITTED), expected[7:].select(FITTED), check_exact=True)
    order = np.random.default_rng(0).permutation(len(values))
    rescaled = columns * [[1e-9], [1e12], [1]] + [[0], [0], [1e6]]
    changed = run_assoc(2 - counts[:, order], values[order], rescaled[:, order], binary=binary)
    changed = changed.with_columns(-pl.col("BETA"))
    np.testing.assert_allclose(changed.select(FITTED), expected.select(FITTED), rtol=2e-6, atol=1e-9)


def test_each_trait_uses_its_own_complete_cases():
    counts, _, columns = study(6, False)
    random = np.random.default_rng(6)
    values = random.standard_normal((12, counts.shape[1]))
    values[9, :50] = values[10, 30:200] = columns[0, -5:] = np.nan
    values[11] = np.where(np.isnan(values[9]), np.nan, values[11] > 0)
    traits = [Trait(f"t{n}", row, n == 11) for n, row in enumerate(values)]
    covariates = [Covariate(f"c{n}", column) for n, column in enumerate(columns)]
    (tables,) = associate(Cohort(ArrayGenotypes(counts)), traits, covariates=covariates)
    for trait in traits:
        assert_matches_statsmodels(tables[trait.name], counts, trait.values, columns, trait.binary)


@both_kinds
@pytest.mark.parametrize("sex_given", [False, True])
def test_sex_chromosomes(binary, sex_given):
    counts, values, columns = study(7, binary, variants=4, covariates=1)
    sex = np.random.default_rng(7).choice(3, len(values), p=[0.1, 0.45, 0.45])
    known = np.where(sex > 0, sex, np.nan)
    given = [*columns, 10 * known] if sex_given else list(columns)
    samples = Samples.from_ids([str(n) for n in range(len(values))], sex)
    variants = variant_table(["chrX", "PAR1", "Y", "chrM"])
    found = run_assoc(counts, values, given, binary=binary, samples=samples, variants=variants)
    models = [
        (counts[0], [*columns, known]),
        (counts[1], given),
        (np.where(sex == 1, counts[2] / 2, np.nan), given),
        (counts[3] / 2, given),
    ]
    for row, (coded, covariates) in enumerate(models):
        assert_matches_statsmodels(found[row], [coded], values, covariates, binary)


def test_x_without_known_sex_is_a_note():
    counts, values, _ = study(8, False, variants=2)
    assert run_assoc(counts, values, variants=variant_table(["1", "X"]))["NOTE"].to_list() == [
        None,
        "TOO_FEW_SAMPLES",
    ]


def test_a_skewed_trait_gets_the_larger_p_and_keeps_its_raw_estimates(caplog):
    counts, _, _ = study(9, False)
    values = np.random.default_rng(9).lognormal(size=counts.shape[1])
    with caplog.at_level(logging.INFO, "genoscan"):
        found = run_assoc(counts, values)
    ranked = stats.norm.ppf((stats.rankdata(values) - 0.5) / len(values))
    assert_matches_statsmodels(found, counts, values, [], False)
    expected = [max(oracles.regression(row, trait)[2] for trait in (values, ranked)) for row in counts]
    np.testing.assert_allclose(found["P"], expected, rtol=1e-8)
    assert "clearly not normal" in caplog.text


def test_intervals_and_inflation(caplog):
    counts, values, _ = study(10, True, variants=501)
    with caplog.at_level(logging.INFO, "genoscan"):
        logistic = run_assoc(counts, values, binary=True)
    np.testing.assert_allclose(logistic["U95"], np.exp(logistic["BETA"] + 1.959964 * logistic["SE"]), rtol=1e-6)
    inflation = np.median(stats.chi2.isf(logistic["P"], 1)) / stats.chi2.median(1)
    assert float(caplog.text.split("(lambda) ")[1][:6]) == pytest.approx(inflation, abs=5e-4)
    linear = run_assoc(counts, values)
    margin = stats.t.isf(0.025, linear["OBS_CT"] - 2) * linear["SE"].to_numpy()
    np.testing.assert_allclose(linear["BETA"] - linear["L95"], margin, rtol=1e-9)


@pytest.mark.parametrize("kind", ["normal", "log-normal", "skew under a covariate", "balanced", "unbalanced"])
def test_p_is_calibrated_under_the_null(kind):
    random = np.random.default_rng(11)
    counts = random_genotypes(random, 20_000, 2000, frequency=(0.005, 0.05)).astype(np.float32)
    covariate, noise = random.standard_normal((2, 2000))
    values = {
        "normal": covariate + noise,
        "log-normal": np.exp(covariate + noise),
        "skew under a covariate": 20 * covariate + np.exp(noise),
        "balanced": random.random(2000) < special.expit(covariate),
        "unbalanced": random.random(2000) < special.expit(covariate - 4.5),
    }[kind]
    found = run_assoc(counts, values, [covariate], binary="balanced" in kind)
    assert (found["P"] < 1e-3).mean() < 2e-3
    if kind in ("normal", "balanced"):
        assert (found["P"] < 0.05).mean() == pytest.approx(0.05, abs=0.008)


def test_collinear_covariates_are_named():
    counts, values, columns = study(12, False)
    with pytest.raises(InputError, match="c3 is collinear with c0, c2 "):
        run_assoc(counts, values, [*columns, columns[0] - 2 * columns[2]])
    with pytest.raises(InputError, match="explain y completely"):
        run_assoc(counts, values, [*columns, 2 * values])

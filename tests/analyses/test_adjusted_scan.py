"""Quantitative and adjusted scans, X, sets and permutations."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import special, stats

from genoscan.analyses.epistasis import PairChoice
from genoscan.data.samples import Samples
from genoscan.runtime.executor import Runtime
from tests.pair_oracles import KINDS, brute_force, compare, hard_study, make_scan, scan
from tests.support import COHORT, TESTDATA, error_of, genoscan, random_genotypes, read_result, variant_table

both_kinds = pytest.mark.parametrize("binary", [False, True])


def assert_all_found(counts, values, columns, threshold, binary):
    found = scan(counts, values, columns, threshold, binary=binary)
    got, wanted = compare(found, brute_force(counts, values, columns, binary=binary), threshold)
    assert got == wanted


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("binary", "covariates"), [(False, 0), (False, 3), (True, 3)])
def test_equals_brute_force(kind, binary, covariates):
    assert_all_found(*hard_study(kind, binary, variants=36, covariates=covariates), 0.03, binary)


def test_quantitative_scan_is_exact_across_tiles():
    counts, values, _ = hard_study("complete", False, variants=600, samples=70, covariates=0)
    counts[100:200:3, ::9] = np.nan
    assert_all_found(counts, values, [], 1e-3, False)


@pytest.mark.parametrize(("binary", "covariates"), [(False, 0), (False, 2), (True, 0), (True, 2)])
@pytest.mark.parametrize(("test", "terms"), [("full", (0, 3)), ("additive", (0, 2))])
@pytest.mark.parametrize("kind", ["plain", "rare"])
def test_joint_tests(binary, covariates, test, terms, kind):
    counts, values, columns = hard_study(kind, binary, variants=25, covariates=covariates)
    # Two variants that mostly the highest values carry, and nobody both.
    counts[:2] = 0
    counts[0, np.argsort(values)[[5, *range(-20, 0)]]] = counts[1, np.argsort(values)[[6, *range(-40, -20)]]] = 1
    found = scan(counts, values, columns, 0.1, binary=binary, rank_by=test)
    expected = brute_force(counts, values, columns, binary=binary, terms=terms)
    got, wanted = compare(found, expected, 0.1, statistics=False)
    assert got == wanted
    assert found.select("ID1", "ID2", "BETA", "STAT").row(0) == ("v1", "v2", None, None)
    assert found["NOTE"][0].startswith("NO_INTERACTION_TEST,")


@both_kinds
def test_estimates_and_conditional_effects(binary):
    counts, values, columns = hard_study("plain", binary, variants=4)
    for row in scan(counts, values, columns, 1.0, binary=binary).iter_rows(named=True):
        x, y = counts[row["INDEX1"]], counts[row["INDEX2"]]
        called, model = ~np.isnan(x + y), sm.Logit if binary else sm.OLS
        null, second, additive, full = (
            model(values[called], np.column_stack([np.ones(len(x)), *columns, *terms])[called]).fit(disp=0)
            for terms in ([], [y], [x, y], [x, y, x * y])
        )
        expected = full.params[-1], full.bse[-1], 2 * (full.llf - null.llf), 2 * (additive.llf - second.llf)
        assert [row[name] for name in ("BETA", "SE", "LLR_FULL", "LLR_COND1")] == pytest.approx(expected, 1e-6, 1e-7)


@both_kinds
def test_finds_an_interaction_that_stratification_hides(binary):
    random = np.random.default_rng(5)
    counts = random_genotypes(random, 30, 6000, frequency=(0.4, 0.6))
    product = (counts[0] - 1) * (counts[1] - 1)
    group = (random.random(6000) < special.expit(1.5 * product)) * 1.0
    predictor = 0.62 * product - 2 * (group - 0.5)
    values = (predictor + random.logistic(size=6000) > 0) * 1.0 if binary else predictor + random.normal(size=6000)
    assert scan(counts, values, [], 1e-4, binary=binary).is_empty()
    assert scan(counts, values, [group], 1e-8, binary=binary).select("ID1", "ID2").rows() == [("v1", "v2")]


@both_kinds
def test_x_uses_known_sexes_and_adjusts_for_sex(binary):
    counts, values, _ = hard_study("plain", binary, variants=20, covariates=0)
    sex = np.random.default_rng(1).choice(3, len(values), p=[0.1, 0.45, 0.45])
    counts[14:, sex == 1] = 2 * (counts[14:, sex == 1] > 0)
    samples = Samples.from_ids([str(n) for n in range(len(sex))], sex)
    description = {"samples": samples, "variants": variant_table(["1"] * 14 + ["X"] * 6)}
    expected = brute_force(counts, values, [np.where(sex > 0, sex, np.nan)], binary=binary)
    expected |= brute_force(counts[:14], values, binary=binary)
    got, wanted = compare(scan(counts, values, [], 0.2, binary=binary, description=description), expected, 0.2)
    assert got == wanted


def test_a_skewed_trait_gets_the_larger_p():
    counts, values, _ = hard_study("unbalanced", False, variants=20, covariates=0)
    found = scan(counts, values, [], 0.2)
    ranked = brute_force(counts, stats.norm.ppf((stats.rankdata(values) - 0.5) / len(values)))
    twin = [ranked[pair][1] for pair in found.select("INDEX1", "INDEX2").rows()]
    np.testing.assert_allclose(found["P"], np.maximum(found["P_NOMINAL"].to_numpy(), twin), rtol=1e-6)


@both_kinds
def test_sets_distance_and_threads_only_choose_rows(binary):
    counts, values, columns = hard_study("LD", binary, variants=40)
    whole = scan(counts, values, columns, 0.3, binary=binary, runtime=Runtime(threads=1))
    first, second = np.arange(40) < 15, (np.arange(40) >= 10) & (np.arange(40) < 30)
    choice = PairChoice(first=first, second=second, min_distance=3, max_r2=0.5)
    found = scan(counts, values, columns, 0.3, binary=binary, choice=choice, runtime=Runtime(threads=3))
    a, b = whole["INDEX1"].to_numpy(), whole["INDEX2"].to_numpy()
    expected = whole.filter(first[a] & second[b] & (b - a >= 3) & (whole["R2"].to_numpy() <= 0.5))
    assert_frame_equal(found.drop("P_ADJ"), expected.drop("P_ADJ"))


def test_permutations_give_the_family_wise_p():
    counts, values, columns = hard_study("plain", False, variants=25, samples=300)
    values = values + np.nan_to_num((counts[0] - 1) * (counts[1] - 1))
    tops, again = (make_scan(counts, values, columns, runtime=Runtime(threads=n)).permute(99, 1) for n in (1, 3))
    np.testing.assert_array_equal(tops.permuted, again.permuted)
    found = pl.concat(make_scan(counts, values, columns).tables(1.0, tops)).sort("P")
    np.testing.assert_allclose(tops.curve()["NEG_LOG10_P"], found["NEG_LOG10_P"][:100])
    assert found.select("ID1", "ID2", "P_FAMILY").row(0) == ("v1", "v2", 0.01)
    # The smallest of 300 nearly independent p-values has the median 1 - 2^(-1/300).
    assert np.median(tops.permuted[:, 0]) == pytest.approx(-np.log10(1 - 2 ** (-1 / 300)), abs=0.25)


def test_command_scans_a_set_against_all_with_permutations(tmp_path):
    planted = read_result(TESTDATA / "cohort.truth.tsv").drop_nulls().row(0)[:2]
    (tmp_path / "set").write_text(f"{planted[0]}\nsnp7\n")
    inputs = ["--bfile", COHORT, "--pheno", TESTDATA / "cohort.pheno.tsv", "--covar", TESTDATA / "cohort.covar.tsv"]
    genoscan("epistasis", *inputs, "--set1", tmp_path / "set", "--perm", 9, "--out", tmp_path / "s")
    for trait in ("CC", "QT"):
        best = read_result(tmp_path / f"s.{trait}.epi.tsv").sort("P")
        assert best.select("ID1", "ID2", "P_FAMILY").row(0) == (*planted, 0.1)
        assert read_result(tmp_path / f"s.{trait}.epi-perm.tsv")["NEG_LOG10_P"][0] == best["NEG_LOG10_P"][0]
    (tmp_path / "set").write_text("rs0\n")
    assert "--set1 matches no variant" in error_of(
        "epistasis", *inputs, "--set1", tmp_path / "set", "--out", tmp_path / "s"
    )

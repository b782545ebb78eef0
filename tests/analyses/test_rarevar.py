import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from genoscan.analyses.rarevar import SetMethod, associate_sets
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import FEMALE, MALE, Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.stats.test_quadratic_form import paired_log_p
from tests.support import random_genotypes, variant_table

STANDARD = ("burden", "cast", "cmc", "madsen-browning", "skat", "skato", "acatv", "acato")
SAMPLES = 1500


def run(counts, values, covariates=(), *, binary=False, sets=None, runtime=None, source=None, **method):
    cohort = Cohort(ArrayGenotypes(counts, **source or {}))
    columns = [Covariate(f"c{n}", column) for n, column in enumerate(covariates)]
    sets = sets or [VariantSet("gene", np.arange(len(counts)))]
    method = SetMethod(**{"tests": STANDARD} | method)
    parts = list(
        associate_sets(cohort, Trait("y", values, binary), sets, covariates=columns, method=method, runtime=runtime)
    )
    return pl.concat(part.tests for part in parts), pl.concat(part.variants for part in parts)


def by_test(table):
    return {row["TEST"]: row for row in table.iter_rows(named=True)}


def study(binary, intercept=0.0, missing=0.01, seed=1):
    """Twenty rare variants, of which the first six raise the trait, then three common ones."""
    random = np.random.default_rng(seed)
    rare = random_genotypes(random, 20, SAMPLES, frequency=(0.001, 0.006), missing=missing)
    counts = np.vstack([rare, random_genotypes(random, 3, SAMPLES, frequency=(0.1, 0.4), missing=missing)])
    covariates = random.normal(size=(2, SAMPLES))
    mean = intercept + 0.5 * covariates[0] + np.nansum(rare[:6], axis=0)
    values = random.random(SAMPLES) < 1 / (1 + np.exp(-mean)) if binary else mean / 2 + random.normal(size=SAMPLES)
    return counts, values.astype(float), covariates


def imputed(counts):
    return np.where(np.isnan(counts), np.nanmean(counts, axis=1, keepdims=True), counts)


def score_chi_square(columns, values, covariates, binary):
    null = sm.GLM(values, sm.add_constant(covariates.T), sm.families.Binomial() if binary else None).fit(tol=1e-12)
    return float(np.ravel(null.score_test(exog_extra=np.atleast_2d(columns).T, observed=False)[0])[0])


@pytest.mark.parametrize("binary", [False, True])
def test_collapsing_tests_match_statsmodels(binary):
    counts, values, covariates = study(binary)
    found = by_test(run(counts, values, covariates, binary=binary)[0])
    rare, frequency = imputed(counts[:20]), np.nanmean(counts[:20], axis=1) / 2
    predictors = {
        "burden": stats.beta.pdf(frequency, 1, 25) @ rare,
        "cast": (counts[:20] > 0).any(axis=0) * 1.0,
        "madsen-browning": (frequency * (1 - frequency)) ** -0.5 @ rare,
    }
    for test, predictor in predictors.items():
        design = sm.add_constant(np.column_stack([*covariates, predictor]))
        fit = sm.Logit(values, design).fit(disp=0) if binary else sm.OLS(values, design).fit()
        chi_square = score_chi_square(predictor, values, covariates, binary)
        expected = fit.params[-1], fit.bse[-1], chi_square**0.5, stats.chi2.sf(chi_square, 1)
        assert [found[test][name] for name in ("BETA", "SE", "STAT", "P")] == pytest.approx(expected, rel=2e-5)
    joint = np.vstack([predictors["cast"], imputed(counts[20:])])
    if binary:
        expected = stats.chi2.sf(score_chi_square(joint, values, covariates, True), 4)
    else:
        fits = [sm.OLS(values, sm.add_constant(x.T)).fit() for x in (np.vstack([covariates, joint]), covariates)]
        expected = fits[0].compare_f_test(fits[1])[1]
    assert found["cmc"]["P_NOMINAL"] == pytest.approx(expected, rel=1e-5)
    assert (found["cmc"]["DF"], found["cmc"]["N_VARIANTS"], found["skat"]["N_VARIANTS"]) == (4, 23, 20)


def test_cauchy_tests_match_their_definitions():
    counts, values, covariates = study(False, missing=0)
    found = by_test(run(counts, values, covariates)[0])
    flat = by_test(run(counts, values, covariates, beta=(1, 1))[0])
    rare = counts[:20]
    frequency, few = rare.mean(axis=1) / 2, rare.sum(axis=1) <= 10
    weights = stats.beta.pdf(frequency, 1, 25)
    columns = [*rare[~few], weights[few] @ rare[few]]
    p = stats.chi2.sf([score_chi_square(column, values, covariates, False) for column in columns], 1)
    q = np.append(frequency[~few], frequency[few].mean())
    shares = np.append(weights[~few], weights[few].mean()) ** 2 * q * (1 - q)
    assert found["acatv"]["P"] == pytest.approx(stats.cauchy.sf(np.average(stats.cauchy.isf(p), weights=shares)))
    six = [table[test]["P"] for table in (found, flat) for test in ("burden", "skat", "acatv")]
    assert found["acato"]["P"] == pytest.approx(stats.cauchy.sf(stats.cauchy.isf(six).mean()))


def test_skat_far_in_the_tail_matches_a_high_precision_reference():
    """Two halves of the cohort have like carriers of separate variants, so eigenvalues come in pairs."""
    random = np.random.default_rng(2)
    half = random_genotypes(random, 8, 1000, frequency=(0.004, 0.016))
    counts, second = np.kron(np.eye(2), half), np.repeat([0.0, 1.0], 1000)
    values = random.normal(size=2000) + 2.0 * counts[:4].sum(axis=0)
    found = run(counts, values, [second], tests=("skat",), max_mafs=(0.05,))[0]
    weighted = (half - half.mean(axis=1, keepdims=True)) * stats.beta.pdf(half.mean(axis=1) / 4, 1, 25)[:, None]
    null = sm.OLS(values, sm.add_constant(second)).fit()
    statistic = ((null.resid.reshape(2, -1) @ weighted.T) ** 2).sum() / null.scale
    expected = np.exp(paired_log_p(np.linalg.eigvalsh(weighted @ weighted.T), statistic))
    assert 1e-40 < expected < 1e-20
    assert found["P_NOMINAL"][0] == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(("binary", "intercept"), [(False, 0), (True, 0), (True, -3)])
def test_results_ignore_alleles_order_units_and_dosage_form(binary, intercept):
    counts, values, covariates = study(binary, intercept)
    expected = run(counts, values, covariates, binary=binary)[0]
    order, flipped = np.random.default_rng(3).permutation(SAMPLES), counts.copy()
    flipped[::2] = 2 - flipped[::2]
    for dosages in (False, True):
        other = flipped[::-1, order], values[order], covariates[:, order] * 1e4 + 7
        found, variants = run(*other, binary=binary, source={"dosages": dosages})
        for name in ("P", "STAT", "BETA"):
            assert found[name].to_numpy() == pytest.approx(expected[name].to_numpy(), rel=1e-5, nan_ok=True)
        assert variants.sort("POS")["MINOR"].to_list() == ["A", "B"] * 11 + ["A"]


def test_a_set_does_not_depend_on_its_neighbours_or_threads():
    counts, values, covariates = study(True, -3)
    sets = [VariantSet(f"s{n}", np.arange(n % 10, 12 + n % 11)) for n in range(330)]
    options = {"binary": True, "tests": ("burden", "skat")}
    whole = [run(counts, values, covariates, sets=sets, runtime=Runtime(threads=n), **options)[0] for n in (1, 3)]
    alone = run(counts, values, covariates, sets=sets[-1:], **options)[0]
    assert whole[0].equals(whole[1])
    assert whole[0].tail(2).drop("P_ADJ").equals(alone.drop("P_ADJ"))


def test_an_unbalanced_trait_is_pooled_and_corrected():
    counts, values, covariates = study(True, -4)
    values[(counts[:6] > 0).any(axis=0) & (np.arange(SAMPLES) % 3 == 0)] = 1
    tests, variants = run(counts, values, covariates, binary=True)
    assert (tests["P"] > tests["P_NOMINAL"]).all()
    assert ((variants["ROLE"] == "pooled") == (variants["MAC"] <= 10)).all()
    assert by_test(run(counts, values, binary=True, pool_mac=99)[0])["skat"]["NOTE"] == "ALL_POOLED"
    assert "pooled" not in run(counts, values, covariates, binary=True, pool_mac=0)[1]["ROLE"]


@pytest.mark.parametrize("rarer", [0, 1])
@pytest.mark.parametrize("count", [9, 10])
def test_kernel_tests_give_no_p_for_a_handful_of_cases(count, rarer):
    values = ((np.arange(SAMPLES) < count) == rarer).astype(float)
    table = run(study(True)[0], values, binary=True)[0]
    withheld = ["skat", "skato"] if count < 10 else []
    assert table.filter(pl.col("P").is_null())["TEST"].to_list() == withheld
    assert table.filter(NOTE="TOO_FEW_CASES")["TEST"].to_list() == withheld
    assert not table["P_NOMINAL"].has_nulls()


def test_a_skewed_trait_must_also_pass_by_ranks():
    counts, values, _ = study(False, missing=0)
    values[np.flatnonzero(counts[10])[0]] = 60
    found = by_test(run(counts[6:], values)[0])["skat"]
    assert found["P_NOMINAL"] < 1e-6 < 1e-3 < found["P"]


def test_sets_that_cannot_be_tested_say_why():
    counts, values, _ = study(False, missing=0)
    counts[1] = 0
    members = {"empty": [], "one": [0], "common": [21, 22], "monomorphic": [1], "conditioned": [2]}
    sets = [VariantSet(name, np.array(rows, np.int64)) for name, rows in members.items()]
    tests = run(counts, values, [counts[2]], sets=sets, tests=("burden", "skat", "skato", "acato"))[0]
    notes = ["NO_VARIANTS", "ONE_VARIANT", "NO_RARE_VARIANTS", "NO_RARE_VARIANTS", "COLLINEAR"]
    assert tests["NOTE"].to_list() == np.repeat(notes, 4).tolist()
    assert tests.drop_nulls("P")["P"].to_list() == pytest.approx([tests["P"][4]] * 4)


def test_cut_offs_share_a_pass_and_weights_replace_the_beta_density():
    counts, values, _ = study(False)
    both = run(counts, values, max_mafs=(0.003, 0.01), beta=(1, 1))[0]
    own = run(counts, values, sets=[VariantSet("gene", np.arange(23), weights=np.ones(23))], max_mafs=(0.003,))[0]
    assert both["MASK"].unique(maintain_order=True).to_list() == ["all.0.003", "all.0.01"]
    assert both["P"].head(8).to_list() == pytest.approx(own["P"].to_list())
    assert both["N_VARIANTS"][0] < both["N_VARIANTS"][8]


def test_on_x_a_male_has_one_allele_and_sex_is_a_covariate():
    counts, values, _ = study(False, missing=0)
    male = np.arange(SAMPLES) % 2 == 0
    counts[:, male] = 2 * (counts[:, male] == 1) * (np.arange(male.sum()) % 2)
    people = Samples(
        Samples.from_ids([f"s{n}" for n in range(SAMPLES)]).table.with_columns(
            SEX=np.where(male, MALE, FEMALE).astype(np.int8)
        )
    )
    options = {"tests": ("cast", "skat"), "beta": (1, 1), "max_mafs": (0.05,)}
    found, variants = run(
        counts, values + male, source={"variants": variant_table(["X"] * 23), "samples": people}, **options
    )
    assert found["P"].to_list() == pytest.approx(run(counts, values, [male * 1.0], **options)[0]["P"].to_list())
    assert variants["MAC"].to_list() == (counts[:20] @ np.where(male, 0.5, 1)).tolist()


def test_an_unknown_test_is_refused():
    with pytest.raises(InputError, match="choose from burden"):
        SetMethod(tests=("skat-o",))


def test_covariates_that_separate_the_trait_get_a_warning(caplog):
    counts, values, covariates = study(True)
    run(counts, values, covariates, binary=True, tests=("skat",))
    assert "separate" not in caplog.text
    run(counts, values, [values + covariates[0] / 100], binary=True, tests=("skat",))
    assert "separate some or all of y's cases" in caplog.text


def test_weights_that_vanish_are_named():
    counts, values, _ = study(False)
    assert set(run(counts, values, beta=(200, 1))[0]["NOTE"]) == {"NO_WEIGHT"}

"""The comorbidity analysis, against brute force, scipy and statsmodels."""

from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import stats

from genoscan.analyses.comorbid import Settings, find_shared_loci
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import FEMALE, MALE, Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.support import random_genotypes, variant_table


def example(seed=1, samples=1500, variants=8, missing=0.0, diseases=2):
    """v1 is shared, v2 belongs to A and v3 to B."""
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, variants, samples, frequency=(0.3, 0.4))
    carriers = counts > 0
    status = random.logistic(size=(diseases, samples)) < 1.6 * carriers[0] + 1.4 * carriers[1 : 1 + diseases] - 3.6
    counts[random.random(counts.shape) < missing] = np.nan
    return counts, status.astype(float)


def run(counts, status, *, covariates=(), exposures=(), threads=1, source=None, **settings):
    return find_shared_loci(
        Cohort(ArrayGenotypes(counts, **(source or {}))),
        [Trait(name, row, True) for name, row in zip("ABC", status, strict=False)],
        covariates=[Covariate(f"c{n}", row) for n, row in enumerate(covariates)],
        exposures=exposures,
        settings=Settings(**{"permutations": 0, "max_steps": 2} | settings),
        runtime=Runtime(threads=threads),
    )


def roles(tables):
    return dict(tables.loci.select("ID", "ROLE").rows())


def test_planted_loci_get_their_roles():
    tables = run(*example(), permutations=19)
    assert roles(tables) == {"v1": "shared", "v2": "A", "v3": "B"}
    shared = tables.loci.row(0, named=True)
    assert (shared["GROUPS_A"], shared["RISK_GROUP_B"], shared["FREQUENCY_A"]) == ("A/A|A/B;B/B", "A/B;B/B", 1.0)
    assert tables.test.select("METHOD", "P").rows() == [("MMW", 0.05), ("COMPOSITE", 0.05)]
    assert tables.loci["P_SHARED"].is_nan().all() and tables.follow_up["P"].is_nan().all()


@pytest.mark.parametrize("seed", range(3))
def test_u_z_and_auc_equal_brute_force_and_scipy(seed):
    counts, status = example(seed, 700, missing=0.05)
    tables = run(counts, status, max_steps=4)
    for row, column, cases in ((0, "SCORE", status.any(axis=0)), (1, "SCORE_COMPOSITE", status.all(axis=0))):
        ill, well = (tables.scores[column].to_numpy()[side] for side in (cases, ~status.any(axis=0)))
        psi = (ill[:, None] > well) + 0.5 * (ill[:, None] == well)
        u = psi.sum()
        variance = ((psi.sum(axis=1) - u / len(ill)) ** 2).sum() + ((psi.sum(axis=0) - u / len(well)) ** 2).sum()
        test = tables.test.row(row, named=True)
        assert test["U"] == u
        assert test["Z"] == pytest.approx((u - psi.size / 2) / np.sqrt(variance), rel=1e-12)
        assert test["AUC"] == pytest.approx(stats.mannwhitneyu(ill, well).statistic / psi.size, rel=1e-12)


def test_scores_follow_the_formula_and_a_missing_call_keeps_its_parents_ratio():
    counts, status = example(missing=0.02)
    tables, well = run(counts, status), ~status.any(axis=0)
    assert roles(tables) == {"v1": "shared", "v2": "A", "v3": "B"}
    groups, expected = np.minimum(counts, 1), np.ones(len(well))
    for person in np.flatnonzero(~np.isnan(groups[0])):
        alike = groups == groups[:, [person]]
        expected[person] = alike[0, ~well].mean() / alike[0, well].mean()
        for own, cases in zip(alike[1:3], status == 1, strict=True):
            if own.any():
                expected[person] *= own[alike[0] & cases].mean() / own[alike[0] & well].mean()
    np.testing.assert_allclose(tables.scores["SCORE"], expected, rtol=1e-7)


def test_held_out_effects_equal_statsmodels():
    counts, status = example(samples=3000)
    age = np.random.default_rng(2).normal(size=3000)
    tables = run(counts, status, covariates=[age], hold_out=0.4)
    held, well = tables.scores["HELD_OUT"].to_numpy() == 1, ~status.any(axis=0)
    assert held.sum() == 1200 and tables.test["CASE_CT"][0] == (~well & ~held).sum()

    def fit(cases, *terms, against=well):
        rows = held & (cases | against)
        design = sm.add_constant(np.array([age, *terms], float).T)[rows]
        full, null = (sm.Logit(cases[rows], x).fit(disp=0) for x in (design, design[:, :-1]))
        return full.params[-1], full.bse[-1], stats.chi2.sf(2 * (full.llf - null.llf), 1)

    first, second = counts[:2] > 0
    product = tables.follow_up.filter(TRAIT="A", ORDER=2).select("BETA", "SE", "P").row(0)
    np.testing.assert_allclose(product, fit(status[0] == 1, first, second, first & second), rtol=1e-4)
    main = tables.follow_up.filter(TRAIT="A", TERM="v2=A/B;B/B").select("BETA", "SE", "P").row(0)
    np.testing.assert_allclose(main, fit(status[0] == 1, first, second), rtol=1e-4)
    a, b = (fit((row == 1) & (status.sum(axis=0) == 1), counts[0]) for row in status)
    wholes = [fit(row == 1, counts[0], against=side)[2] for row in status for side in (well, row == 0)]
    found = tables.loci.select("BETA_A", "SE_B", "P_SHARED").row(0)
    np.testing.assert_allclose(found, (a[0], b[1], max(a[2], b[2], *wholes)), rtol=1e-4)

    # Nothing about the held-out people reaches the search.
    counts[:, held] = counts[::-1, held]
    assert_frame_equal(run(counts, status, covariates=[age], hold_out=0.4).steps, tables.steps)


def test_results_ignore_threads_order_flips_and_units():
    counts, status = example(samples=600, variants=70, missing=0.02)
    random = np.random.default_rng(3)
    age, order = random.normal(size=600) + status[0], random.permutation(600)
    base = run(counts, status, covariates=[age], permutations=40)
    for one, other in zip(
        astuple(base), astuple(run(counts, status, covariates=[age], permutations=40, threads=3)), strict=True
    ):
        assert_frame_equal(one, other, check_exact=True)
    samples = Samples.from_ids([f"s{n + 1}" for n in order])
    moved = run(
        2 - counts[:, order], status[::-1, order], covariates=[7 - 1e4 * age[order]], source={"samples": samples}
    )
    np.testing.assert_allclose(moved.scores["SCORE"], base.scores["SCORE"].to_numpy()[order], rtol=1e-7)
    np.testing.assert_allclose(moved.test["AUC_HELD_OUT"], base.test["AUC_HELD_OUT"], rtol=1e-9)


def test_a_covariate_keeps_ancestry_markers_out():
    random = np.random.default_rng(4)
    ancestry = random.integers(2, size=3000)
    counts = random.binomial(2, [0.1 + 0.7 * ancestry, np.full(3000, 0.3)]).astype(float)
    status = random.logistic(size=(2, 3000)) < 2 * ancestry + 0.7 * (counts[1] > 0) - 3
    assert roles(run(counts, status, max_steps=1)) == {"v1": "shared"}
    assert roles(run(counts, status, max_steps=1, covariates=[ancestry])) == {"v2": "shared"}


def test_a_variant_on_x_does_not_stand_for_sex():
    random = np.random.default_rng(4)
    male, counts = random.random(3000) < 0.5, random_genotypes(random, 2, 3000, frequency=(0.4, 0.4))
    counts[1, male] = 2 * random.integers(2, size=male.sum())
    status = random.logistic(size=(2, 3000)) < 3 * male + 0.7 * (counts[0] > 0) - 3.5
    samples = Samples.from_ids([f"s{n}" for n in range(3000)], np.where(male, MALE, FEMALE))
    source = {"samples": samples, "variants": variant_table(["1", "X"])}
    assert roles(run(counts, status, max_steps=1, source=source)) == {"v1": "shared"}


def test_case_series_with_common_controls():
    counts, status = example(samples=2500)
    status[1, status[0] == 1] = np.nan
    status[0, status[1] == 1] = np.nan
    status[:, 0] = 0, np.nan
    tables = run(counts, status, permutations=19)
    assert roles(tables) == {"v1": "shared", "v2": "A", "v3": "B"} and tables.scores.height == 2499
    assert tables.test.select("P", "NOTE").rows() == [(0.05, None), (None, "NOT_APPLICABLE")]


def case_series(status, random):
    """A person with both diseases is in one series, and nobody's other disease is known."""
    first = status[0] & (~status[1] | (random.random(status.shape[1]) < 0.5))
    return np.where(status.any(axis=0), np.where([first, ~first], 1.0, np.nan), 0.0)


@pytest.mark.parametrize("spread", [0.0, 2.0])
def test_screened_controls_do_not_make_a_locus_shared(spread):
    random = np.random.default_rng(8)
    counts = random.binomial(2, 0.4, (3, 30_000)).astype(float)
    risk = 0.6 * counts[0] + 1.2 * counts[1:] + spread * random.normal(size=30_000) - 2.8
    status = random.logistic(size=(2, 30_000)) < risk
    for coded in (status.astype(float), case_series(status, random)):
        tables = run(counts, coded, hold_out=0.5, max_steps=4, folds=3)
        assert roles(tables) == {"v1": "shared", "v2": "A", "v3": "B"}
        assert tables.loci["P_SHARED"][0] < 1e-6 and tables.loci["P_SHARED"][1:].min() > 0.01


def test_a_locus_that_one_search_missed_is_still_shared():
    random = np.random.default_rng(9)
    counts = random.binomial(2, 0.4, (2, 4000)).astype(float)
    status = random.logistic(size=(2, 4000)) < 0.6 * counts[0] + [[0], [1.5]] * counts[1] - 3
    loci = run(counts, status, max_steps=1).loci
    assert loci.select("ID", "ROLE", "FREQUENCY_B").rows() == [("v1", "shared", 0.0), ("v2", "B", 1.0)]


def test_three_diseases():
    tables = run(*example(samples=3000, diseases=3))
    assert roles(tables) == {"v1": "shared", "v2": "A", "v3": "B", "v4": "C"} and tables.loci["TRAITS"][0] == "A,B,C"


def test_an_exposure_is_shared_whichever_level_each_disease_takes():
    random = np.random.default_rng(5)
    site = random.integers(3, size=900)
    status = random.logistic(size=(2, 900)) < 3 * (site == [[1], [2]]) - 3
    exposures = [Covariate("site", site, ("x", "y", "z"))]
    loci = run(random_genotypes(random, 4, 900), status, exposures=exposures, max_steps=1).loci
    assert loci.select("ID", "ROLE", "RISK_GROUP_A", "RISK_GROUP_B", "CHROM").rows() == [
        ("site", "shared", "y", "z", None)
    ]


def test_two_tags_of_one_locus_and_unequal_missingness_are_flagged():
    random = np.random.default_rng(6)
    counts = random.binomial(2, 0.3, (2, 4000)).astype(float)
    counts[1, :3000] = counts[0, :3000]
    status = random.logistic(size=(2, 4000)) < 2.5 * (counts > 0) - 4
    counts[0, np.flatnonzero(status[0] & ~status[1])[:40]] = np.nan
    loci = run(counts, status, max_steps=1).loci
    assert loci.select("ID", "ROLE", "LINKED_ID").rows() == [("v1", "A", "v2"), ("v2", "B", "v1")]
    assert loci["NOTE"][0] == "UNEQUAL_MISSINGNESS"


def test_noise_may_keep_no_locus():
    random = np.random.default_rng(7)
    runs = [run(random_genotypes(random, 20, 200), random.random((2, 200)) < 0.2) for _ in range(12)]
    empty = next(tables for tables in runs if tables.loci.is_empty())
    assert empty.test["AUC"][0] == 0.5 and (empty.scores["SCORE"] == 1).all() and empty.follow_up.is_empty()
    assert not empty.steps.filter(pl.col("METHOD") == "MMW")["SELECTED"].sum()


def test_refusals():
    counts, status = example(samples=300)
    few = np.array([status[0], np.arange(300) < 4])
    for arguments, options, message in [
        ((counts, status[:1]), {}, "takes 2 to 8 different traits"),
        ((counts, np.array([status[0], 1 - status[0]])), {}, "no controls"),
        ((counts, status * [[1], [0]]), {}, "B has no cases"),
        ((counts, few), {}, "Too few cases of B for 10 folds: there are 4"),
        ((counts, status), {"covariates": [status[1]]}, "tell the cases of B from the controls"),
        ((0 * counts, status), {}, "No variant or exposure varies"),
    ]:
        with pytest.raises(InputError, match=message):
            run(*arguments, **options)

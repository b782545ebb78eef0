import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import special, stats

from genoscan.analyses.rarevar.tree import TreeSettings, grow_tree, predictors
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import FEMALE, MALE, Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.support import random_genotypes, variant_table

PEOPLE, WIDTH = 1500, 20


def rare(random, genes=6, **options):
    return random_genotypes(random, genes * WIDTH, PEOPLE, frequency=(0.001, 0.006), **options)


def carries(counts, rows):
    return (counts[list(rows)] > 0).any(axis=0)


def disease(random, log_odds):
    return (random.random(PEOPLE) < special.expit(log_odds)).astype(float)


def grow(counts, values, covariates=(), *, runtime=None, source=None, **settings):
    sets = [VariantSet(f"G{at // WIDTH}", np.arange(at, at + WIDTH)) for at in range(0, len(counts), WIDTH)]
    return grow_tree(
        Cohort(source or ArrayGenotypes(counts)),
        Trait("y", values, len(set(values)) == 2),
        sets,
        covariates=covariates,
        settings=TreeSettings(**{"permutations": 199, "alpha": 0.01} | settings),
        runtime=runtime,
    )


def two_genes(seed=1, **options):
    random = np.random.default_rng(seed)
    counts = rare(random, **options)
    return counts, disease(random, 4 * carries(counts, range(20, 32)) - 3 * carries(counts, range(60, 72)))


def chi_square(flag, values):
    if len(set(values)) > 2:
        return len(values) * np.corrcoef(flag, values)[0, 1] ** 2
    table = stats.contingency.crosstab(flag, values).count
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def plain_best_cut(counts, values, rows, sign):
    """The chi-square and the variants of a gene's best cut."""
    rows = [row for row in rows if carries(counts, [row]).any()]
    order = sorted(rows, key=lambda row: -round(np.corrcoef(carries(counts, [row]), values)[0, 1], 12))[::sign]
    flags = [carries(counts, order[:cut]) for cut in range(len(order) + 1)]
    excess = [sign * (flag @ (values - values.mean())) for flag in flags]
    cuts = [cut for cut in range(1, len(flags)) if excess[cut] > max(excess[cut - 1], 0) + 1e-9]
    best = max(cuts, key=lambda cut: chi_square(flags[cut], values))
    return chi_square(flags[best], values), order[:best]


@pytest.mark.parametrize("binary", [True, False])
def test_splits_match_a_plain_search_in_each_node(binary):
    counts, values = two_genes(missing=0.02)
    if not binary:
        values = values + np.random.default_rng(2).normal(0, 0.2, PEOPLE)
    tree = grow(counts, values)
    assert tree.splits.select("PREDICTOR", "DIRECTION").sort("PREDICTOR").rows() == [("G1", "+"), ("G3", "-")]
    assert tree.splits.select("NODE", "PARENT").rows() == [(1, None), (3, 1)]
    for split in tree.splits.to_dicts():
        first, sign = WIDTH * int(split["PREDICTOR"][1]), int(split["DIRECTION"] + "1")
        statistic, rows = plain_best_cut(counts, values, range(first, first + WIDTH), sign)
        flag = carries(counts, rows)
        assert (split["STAT"], split["CUTOFF"], split["P"]) == (pytest.approx(statistic), len(rows), 1 / 200)
        assert tree.variants.filter(NODE=split["NODE"])["POS"].to_list() == [row + 1 for row in rows]
        assert (split["IN_CT"], split["OUT_CT"]) == (flag.sum(), (~flag).sum())
        if binary:
            cases, controls = values[flag].sum(), (1 - values[flag]).sum()
            rest = (values[~flag].sum() + 0.5) / ((1 - values[~flag]).sum() + 0.5)
            assert (split["IN_CASE_CT"], split["IN_CONTROL_CT"]) == (cases, controls)
            assert split["OR_TRAINING"] == pytest.approx((cases + 0.5) / (controls + 0.5) / rest, rel=1e-4)
            pearson = stats.chi2_contingency(stats.contingency.crosstab(flag, values).count, correction=False)
            assert np.log(split["P_NOMINAL"]) == pytest.approx(np.log(pearson.pvalue))
        else:
            assert split["BETA_TRAINING"] == pytest.approx(values[flag].mean() - values[~flag].mean())
        counts, values = counts[:, ~flag], values[~flag]


@pytest.mark.parametrize(("direction", "expected"), [("risk", ("G1", "+")), ("protective", ("G3", "-"))])
def test_one_direction(direction, expected):
    assert grow(*two_genes(), direction=direction).splits.select("PREDICTOR", "DIRECTION").rows() == [expected]


def test_results_do_not_depend_on_flips_units_threads_or_groups(monkeypatch):
    counts, values = two_genes()
    age = np.random.default_rng(3).normal(size=PEOPLE)
    expected = grow(counts, values, [Covariate("age", age)], runtime=Runtime(threads=1))
    monkeypatch.setattr(predictors, "_CARRIERS_PER_SAMPLE", 0)
    monkeypatch.setattr(predictors, "_FEWEST_CARRIERS", 500)
    counts[::3] = 2 - counts[::3]
    found = grow(counts, values, [Covariate("age", 50 + 1e4 * age)], runtime=Runtime(threads=3))
    assert expected.splits.height == 2
    for name in ("splits", "variants", "candidates"):
        assert_frame_equal(getattr(found, name), getattr(expected, name))


def test_sample_order_changes_only_the_random_draws():
    counts, values = two_genes()
    order = np.random.default_rng(4).permutation(PEOPLE)
    fixed = ["PREDICTOR", "CUTOFF", "STAT", "IN_CT"]
    first, second = (grow(counts[:, rows], values[rows]).splits.select(fixed) for rows in (slice(None), order))
    assert_frame_equal(first.sort("PREDICTOR"), second.sort("PREDICTOR"))


def test_covariates_and_common_variants_are_predictors():
    random = np.random.default_rng(5)
    counts, age, site = rare(random), random.integers(20, 60, PEOPLE), random.integers(0, 4, PEOPLE)
    counts[7] = random.binomial(2, 0.6, PEOPLE)
    covariates = [Covariate("age", age), Covariate("site", site, tuple("abcd"))]
    cases = {
        ("age", "-", 45, "is at least 45"): age < 45,
        ("site", "+", 2, "is d or b"): (site == 3) + 0.8 * (site == 1),
        ("v8", "+", 2, "has two minor alleles"): counts[7] == 0,
        ("v8", "-", 1, "has a minor allele"): counts[7] == 2,
    }
    for expected, exposed in cases.items():
        values = disease(random, 3.0 * exposed - 1.5)
        split = grow(counts, values, covariates, depth=2).splits
        assert split.select("PREDICTOR", "DIRECTION", "CUTOFF", "RULE").rows() == [expected]
    assert split["STAT"][0] == pytest.approx(chi_square(exposed, values), rel=0.02)
    assert grow(counts, values, common="none").splits.is_empty()


def test_a_gene_does_not_win_for_tagging_a_covariate():
    random = np.random.default_rng(6)
    counts, group = rare(random), random.random(PEOPLE) < 0.3
    counts[:WIDTH] = random.binomial(2, 0.02 * group, (WIDTH, PEOPLE))
    values, ancestry = disease(random, 3.0 * group - 2), [Covariate("ancestry", group)]
    assert grow(counts, values).splits["PREDICTOR"][0] == "G0"
    assert grow(counts, values, ancestry).splits["PREDICTOR"].to_list() == ["ancestry"]
    assert grow(counts, values, ancestry, adjust_only=["Ancestry"]).splits.is_empty()


def test_a_smooth_covariate_leaves_layers_for_the_genes(caplog):
    random = np.random.default_rng(11)
    counts, age = rare(random), random.normal(size=PEOPLE)
    values, covariates = 3 * age + carries(counts, range(10)) + random.normal(size=PEOPLE), [Covariate("age", age)]
    assert grow(counts, values, covariates, depth=3).splits["PREDICTOR"].to_list() == ["age", "G0", "G0"]
    with caplog.at_level("INFO", logger="genoscan"):
        grow(counts, values, covariates, depth=2)
    assert "beaten to every split: G0." in caplog.text


def test_a_variant_on_x_does_not_stand_for_sex():
    random = np.random.default_rng(7)
    counts, male = rare(random, 1), random.random(PEOPLE) < 0.5
    counts[0] = np.where(male, 2 * random.binomial(1, 0.4, PEOPLE), random.binomial(2, 0.4, PEOPLE))
    samples = Samples.from_ids([f"s{n}" for n in range(PEOPLE)], sex=np.where(male, MALE, FEMALE))
    values = disease(random, 3.0 * male - 1.5)
    assert grow(counts, values).splits["PREDICTOR"][0] == "v1"
    source = ArrayGenotypes(counts, variants=variant_table(["X"] * WIDTH), samples=samples)
    assert grow(counts, values, source=source).splits.is_empty()


def test_effects_are_adjusted_for_covariates():
    random = np.random.default_rng(8)
    counts, age = rare(random), random.normal(size=PEOPLE)
    values = age + 1.5 * carries(counts, range(10)) + random.normal(size=PEOPLE)
    tree = grow(counts, values, [Covariate("age", age)], adjust_only=["age"], depth=2)
    design = np.column_stack([carries(counts, tree.variants["POS"] - 1), age, np.ones(PEOPLE)])
    assert tree.splits["BETA_TRAINING"][0] == pytest.approx(sm.OLS(values, design).fit().params[0])
    assert tree.splits["BETA_HELD_OUT"][0] == pytest.approx(1.5, abs=0.3)


def test_an_outside_order_replaces_the_ranks():
    counts, values = two_genes()
    order = ["absent", *(f"v{number}" for number in range(32, 20, -1)), "v40@1:40:A:B", "v39"]
    tree = grow(counts, values, order=order)
    assert tree.variants["ID"].to_list() == order[1:13]
    assert tree.splits["STAT"].to_list() == [pytest.approx(chi_square(carries(counts, range(20, 32)), values))]
    protective = grow(counts, 1 - values, order=order)
    assert (protective.splits["DIRECTION"][0], protective.variants["ID"].to_list()) == ("-", order[1:13])
    with pytest.raises(InputError, match="It has rs1, and they are called v1, v2"):
        grow(counts, values, order=["rs1"])


def test_null_genes_pass_the_papers_pruning_but_not_calibration():
    random = np.random.default_rng(9)
    source = ArrayGenotypes(random_genotypes(random, 300, PEOPLE, frequency=(0.0005, 0.002)))
    sets, rows = [VariantSet("large", np.arange(300))], []
    for seed in range(20):
        settings = TreeSettings(paper=True, depth=2, permutations=39, seed=seed)
        rows.append(grow_tree(Cohort(source), Trait("y", disease(random, 0), True), sets, settings=settings).splits)
    splits = pl.concat(rows)
    assert splits.height == 20
    assert (splits["P"] <= 0.05).sum() <= 3
    assert splits["OR_TRAINING"].log().abs().median() > 1
    assert abs((splits["OR_HELD_OUT"].log() * splits["OR_TRAINING"].log().sign()).mean()) < 0.2


def test_the_paper_keeps_a_weak_split_above_a_strong_one():
    random = np.random.default_rng(10)
    first, second = random.random((2, PEOPLE)) < 0.5
    counts, values = rare(random, 1), disease(random, 4.0 * (first ^ second) + 0.8 * first - 2)
    covariates = [Covariate("first", first), Covariate("second", second)]
    splits = grow(counts, values, covariates, paper=True, order=["v1"], permutations=0).splits
    assert splits["NODE"].to_list() == [1, 2, 3]
    assert splits["P_NOMINAL"][0] > 1e-6 > splits["P_NOMINAL"][1:].max()
    assert splits["P"].null_count() == 3


def test_the_paper_ranks_only_at_the_root():
    counts, values = two_genes()
    tree = grow(counts, values, paper=True, permutations=0)
    split = tree.splits.row(1, named=True)
    first, sign = WIDTH * int(split["PREDICTOR"][1]), int(split["DIRECTION"] + "1")
    scores = [sign * np.corrcoef(counts[row] > 0, values)[0, 1] for row in range(first, first + WIDTH)]
    listed = [scores[position - 1 - first] for position in tree.variants.filter(NODE=3)["POS"]]
    assert listed == pytest.approx(sorted(scores, reverse=True)[: int(split["CUTOFF"])])


def test_refusals():
    counts, values = two_genes()
    with pytest.raises(InputError, match="P cannot reach"):
        grow(counts, values, permutations=50)
    with pytest.raises(InputError, match="Raise --max-maf"):
        grow(counts, values, max_maf=1e-5)
    with pytest.raises(InputError, match="not among the covariates"):
        grow(counts, values, adjust_only=["age"])
    with pytest.raises(InputError, match="explain y completely"):
        grow(counts, values, [Covariate("copy", values)])
    with pytest.raises(InputError, match="too few samples"):
        grow(counts[:, :6], np.arange(6.0))

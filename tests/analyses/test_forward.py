"""The forward U-test and the replication of its models."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import stats

from genoscan.analyses.epistasis.forward import Settings, forward_u_test, replicate_model
from genoscan.analyses.epistasis.forward.discovery import smallest_rank_p
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.methods.test_forward_search import plain_u
from tests.support import random_genotypes, variant_table


def simulate(seed, samples=600, variants=8, missing=0.0):
    """Carriers at v2 and at v5 have a higher trait, and carriers at both higher still."""
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, variants, samples, frequency=(0.28, 0.32))
    first, second, age = counts[1] > 0, counts[4] > 0, random.normal(50, 10, samples)
    values = 0.9 * first + 0.6 * second + 0.7 * first * second + 0.02 * age + random.normal(size=samples)
    counts[random.random(counts.shape) < missing] = np.nan
    return counts, values, age


def search(counts, values, *, covariates=(), exposures=(), threads=1, settings=None, binary=False, **description):
    return forward_u_test(
        Cohort(ArrayGenotypes(counts, **description)),
        Trait("y", values, binary),
        covariates=covariates,
        exposures=exposures,
        settings=settings or Settings(permutations=0),
        runtime=Runtime(threads=threads),
    )


def replicate(model, counts, values, *, binary=False, variants=None, permutations=0, **more):
    samples = Samples.from_ids([f"new{n}" for n in range(len(values))])
    variants = variant_table(["1"] * len(counts)) if variants is None else variants
    cohort = Cohort(ArrayGenotypes(counts, samples=samples, variants=variants))
    return replicate_model(model, cohort, Trait("y", values, binary), permutations=permutations, **more)


@pytest.fixture(scope="module")
def model():
    return search(*simulate(1)[:2], variants=variant_table(["1"] * 8))[1]


@pytest.mark.parametrize("paper", [False, True])
def test_a_planted_pair_is_found_with_its_groups(paper):
    counts, values, age = simulate(1, missing=0.02)
    settings = Settings(permutations=99, paper=paper)
    tables, _ = search(counts, values, covariates=[Covariate("age", age)], settings=settings)
    assert tables.steps.filter(SELECTED=1).select("ID", "SPLIT").rows() == [("v2", "A/A"), ("v5", "A/A")]
    assert tables.test["P"].item() == 0.01
    adjusted = sm.OLS(values, sm.add_constant(age)).fit().resid + values.mean()
    groups = [a & b for a in (counts[1] == 0, counts[1] > 0) for b in (counts[4] == 0, counts[4] > 0)]
    expected = [(g.sum(), values[g].mean(), stats.sem(values[g]), adjusted[g].mean()) for g in groups]
    np.testing.assert_allclose(tables.groups.select("OBS_CT", "MEAN", "SE", "MEAN_ADJ").to_numpy(), expected)
    assert tables.groups["DEFINITION"][1] == "v2=A/A & v5!=A/A"
    assert tables.test["U"].item() == pytest.approx(plain_u([adjusted[group] for group in groups[::-1]]))


@pytest.mark.parametrize(("binary", "paper"), [(False, False), (True, False), (False, True)])
def test_threads_change_nothing(binary, paper):
    random = np.random.default_rng(2)
    counts, values = random_genotypes(random, 140, 120, missing=0.05), random.normal(size=120)
    options = {"covariates": [Covariate("c", random.normal(size=120))], "binary": binary}
    options["settings"] = Settings(permutations=150, paper=paper)
    one, three = (search(counts, 1.0 * (values > 0) if binary else values, threads=n, **options) for n in (1, 3))
    assert one[1] == three[1]
    assert one[0].test.equals(three[0].test) and one[0].steps.equals(three[0].steps)
    assert one[0].test["P"].item() > 0.02


def test_flips_sample_order_and_units_change_nothing():
    counts, values, age = simulate(3, missing=0.03)
    before, _ = search(counts, values, covariates=[Covariate("age", age)])
    order = np.random.default_rng(0).permutation(len(values))
    after, _ = search(
        2 - counts[:, order],
        1e6 + 100 * values[order],
        covariates=[Covariate("age", 1e-4 * age[order])],
        samples=Samples.from_ids([f"s{n + 1}" for n in order]),
    )
    restored = after.steps.with_columns(
        pl.col("U", "U_HELD_OUT") / 100, pl.col("SPLIT").replace({"A/A": "B/B", "B/B": "A/A"})
    )
    assert_frame_equal(restored, before.steps)


def test_the_smallest_rank_is_calibrated_exactly():
    statistics = np.random.default_rng(4).normal(size=(40, 3)).cumsum(axis=1)
    p = np.array([smallest_rank_p(np.roll(statistics, -first, axis=0)) for first in range(40)])
    assert (np.sort(p) >= np.arange(1, 41) / 40).all() and len(set(p)) > 35
    best_rank = stats.rankdata(-statistics, axis=0).min(axis=1)
    assert (np.less.outer(p, p) >= np.less.outer(best_rank, best_rank)).all()


def test_exposures_are_binned_and_replicated_by_their_cuts_and_labels():
    def cohort(seed, labels, shares):
        random = np.random.default_rng(seed)
        dose, site = random.exponential(seed, 600), random.choice(len(labels), 600, p=shares)
        values = 2.0 * (dose > 1.1) + 1.5 * (np.array(labels)[site] == "b") + random.normal(size=600)
        dose[:10] = np.nan
        exposures = [Covariate("dose", dose), Covariate("site", site, labels), Covariate("flat", np.ones(600))]
        return random_genotypes(random, 3, 600), values, exposures

    counts, values, exposures = cohort(1, ("a", "b", "c"), (0.3, 0.5, 0.2))
    tables, model = search(counts, values, exposures=exposures, settings=Settings(permutations=0, max_steps=2))
    cut = np.sort(exposures[0].values)[393]
    assert tables.steps["SPLIT"][:2].to_list() == [f"({cut:.10g},inf]", "b"]
    assert tables.steps["OBS_CT"][0] == 590 and len(model.splits) == 2
    counts, values, exposures = cohort(2, ("b", "other"), (0.4, 0.6))
    again = replicate(model, counts, values, exposures=exposures)
    assert again.groups["OBS_CT"][0] == ((exposures[0].values > cut) & (exposures[1].values == 0)).sum()
    with pytest.raises(InputError, match="uses the exposure site"):
        replicate(model, counts, values, exposures=exposures[:1])


def test_a_sex_difference_is_not_credited_to_x():
    random = np.random.default_rng(5)
    sex, counts = np.tile([1, 2, 1, 2, 0], 80), random_genotypes(random, 2, 400, frequency=(0.5, 0.5))
    counts[:, sex == 1] = 2 * (random.random((2, 160)) < 0.5)
    description = {"variants": variant_table(["X", "X"]), "samples": Samples.from_ids(list(map(str, range(400))), sex)}
    tables, _ = search(counts, 3 * (sex == 1) + random.normal(size=400), settings=Settings(), **description)
    assert tables.test["P"].item() > 0.05 and tables.test["OBS_CT"].item() == 320


def test_degenerate_searches():
    values = np.arange(30.0)
    tables, _ = search(np.array([2.0 * (values > 9)]), values, settings=Settings(permutations=19))
    assert tables.steps.height == 1 and tables.test["P"].item() == 0.05
    with pytest.raises(InputError, match="No variant or exposure varies"):
        search(np.array([np.ones(30), np.full(30, np.nan)]), values)
    with pytest.raises(InputError, match="explain y completely"):
        search(np.array([values % 3]), values, covariates=[Covariate("c", 2 * values)])
    with pytest.raises(InputError, match="too few for 10 folds"):
        search(np.array([values[:19] % 3]), values[:19])


def test_replication_follows_the_papers_variance_in_the_models_order(model):
    counts, _, noise = simulate(6, missing=0.02)
    test = replicate(model, counts, noise, permutations=1999).test.row(0, named=True)
    groups = [noise[a & b] for a in (counts[1] > 0, counts[1] == 0) for b in (counts[4] > 0, counts[4] == 0)]
    sizes = [len(group) for group in groups]
    coefficients = [plain_u([np.full(size, n == k) * 1.0 for k, size in enumerate(sizes)]) for n in range(4)]
    z = plain_u(groups) / np.sqrt(np.concatenate(groups).var(ddof=1) * (np.square(coefficients) / sizes).sum())
    assert (test["U"], test["Z"], test["P_NOMINAL"]) == pytest.approx((plain_u(groups), z, stats.norm.sf(z)))
    assert test["P"] == pytest.approx(test["P_NOMINAL"], abs=0.04)


@pytest.mark.parametrize("binary", [False, True])
def test_interaction_equals_statsmodels(model, binary):
    counts, values, age = simulate(7)
    values = 1.0 * (values > 2) if binary else values
    test = replicate(model, counts, values, binary=binary, covariates=[Covariate("age", age)]).test
    null = np.column_stack([np.ones(600), age, *(counts[n] == level for n in (1, 4) for level in (1, 2))])
    full = np.column_stack([null, counts[1] * counts[4] > 0])
    if binary:
        expected = stats.chi2.sf(2 * np.diff([sm.Logit(values, x).fit(disp=0).llf for x in (null, full)])[0], 1)
    else:
        expected = sm.OLS(values, full).fit().pvalues[-1]
    assert test["P_INTERACTION"].item() == pytest.approx(expected, rel=1e-4)


def test_one_variant_has_no_interaction(model):
    twice = (model.splits[0], replace(model.splits[0], level=1))
    test = replicate(replace(model, splits=twice), *simulate(8)[:2]).test
    assert np.isnan(test["P_INTERACTION"].item()) and "NO_INTERACTION_TEST" in test["NOTE"].item()


@pytest.mark.parametrize(("ref", "alt", "swapped"), [("G", "A", True), ("T", "C", False), ("c", "t", True)])
@pytest.mark.parametrize("renamed", [False, True])
def test_alleles_are_aligned(model, ref, alt, swapped, renamed):
    counts, values, _ = simulate(9)
    variants = variant_table(["1"] * 8)
    expected = replicate(model, counts, values, variants=variants)
    variants = variants.with_columns(REF=pl.lit(ref), ALT=pl.lit(alt))
    variants = variants.with_columns(ID=pl.lit(".")) if renamed else variants.with_columns(pl.col("POS").reverse())
    found = replicate(model, 2 - counts if swapped else counts, values, variants=variants)
    assert_frame_equal(found.groups, expected.groups)
    assert found.test["Z"].item() == expected.test["Z"].item() > 10


def test_variants_that_cannot_be_aligned_are_refused(model):
    counts, values, _ = simulate(9)
    variants = variant_table(["1"] * 8)
    ambiguous = replace(model, splits=tuple(replace(split, alt="T") for split in model.splits))
    cases = [
        (model, counts, variants.with_columns(ALT=pl.lit("C")), "has the alleles A/C"),
        (model, counts, variants.with_columns(ID=pl.lit("x"), CHROM=pl.lit("2")), "not in this cohort"),
        (model, counts, variants.with_columns(ID=pl.lit("v2"), POS=2), "matches 8 here"),
        (ambiguous, 2 - counts, variants.with_columns(ALT=pl.lit("T")), "strand may differ"),
    ]
    for saved, calls, table, message in cases:
        with pytest.raises(InputError, match=message):
            replicate(saved, calls, values, variants=table)


@pytest.mark.parametrize("name", [".", "rs1"])
def test_groups_name_variants_whose_ids_are_missing_or_shared(name):
    counts, values, _ = simulate(1)
    variants = variant_table(["1"] * len(counts)).with_columns(ID=pl.lit(name))
    tables, _ = search(counts, values, variants=variants)
    assert tables.groups["DEFINITION"][0].startswith(f"{name}@1:2:A:G=A/A & {name}@1:5:A:G=A/A")

"""Rejection rates of `assoc` under the null."""

import numpy as np
import polars as pl
import pytest
from scipy import special

from genoscan.analyses.assoc import Method, associate
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Covariate, Trait


def rare_variants(random, variants, samples, fewest, most):
    """Minor allele counts spread evenly on a log scale, and placed at random on the chromosomes."""
    counts = np.zeros((variants, samples), np.int8)
    for row, alleles in zip(counts, np.geomspace(fewest, most, variants).round().astype(int), strict=True):
        np.add.at(row, random.choice(2 * samples, alleles, replace=False) // 2, 1)
    return Cohort(ArrayGenotypes(counts))


def null_traits(random, count, risk):
    return [Trait(f"y{n}", random.random(len(risk)) < risk, True) for n in range(count)]


def p_values(cohort, traits, columns, wanted=("P", "P_NOMINAL"), **method):
    covariates = [Covariate(f"c{n}", column) for n, column in enumerate(columns)]
    blocks = associate(cohort, traits, covariates=covariates, method=Method(**method))
    return pl.concat(table.select(*wanted, trait=pl.lit(name)) for block in blocks for name, table in block.items())


def rates(table, level, label):
    """As multiples of the nominal rate."""
    calibrated, nominal = ((table[name] < level).mean() / level for name in ("P", "P_NOMINAL"))
    print(f"\n{label}: {table['P'].count():,} tests; at {level:g}, P {calibrated:.2f}x, P_NOMINAL {nominal:.2f}x")
    return calibrated, nominal


@pytest.mark.parametrize("test", ["wald", "score"])
@pytest.mark.parametrize(("adjusted", "traits"), [(False, 25), (True, 25)])
def test_one_case_per_hundred_controls(test, adjusted, traits):
    random = np.random.default_rng(1)
    cohort = rare_variants(random, 20_000, 5050, 20, 500)
    columns = np.array([random.normal(size=5050), random.random(5050) < 0.5])[: 2 * adjusted]
    risk = special.expit(0.5 * columns.sum(axis=0) - 5)
    table = p_values(cohort, null_traits(random, traits, risk / risk.mean() / 101), columns, test=test)
    calibrated, nominal = rates(table, 1e-4, f"1:100, MAC 20-500, {test}, {len(columns)} covariates")
    assert table["P"].null_count() == 0
    assert 0.2 < calibrated <= 2 < nominal


@pytest.mark.parametrize(
    "method",
    [
        {"test": "lrt"},
        {"test": "firth"},
        {"model": "dominant"},
        {"model": "recessive"},
        {"model": "recessive", "test": "score"},
        {"model": "genotypic"},
        {"model": "genotypic", "test": "lrt"},
        {"interaction": "c0"},
        {"interaction": "c0", "test": "lrt"},
        {"interaction": "c0", "test": "firth"},
    ],
    ids=str,
)
def test_other_options_with_few_cases(method):
    random = np.random.default_rng(2)
    cohort, columns = rare_variants(random, 5000, 2020, 20, 1000), random.normal(size=(1, 2020))
    risk = special.expit(0.5 * columns[0] - 5)
    table = p_values(cohort, null_traits(random, 4, risk / risk.mean() / 101), columns, **method)
    assert rates(table, 1e-3, f"1:100, MAC 20-1000, {method}")[0] <= 2


@pytest.mark.parametrize("method", [{"model": "recessive"}, {"model": "genotypic"}, {"interaction": "c0"}], ids=str)
@pytest.mark.parametrize("shape", ["log-normal", "unequal variances"])
def test_awkward_quantitative_traits(method, shape):
    random = np.random.default_rng(3)
    cohort, columns = rare_variants(random, 5000, 2000, 20, 1000), (random.random((1, 2000)) < 0.2) * 1.0
    noise = random.normal(size=(100, 2000))
    values = np.exp(noise + 0.5 * columns) if shape == "log-normal" else noise * (1 + 0.5 * columns) + columns
    table = p_values(cohort, [Trait(f"y{n}", row) for n, row in enumerate(values)], columns, **method)
    assert rates(table, 1e-4, f"{shape}, {method}")[0] <= 2


@pytest.mark.parametrize("shape", ["rising", "U-shaped"])
def test_interaction_with_a_number_that_changes_the_variance(shape):
    random = np.random.default_rng(5)
    cohort, columns = rare_variants(random, 5000, 2000, 20, 1000), random.uniform(-1, 1, (1, 2000))
    values = random.normal(size=(100, 2000)) * (1 + 0.3 * columns if shape == "rising" else 1 + 0.5 * abs(columns))
    table = p_values(cohort, [Trait(f"y{n}", row) for n, row in enumerate(values)], columns, interaction="c0")
    assert rates(table, 1e-4, f"interaction, {shape} variance")[0] <= 2


@pytest.mark.parametrize("kind", ["balanced", "few cases", "log-normal"])
def test_max_t_holds_the_family_wise_rate(kind):
    random = np.random.default_rng(4)
    ancestry = random.normal(size=400)
    counts = random.binomial(2, special.expit(random.normal(-2, 1, (60, 1)) + 0.5 * ancestry)).astype(float)
    counts[random.random(counts.shape) < 0.02] = np.nan
    if kind == "log-normal":
        traits = [Trait(f"y{n}", ancestry + random.lognormal(size=400)) for n in range(1000)]
    else:
        traits = null_traits(random, 1000, special.expit(ancestry - 3 * (kind == "few cases")))
    table = p_values(Cohort(ArrayGenotypes(counts)), traits, [ancestry], ["P_MAXT"], test="score", permutations=99)
    rate = (table.group_by("trait").min()["P_MAXT"] <= 0.05).mean()
    print(f"\nmax-T, {kind}, confounded: family-wise rate {rate:.3f} at 0.05")
    assert 0.025 < rate < 0.071

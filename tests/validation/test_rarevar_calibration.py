"""Each set test under the null, on real genotypes."""

import numpy as np
import polars as pl
import pytest
from scipy import special

from genoscan.analyses.rarevar import SetMethod, associate_sets
from genoscan.data.traits import Covariate, Trait
from tests.analyses.test_rarevar import STANDARD
from tests.real_sets import is_african, lct_region, pharmacogenes, windows
from tests.reference.test_rarevar_reference import compare_with_r_skat

TESTS = 100_000
LEVEL = 1e-3


@pytest.fixture(scope="module")
def regions(genotypes):
    cohorts = [lct_region(genotypes), pharmacogenes(genotypes)[0]]
    return [(cohort, windows(cohort, [10, 25, 50, 100]), is_african(genotypes, cohort)) for cohort in cohorts]


def null_trait(random, kind, liability):
    if kind in ("normal", "log-normal"):
        noise = random.normal(size=len(liability))
        return Trait(kind, liability + (noise if kind == "normal" else np.exp(noise)))
    if kind.endswith(" cases"):
        chances, is_case = np.exp(liability), np.zeros(len(liability), bool)
        is_case[random.choice(len(is_case), int(kind.split()[0]), replace=False, p=chances / chances.sum())] = True
        return Trait(kind, is_case, binary=True)
    log_odds = liability - np.log(int(kind.removeprefix("1:")))
    return Trait(kind, random.random(len(liability)) < special.expit(log_odds), binary=True)


@pytest.mark.parametrize("kind", ["1:1", "1:50", "10 cases", "5 cases", "normal", "log-normal"])
def test_null_rejection(regions, kind):
    """Every other trait depends on ancestry and a continuous covariate, and is adjusted for both."""
    random, tables, draws = np.random.default_rng(1), [], 0
    while sum(table.height for table in tables) < TESTS * len(STANDARD):
        draws += 1
        for cohort, every_set, african in regions:
            # Neighbouring windows reject together, so many traits each get a few.
            sets = [every_set[at] for at in np.sort(random.choice(len(every_set), 60, replace=False))]
            columns = [african - african.mean(), random.normal(size=len(african))][: 2 * (draws % 2)]
            trait = null_trait(random, kind, sum(columns, np.zeros(len(african))) / 2)
            covariates = [Covariate(str(n), column) for n, column in enumerate(columns)]
            parts = associate_sets(cohort, trait, sets, covariates=covariates, method=SetMethod(tests=STANDARD))
            tables += [part.tests.select("TEST", "P", "P_NOMINAL").drop_nulls("P_NOMINAL") for part in parts]
    ratio = (pl.col("P", "P_NOMINAL") <= LEVEL).mean() / LEVEL
    rates = pl.concat(tables).group_by("TEST", maintain_order=True).agg(pl.len(), ratio)
    print(f"\n{kind}: rejections at {LEVEL} over the nominal rate\n{rates}")
    assert rates["P"].max() <= 2
    assert rates["P"].min() >= (0.5 if kind in ("1:1", "normal") else 0)


def test_every_real_gene_matches_r_skat(genotypes, tmp_path):
    compare_with_r_skat(genotypes, tmp_path, 25)

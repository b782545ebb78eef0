"""The size of the forward U-test and of its replication, on data sets like those of its power study."""

import numpy as np
import pytest
from scipy import special

from genoscan.analyses.epistasis.forward import replicate_model
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Covariate, Trait
from tests.validation.test_forward_power import (
    DATA_SETS,
    FEWER_PERMUTATIONS,
    ONE_THREAD,
    SAMPLES,
    SNPS,
    TWO,
    analyse,
    genotypes,
)


def assert_size(name, p):
    rate = np.mean(np.array(p) <= 0.05)
    print(f"\n{name}: rejects {rate:.3f} of {len(p):,} null data sets at 0.05")
    assert rate == pytest.approx(0.05, abs=2.58 * np.sqrt(0.05 * 0.95 / len(p)))


def null_trait(kind, random, shift=0.0):
    if kind == "normal":
        return Trait("y", shift + random.normal(size=SAMPLES))
    if kind == "binary":
        return Trait("y", random.random(SAMPLES) < special.expit(shift - 1.5 + np.zeros(SAMPLES)), True)
    return Trait("y", shift + random.choice(4, SAMPLES, p=[0.7, 0.2, 0.07, 0.03]))


@pytest.mark.parametrize("paper", [False, True], ids=["default", "paper"])
@pytest.mark.parametrize("kind", ["normal", "ordinal"])
def test_size(kind, paper):
    random = np.random.default_rng(1)
    settings = {"paper": True, "permutations": 19} if paper else {}
    p = [analyse(genotypes(random), null_trait(kind, random), seed, **settings)[0] for seed in range(DATA_SETS)]
    assert_size(f"{kind} trait, {'--paper' if paper else 'default'}", p)


@pytest.mark.parametrize("kind", ["ordinal", "binary"])
def test_size_with_a_confounder_and_missing_calls(kind):
    random, p = np.random.default_rng(2), []
    for seed in range(DATA_SETS):
        ancestry = random.random(SAMPLES)
        counts = np.where(random.random((SNPS, SAMPLES)) < ancestry, genotypes(random), genotypes(random))
        counts[random.random(counts.shape) < 0.05 * ancestry] = -1
        trait = null_trait(kind, random, 2 * ancestry)
        p.append(analyse(counts, trait, seed, [Covariate("ancestry", ancestry)], permutations=FEWER_PERMUTATIONS)[0])
    assert_size(f"{kind} trait, confounded", p)


@pytest.mark.parametrize("kind", ["normal", "ordinal", "binary"])
def test_size_of_replication(kind):
    """P_INTERACTION is tried on additive effects of two SNPs in LD."""
    random, tests = np.random.default_rng(3), []
    counts = genotypes(random, TWO)
    _, model = analyse(counts, Trait("y", 1.0 * (counts[:2] > 0).sum(axis=0)), 1, permutations=0, max_steps=2)
    assert {split.position for split in model.splits} == {1, 2}
    for seed in range(DATA_SETS):
        counts = genotypes(random, TWO)
        counts[1] = np.where(random.random(SAMPLES) < 0.4, counts[0], counts[1])
        cohort, options = Cohort(ArrayGenotypes(counts)), {"ids_reused": True, "seed": seed, "runtime": ONE_THREAD}
        null = replicate_model(model, cohort, null_trait(kind, random), permutations=19, **options).test
        additive = null_trait(kind, random, 0.5 * counts[:2].sum(axis=0))
        joint = replicate_model(model, cohort, additive, permutations=0, **options).test
        tests.append((null["P"].item(), null["P_NOMINAL"].item(), joint["P_INTERACTION"].item()))
    p, nominal, interaction = np.transpose(tests)
    assert_size(f"{kind} trait, replication P", p)
    assert_size(f"{kind} trait, replication P_NOMINAL", nominal)
    print(f"{kind} trait, P_INTERACTION: rejects {np.mean(interaction <= 0.05):.3f}")
    assert np.mean(interaction <= 0.05) < 0.068

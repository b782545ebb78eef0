"""The size and power of the aggregating U-test, on real genotypes."""

import numpy as np
import pytest
from scipy import special

from genoscan.analyses.rarevar.carriers import CarrierReader
from genoscan.data.cohort import Cohort
from genoscan.io.genes import read_genes
from genoscan.io.vcf import VcfFile
from tests.analyses.test_aggregating import make_test

SAMPLES = 2504
# With these, P <= 0.001 has a probability of exactly 0.001 when no statistics tie.
PERMUTATIONS = 999


def read(path):
    cohort = Cohort(VcfFile(path, build="none"))
    indices = np.flatnonzero(cohort.variant_mask)
    return cohort.variants(indices), CarrierReader(cohort, np.ones(SAMPLES, bool))(indices)


@pytest.fixture(scope="module")
def real(genotypes):
    """Rare and common variants of runs of 40 records in each gene and across the LCT region, and an ancestry axis."""
    variants, genes = read(genotypes / "1kg-pharmacogenes/pgx25.GRCh37.vcf.gz")
    located = read_genes(genotypes / "1kg-pharmacogenes/pgx25.hg19.refFlat.txt").locate(variants)
    rows = [part["row"].to_numpy() for part in located.partition_by("GENE", maintain_order=True)]
    runs = [genes.take(gene[at : at + 40].copy()) for gene in rows for at in range(0, min(len(gene), 200), 40)]
    _, lct = read(genotypes / "1kg-lct-region/lct.vcf.gz")
    runs += [lct.take(np.arange(at, at + 40)) for at in range(0, len(lct) - 40, 40)]
    sets = [tuple(run.take(np.flatnonzero(kind(0.01))) for kind in (run.rare, run.common)) for run in runs]
    common = genes.take(np.flatnonzero(genes.common(0.05))[::10].copy()).carried.dense(SAMPLES)
    common -= common.mean(axis=1, keepdims=True)
    ancestry = np.linalg.eigh(common @ common.T)[1][:, -1] @ common
    return [pair for pair in sets if len(pair[0])], ancestry / ancestry.std()


def null_trait(kind, shift, random):
    if kind == "normal":
        return shift + random.normal(size=SAMPLES)
    cases = SAMPLES // 2 if kind == "balanced" else SAMPLES // 51
    return 1.0 * ((shift + random.logistic(size=SAMPLES)).argsort().argsort() >= SAMPLES - cases)


def null_p(sets, ancestry, kind, adjusted, tests, permutations=PERMUTATIONS):
    """Each trait meets a few sets only, since neighbours share their carriers."""
    random, p = np.random.default_rng([1, adjusted]), []
    for seed in range(tests // 25):
        trait = null_trait(kind, 0.5 * adjusted * ancestry, random)
        test = make_test(trait, [ancestry] * adjusted, binary=kind != "normal", seed=seed, permutations=permutations)
        p += [test(*sets[n]).log_p for n in random.choice(len(sets), 25, replace=False)]
    return np.exp(p)


def rate(p, level):
    return np.mean(p <= level * (1 + 1e-9)) / level


@pytest.mark.parametrize("kind", ["normal", "balanced", "1:50"])
def test_size_on_rare_variants(real, kind):
    sets, ancestry = real
    sets = [(rare, common.take(np.arange(0))) for rare, common in sets]
    halves = [null_p(sets, ancestry, kind, adjusted, 50_000) for adjusted in (False, True)]
    for name, p in zip(["plain", "adjusted", "together"], [*halves, np.concatenate(halves)], strict=True):
        print(f"\n{kind}, {name}, {len(p):,} tests: {rate(p, 1e-3):.2f} x 0.001, {rate(p, 0.05):.2f} x 0.05", end="")
        assert (0 if kind == "1:50" else 0.5) <= rate(p, 1e-3) <= 2
        assert rate(p, 0.05) <= 1.1


@pytest.mark.parametrize("kind", ["normal", "balanced", "1:50"])
def test_size_with_common_variants(real, kind):
    sets, ancestry = real
    for adjusted in (False, True):
        p = null_p([pair for pair in sets if len(pair[1])], ancestry, kind, adjusted, 1500, permutations=199)
        print(
            f"\n{kind}, {adjusted=}, {len(p):,} tests: {rate(p, 0.01):.2f} x 0.01, {rate(p, 0.05):.2f} x 0.05", end=""
        )
        assert (0 if kind == "1:50" else 0.67) <= rate(p, 0.05) <= 1.33
        assert rate(p, 0.01) <= 2


@pytest.mark.parametrize("signs", [(1, 1, 1, 1), (1, 1, -1, -1)], ids=["same", "mixed"])
def test_beats_collapsing_everything(real, signs):
    """Four of 20 variants shift their carriers by one SD."""
    sets, random, found = [pair for pair in real[0] if len(pair[0]) >= 20], np.random.default_rng(2), []
    for seed in range(1000):
        rare, common = sets[random.integers(len(sets))]
        rare = rare.take(np.arange(20))
        carries = rare.carried.dense(SAMPLES) > 0
        trait = np.array(signs) @ carries[random.choice(20, 4, replace=False)] + random.normal(size=SAMPLES)
        outcome = make_test(trait, seed=seed, permutations=399)(rare, common.take(np.arange(0)))
        z = np.corrcoef(carries.any(axis=0), trait)[0, 1] * np.sqrt(SAMPLES)
        found.append([np.exp(outcome.log_p) <= 0.05 + 1e-9, 2 * special.ndtr(-abs(z)) <= 0.05])
    aggregating, collapsing = np.mean(found, axis=0)
    print(f"\nsigns {signs}: power at 0.05 is {aggregating:.3f}, against {collapsing:.3f} by collapsing", end="")
    assert aggregating > collapsing + 0.05

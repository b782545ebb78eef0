"""The forward U-test's power and selection in the simulations of Li (2012), Table 4.2.

Each data set has 1,000 samples and ten SNPs in Hardy-Weinberg equilibrium, the causal ones first.
"""

from typing import NamedTuple

import numpy as np
import pytest

from genoscan.analyses.epistasis.forward import Settings, forward_u_test
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Trait
from genoscan.runtime.executor import Runtime

SAMPLES, SNPS, DATA_SETS, PERMUTATIONS = 1000, 10, 1000, 99
# Permutations take most of the time, so power is measured on fewer data sets, as are the rows with no limit.
FEWER_DATA_SETS, FEWER_PERMUTATIONS = 250, 39
ONE_THREAD = Runtime(threads=1)
LOW, MIDDLE, HIGH = (1, 1.1, 1.2), (1, 1.2, 1.3), (1, 1.3, 1.4)


def multiply(effects):
    return np.prod(effects, axis=0)


def add(effects):
    return 1 + np.sum(np.subtract(effects, 1), axis=0)


def threshold(effects):
    return np.min(effects, axis=0)


def nested(within, between):
    return lambda effects: between([within(effects[:2]), within(effects[2:])])


class Row(NamedTuple):
    combine: object
    frequencies: tuple
    means: tuple  # of each causal SNP's genotypes
    paper: tuple  # power, sensitivity, specificity


TWO, THREE, FOUR = (0.4, 0.3), (0.4, 0.5, 0.3), (0.4, 0.3, 0.3, 0.4)
LIMITED = {
    "multiplicative-1": Row(multiply, TWO, (LOW, HIGH), (0.947, 0.564, 0.968)),
    "multiplicative-2": Row(multiply, TWO, (MIDDLE, MIDDLE), (0.878, 0.794, 0.970)),
    "multiplicative-3": Row(multiply, TWO, (LOW, MIDDLE), (0.623, 0.589, 0.961)),
    "additive-1": Row(add, TWO, (HIGH, HIGH), (0.991, 0.915, 0.978)),
    "additive-2": Row(add, TWO, (MIDDLE, MIDDLE), (0.762, 0.749, 0.964)),
    "additive-3": Row(add, TWO, (LOW, MIDDLE), (0.474, 0.562, 0.954)),
}
REPORTED = {
    "threshold-1": Row(threshold, (0.4, 0.4), [(1, 1.5, 1.5)] * 2, (0.808, 0.609, 0.984)),
    "threshold-2": Row(threshold, (0.5, 0.5), [(1, 1.3, 1.3)] * 2, (0.412, 0.554, 0.972)),
    "three-multiplicative": Row(multiply, THREE, (LOW, LOW, LOW), (0.612, 0.408, 0.960)),
    "three-additive": Row(add, THREE, (LOW, (1, 1.2, 1.2), MIDDLE), (0.672, 0.454, 0.967)),
    "four-multiplicative": Row(nested(multiply, add), FOUR, (LOW, MIDDLE, MIDDLE, LOW), (0.871, 0.474, 0.978)),
    "four-additive": Row(nested(add, multiply), FOUR, (LOW, MIDDLE, (1, 1.1, 1.3), LOW), (0.838, 0.423, 0.976)),
}


def genotypes(random, causal=()):
    frequencies = np.append(causal, random.uniform(0.1, 0.9, SNPS - len(causal)))
    return (random.random((2, SNPS, SAMPLES)) < frequencies[:, None]).sum(axis=0)


def analyse(counts, trait, seed, covariates=(), **settings):
    settings = Settings(**{"permutations": PERMUTATIONS, "seed": seed} | settings)
    cohort = Cohort(ArrayGenotypes(counts))
    tables, model = forward_u_test(cohort, trait, covariates=covariates, settings=settings, runtime=ONE_THREAD)
    return tables.test["P"].item(), model


def simulate_row(name, row, data_sets):
    """Power, sensitivity and specificity, with the paper's settings and with the defaults."""
    random, causal = np.random.default_rng(list(name.encode())), len(row.means)
    results = np.full((data_sets, 2, 3), np.nan)
    for seed in range(data_sets):
        counts = genotypes(random, row.frequencies)
        mean = row.combine([np.take(means, counts[snp]) for snp, means in enumerate(row.means)])
        trait, tested = Trait("y", mean + random.normal(size=SAMPLES)), seed < FEWER_DATA_SETS
        runs = [{"paper": True, "permutations": FEWER_PERMUTATIONS * tested}, *[{}] * tested]
        for run, settings in enumerate(runs):
            p, model = analyse(counts, trait, seed, **settings)
            chosen = np.isin(np.arange(1, SNPS + 1), [split.position for split in model.splits])
            results[seed, run] = p <= 0.05 if tested else np.nan, chosen[:causal].mean(), 1 - chosen[causal:].mean()
    as_paper, default = np.nanmean(results, axis=0)
    figures = (" ".join(f"{value:.3f}" for value in values) for values in (row.paper, as_paper, default))
    print("\n{}, power sensitivity specificity: paper {} | --paper {} | default {}".format(name, *figures))
    return as_paper, default


@pytest.mark.parametrize("name", LIMITED)
def test_two_locus_rows(name):
    as_paper, default = simulate_row(name, LIMITED[name], DATA_SETS)
    power, *selection = LIMITED[name].paper
    assert as_paper[1:] == pytest.approx(selection, abs=0.05)
    assert default[0] >= power - 2 * np.sqrt(power * (1 - power) / DATA_SETS)


@pytest.mark.parametrize("name", REPORTED)
def test_other_rows(name):
    as_paper, default = simulate_row(name, REPORTED[name], FEWER_DATA_SETS)
    assert as_paper[2] > 0.9 and default[0] > 0.3

"""Two-stage selection: what it recovers, and how often its validation errs."""

import numpy as np
import pytest

from genoscan.analyses.epistasis.select import Validator, select_terms
from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.lasso import Lasso, LassoDesign, standardise
from genoscan.stats.lasso_permutation import permutation_penalty
from tests.analyses.test_select import GENES, changed, model_of, planted

ONE_THREAD = Runtime(threads=1)


@pytest.mark.parametrize(("kind", "covariates"), [("binary", 0), ("binary", 10), ("log-normal", 10)])
def test_null_traits_select_a_twentieth_of_a_term(kind, covariates):
    """200 samples and 60 linked variants, some rare. The covariates affect both genotypes and trait."""
    sizes = []
    for seed in range(600):
        random = np.random.default_rng([seed, covariates, len(kind)])
        fixed = random.normal(size=(covariates, 200))
        ancestry = fixed[:2].sum(axis=0)
        liability = 0.8 * np.repeat(random.normal(size=(2, 12, 200)), 5, axis=1) + 0.6 * random.normal(
            size=(2, 60, 200)
        )
        columns = 1.0 * (liability + 0.3 * ancestry > random.uniform(0, 2.2, (60, 1))).sum(axis=0)
        standardise(columns)
        binary = kind == "binary"
        outcome = 1.0 * (0.5 * ancestry + random.logistic(size=200) > 0.5)
        outcome = outcome if binary else ancestry + random.lognormal(size=200)
        design = LassoDesign(columns, orthonormal_basis({str(n): row for n, row in enumerate(fixed)}, 200), binary)
        null = permutation_penalty(design, outcome, permutations=119, false_terms=0.05, seed=seed, runtime=ONE_THREAD)
        sizes.append(Lasso(design, outcome).solve(null.penalty).size)
    error = np.std(sizes) / np.sqrt(len(sizes))
    print(f"\n{kind}, {covariates} covariates: {np.mean(sizes):.3f} terms (SE {error:.3f}) in {len(sizes)} null traits")
    assert np.mean(sizes) == pytest.approx(0.05, abs=0.03)


def test_a_null_cohort_seldom_validates_a_true_selection():
    screening = model_of(planted(0))
    selection = select_terms(screening, genes=GENES)
    terms, pairs = [], []
    for seed in range(1, 201):
        data = planted(seed, samples=400)
        null = model_of(changed(data, values=np.random.default_rng(seed).permutation(data.values)))
        found = Validator(screening, null, genes=GENES)(selection, permutations=199, seed=seed, runtime=ONE_THREAD)
        terms.append(found.variants.height)
        pairs.append(found.pairs["P_ADJ"].min() <= 0.05)
    print(f"\n200 null cohorts: {np.mean(terms):.3f} terms on average; {np.mean(pairs):.3f} have a significant pair")
    assert np.mean(terms) < 0.1
    assert np.mean(pairs) < 0.1


@pytest.mark.parametrize(("binary", "adjusted"), [(True, False), (True, True), (False, True)])
def test_each_kind_of_effect_is_recovered(binary, adjusted):
    found = []
    for seed in range(20):
        selected = select_terms(model_of(planted(seed, binary, adjusted)), runtime=ONE_THREAD).selected
        rows = selected.select("ID1", "ID2", "SOURCE").rows()
        wanted = [("v3", None, "marginal"), ("v22", None, "conditional"), ("v41", "v91", "interaction")]
        found.append([term in rows for term in wanted])
    counts = np.sum(found, axis=0)
    print(f"\nbinary {binary}, adjusted {adjusted}: marginal, conditional and interaction found in {counts} of 20")
    assert counts.min() >= 17

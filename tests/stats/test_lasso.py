import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special

from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.lasso import Lasso, LassoDesign, lasso_path, standardise
from genoscan.stats.lasso_permutation import permutation_penalty
from genoscan.stats.permutation import NullTraits, Replicates


def problem(seed, binary, samples=200, terms=40, covariates=2):
    """Each column is the one before it with a few calls changed, down to a single one."""
    random = np.random.default_rng(seed)
    columns = random.binomial(2, 0.3, (terms, samples)).astype(float)
    for row in range(1, terms):
        changed = random.choice(samples, random.choice([1, 5, samples]), replace=False)
        fresh = (columns[row - 1, changed] + random.integers(1, 3, len(changed))) % 3
        columns[row] = columns[row - 1]
        columns[row, changed] = fresh
    standardise(columns)
    fixed = random.normal(size=(covariates, samples))
    signal = 0.7 * columns[3] - 0.5 * columns[-2] + 0.3 * fixed.sum(axis=0)
    outcome = 1.0 * (signal + random.logistic(size=samples) > 0) if binary else signal + random.normal(size=samples)
    basis = orthonormal_basis({str(n): row for n, row in enumerate(fixed)}, samples)
    return LassoDesign(columns, basis, binary), outcome


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("seed", "samples", "terms"), [(1, 200, 40), (2, 60, 150), (3, 500, 25)])
def test_the_path_is_optimal_and_its_bic_is_right(seed, samples, terms, binary):
    design, outcome = problem(seed, binary, samples, terms)
    points = list(lasso_path(design, outcome))
    assert not points[0].beta.any()
    assert points[1].beta.any()
    family = sm.families.Binomial() if binary else sm.families.Gaussian()
    for point in [*points[::9], points[-1]]:
        fit = sm.GLM(outcome, design.basis.vectors.T, family, offset=point.beta @ design.columns).fit(tol=1e-12)
        score, active = design.columns @ fit.resid_response / samples, point.beta != 0
        assert np.abs(score).max() <= point.penalty + 1e-8
        np.testing.assert_allclose(score[active], point.penalty * np.sign(point.beta[active]), atol=1e-8)
        misfit = fit.deviance if binary else samples * np.log(fit.deviance / samples)
        assert point.bic == pytest.approx(misfit + active.sum() * np.log(samples), abs=1e-5)


def test_a_site_with_no_cases_is_as_if_left_out():
    design, outcome = problem(4, True, covariates=0)
    site = np.arange(200) < 20
    outcome[site] = 0
    whole = LassoDesign(design.columns, orthonormal_basis({"site": 1.0 * site}, 200), True)
    rest = LassoDesign(design.columns[:, ~site], orthonormal_basis({}, 180), True)
    expected = Lasso(rest, outcome[~site]).solve(0.03 / 0.9).beta
    assert expected.any()
    np.testing.assert_allclose(Lasso(whole, outcome).solve(0.03).beta, expected, atol=1e-6)


def test_a_column_that_separates_has_a_finite_path():
    design, _ = problem(5, True)
    points = list(lasso_path(design, 1.0 * (design.columns[0] > 0)))
    assert special.expit(points[-1].beta[0]) > 0.99
    assert np.isfinite([point.bic for point in points]).all()


def test_the_units_of_a_trait_do_not_matter():
    design, outcome = problem(6, False)
    expected = Lasso(design, outcome).solve(0.05).beta
    for scale in (1e-9, 1e9):
        found = Lasso(design, scale * (outcome + 100)).solve(0.05 * scale).beta
        np.testing.assert_allclose(found / scale, expected, atol=1e-7)


@pytest.mark.parametrize(("binary", "covariates"), [(False, 0), (False, 3), (True, 0), (True, 3)])
def test_the_permutation_penalty_equals_fitting_every_replicate(binary, covariates):
    design, outcome = problem(7, binary, covariates=covariates)
    settings = {"permutations": 199, "false_terms": 0.2, "seed": 3}
    found = permutation_penalty(design, outcome, **settings, runtime=Runtime(threads=1))
    assert found == permutation_penalty(design, outcome, **settings, runtime=Runtime(threads=3))
    traits = NullTraits(outcome, binary=binary, seed=3, basis=design.basis).draw(Replicates(0, 199))
    length = np.linalg.norm(Lasso(design, outcome).residual)

    def total(penalty):
        fits = [Lasso(design, trait) for trait in traits]
        return sum(fit.solve(penalty * np.linalg.norm(fit.residual) / length).size for fit in fits)

    assert total(found.penalty) == round(199 * found.mean_size) < 40 <= total(found.penalty * 0.9998)

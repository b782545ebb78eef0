import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special

from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.permutation import NullTraits, Replicates, permutation_p, replicate_units


def confounded(rng, samples, binary):
    covariate = rng.normal(size=samples)
    noise = rng.logistic(size=samples)
    values = 1.0 * (1.5 * covariate + noise > 0) if binary else 1.5 * covariate + noise
    return values, covariate, orthonormal_basis({"x": covariate}, samples)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("adjusted", [False, True])
def test_draws_depend_only_on_the_seed_and_the_replicate(binary, adjusted):
    values, _, basis = confounded(np.random.default_rng(1), 60, binary)
    null, other = (NullTraits(values, binary=binary, seed=seed, basis=basis if adjusted else None) for seed in (5, 6))
    whole = null.draw(Replicates(0, 23))
    parts = Runtime(threads=3).map(null.draw, replicate_units(23, 4), label="", total=23, unit_memory=0)
    np.testing.assert_array_equal(np.concatenate(list(parts)), whole)
    assert len(np.unique(np.concatenate([whole, other.draw(Replicates(0, 23))]), axis=0)) == 46


def test_permutations_are_uniform_within_strata():
    strata = np.array([7, 2, 7, 2, 7])
    draws = NullTraits(np.arange(5.0), binary=False, seed=1, strata=strata).draw(Replicates(0, 2400)).astype(int)
    assert (strata[draws] == strata).all() and (np.sort(draws) == np.arange(5)).all()
    counts = np.unique(draws, axis=0, return_counts=True)[1]
    assert len(counts) == 12
    assert special.chdtrc(11, ((counts - 200) ** 2 / 200).sum()) > 0.001


def test_an_intercept_alone_keeps_the_number_of_cases():
    values = 1.0 * (np.arange(30) < 4)
    draws = NullTraits(values, binary=True, seed=1, basis=orthonormal_basis({}, 30)).draw(Replicates(0, 20))
    assert (np.sort(draws) == np.sort(values)).all()


def test_a_quantitative_trait_keeps_its_fit_and_permutes_its_residuals():
    values, covariate, basis = confounded(np.random.default_rng(2), 50, binary=False)
    fit = sm.OLS(values, sm.add_constant(covariate)).fit()
    for draw in NullTraits(values, binary=False, seed=1, basis=basis).draw(Replicates(0, 5)):
        np.testing.assert_allclose(np.sort(draw - fit.fittedvalues), np.sort(fit.resid), atol=1e-10)


def test_a_binary_trait_is_drawn_from_its_fitted_risks():
    values, covariate, basis = confounded(np.random.default_rng(3), 80, binary=True)
    risk = sm.Logit(values, sm.add_constant(covariate)).fit(disp=0).predict()
    share = NullTraits(values, binary=True, seed=1, basis=basis).draw(Replicates(0, 3000)).mean(axis=0)
    assert np.abs((share - risk) / np.sqrt(risk * (1 - risk) / 3000)).max() < 4


def test_every_draw_has_cases_and_controls():
    basis = orthonormal_basis({"x": np.arange(9.0)}, 9)
    cases = NullTraits(1.0 * (np.arange(9) == 4), binary=True, seed=1, basis=basis).draw(Replicates(0, 100)).sum(axis=1)
    assert 0 < cases.min() < cases.max() < 9


def test_p_values_count_ties_and_keep_nan():
    permuted = np.array([0.3, -2.0, np.nan, 5.0, np.inf, 0.0])
    p = permutation_p([0.1 + 0.2, 0.31, np.nan, np.inf, -2.0, 0.0, -np.inf], permuted)
    np.testing.assert_allclose(7 * p, [4, 3, np.nan, 2, 6, 5, 6])
    assert permutation_p(9.0, np.arange(4.0)) == 0.2


@pytest.mark.parametrize("binary", [False, True])
def test_the_test_has_its_size_under_confounding(binary):
    rng = np.random.default_rng(4)
    p = []
    for seed in range(300):
        values, covariate, basis = confounded(rng, 100, binary)
        exposure = basis.residuals(covariate + rng.normal(size=100))
        draws = NullTraits(values, binary=binary, seed=seed, basis=basis).draw(Replicates(0, 19))
        p.append(permutation_p(abs(values @ exposure), np.abs(draws @ exposure)))
    assert np.mean(np.array(p) <= 0.2) == pytest.approx(0.2, abs=0.07)

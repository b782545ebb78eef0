import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from genoscan.stats.empirical_bayes import fit_prior, inverse_trigamma
from genoscan.stats.false_discovery import benjamini_hochberg


@given(st.floats(-14, 8))
def test_inverse_trigamma(exponent):
    assert special.polygamma(1, inverse_trigamma(10**exponent)) == pytest.approx(10**exponent, rel=1e-9)


def test_prior_recovers_a_trend_from_unequal_degrees_of_freedom():
    random = np.random.default_rng(1)
    freedom, covariate = random.choice([0.0, 3, 5, 9], 40_000), random.uniform(0, 2, 40_000)
    true = np.exp(covariate) * 6 / random.chisquare(6, 40_000)
    variances = np.where(freedom > 0, true * random.gamma(freedom / 2, 2) / np.maximum(freedom, 1), np.nan)
    prior = fit_prior(variances, freedom, covariate=covariate)
    assert prior.freedom[0] == pytest.approx(6, rel=0.1)
    np.testing.assert_allclose(prior.scale, np.exp(covariate), rtol=0.06)
    expected = (np.nan_to_num(variances) * freedom + prior.scale * prior.freedom) / (freedom + prior.freedom)
    np.testing.assert_allclose(prior.moderate(variances, freedom), expected)


def test_equal_variances_are_pooled_and_a_lone_one_is_left_alone():
    variances, freedom = np.array([1.9, 2.0, 2.1]), np.full(3, 4.0)
    np.testing.assert_allclose(fit_prior(variances, freedom).moderate(variances, freedom), 2)
    assert fit_prior(variances[:1], freedom[:1]).moderate(variances[:1], freedom[:1]) == 1.9


@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=30))
def test_benjamini_hochberg_follows_its_definition(values):
    p = np.array(values)
    known = p[~np.isnan(p)]
    expected = [min((q * len(known) / (known <= q).sum() for q in known if q >= one), default=np.nan) for one in p]
    np.testing.assert_allclose(benjamini_hochberg(p), expected, atol=1e-300)

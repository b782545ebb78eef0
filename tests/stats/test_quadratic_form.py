import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genoscan.stats.cauchy import cauchy_log_p
from genoscan.stats.quadratic_form import RHO, _spectra, best_mixture, mixture_log_p


def paired_log_p(weights, value):
    """With each weight taken twice the sum is of exponentials, whose tail is a finite series."""
    with mpmath.workdps(400):
        own = [mpmath.mpf(weight) for weight in weights]
        terms = (mpmath.exp(-value / (2 * a)) * mpmath.fprod(a / (a - b) for b in own if b is not a) for a in own)
        return float(mpmath.log(mpmath.fsum(terms)))


@pytest.mark.parametrize("freedom", [1, 2, 7, 300, 4000])
def test_equal_weights_give_the_chi_square(freedom):
    p = np.array([1 - 1e-9, 0.999, 0.6, 0.5, 0.3, 1e-3, 1e-30, 1e-250])
    values = 3.0 * stats.chi2.isf(p, freedom)
    assert mixture_log_p(np.full(freedom, 3.0), values) == pytest.approx(np.log(p), abs=1e-7)


@given(st.integers(0, 10_000), st.integers(1, 30), st.floats(0.1, 5), st.floats(-4, 8))
def test_any_weights_match_a_high_precision_series(seed, count, spread, log_ratio):
    weights = np.sort(np.random.default_rng(seed).lognormal(0, spread, count))
    value = 2 * weights.sum() * np.exp(log_ratio)
    found = mixture_log_p(np.repeat(weights, 2), np.array([value]))[0]
    assert found == pytest.approx(paired_log_p(weights, value), rel=1e-8, abs=1e-6)


def test_the_best_mixture_is_uniform_under_the_null():
    random = np.random.default_rng(1)
    root = random.normal(size=(8, 8)) * random.lognormal(size=(8, 1))
    p = np.exp([best_mixture(root @ random.normal(size=8), root @ root.T)[0] for _ in range(1500)])
    assert np.mean(p < 0.05) == pytest.approx(0.05, abs=0.015)
    assert np.mean(p < 0.3) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("log_p", [-0.5, -10.0, -34.0, -36.0, -2000.0])
def test_cauchy_combination_of_equal_p_values_is_that_value(log_p):
    assert cauchy_log_p(np.full(3, log_p), np.array([1.0, 2, 5])) == pytest.approx(log_p)


def test_a_p_value_of_one_does_not_hide_evidence():
    assert np.exp(cauchy_log_p(np.log([1e-9, 1.0]), np.ones(2))) == pytest.approx(2e-9, rel=1e-3)


def test_a_tiny_p_value_with_next_to_no_weight_changes_nothing():
    expected = stats.cauchy.sf(stats.cauchy.isf([0.3, 0.9]).mean())
    assert np.exp(cauchy_log_p(np.log([1e-16, 0.3, 0.9]), np.array([1e-25, 1, 1]))) == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-50, 1e50])
def test_the_best_mixture_ignores_the_scale_of_the_weights(unit):
    scores, covariance = np.array([2.0, 3.0, -1.0]), np.eye(3) + 0.2
    assert best_mixture(scores * unit, covariance * unit**2) == pytest.approx(best_mixture(scores, covariance))


@given(st.integers(0, 10_000), st.integers(2, 70), st.sampled_from(["dense", "low rank", "equal", "graded", "blocks"]))
def test_one_reduction_gives_the_spectrum_of_every_form(seed, count, kind):
    random = np.random.default_rng(seed)
    root = {
        "dense": random.normal(size=(count, count)),
        "low rank": random.uniform(size=(count, 2)),
        "equal": np.diag(random.choice([1.0, 1.0, 2.0], count)),
        "graded": random.normal(size=(count, count)) * random.lognormal(0, 8, (count, 1)),
        "blocks": np.eye(count)[random.integers(count, size=count)],
    }[kind]
    root /= np.linalg.norm(root)
    total = root.sum(axis=0)
    spectra, remainder = _spectra(root @ root.T)
    for rho, found in zip(RHO, spectra, strict=True):
        mixed = np.linalg.cholesky((1 - rho) * np.eye(count) + rho).T @ root
        assert found == pytest.approx(np.linalg.eigvalsh(mixed @ mixed.T), abs=1e-12)
    rest = root - np.outer(root @ total, total / (total @ total))
    assert remainder == pytest.approx(np.linalg.eigvalsh(rest @ rest.T), abs=1e-10)

import numpy as np
import pytest

from genoscan.stats.mixture import MixturePrior, Mixtures, fit_mixtures

START = Mixtures(np.array([[0.3, 0.3, 0.4]]), np.array([[-1.0, 0.0, 1.0]]), np.array([[0.05, 0.04, 0.06]]))
WEAK = MixturePrior(variance=0.05, variance_weight=1e-3)


def clusters(rows, size):
    generator = np.random.default_rng(1)
    return generator.integers(-1, 2, (rows, size)) + generator.normal(0.2, 0.2, (rows, size))


def joint_densities(values, shares, means, variances):
    return shares * np.exp(-((values[:, None] - means) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)


def test_steps_follow_the_conjugate_updates():
    values = clusters(3, 41)
    values[1, ::5] = np.nan
    prior = MixturePrior(variance=START.variances, variance_weight=6, centre=START.means, centre_weight=0.1)
    fitted, likelihoods = fit_mixtures(values, START, prior, steps=4, tolerance=0)
    for row, present in enumerate(~np.isnan(values)):
        x, shares, means, variances = values[row, present], START.proportions[0], START.means[0], START.variances[0]
        for _ in range(4):
            r = joint_densities(x, shares, means, variances)
            r /= r.sum(axis=1, keepdims=True)
            n = r.sum(axis=0)
            average = x @ r / n
            squares = (r * (x[:, None] - average) ** 2).sum(axis=0) + 0.1 * n / (0.1 + n) * (
                average - START.means[0]
            ) ** 2
            shares, means = n / n.sum(), (n * average + 0.1 * START.means[0]) / (n + 0.1)
            variances = (6 * START.variances[0] + squares) / (6 + n)
        found = [fitted.proportions[row], fitted.means[row], fitted.variances[row]]
        np.testing.assert_allclose(found, [shares, means, variances], rtol=1e-10)
        joint = joint_densities(x, shares, means, variances)
        assert likelihoods[row] == pytest.approx(np.log(joint.sum(axis=1)).sum())
        np.testing.assert_allclose(fitted.posteriors(values)[row][:, present], joint.T / joint.sum(axis=1))


def test_counts_stand_for_repeated_values():
    values, counts = clusters(1, 30), np.arange(30) % 4
    counted, first = fit_mixtures(values, START, WEAK, counts=counts)
    repeated, second = fit_mixtures(values.repeat(counts, axis=1), START, WEAK)
    np.testing.assert_allclose([*counted.means[0], *first], [*repeated.means[0], *second])


def test_absent_components_empty_rows_and_limited_shifts():
    values = clusters(2, 200)
    values[1] = np.nan
    start = Mixtures(np.array([[0.5, 0.0, 0.5]]), START.means, START.variances)
    prior = MixturePrior(variance=0.05, variance_weight=1, centre=START.means, max_shift=0.01, pseudocount=1)
    fitted, _ = fit_mixtures(values, start, prior)
    assert fitted.proportions[0, 1] == 0
    assert np.abs(fitted.means[0] - START.means[0]).max() == pytest.approx(0.01)
    assert fitted.variances[1].tolist() == START.variances[0].tolist()

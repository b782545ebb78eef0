import numpy as np
import pytest
from scipy import optimize, special

from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.latent_class import LatentClassModel

SIZE = 203


def log_likelihood(effects, rest, weights, outcome, covariates, binary):
    predictor = effects[:, None] + rest[: len(covariates)] @ covariates
    if binary:
        densities = special.expit((2 * outcome - 1) * predictor)
    else:
        densities = np.exp(-(((outcome - predictor) / np.exp(rest[-1])) ** 2) / 2 - rest[-1]) / np.sqrt(2 * np.pi)
    used = weights.any(axis=0)
    return np.log((weights * densities).sum(axis=0)[used] + 1e-300).sum()


def direct_fit(expansion, *data):
    """The estimates, their covariance from a numerical Hessian, and the deviance."""
    own = len(expansion)

    def loss(theta):
        return -log_likelihood(theta[:own] @ expansion, theta[own:], *data)

    found = optimize.minimize(loss, np.zeros(own + len(data[2]) + (not data[3])), jac="3-point", tol=1e-7)
    steps, x = 1e-3 * np.eye(len(found.x)), found.x
    hessian = [[loss(x + a + b) - loss(x + a - b) - loss(x - a + b) + loss(x - a - b) for a in steps] for b in steps]
    return x[:own], np.linalg.inv(np.array(hessian) / 4e-6)[:own, :own], 2 * found.fun


@pytest.mark.parametrize("binary", [True, False])
def test_fits_equal_a_direct_maximisation(binary):
    random = np.random.default_rng(2)
    weights = random.dirichlet([0.3] * 3, (2, SIZE)).transpose(0, 2, 1)
    weights[1, :, :30] = 0
    covariates = random.normal(size=(2, SIZE))
    outcome = 0.5 * weights[0].argmax(axis=0) + 0.5 * covariates[0] + 1.7 * random.normal(size=SIZE)
    outcome = (outcome > 0.5).astype(float) if binary else outcome
    model = LatentClassModel(
        weights, outcome, orthonormal_basis(dict(zip("ab", covariates, strict=True)), SIZE), binary=binary
    )
    classes, trend = model.fit_classes(), model.fit_trend(np.array([0.0, 1.0, 3.0]))
    contrast = np.array([-1, 0, 1])
    for row in range(2):
        data = (weights[row], outcome, covariates, binary)
        null = direct_fit(np.ones((1, 3)), *data)[2]
        effects, covariance, deviance = direct_fit(np.eye(3), *data)
        assert classes.effects[row] @ contrast == pytest.approx(effects @ contrast, abs=1e-4)
        assert contrast @ classes.covariance[row] @ contrast == pytest.approx(contrast @ covariance @ contrast, 1e-4)
        assert [classes.deviance[row], classes.likelihood_ratio[row]] == pytest.approx([deviance, null - deviance])
        effects, covariance, deviance = direct_fit(np.array([[0, 1, 3], [1, 1, 1]]), *data)
        found = [trend.effects[row, 0], trend.covariance[row, 0, 0], trend.likelihood_ratio[row]]
        assert found == pytest.approx([effects[0], covariance[0, 0], null - deviance], rel=1e-3)


def test_separated_classes_reach_the_boundary():
    outcome = np.array([1.0] * 6 + [0.0] * 14)
    weights = np.array([[outcome, 1 - outcome, 0 * outcome]])
    model = LatentClassModel(weights, outcome, orthonormal_basis({}, 20), binary=True)
    classes, trend = model.fit_classes(), model.fit_trend(np.arange(3.0))
    np.testing.assert_array_equal([*classes.effects[0], *trend.effects[0]], [np.inf, -np.inf, np.nan, -np.inf])
    ratio = -2 * (6 * np.log(0.3) + 14 * np.log(0.7))
    assert [*classes.likelihood_ratio, *trend.likelihood_ratio] == pytest.approx([ratio, ratio])

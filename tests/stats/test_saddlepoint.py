import numpy as np
import pytest
from scipy import stats

from genoscan.stats.saddlepoint import saddlepoint_log_p


@pytest.mark.parametrize("risk", [0.002, 0.01, 0.2])
@pytest.mark.parametrize("deviations", [3, 6, 15])
def test_is_near_the_exact_tail_where_the_normal_one_is_not(risk, deviations):
    random = np.random.default_rng(1)
    weights, risks = random.integers(-60, 200, 801), random.uniform(risk / 2, risk * 2, 801)
    mass = np.ones(1)
    for weight, chance in zip(weights, risks, strict=True):
        shifted = np.pad(mass, (abs(weight), 0)), np.pad(mass, (0, abs(weight)))
        mass = shifted[int(weight < 0)] * chance + shifted[int(weight >= 0)] * (1 - chance)
    sums = np.arange(len(mass)) + weights[weights < 0].sum() - weights @ risks
    score = deviations * np.sqrt(weights**2 @ (risks * (1 - risks)))
    found = saddlepoint_log_p(np.array([weights, -weights], float), risks, np.array([score, score]))
    np.testing.assert_allclose(np.exp(found), mass[np.abs(sums) >= score].sum(), rtol=0.05)
    assert found[0] > np.log(2) + stats.norm.logsf(deviations) or deviations == 3


@pytest.mark.parametrize("count", [1, 5, 3000])
def test_the_largest_possible_sum_gets_its_own_probability(count):
    found = saddlepoint_log_p(np.ones((1, count)), np.full(count, 0.01), np.array([count * 0.99]))
    assert found[0] == pytest.approx(count * np.log(0.01), rel=1e-6)

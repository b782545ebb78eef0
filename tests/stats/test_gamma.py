import numpy as np
import pytest
from scipy import special

from genoscan.stats.gamma import polygamma, student_log_p, student_quantile
from genoscan.stats.tails import t_log_p

RANDOM = np.random.default_rng(1)
FREEDOM = 10 ** RANDOM.uniform(0, 6, 5000)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_polygamma_equals_scipys(order):
    x = np.logspace(-4, 15, 500)
    np.testing.assert_allclose(polygamma(order, x), special.polygamma(order, x), rtol=1e-12)


def test_tails_equal_scipys_and_go_on_where_they_underflow():
    t = np.r_[0, RANDOM.normal(0, 3, 3999), 10 ** RANDOM.uniform(-3, 4, 1000)]
    np.testing.assert_allclose(student_log_p(t, FREEDOM), t_log_p(t, FREEDOM), rtol=1e-9, atol=1e-10)


def test_quantiles_invert_the_tail():
    t = 10 ** RANDOM.uniform(-3, 3, len(FREEDOM))
    np.testing.assert_allclose(student_quantile(student_log_p(t, FREEDOM), FREEDOM), t, rtol=1e-8)

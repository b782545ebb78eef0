import mpmath
import numpy as np
import pytest

from genoscan.stats.tails import chi_square_1_log_p, chi_square_log_p, f_log_p, t_log_p


@pytest.mark.parametrize("freedom", [1, 7, 300, 20_000])
@pytest.mark.parametrize("t", [0.0, 2.0, 30.0, 39.0, 500.0, 1e7])
def test_t_tail_stays_finite_and_right(t, freedom):
    with mpmath.workdps(60):
        x = freedom / (freedom + mpmath.mpf(t) ** 2)
        expected = mpmath.log(mpmath.betainc(freedom / 2, 0.5, 0, x, regularized=True))
    assert t_log_p(np.array([-t]), np.array([float(freedom)]))[0] == pytest.approx(
        float(expected), rel=1e-10, abs=1e-12
    )


@pytest.mark.parametrize("statistic", [0.0, 3.84, 1500.0, 1e6])
def test_chi_square_tail(statistic):
    expected = mpmath.log(mpmath.erfc(mpmath.sqrt(statistic / 2)))
    assert chi_square_1_log_p(np.array([statistic]))[0] == pytest.approx(float(expected), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("terms", [1, 2, 5, 48])
@pytest.mark.parametrize("statistic", [0.5, 40.0, 1500.0, 1e5])
def test_chi_square_and_f_tails_match_mpmath(terms, statistic):
    expected = mpmath.log(mpmath.gammainc(terms / 2, statistic / 2, regularized=True))
    assert chi_square_log_p(np.array([statistic]), terms)[0] == pytest.approx(float(expected), rel=1e-9, abs=1e-12)
    for freedom in (30, 5000):
        edge = mpmath.mpf(freedom) / (freedom + statistic)
        expected = mpmath.log(mpmath.betainc(freedom / 2, terms / 2, 0, edge, regularized=True))
        found = f_log_p(np.array([statistic / terms]), terms, np.array([float(freedom)]))[0]
        assert found == pytest.approx(float(expected), rel=1e-9, abs=1e-12)

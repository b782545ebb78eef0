from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from genoscan.stats.smirnov import smirnov_tests


@given(st.lists(st.integers(0, 4), min_size=5, max_size=11), st.integers(1, 4))
def test_exact_p_equals_enumeration(values, cases):
    sizes = np.bincount(values, minlength=5)
    tables = np.array([np.bincount(chosen, minlength=5) for chosen in combinations(values, cases)])
    gaps = np.abs(tables.cumsum(axis=1) / cases - (sizes - tables).cumsum(axis=1) / (len(values) - cases)).max(axis=1)
    found = smirnov_tests(sizes[None], tables[:1])
    assert found.statistic[0] == pytest.approx(gaps[0])
    assert np.exp(found.log_p[0]) == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12))


def test_without_ties_it_is_the_textbook_test():
    is_case = np.random.default_rng(1).random(80) < np.linspace(0.1, 0.7, 80)
    found = smirnov_tests(np.ones((1, 80), np.int64), is_case[None].astype(np.int64))
    expected = stats.ks_2samp(np.flatnonzero(is_case), np.flatnonzero(~is_case), method="exact")
    limit = stats.kstwobign.sf(expected.statistic * np.sqrt(80 * is_case.var()))
    assert np.exp([*found.log_p, *found.log_p_nominal]) == pytest.approx([expected.pvalue, limit])


def test_the_tail_stays_finite_where_p_underflows():
    found = smirnov_tests(np.array([[1000, 1000]]), np.array([[1000, 0]]))
    assert found.log_p[0] == pytest.approx(np.log(2) + 2 * special.gammaln(1001) - special.gammaln(2001))

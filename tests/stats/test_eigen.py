import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from genoscan.stats.eigen import leading_eigenpairs


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize(
    ("size", "rank", "count"), [(2, 2, 1), (9, 3, 3), (40, 40, 39), (171, 900, 10), (300, 12, 10), (400, 2000, 40)]
)
def test_leading_eigenpairs_match_lapack(size, rank, count):
    factor = np.random.default_rng(size).normal(size=(size, rank))
    matrix = factor @ factor.T
    values, vectors = leading_eigenpairs(lambda rows: rows @ matrix, size, count, width=8, seed=1)
    expected, directions = np.linalg.eigh(matrix)
    np.testing.assert_allclose(values, expected[::-1][:count], rtol=1e-7)
    np.testing.assert_allclose(np.abs(vectors @ directions[:, ::-1][:, :count]), np.eye(count), atol=1e-3)

import numpy as np
import pytest

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes, unpack
from genoscan.errors import InputError

NAN = np.nan


def test_dosages_come_with_hard_calls_and_follow_the_sample_mask():
    values = np.array([[0.1, 0.5, 1.95, NAN], [1.0, 1.2, 0.0, 0.9]])
    cohort = Cohort(ArrayGenotypes(values, dosages=True)).with_samples(np.array([True, True, False, True]))
    assert cohort.has_dosages
    np.testing.assert_array_equal(cohort.read_dosages(np.arange(2)), values[:, [0, 1, 3]].astype(np.float32))
    np.testing.assert_array_equal(unpack(cohort.read(np.arange(2)))[:, :3], [[0, NAN, NAN], [1, NAN, 1]])


def test_hard_calls_stand_in_for_absent_dosages():
    values = np.array([[0, 1, 2, NAN]])
    cohort = Cohort(ArrayGenotypes(values))
    assert not cohort.has_dosages
    np.testing.assert_array_equal(cohort.read_dosages(np.arange(1)), values)


def test_dosages_out_of_range_are_refused():
    with pytest.raises(InputError, match="from 0 to 2"):
        ArrayGenotypes(np.array([[2.5]]), dosages=True)

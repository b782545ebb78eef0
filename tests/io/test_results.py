import io
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from genoscan.io.results import SIGNIFICANT_DIGITS, TableWriter


def written(numbers):
    file = io.BytesIO()
    TableWriter(file).write(pl.DataFrame({"P": numbers}))
    return file.getvalue().decode().split()[1:]


def test_numbers_of_any_size_have_at_most_ten_digits():
    numbers = np.random.default_rng(1).uniform(-9, 9, 6100) * 10.0 ** np.arange(-305, 305).repeat(10)
    cells = written(numbers)
    assert max(len(Decimal(cell).normalize().as_tuple().digits) for cell in cells) == SIGNIFICANT_DIGITS
    assert list(map(float, cells)) == pytest.approx(numbers, rel=1e-9, abs=0)


def test_special_values():
    assert written([1.7e-100, 0.0, np.nan, None, np.inf]) == ["1.7e-100", "0.0", "NA", "NA", "inf"]

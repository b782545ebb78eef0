import numpy as np
import pytest

from genoscan.io.spool import Spool, SpooledRows


@pytest.mark.parametrize("width", [1, 30, 1100])
def test_scattered_rows_are_read_back(width):
    generator = np.random.default_rng(1)
    values, rows = generator.random((3000, width), np.float32), SpooledRows(Spool(), width, np.float32)
    for part in np.array_split(values, 3):
        rows.append(part)
    for count in (0, 1, 5, 300, 3000):
        for repeats in (False, True):
            indices = np.sort(generator.choice(len(values), count, replace=repeats))
            np.testing.assert_array_equal(rows.read(indices), values[indices])


def test_narrow_rows_that_lie_close_take_one_read(monkeypatch):
    rows, reads = SpooledRows(spool := Spool(), 1, np.float32), []
    rows.append(np.zeros((10_000, 1), np.float32))
    monkeypatch.setattr(spool, "read_into", lambda data, offset: reads.append((offset, data.nbytes)))
    rows.read(np.array([1, 100, 200, 9000]))
    assert reads == [(4, 800), (36_000, 4)]

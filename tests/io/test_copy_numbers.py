import numpy as np
import polars as pl
import pytest

from genoscan.data.copy_numbers import CERTAIN, DEPARTURE
from genoscan.errors import InputError
from genoscan.io.copy_numbers import read_copy_numbers, write_copy_numbers
from tests.cnv_support import dense_calls, dense_posteriors


def test_round_trip(tmp_path):
    markers = pl.DataFrame({"CHROM": ["1", "1", "X", "Y"], "POS": [1, 2, 1, 1], "ID": ["a,", "NA", "c", "d"]})
    samples = pl.DataFrame({"IID": ["007", "b"], "SEX": [1, 2], "QC_PASS": [True, False]})
    records = np.array([(1, 0, 3, [0, 0, 0, CERTAIN, 0]), (0, 1, 1, [0, 49151, 16384, 0, 0])], DEPARTURE)
    with (path := tmp_path / "calls.zip").open("wb") as file:
        write_copy_numbers(file, markers, samples, [records[:1], records[1:]])
    read = read_copy_numbers(path)
    assert read.markers.rows() == markers.rows() and read.samples.rows() == samples.rows()
    assert dense_calls(read).tolist() == [[2, 1], [3, 2], [1, 2], [1, 0]]
    np.testing.assert_allclose(dense_posteriors(read)[:3] @ np.arange(5), [[2, 1.25], [3, 2], [1, 2]], atol=1e-4)
    assert read.departures["marker"].tolist() == sorted(read.departures["marker"])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        read_copy_numbers(path)

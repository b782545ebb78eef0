import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from genoscan.io.cdf import read_cdf
from genoscan.io.cel import read_cel
from genoscan.io.probe_table import read_probe_table


@pytest.fixture(scope="module")
def formats(reference_data):
    return reference_data / "expression" / "affymetrix-formats"


def test_cel_values_equal_affyio(formats):
    for row in pl.read_csv(formats / "expected-cel-values.tsv", separator="\t").iter_rows(named=True):
        scan = read_cel(formats / row["file"])
        assert (scan.chip.name, scan.chip.columns, scan.chip.rows) == (row["chip"], row["cols"], row["rows"])
        assert (scan.masked, scan.outliers) == (row["masked"], row["outliers"])
        cells = {"x0_y0": 0, "x1_y0": 1, "x0_y1": row["cols"], "x111_y79": 111 + 79 * row["cols"], "last": -1}
        np.testing.assert_allclose(scan.means[list(cells.values())], [row[f"mean_{name}"] for name in cells], atol=1e-3)
        assert scan.means.sum(dtype=float) == pytest.approx(row["sum_of_means"], rel=1e-8)


def test_both_cdfs_give_the_expected_pairs(formats):
    text, binary = (read_cdf(formats / f"Test3.{form}.CDF").probes for form in ("text", "xda"))
    assert_frame_equal(text, binary, check_row_order=False)
    pairs = text.filter("IS_PM").join(text.filter(~pl.col("IS_PM")), on=["SET", "ATOM"])
    expected = pl.read_csv(formats / "expected-Test3-layout.tsv", separator="\t")
    assert sorted(pairs.select("SET", "X", "Y", "X_right", "Y_right").rows()) == sorted(expected.rows())


def test_real_probe_tables(reference_data):
    extract = read_probe_table(reference_data / "arrays" / "affy-format-samples" / "apt-cel-extract.txt")
    assert (extract.arrays, list(extract.values[0, :2])) == (["Test3.CEL"], [-464, 682])
    alleles = read_probe_table(reference_data / "arrays" / "affy-probe-level-acne" / "pm_intensities.tsv")
    assert alleles.values.shape == (64, 120)
    assert set(alleles.probes["ALLELE"]) == {"A", "B"}

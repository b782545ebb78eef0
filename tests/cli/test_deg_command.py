import os

import numpy as np
import pytest

from tests.expression_support import b_minus_a, random_expression, save_matrix, save_sheet
from tests.support import error_of, genoscan, read_result

VALUES = random_expression(np.random.default_rng(1), 200, 12)


@pytest.fixture
def study(tmp_path):
    columns = {"group": ["A", "B", "null"] * 4, "donor": "111222333444", "drug": "nnnnnnyyyyyy", "lot": "xyy" * 4}
    sheet = save_sheet(tmp_path / "sheet.tsv", **columns)
    return "deg", "--expr", save_matrix(tmp_path / "matrix.tsv", VALUES), "--samples", sheet, "--out", tmp_path / "run"


def results(study, options, *more):
    genoscan(*study, *options.split(), *more)
    return read_result(f"{study[-1]}.deg.tsv")


def test_other_levels_and_removed_samples_stay_out_of_the_fit(study, tmp_path):
    (tmp_path / "bad").write_text("s0\n")
    (tmp_path / "genes").write_text("ID,symbol\ng1,=SUM(A1)\n")
    errors = np.random.default_rng(2).random(VALUES.shape)
    files = "--remove", tmp_path / "bad", "--annotation", tmp_path / "genes"
    table = results(study, "--contrast GROUP b a", *files, "--variances", save_matrix(tmp_path / "errors", errors))
    used = [1, 3, 4, 6, 7, 9, 10]
    expected = b_minus_a(VALUES[:, used], "BABABAB", variances=errors[:, used])
    np.testing.assert_allclose(table["LOGFC", "P", "B"], expected["LOGFC", "P", "B"], rtol=1e-8)
    assert table["symbol"][:2].to_list() == [None, "'=SUM(A1)"]


def test_text_in_the_matrix_reaches_the_results(study):
    clean, rows = results(study, "--contrast group B A"), study[2].read_text().splitlines()
    texts = ["symbol\tP", "=A1\tx", "44256\t", *["TP53\ty"] * 198]
    rows = [row.replace("\t", f"\t{text}\t", 1) for row, text in zip(rows, texts, strict=True)]
    study[2].write_text("\n".join(rows) + "\n")
    table = results(study, "--contrast group B A")
    assert table[clean.columns].equals(clean)
    assert table["symbol", "ANNOTATION_P"][:3].rows() == [("'=A1", "x"), ("44256", None), ("TP53", "y")]


def test_a_copied_sample_is_named(study):
    save_matrix(study[2], VALUES[:, [0, 1, 2, 0, *range(4, 12)]])
    assert "s0 and s3 have the same values" in genoscan(*study, "--contrast", "group", "B", "A").stderr


@pytest.mark.parametrize(
    ("options", "weights", "count"),
    [
        ("--contrast group A,B null --pair donor", np.tile([1, 1, -2], 4) / 8, 12),
        ("--contrast group B A --all-levels --where donor 1,2", np.r_[-1, 1, 0, -1, 1, np.zeros(7)] / 2, 6),
        ("--weights group:drug B:y=1/2,A:y=-.5,B:n=-1/2,A:n=.5", np.r_[[1, -1, 0] * 2, [-1, 1, 0] * 2] / 4, 8),
        ("--slope donor", np.repeat([-1.5, -0.5, 0.5, 1.5], 3) / 15, 12),
    ],
)
def test_questions(study, options, weights, count):
    table = results(study, options)
    np.testing.assert_allclose(table["LOGFC"], VALUES @ weights, atol=1e-8)
    assert set(table["OBS_CT"]) == {count}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--contrast group B A --covar-name drug,lot", "group is confounded with lot:"),
        ("--contrast group C A", "no level 'C'. It has: A, B, null."),
        ("--weights group A=1,B=1", "sum to 0"),
        ("--f-test group --rho 0.1", "--rho needs"),
    ],
)
def test_refusals(study, tmp_path, options, message):
    assert message in error_of(*study, *options.split())
    assert not (tmp_path / "run.deg.tsv").exists()


def test_a_plain_matrix_needs_neither_numba_nor_scipy(study):
    imports = genoscan(
        *study, "--contrast", "group", "B", "A", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert loaded & {"polars", "numba", "scipy"} == {"polars"}

import gzip

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.data.expression import ExpressionMatrix
from genoscan.errors import InputError
from genoscan.io import expression, matrix_rows
from genoscan.io.annotation import read_annotation
from genoscan.io.array_sheets import read_sample_sheet
from genoscan.io.expression import read_matrix, write_matrices
from genoscan.io.expression_scale import as_expression
from genoscan.io.outputs import Outputs
from genoscan.runtime.executor import Runtime
from tests.expression_support import save_matrix

CLEAN = "ID\t007\t7\t8\n01\t1.5\t-9\t3\nb_at\t4\t5e-1\tNA\n"
QUOTED = '"ID"\t"007"\t"7"\t"8"\n"01"\t1.5\t-9\t3\n"b_at"\t4\t5e-1\tnull\n'
GEO = f'!Series_title\t"caf\xe9"\n\n!Sample_title\t"a"\t"b"\t"c"\n!series_matrix_table_begin\n{QUOTED}'
FORMS = {
    "commas": QUOTED.replace("\t", ", "),
    "semicolons": "sep=;\n" + CLEAN.replace("\t", ";"),
    "aligned": CLEAN.replace("\t", "   "),
    "write.table": QUOTED.removeprefix('"ID"\t').replace("\t", " "),
    "write.table, tabs": CLEAN.removeprefix("ID\t"),
    "write.csv": QUOTED.replace("ID", "").replace("\t", ","),
    "windows": "\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\t\t\t\n\n"),
    "empty cell": CLEAN.replace("NA", ""),
    "log of zero": CLEAN.replace("NA", "-Inf"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "comments": "#%chip=x\n# made by hand\n" + CLEAN,
    "marked header": "# made by hand\n#" + CLEAN,
    "repeated header": CLEAN.replace("b_at", "ID\t007\t7\t8\nb_at"),
    "symbols": "ID\tsymbol\t007\t7\t8\tname\n01\tTP53\t1.5\t-9\t3\ta, b\nb_at\t\t4\t5e-1\tNA\tc\n",
    "symbols, blank rows": 'ID,symbol,007,7,8\n\n01,"A,B",1.5,-9,3\n,,,,\nb_at,NA,4,5e-1,#N/A\n',
    "no last line end": CLEAN.rstrip(),
    "geo": GEO + "!series_matrix_table_end",
}


def read(tmp_path, text, pack=bytes):
    (tmp_path / "m").write_bytes(pack(text.encode("latin-1")))
    return read_matrix(tmp_path / "m", Runtime(threads=2))


@pytest.fixture(autouse=True, scope="module", params=[0, 1 << 30], ids=["kernel", "polars"])
def _either_parser(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix_rows, "_LARGE_FILE", request.param)
        yield


@pytest.mark.parametrize("block", [1 << 20, 24])
@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_matrix(tmp_path, monkeypatch, form, block):
    monkeypatch.setattr(expression, "_BLOCK", block)
    matrix = read(tmp_path, FORMS[form], gzip.compress)
    assert (matrix.ids.to_list(), matrix.samples) == (["01", "b_at"], ("007", "7", "8"))
    np.testing.assert_array_equal(matrix.values, [[1.5, -9, 3], [4, 0.5, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (GEO, "cut short"),
        (CLEAN.replace("3\n", "3\t\n").replace("NA", "NA\t"), "end in an empty cell"),
        (CLEAN.replace("\tNA", ""), "line 3: found 2 values for 3 samples"),
        (CLEAN + "c\t1\t2\t3\t4\n", "line 4: found 4 values"),
        (CLEAN + "\t1\t2\t3\n", "line 4: the row has no ID"),
        (CLEAN.replace("\t", ";").replace(".", ","), "line 2: 007 is '1,5', not a number"),
        (CLEAN.replace("007", "8"), "2 columns are called '8'"),
        ("Table 1\t\t\t\n" + CLEAN, "title"),
        ("Table S1 expression values\n" + CLEAN, "title"),
        (CLEAN.replace("b_at", "caf\xe9"), "line 3: this is not UTF-8"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(st.integers(0, len(CLEAN)), st.text('\t\n",; #!0a.', max_size=3))
def test_damage_gives_a_matrix_or_an_input_error(tmp_path_factory, place, junk):
    try:
        matrix = read(tmp_path_factory.mktemp("damage"), CLEAN[:place] + junk + CLEAN[place + 1 :])
    except InputError:
        return
    assert matrix.values.shape == (len(matrix.ids), len(matrix.samples))


def test_row_numbers_give_way_to_the_ids_beside_them(tmp_path):
    text = '"","probe","x","y"\n"1","a_at",1,2\n"2","b_at",3,4\n'
    numbered, named = read(tmp_path, text), read(tmp_path, text.replace('"2"', '"7157"'))
    assert (numbered.ids.to_list(), numbered.texts.width) == (["a_at", "b_at"], 0)
    assert (named.ids.to_list(), named.texts["probe"].to_list()) == (["1", "7157"], ["a_at", "b_at"])


def test_a_matrix_outgrows_the_room_that_its_packed_size_suggests(tmp_path):
    matrix = read(tmp_path, "ID\tx\ty\n" + "a\t1\t2\n" * 5000, gzip.compress)
    np.testing.assert_array_equal(matrix.values, [[1, 2]] * 5000)


def test_written_matrices_come_back_with_their_names(tmp_path):
    values, variances = np.random.default_rng(1).random((2, 3, 3))
    ids, samples = pl.Series(["=1+1", "NA", 'a "b"']), ("@x", "ID", "-a b")
    outputs = Outputs(str(tmp_path / "run"))
    write_matrices(outputs, ExpressionMatrix(ids=ids, samples=samples, values=values, variances=variances))
    outputs.publish()
    matrix, errors = (read_matrix(tmp_path / f"run.{name}.tsv", Runtime()) for name in ("expression", "variances"))
    back = as_expression(matrix, variances=errors)
    assert (back.ids.to_list(), back.samples) == (ids.to_list(), samples)
    assert "\t@" not in (tmp_path / "run.expression.tsv").read_text()
    np.testing.assert_allclose([back.values, back.variances], [values, variances], rtol=1e-9)


def test_variances_match_by_name(tmp_path):
    matrix = read_matrix(save_matrix(tmp_path / "values", np.ones((2, 2))), Runtime())
    errors = read(tmp_path, "ID\ts1\ts0\ng1\t1\t2\ng0\t3\t4\n")
    np.testing.assert_array_equal(as_expression(matrix, variances=errors).variances, [[4, 3], [2, 1]])
    for text, message in [("g1\t1\t2\n", "lacks 1 row"), ("g1\t1\t2\ng0\tNA\t1\n", "no variance for it")]:
        with pytest.raises(InputError, match=message):
            as_expression(matrix, variances=read(tmp_path, "ID\ts1\ts0\n" + text))


def test_scale(tmp_path):
    def loaded(values, **options):
        return as_expression(read_matrix(save_matrix(tmp_path / "m", values), Runtime()), **options).values

    logs = np.random.default_rng(2).uniform(1, 12, (300, 4))
    np.testing.assert_allclose(loaded(2**logs - 1), logs)
    np.testing.assert_allclose(loaded(logs - 6), logs - 6)
    np.testing.assert_allclose(loaded(logs - 6, is_linear=True), np.log2(np.maximum(logs - 5, 1)))
    doubtful = {
        "g0 in s0 is 999": np.where(logs == logs[0, 0], 999, logs),
        "is 9999": np.where(logs < 2, 9999, logs),
        "g30 in s0": np.vstack([logs[:30], logs[:30].sum(axis=0)]),
        "g0 in s0 is -999": np.where(logs == logs[0, 0], -999, logs),
        "s3 seems to be on a log scale": np.c_[2 ** logs[:, :3], logs[:, 3]],
        "has no logarithm": 2**logs - 20,
    }
    for message, values in doubtful.items():
        with pytest.raises(InputError, match=message):
            loaded(values)


def test_sheets_match_by_name_in_any_column(tmp_path):
    path, arrays = tmp_path / "sheet", ["007", "b.CEL", "c", "7"]
    path.write_text("group,age,note,file\nx,7,,c.cel.gz\ny,7,,7\nz,8,,b\nw,9,,007\n")
    assert read_sample_sheet(path, arrays).columns(["GROUP"])[0].cells.to_list() == ["w", "z", "x", "y"]
    for text, message in [
        ("sample,group\nX007,x\nX7,y\n", "'X007', 'X7'; the arrays are called '007'"),
        ("sample,group\n7.0,x\nc,y\n007,x\n", "no sample is called '7.0', but one is called '7'"),
        ("sample,group\nc,x\nc,y\n", "appears twice"),
        ("sample,partner\nb,c\nc,b\n", "different orders"),
        ("c,x\nb,y\n", "needs a header"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_sample_sheet(path, arrays)


def test_annotation_keeps_the_rows_of_the_results(tmp_path):
    path, ids = tmp_path / "genes", pl.Series(["a", "b", "c"])
    path.write_text("#ID = the probe set\n#P = its arm\nsymbol\tprobe\tP\nX\tc\tp\nY\ta\t\nZ\tc\tp\n")
    expected = {"symbol": ["Y", None, "X;Z"], "ANNOTATION_P": [None, None, "p"]}
    assert read_annotation(path, ids, [], ["P"]).to_dict(as_series=False) == expected
    with pytest.raises(InputError, match="same chip"):
        read_annotation(path, ids + "_at", [], [])

import gzip

import numpy as np
import polars as pl
import pytest

from genoscan.errors import InputError
from genoscan.io.class_probabilities import read_class_probabilities
from genoscan.io.columns import Coding
from genoscan.io.copy_numbers import write_copy_numbers
from genoscan.io.row_tables import RowTable
from tests.analyses.test_cnv_assoc import planted_calls
from tests.support import TESTDATA, error_of, genoscan, read_result

MLPA = TESTDATA / "mlpa.tsv"
MODEL = ("--pheno-name", "CC", "--covar-name", "AGE")


def test_signals_and_their_written_posteriors_agree(tmp_path):
    signals = ("--region-name", "CNV1,CNV2,CNV3", "--zero-threshold", 0.1, "--batch", "PLATE")
    genoscan("cnv", "assoc", "--table", MLPA, *MODEL, *signals, "--out", tmp_path / "a")
    first, classes = (read_result(tmp_path / f"a.{name}.tsv") for name in ("CC.cnv-assoc", "cnv-classes"))
    assert first.columns[:7] == ["REGION", "TEST", "OBS_CT", "STAT", "DF", "P", "P_ADJ"]
    assert set(first.filter(pl.col("P_ADJ") < 0.01)["REGION"]) == {"CNV1"}
    truth = read_result(TESTDATA / "mlpa.truth.tsv").drop("IID").to_numpy().T.ravel()
    assert (classes["CN"] == truth).mean() > 0.97
    read_result(MLPA).reverse().write_csv(tmp_path / "pheno.csv")
    posteriors = ("--posteriors", tmp_path / "a.cnv-classes.tsv", "--pheno", tmp_path / "pheno.csv")
    second = read_result(genoscan("cnv", "assoc", *posteriors, *MODEL, "--out", "-").stdout.encode())
    np.testing.assert_allclose(first["STAT"], second["STAT"], atol=1e-4)


def test_stored_calls(tmp_path):
    calls, trait = planted_calls()
    with (tmp_path / "a.cnv-posteriors.zip").open("wb") as file:
        write_copy_numbers(file, calls.markers, calls.samples, [calls.departures])
    calls.samples.select("IID", y=trait.values, q=np.sin(np.arange(240))).write_csv(tmp_path / "pheno.csv")
    genoscan("cnv", "assoc", "--calls", tmp_path / "a", "--pheno", tmp_path / "pheno.csv", "--out", tmp_path / "a")
    assert read_result(tmp_path / "a.y.cnv-assoc.tsv").filter(TEST="ks")["REGION"].to_list() == ["1:300-800"]
    assert read_result(tmp_path / "a.y.cnv-markers.tsv").height == 45
    assert read_result(tmp_path / "a.q.cnv-assoc.tsv").height == 24


def test_rows_that_name_other_samples_are_not_joined(tmp_path):
    (tmp_path / "w.tsv").write_text("row id p0 p1\n1 S1 0 1\n2 S1 1 0\n")
    arguments = ("--posteriors", tmp_path / "w.tsv", "--pheno", MLPA, *MODEL, "--out", tmp_path / "a")
    assert "row 2 is sample 'S1'" in error_of("cnv", "assoc", *arguments)


def test_an_untidy_signal_table_gives_the_clean_values(tmp_path):
    text = (
        '\ufeff"";"Sample ID";"note";"y";"A";"B"\r\n1;007;ok;1; 0.5;.\r\n\r\n2;007;redo;0;-9;1\r\n3;8;ok;1;0.25;2.5\r\n'
    )
    (tmp_path / "t").write_bytes(gzip.compress(text.encode()))
    table = RowTable(tmp_path / "t")
    assert table.samples.table["IID"].to_list() == ["007", "007", "8"]
    np.testing.assert_equal(table.numbers(Coding(), but=["Y"]), {"A": [0.5, np.nan, 0.25], "B": [np.nan, 1, 2.5]})


@pytest.mark.parametrize(
    ("cells", "message"), [("0,5|1,5", "decimal point"), ("0.5|failed", "line 3"), ("1|inf", "finite")]
)
def test_bad_signals_are_refused(tmp_path, cells, message):
    (tmp_path / "t").write_text("id;A\na;{}\nb;{}\n".format(*cells.split("|")))
    with pytest.raises(InputError, match=message):
        RowTable(tmp_path / "t").numbers(Coding())


@pytest.mark.parametrize(
    "text",
    [
        "Region,Sample,p_normal,p_loss\nA,x,0.75,0.25\nB,y,0,1\nA,y,1,0\n",
        "id\tA.p1\tA.p2\tA.map\tB.P1\tB.P2\nx\t0.25\t0.75\t2\tNA\tNA\ny\t0\t1\t2\t1\t0\n",
        '"region" "sample" "p1" "p2"\n"1" "A" "x" 0.25 0.75\n"2" "B" "y" 1 0\n"3" "A" "y" 0 1\n"4" "B" "x" NA NA\n',
    ],
)
def test_layouts_of_posteriors(tmp_path, text):
    (tmp_path / "w").write_text(text)
    found, _ = read_class_probabilities(tmp_path / "w")
    assert (found.names, found.copies.tolist()) == (["A", "B"], [1, 2])
    assert found.weights.tolist() == [[[0.25, 0], [0.75, 1]], [[0, 1], [0, 0]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("region,id,p0,p1\nA,x,0.5,0.9\n", "sum to 1"),
        ("region,id,p0,p1\nA,x,NA,1\n", "all be missing"),
        ("region,id,p0,p1\nA,x,0,1\nA,x,1,0\n", "appears twice"),
        ("id,a,b\nx,0,1\n", "no columns hold probabilities"),
    ],
)
def test_bad_posteriors_are_refused(tmp_path, text, message):
    (tmp_path / "w").write_text(text)
    with pytest.raises(InputError, match=message):
        read_class_probabilities(tmp_path / "w")


def test_a_row_of_totals_is_no_sample(tmp_path):
    (tmp_path / "t").write_text("id,y,A\na,1,0.5\nb,1,0.25\nc,0,0.5\nTotal,2,1.25\n")
    with pytest.raises(InputError, match="last row, 'Total'"):
        RowTable(tmp_path / "t")


def test_calls_are_an_input_and_keep_their_log(tmp_path):
    detect = ("cnv", "--signal", TESTDATA / "cnv.signal.tsv.gz", "--no-train", "--out", prefix := tmp_path / "a")
    genoscan(*detect)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assoc = ("cnv", "assoc", "--calls", prefix, "--pheno", TESTDATA / "cnv.pheno.tsv", "--pheno-name", "CC")
    genoscan(*assoc, "--parallel", 1, 1, "--out", prefix)
    assert "reused" in genoscan("merge", prefix).stderr
    assert read_result(f"{prefix}.CC.cnv-assoc.tsv").height
    assert tmp_path / "a.cnv.log" in before and all(path.read_bytes() == text for path, text in before.items())
    genoscan(*detect, "--cnv-length", 20_000)
    assert "a.cnv-posteriors.zip" in error_of("merge", prefix)


def test_signals_that_stop_at_zero_need_no_threshold(tmp_path):
    random = np.random.default_rng(1)
    copies = random.choice(3, 300, p=[0.2, 0.4, 0.4])
    signal = copies * random.normal(0.25, 0.02, 300)
    pl.DataFrame({"y": np.arange(300) % 2, "A": signal, "B": signal - 0.25 * (copies > 0)}).write_csv(tmp_path / "t")
    genoscan("cnv", "assoc", "--table", tmp_path / "t", "--pheno-name", "y", "--out", tmp_path / "a")
    classes = read_result(tmp_path / "a.cnv-classes.tsv")
    assert classes.filter(REGION="A")["CN"].to_list() == copies.tolist()
    assert classes.filter(REGION="B")["CN"].min() == 1

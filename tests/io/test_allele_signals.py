import gzip
import pickle

import numpy as np
import polars as pl
import pytest

from genoscan.errors import InputError
from genoscan.io.allele_signals import SummaryFiles
from genoscan.io.true_calls import read_truth
from genoscan.runtime.log import log

PLAIN = "#%chip=toy\nprobeset_id\tp\tq\nv1-A\t512\t1024\nv1-B\t256\tNA\nv2-A\t64\t128\nv2-B\t2048\t4096\n"
EXPECTED = np.array([[[512, 1024], [64, 128]], [[256, np.nan], [2048, 4096]]])
REPORT = "[Header]\nNum SNPs,2\n[Data]\nSNP Name,Sample ID,X,Y\n"


def read(tmp_path, *texts, **options):
    paths = [tmp_path / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return SummaryFiles(paths, **options)


@pytest.mark.parametrize(
    "texts",
    [
        [PLAIN],
        ["p,probeset_id,q\n512,v1-A,1024\n256,v1-B,NA\n64,v2-A,128\n2048,v2-B,4096\n"],
        [gzip.compress(("\ufeff" + PLAIN.replace("\t", ";").replace("\n", "\r\n\r\n")).encode())],
        ['"","p","q"\n"v1-B",8,nan\n"v2-A",6,7\n"v2-B",11,12\n"v1-A",9,10\n'],
        ["ID p\nv1-A 512\nv1-B 256\nv2-A 64\nv2-B 2048\n", "ID q\nv2-A 128\nv2-B 4096\nv1-A 1024\nv1-B NA\n"],
        [REPORT + "v1,p,512,256\nv2,p,64,2048\nv1,q,1024,NaN\nv2,q,128,4096\n"],
        [REPORT + "v1,p,512,256\nv2,p,64,2048\n", REPORT + "v2,q,128,4096\nv1,q,1024,NaN\n"],
        ["RS Coor Alleles pA pB qA qB\nv1 5 AG 512 256 1024 NaN\nv2 6 CT 64 2048 128 4096\n"],
    ],
)
def test_layouts_agree(tmp_path, texts):
    original = read(tmp_path, *texts)
    source = pickle.loads(pickle.dumps(original))
    signals = source.read(np.arange(2))
    assert (source.sample_ids, source.markers["ID"].to_list()) == (["p", "q"], ["v1", "v2"])
    np.testing.assert_allclose([signals.a, signals.b], EXPECTED)


def test_a_row_with_no_allele_is_a_marker_of_copy_number(tmp_path, caplog):
    with caplog.at_level("INFO", log.name):
        source = read(tmp_path, PLAIN + "CN_1\t100\t300\n")
    assert "1 row with no -A or -B, such as 'CN_1'" in caplog.text
    signals = source.read(np.array([2]))
    assert source.markers["INTENSITY_ONLY"].to_list() == [False, False, True]
    np.testing.assert_array_equal(signals.a + signals.b, [[100, 300]])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([PLAIN + "v3-A\t1\t2\n"], "'v3' needs one -A row and one -B row"),
        ([PLAIN + "v2-A\t1\t2\n"], "several rows are called 'v2-A'"),
        ([PLAIN + "\t1\t2\n"], "a row has no name"),
        ([PLAIN + "v3-A\t1\n"], "line 7"),
        ([PLAIN.replace("512", "5,12")], "line 3"),
        ([PLAIN, PLAIN], "2 arrays are called 'p'"),
        ([PLAIN, PLAIN.replace("v", "w").replace("\tp\tq", "\tr\ts")], "other markers"),
        (["ID\tp\nv1\t0\n"], "ends in -A or -B"),
        (["ID\tp\n"], "no signals"),
    ],
)
def test_faults_are_named(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *texts)


def test_truth_is_matched_by_name(tmp_path):
    (path := tmp_path / "truth.txt").write_text("ID\tother\tq.CEL\nv2\t0\t2\nv9\t0\t0\nv1\t1\tNA\n")
    assert read_truth(path, pl.Series(["v1", "v2", "v3"]), ["p", "q"]).tolist() == [[-1, -1], [-1, 2], [-1, -1]]
    path.write_text("#Calls: -1=NN, 0=AA, 1=AB, 2=BB\nq\tprobeset_id\n2\tv1\n")
    assert read_truth(path, pl.Series(["v1"]), ["q"]).tolist() == [[2]]
    path.write_text("ID\tq\nv1\t3\n")
    with pytest.raises(InputError, match="has the call 3"):
        read_truth(path, pl.Series(["v1"]), ["q"])

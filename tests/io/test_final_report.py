import gzip

import numpy as np
import pytest

from genoscan.errors import InputError
from genoscan.io import large_tables
from genoscan.io.final_report import is_final_report, read_final_report

HEAD = "[Header]\nNum SNPs\t3\n[Data]\nSNP Name\tSample ID\tChr\tPosition\tX\tY\tGC Score\n"
ROWS = [f"rs{m}\t00{s}\t1\t{m}00\t{s}.{m}\t{'NaN' if m == 2 else 0.5}\t1\n" for s in (7, 8) for m in (1, 2, 3)]
TIDY = HEAD + "".join(ROWS)


@pytest.mark.parametrize("piece", [40, 1 << 20])
@pytest.mark.parametrize(
    "text",
    [
        TIDY,
        TIDY.replace("\t", ",").replace("SNP Name", "SNP.Name"),
        "\ufeff" + TIDY.replace("\n", "\r\n"),
        TIDY.replace("\n", "\r"),
        TIDY.replace("\n", "\t\n\n").replace("NaN", "#N/A"),
        TIDY.replace("007", '"007"').replace("NaN", "").rstrip(),
    ],
)
def test_reports_as_people_save_them(tmp_path, monkeypatch, text, piece):
    monkeypatch.setattr(large_tables, "PIECE_BYTES", piece)
    (path := tmp_path / "report").write_bytes(gzip.compress(text.encode()))
    samples = dict(read_final_report(path, ["X", "Y"], optional=["Theta"]))
    assert is_final_report(path) and list(samples) == ["007", "008"]
    assert samples["008"].select("ID", "CHROM", "POS").row(2) == ("rs3", "1", "300")
    np.testing.assert_allclose(samples["008"].select("X", "Y"), [[8.1, 0.5], [8.2, np.nan], [8.3, 0.5]], rtol=1e-6)


def test_a_report_grouped_by_marker(tmp_path):
    (path := tmp_path / "report").write_text(HEAD + "".join(sorted(ROWS)))
    samples = [(name, rows["ID"].to_list()) for name, rows in read_final_report(path, ["X"])]
    assert samples == [("007", ["rs1", "rs2", "rs3"]), ("008", ["rs1", "rs2", "rs3"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TIDY.replace("8.2", "8,2"), "line 9: X is '8,2'"),
        (TIDY.replace("\t", ",").replace("8.2", "8,2"), "line 9: found 8 cells"),
        (TIDY[:-6], "line 10: found 6 cells"),
        (TIDY.replace("008", "007"), "has a marker twice"),
        (TIDY.replace("\tX\t", "\tR\t"), "no column X"),
        (HEAD, "no rows"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (path := tmp_path / "report").write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_final_report(path, ["X", "Y"]))

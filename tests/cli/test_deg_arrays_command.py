import gzip
import shutil

import numpy as np
import polars as pl
import pytest

from genoscan.data.probes import Chip, Scan
from genoscan.errors import InputError
from genoscan.io.cel import read_cel
from genoscan.io.pdnn_parameters import read_pdnn_parameters
from genoscan.io.probe_tab import read_probe_tab
from tests.affymetrix_files import binary_cel, console_cel, text_cdf, text_cel
from tests.support import TESTDATA, error_of, genoscan, read_result

FOLDER, PROBE_TAB = TESTDATA / "chips.cel", TESTDATA / "chips.probe_tab"
CELS = sorted(FOLDER.iterdir())
CONTRAST = ["--contrast", "group", "B", "A"]
DESIGN = ["--samples", TESTDATA / "chips.samples.tsv", *CONTRAST]
ARRAYS = ["--cel", FOLDER, "--probe-seqs", PROBE_TAB]


def streamed(*arguments):
    return read_result(genoscan("deg", *arguments, "--out", "-").stdout.encode())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("deg") / "run"
    genoscan("deg", *ARRAYS, *DESIGN, "--out", prefix)
    return prefix


def assert_same_tests(result, prefix):
    np.testing.assert_allclose(result["T"], read_result(f"{prefix}.deg.tsv")["T"], atol=1e-5)


def test_the_planted_genes_are_found(prefix):
    changed = set(read_result(TESTDATA / "chips.truth.tsv").filter(pl.col("LOGFC") != 0)["ID"])
    hits = set(read_result(f"{prefix}.deg.tsv").filter(pl.col("P_ADJ") < 0.05)["ID"])
    assert len(hits & changed) >= 8
    assert len(hits - changed) <= 1


def test_what_is_written_can_be_given_back(prefix):
    matrices = ["--expr", f"{prefix}.expression.tsv", "--variances", f"{prefix}.variances.tsv"]
    assert_same_tests(streamed(*matrices, *DESIGN), prefix)
    assert_same_tests(streamed(*ARRAYS, "--pdnn-params", f"{prefix}.pdnn-params.txt", *DESIGN), prefix)


def test_other_forms_of_the_files_give_the_same(prefix, tmp_path):
    paths = [tmp_path / f"scan {number}.cel.gz" for number in range(6)]
    for source, path, write in zip(CELS, paths, [text_cel, console_cel, binary_cel] * 2, strict=True):
        path.write_bytes(gzip.compress(write(read_cel(source))))
    sheet = pl.DataFrame({"sample": list("uvwxyz"), "file": list(map(str, paths)), "group": list("AAABBB")})
    sheet.write_csv(tmp_path / "samples.csv")
    units = [
        (name, False, [(name, 2, [(x, y, 0, "A", "T") for x, y in probes["X", "Y"].rows()])])
        for (name,), probes in read_probe_tab(PROBE_TAB).group_by("SET")
    ]
    (tmp_path / "chip.cdf").write_bytes(text_cdf(read_cel(CELS[0]).chip, units))
    layout = ["--cdf", tmp_path / "chip.cdf", "--probe-seqs", PROBE_TAB]
    assert_same_tests(
        streamed("--cel", *paths[::-1], *layout, "--samples", tmp_path / "samples.csv", *CONTRAST), prefix
    )


def test_probes_listed_twice_count_once(prefix, tmp_path):
    lines = PROBE_TAB.read_text().splitlines(keepends=True)
    (tmp_path / "twice").write_text("".join(lines + lines[1:40]))
    assert_same_tests(streamed("--cel", FOLDER, "--probe-seqs", tmp_path / "twice", *DESIGN), prefix)


def test_a_probe_table_gives_the_same(prefix, tmp_path):
    probes = read_probe_tab(PROBE_TAB)
    scans = {path.name: (scan := read_cel(path)).means[scan.chip.cells(probes, "")] for path in CELS}
    probes.select(x="X", y="Y", probeset_id="SET").with_columns(**scans).write_csv(table := tmp_path / "probes.csv")
    assert_same_tests(streamed("--probes", table, "--probe-seqs", PROBE_TAB, *DESIGN), prefix)
    probes.select(x="X", y="Y", probeset_id="SET", unlisted=1.0).with_columns(**scans).write_csv(table)
    assert_same_tests(streamed("--probes", table, "--probe-seqs", PROBE_TAB, *DESIGN), prefix)
    assert "by RMA" in genoscan("deg", "--probes", table, *DESIGN, "--out", "-").stderr
    assert "sequences" in error_of("deg", "--probes", table, "--summarise", "pdnn", *DESIGN, "--out", "-")


def test_arrays_that_are_left_out_change_nothing(prefix, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "cel")
    shutil.copy(CELS[0], folder / "a copy.CEL")
    (folder / "a failure.CEL").touch()
    (folder / "old.cel").mkdir()
    (tmp_path / "sheet").write_text(DESIGN[1].read_text() + "a failure\tB\n")
    (tmp_path / "failed").write_text("a failure.CEL\n")
    inputs = "--cel", folder, "--probe-seqs", PROBE_TAB, "--samples", tmp_path / "sheet"
    assert_same_tests(streamed(*inputs, *CONTRAST, "--remove", tmp_path / "failed"), prefix)
    assert "a failure.CEL: the file is empty" in error_of("deg", *inputs, *CONTRAST, "--out", "-")
    # The design's faults come before those of the arrays.
    assert "no level 'C'" in error_of("deg", *inputs, "--contrast", "group", "C", "A", "--out", "-")


def test_a_late_array_of_another_chip_leaves_no_result(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "cel")
    scan = read_cel(CELS[0])
    (tmp_path / "cel/other.CEL").write_bytes(binary_cel(Scan(Chip("Other", 47, 47), scan.means)))
    (tmp_path / "sheet").write_text(DESIGN[1].read_text() + "other\tB\n")
    inputs = "--cel", tmp_path / "cel", "--probe-seqs", PROBE_TAB, "--samples", tmp_path / "sheet"
    error = error_of("deg", *inputs, *CONTRAST, "--out", tmp_path / "run")
    assert "other.CEL is a scan of Other" in error
    assert not list(tmp_path.glob("*.tsv"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cel", FOLDER], "--probe-seqs or --cdf"),
        ([*ARRAYS, "--expr", PROBE_TAB], "one of"),
        ([*ARRAYS, "--log2"], "no effect"),
        ([*ARRAYS, "--summarise", "rma", "--rho", 0.1], "--rho needs"),
    ],
)
def test_wrong_usage(arguments, message):
    assert message in error_of("deg", *arguments, *DESIGN, "--out", "-")


def test_damaged_parameters_are_refused(prefix, tmp_path):
    lines = prefix.with_suffix(".pdnn-params.txt").read_text().splitlines(keepends=True)
    for kept, message in ((lines[:60], "59 parameters of 80"), (lines[:3] + lines[4:], "line 4: expected ag")):
        (tmp_path / "energies").write_text("".join(kept))
        with pytest.raises(InputError, match=message):
            read_pdnn_parameters(tmp_path / "energies")


def test_a_simulated_matrix_holds_its_truth(tmp_path):
    genoscan("simulate", "expression", "--format", "matrix", "--samples", 40, "--out", tmp_path / "m")
    result = streamed("--expr", tmp_path / "m.tsv", "--samples", tmp_path / "m.samples.tsv", *CONTRAST)
    assert np.std((result["LOGFC"] - read_result(tmp_path / "m.truth.tsv")["LOGFC"]).to_numpy()) < 0.06

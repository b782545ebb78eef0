import gzip

import numpy as np
import polars as pl
import pytest

from genoscan.io.cdf import read_cdf
from genoscan.io.cel import read_cel
from genoscan.io.probe_sources import SpooledProbeTable
from tests.support import error_of, genoscan, read_result

SIZE = ("--variants", 300, "--samples", 30, "--rare-cnvs", 0, "--common-cnvs", 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model trained on the study old, and the calls of the study new, which has a failed array."""
    folder = tmp_path_factory.mktemp("probes")
    genoscan("simulate", "arrays", *SIZE, "--format", "cel", "--out", "old", cwd=folder)
    genoscan(
        "simulate", "arrays", *SIZE, "--format", "cel", "--seed", 2, "--failed-arrays", 1, "--out", "new", cwd=folder
    )
    chip = ["--cdf", "old.CDF", "--probe-seqs", "old.probe_tab", "--markers", "old.markers.tsv"]
    genoscan("call", "train", "--cel", "old.cel", *chip, "--truth", "old.truth.tsv", "--out", "chip", cwd=folder)
    calls_of(folder, "--cel", "new.cel", "--model", "chip.model.npz", out="all")
    return folder


def calls_of(folder, *arguments, out="calls"):
    genoscan("call", *arguments, "--write", "calls", "--out", out, cwd=folder)
    return read_result(folder / f"{out}.calls.tsv")


def check_against_truth(folder, calls):
    truth = read_result(folder / "new.truth.tsv")
    calls = truth.select("ID").join(calls, on="ID", maintain_order="left").select(truth.columns[1:]).to_numpy()
    failed = read_result(folder / "new.samples.tsv")["FAILED"].to_numpy() == 1
    assert (calls[:, failed] == -1).all()
    assert (calls[:, ~failed] >= 0).mean() > 0.98
    assert (calls == truth.drop("ID").to_numpy())[calls >= 0].mean() > 0.996


def test_a_model_calls_new_arrays_together_or_alone(folder):
    together = read_result(folder / "all.calls.tsv")
    check_against_truth(folder, together)
    (folder / "S02.CEL.gz").write_bytes(gzip.compress((folder / "new.cel" / "S02.CEL").read_bytes()))
    assert calls_of(folder, "--cel", "S02.CEL.gz", "--model", "chip.model.npz").equals(together["ID", "S02"])


def test_perfect_matches_are_enough_without_a_model_or_cdf(folder):
    check_against_truth(folder, calls_of(folder, "--cel", "new.cel", "--probe-seqs", "new.probe_tab"))


def test_a_table_in_the_layout_of_apt_gives_the_calls_of_its_scans(folder):
    layout = read_cdf(folder / "new.CDF")
    cells, paths = layout.chip.cells(layout.probes, ""), sorted((folder / "new.cel").iterdir())
    table = layout.probes.select(
        probe_id=pl.Series(cells + 1),
        x="X",
        y="Y",
        probe_type=pl.when("IS_PM").then(pl.lit("pm")).otherwise(pl.lit("mm")),
        probeset_id="SET",
        probeset_type=pl.lit("Genotyping"),
        block="BLOCK",
    )
    table = table.with_columns(pl.Series(path.name, read_cel(path).means[cells]) for path in paths)
    table.write_csv(folder / "extract.txt", separator="\t")
    assert calls_of(folder, "--probes", "extract.txt", "--model", "chip.model.npz").equals(
        read_result(folder / "all.calls.tsv")
    )
    check_against_truth(folder, calls_of(folder, "--probes", "extract.txt", "--probe-seqs", "new.probe_tab"))


def test_a_table_of_logs_is_read_as_intensities(tmp_path):
    (tmp_path / "logs.csv").write_text("snp,allele,one,two\ns,A,10,NA\ns,B,8,9\n")
    assert np.array_equal(SpooledProbeTable(tmp_path / "logs.csv").read(1), [np.nan, 512], equal_nan=True)


def test_files_of_another_chip_are_refused(folder):
    genoscan("simulate", "arrays", *SIZE, "--format", "cel", "--chip-seed", 2, "--out", "other", cwd=folder)
    for arguments, message in [
        ("--cel other.cel --model chip.model.npz", "but chip.model.npz is for SimulatedMapping1"),
        ("--cel other.cel --cdf old.CDF", "for another chip"),
        ("--cel other.cel --cdf other.CDF --probe-seqs old.probe_tab", "probe_tab file of this chip"),
        ("--cel other.cel", "--cdf, --probe-seqs or both"),
    ]:
        assert message in error_of("call", *arguments.split(), "--out", "refused", cwd=folder)
    assert not (folder / "refused.calls.tsv").exists()

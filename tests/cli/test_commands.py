"""The promises that every command makes, checked on the real command."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import COHORT, COMMAND, TESTDATA, error_of, genoscan, read_result

PHENO = TESTDATA / "cohort.pheno.tsv"
each_command = pytest.mark.parametrize("command", ["assoc", "epistasis"])


@pytest.fixture
def fileset(tmp_path):
    for suffix in (".bed", ".bim", ".fam"):
        shutil.copy(COHORT.with_suffix(suffix), tmp_path)
    return tmp_path / "cohort"


def edit_lines(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_scan_finds_the_planted_pair_and_logs_its_plan(tmp_path):
    done = genoscan("epistasis", "--bfile", COHORT, "--out", tmp_path / "s")
    found = read_result(tmp_path / "s.PHENO1.epi.tsv")
    planted = read_result(TESTDATA / "cohort.truth.tsv").drop_nulls().row(0)
    assert " ".join(found.columns).startswith("CHROM1 POS1 ID1 CHROM2 POS2 ID2 OBS_CT BETA SE STAT P NEG_LOG10_P")
    assert found.sort("P").select("ID1", "ID2").row(0) == planted[:2]
    log = (tmp_path / "s.epistasis.log").read_text()
    for fact in (
        "genoscan 0.",
        "--bfile",
        "Seed: 1",
        "Threads",
        "500 cases and 500 controls",
        " pairs",
        "Expected time",
    ):
        assert fact in log
    assert not done.stdout


def test_assoc_writes_a_table_for_each_trait(tmp_path):
    genoscan(
        "assoc",
        "--bfile",
        COHORT,
        "--pheno",
        PHENO,
        "--covar",
        TESTDATA / "cohort.covar.tsv",
        "--out",
        tmp_path / "a",
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a.CC.assoc.tsv",
        "a.QT.assoc.tsv",
        "a.assoc.log",
    ]
    found = read_result(tmp_path / "a.QT.assoc.tsv")
    assert " ".join(found.columns).startswith("CHROM POS ID REF ALT A1 A1_FREQ OBS_CT BETA SE STAT P NEG_LOG10_P")
    assert found.height == 3000


DAMAGE = {
    "truncated bed": (".bed", None, "truncated"),
    "short bim": (".bim", lambda lines: lines[:-1], "does not match"),
    "long bim": (".bim", lambda lines: [*lines, lines[0]], "does not match"),
    "cut bim": (".bim", lambda lines: [*lines[:-1], lines[-1][:9]], "line 3000"),
    "short fam": (".fam", lambda lines: lines[:-8], "does not match"),
    "fam short by one": (".fam", lambda lines: lines[1:], "do not match"),
    "repeated sample": (".fam", lambda lines: [*lines[:-1], lines[0]], "appears twice"),
    "no cases": (".fam", lambda lines: [line[:-2] + "1\n" for line in lines], "no cases"),
    "no trait": (".fam", lambda lines: [line[:-2] + "-9\n" for line in lines], "--pheno"),
}


@each_command
@pytest.mark.parametrize("damage", DAMAGE)
def test_bad_filesets_give_one_error_and_no_result(fileset, tmp_path, command, damage):
    suffix, change, expected = DAMAGE[damage]
    if change:
        edit_lines(fileset.with_suffix(suffix), change)
    else:
        os.truncate(fileset.with_suffix(suffix), 100_000)
    assert expected in error_of(command, "--bfile", fileset, "--out", tmp_path / "out" / "x")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [f"x.{command}.failed.log"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--bfile", "nowhere"], "nowhere.bed"),
        (["--maf", "nan"], "finite"),
        (["--chr", "99"], "matches no variant"),
        (["--maf", "0.5", "--mac", "5000"], "No variant is left"),
        (["--memory", "10"], "Raise --memory"),
        (["--pheno", PHENO, "--pheno-name", "height"], "It has: CC, QT"),
        (["--pheno", PHENO, "--out", "-"], "one table"),
        (["--unknown"], "--help"),
    ],
)
def test_wrong_usage(tmp_path, arguments, expected):
    assert expected in error_of("assoc", "--bfile", COHORT, *arguments, cwd=tmp_path)


def test_a_failure_keeps_earlier_results_and_their_log(tmp_path):
    genoscan("assoc", "--bfile", COHORT, "--out", tmp_path / "a")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    error_of("assoc", "--bfile", COHORT, "--memory", 1, "--out", tmp_path / "a")
    assert {path: path.read_bytes() for path in before} == before
    genoscan("assoc", "--bfile", COHORT, "--out", tmp_path / "a")
    assert set(tmp_path.iterdir()) == set(before)


def test_an_output_never_replaces_an_input(tmp_path):
    table = shutil.copy(PHENO, tmp_path / "a.QT.assoc.tsv")
    assert "is an input" in error_of("assoc", "--bfile", COHORT, "--pheno", table, "--out", tmp_path / "a")
    assert Path(table).read_bytes() == PHENO.read_bytes()


def test_names_stay_text_in_file_names_and_cells(fileset, tmp_path):
    (tmp_path / "p.tsv").write_text(PHENO.read_text().replace("QT", "../$(up)"))
    edit_lines(fileset.with_suffix(".bim"), lambda lines: [lines[0].replace("snp1", "=1+1"), *lines[1:]])
    genoscan("assoc", "--bfile", fileset, "--pheno", tmp_path / "p.tsv", "--out", tmp_path / "a")
    assert read_result(tmp_path / "a...___up_.assoc.tsv")["ID"][0] == "'=1+1"


@each_command
def test_streams_the_same_bytes_on_any_threads(tmp_path, command):
    genoscan(command, "--bfile", COHORT, "--threads", 1, "--out", tmp_path / "a")
    (tmp_path / "empty").mkdir()
    streamed = genoscan(command, "--bfile", COHORT, "--threads", 3, "--out", "-", cwd=tmp_path / "empty")
    main_table = {"assoc": "a.PHENO1.assoc.tsv", "epistasis": "a.PHENO1.epi.tsv"}[command]
    assert streamed.stdout == (tmp_path / main_table).read_text()
    assert not list((tmp_path / "empty").iterdir())


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([*COMMAND, "assoc", "--bfile", COHORT, "--out", "-"], stdout=-1, stderr=-1) as process:
        assert process.stdout.readline().startswith(b"CHROM")
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_run_leaves_no_partial_file(tmp_path, number):
    command = [*COMMAND, "epistasis", "--bfile", COHORT, "--epi1", "1", "--out", tmp_path / "s"]
    with subprocess.Popen(
        command, stderr=-1, text=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        next(line for line in process.stderr if line.startswith("Scanning"))
        process.send_signal(number)
        assert "Interrupted" in process.stderr.read()
    assert process.returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["s.epistasis.failed.log"]


def test_sample_and_variant_lists(tmp_path):
    (tmp_path / "keep").write_text("".join(f"S{n:04} S{n:04}\n" for n in range(1, 201)))
    (tmp_path / "remove").write_text("IID\nS0001\nS0999\n")
    (tmp_path / "extract").write_text("snp1 snp2\nsnp3\nrs0\n")
    (tmp_path / "exclude").write_text("snp2\n")
    lists = [part for name in ("keep", "remove", "extract", "exclude") for part in (f"--{name}", tmp_path / name)]
    genoscan("assoc", "--bfile", COHORT, *lists, "--out", tmp_path / "a")
    found = read_result(tmp_path / "a.PHENO1.assoc.tsv")
    assert found["ID"].to_list() == ["snp1", "snp3"]
    assert 190 < found["OBS_CT"].max() <= 199
    assert "Dropped 1 sample: in --remove.\n  S0001 S0001\n" in (tmp_path / "a.assoc.log").read_text()


def test_help_imports_nothing_heavy():
    code = "import sys, genoscan.cli.main; print({'numpy', 'polars', 'numba', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

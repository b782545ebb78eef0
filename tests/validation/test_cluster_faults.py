"""Every way of running every long command, and what a cluster does to jobs."""

import os
import random
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import genoscan as package
from tests.cluster_support import COMMANDS, dask_cluster, results, start, wait_for
from tests.support import COHORT, COMMAND, error_of, genoscan

SCAN = ["epistasis", "--bfile", COHORT]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask") / "workers", 2) as (address, _):
        yield address


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    genoscan(*SCAN, "--out", prefix := tmp_path_factory.mktemp("scan") / "o")
    return results(prefix)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_way_of_running_gives_the_same_bytes(tmp_path, scheduler, name):
    arguments = COMMANDS[name]
    genoscan(*arguments, "--out", tmp_path / "one")
    genoscan(*arguments, "--scheduler", scheduler, "--out", tmp_path / "dask")
    for number in (1, 2, 3):
        genoscan(*arguments, "--parallel", number, 3, "--out", tmp_path / "shards")
    assert "reused" in genoscan("merge", tmp_path / "shards").stderr
    # These runs are too quick to be killed in. A shard holds a third of the units, as a killed run's checkpoint would.
    shard = next(tmp_path.glob("shards.*.1-of-3.shard"))
    shard.rename(tmp_path / f"resumed.{shard.name.split('.')[1]}.checkpoint")
    assert "reused" in genoscan(*arguments, "--out", tmp_path / "resumed").stderr
    expected = results(tmp_path / "one")
    assert expected
    for way in ("dask", "shards", "resumed"):
        assert results(tmp_path / way) == expected, way


def test_twenty_kills_at_random_moments(tmp_path):
    genoscan("simulate", "--samples", 2000, "--variants", 25_000, "--out", tmp_path / "c")
    arguments = ["epistasis", "--bfile", tmp_path / "c", "--threads", 1]
    started = time.monotonic()
    genoscan(*arguments, "--out", tmp_path / "whole")
    seconds, expected, moments, kills = time.monotonic() - started, results(tmp_path / "whole"), random.Random(1), 0
    while kills < 20:
        with start(*arguments, "--out", tmp_path / "o") as process:
            time.sleep(moments.uniform(0.02, 0.45) * seconds)
            process.kill()
        kills += process.returncode == -9
        assert results(tmp_path / "o") in ({}, expected)
    genoscan(*arguments, "--out", tmp_path / "o")
    assert results(tmp_path / "o") == expected


def test_two_runs_on_one_prefix_leave_one_whole_result(tmp_path):
    runs = [["simulate", "--variants", 20_000, "--seed", seed] for seed in (1, 2)]
    for seed, arguments in enumerate(runs):
        genoscan(*arguments, "--out", tmp_path / f"alone{seed}")
    for process in [start(*arguments, "--out", tmp_path / "o") for arguments in runs]:
        assert process.wait() == 0
    assert results(tmp_path / "o") in (results(tmp_path / "alone0"), results(tmp_path / "alone1"))


def test_sixteen_cold_starts_at_once(tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    arguments = ["assoc", "--bfile", COHORT, "--pheno", f"{COHORT}.pheno.tsv", "--pheno-name", "QT"]
    for process in [start(*arguments, "--parallel", k + 1, 16, "--out", tmp_path / "o", env=cold) for k in range(16)]:
        assert process.wait() == 0, process.stderr.read()
    genoscan("merge", tmp_path / "o", env=cold)
    genoscan(*arguments, "--out", tmp_path / "one", env=cold)
    assert results(tmp_path / "o") == results(tmp_path / "one") != {}


def test_a_read_only_install_with_no_home(tmp_path):
    """A file stands where each cache folder would be, which stops even root from writing."""
    copy = shutil.copytree(
        Path(package.__file__).parent, tmp_path / "genoscan", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    homeless = {"PYTHONPATH": str(tmp_path), "HOME": os.devnull}
    genoscan(
        "assoc",
        "--bfile",
        COHORT,
        "--pheno",
        f"{COHORT}.pheno.tsv",
        "--pheno-name",
        "QT",
        "--out",
        "o",
        env=homeless,
        cwd=tmp_path,
    )
    assert results(tmp_path / "o")
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(not os.environ.get("GENOSCAN_TEST_SLURM"), reason="set GENOSCAN_TEST_SLURM to submit jobs")
def test_slurm_runs_a_job_array_and_dask_workers(tmp_path, scanned):
    def submit(options, arguments):
        line = shlex.join([*COMMAND, *map(str, arguments)]).replace("TASK", "$SLURM_ARRAY_TASK_ID")
        subprocess.run(["sbatch", "--wait", "--mem=1G", *options, "--wrap", line], cwd=tmp_path, check=True)

    submit(["--array=1-4"], [*SCAN, "--parallel", "TASK", 4, "--out", "array"])
    submit([], ["merge", "array"])
    (folder := tmp_path / "a $folder").mkdir()
    jobs = ["--cluster", "slurm", "--jobs", 2, "--job-threads", 1, "--job-memory", 1024]
    assert "tls://" in genoscan(*SCAN, *jobs, "--out", tmp_path / "dask", cwd=folder, timeout=300).stderr
    assert results(tmp_path / "array") == results(tmp_path / "dask") == scanned
    assert "Cannot submit" in error_of(
        *SCAN, *jobs, "--queue", "absent", "--out", tmp_path / "no", cwd=folder, timeout=60
    )
    assert not list(folder.iterdir())
    wait_for(lambda: not subprocess.run(["squeue", "--me", "--noheader"], capture_output=True).stdout)

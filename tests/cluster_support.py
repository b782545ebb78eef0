"""Commands that can be split and resumed, and a Dask cluster on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from tests.support import COHORT, COMMAND, TESTDATA

EXOME = ["--bfile", TESTDATA / "exome", "--genes", TESTDATA / "exome.genes.txt"]
COMORBID = TESTDATA / "comorbid"
TRAITS = ["--bfile", COHORT, "--pheno", f"{COHORT}.pheno.tsv"]
ARRAYS = ["--summary", TESTDATA / "arrays.summary.txt", "--markers", TESTDATA / "arrays.markers.tsv"]
COMMANDS = {
    "assoc": ["assoc", *TRAITS, "--covar", f"{COHORT}.covar.tsv", "--clump"],
    "assoc-perm": ["assoc", *TRAITS, "--perm", 50],
    "scan": ["epistasis", *TRAITS, "--chr", "1-2", "--perm", 3, "--epi1", 0.001],
    "select": ["epistasis", "select", "--bfile", COHORT],
    "forward": ["epistasis", "forward", *TRAITS, "--pheno-name", "QT", "--chr", 1, "--perm", 99],
    "rarevar": ["rarevar", *EXOME, "--test", "burden,skato,cmc,aggu", "--perm", 200],
    "tree": ["rarevar", "tree", *EXOME, "--perm", 99],
    "comorbid": [
        "comorbid",
        "--bfile",
        COMORBID,
        "--pheno",
        f"{COMORBID}.pheno.tsv",
        "--pheno-name",
        "D1,D2",
        "--perm",
        99,
    ],
    "cnv-detect": ["cnv", "detect", "--signal", TESTDATA / "cnv.signal.tsv.gz"],
    "cnv-assoc": ["cnv", "assoc", "--table", TESTDATA / "mlpa.tsv", "--pheno-name", "CC", "--batch", "PLATE"],
    "call": ["call", *ARRAYS, "--samples", TESTDATA / "arrays.samples.tsv"],
    "call-train": ["call", "train", *ARRAYS, "--truth", TESTDATA / "arrays.truth.tsv"],
}


def results(prefix):
    """Every file under a prefix but the logs, shards and checkpoints."""
    paths = [
        path for path in prefix.parent.glob(f"{prefix.name}.*") if path.suffix not in (".log", ".shard", ".checkpoint")
    ]
    return {path.name.removeprefix(prefix.name): path.read_bytes() for path in paths}


def start(*arguments, **options):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_units(checkpoint):
    return checkpoint.exists() and checkpoint.stat().st_size > 4000


@contextmanager
def dask_cluster(folder, workers):
    """A scheduler's address, and its one-thread workers, which have a working folder of their own."""
    folder.mkdir()

    def launch(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
        process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        stack.callback(process.wait)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        launch("scheduler", "--port", 0, "--scheduler-file", file := folder / "scheduler.json")
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads", 1, "--no-nanny", "--local-directory", folder]
        yield address, [launch("worker", address, *options) for _ in range(workers)]

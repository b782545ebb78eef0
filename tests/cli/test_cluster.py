import os
import resource
import shutil
import signal
import time

import pytest

from tests.cluster_support import COMMANDS, dask_cluster, has_units, results, start, wait_for
from tests.support import COHORT, error_of, genoscan, peer

QUICK = ["assoc", "--bfile", COHORT]


@pytest.fixture(scope="module")
def long_scan(tmp_path_factory):
    """A scan of a few seconds, and its results."""
    prefix = tmp_path_factory.mktemp("long") / "c"
    genoscan("simulate", "--samples", 2000, "--variants", 12_000, "--out", prefix)
    arguments = ["epistasis", "--bfile", prefix, "--covar", f"{prefix}.covar.tsv", "--chr", "1-12", "--threads", 1]
    genoscan(*arguments, "--out", prefix.with_name("whole"))
    return arguments, results(prefix.with_name("whole"))


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    shutil.copy(f"{COHORT}.pheno.tsv", folder / "y.tsv")
    for number in (1, 2, 3):
        genoscan(*QUICK, "--pheno", "y.tsv", "--parallel", number, 3, "--out", "o", cwd=folder)
    return folder


@pytest.mark.parametrize("name", ["assoc-perm", "scan", "rarevar"])
def test_merged_shards_equal_one_process(tmp_path, name):
    genoscan(*COMMANDS[name], "--out", tmp_path / "one")
    for number in (1, 2):
        genoscan(*COMMANDS[name], "--parallel", number, 2, "--threads", number, "--out", tmp_path / "o")
    assert not results(tmp_path / "o")
    assert len(list(tmp_path.glob("o.*-of-2.log"))) == 2
    assert "reused" in genoscan("merge", tmp_path / "o").stderr
    assert results(tmp_path / "o") == results(tmp_path / "one") != {}


def test_merge_names_missing_repeated_damaged_and_mismatched_shards(shards, tmp_path):
    for path in shards.glob("*.shard"):
        shutil.copy(path, tmp_path)
    first, second = (tmp_path / f"o.assoc.{number}-of-3.shard" for number in (1, 2))
    intact = second.read_bytes()
    assert "no finished shards" in error_of("merge", tmp_path / "other")
    second.unlink()
    assert "of the 3 shards like" in (message := error_of("merge", tmp_path / "o")) and ": 2. Run" in message
    shutil.copy(first, second)
    assert "Shard 1 of 3 is repeated" in error_of("merge", tmp_path / "o")
    second.write_bytes(intact[:5000] + bytes([intact[5000] ^ 1]) + intact[5001:])
    assert f"Damaged or incomplete: {second}" in error_of("merge", tmp_path / "o")
    genoscan(*QUICK, "--pheno", shards / "y.tsv", "--maf", 0.1, "--parallel", 2, 3, "--out", tmp_path / "o")
    assert f"{second} does not match {first}: they differ in the value of --maf" in error_of("merge", tmp_path / "o")
    assert not results(tmp_path / "o")


def test_merge_works_from_another_folder_until_an_input_changes(shards, tmp_path):
    genoscan("merge", os.path.relpath(shards / "o", tmp_path), cwd=tmp_path)
    assert set(results(shards / "o")) == {".CC.assoc.tsv", ".QT.assoc.tsv"}
    text = (shards / "y.tsv").read_text()
    (shards / "y.tsv").write_text(text.replace("\t2\t", "\t1\t", 1))
    assert "the contents of y.tsv" in error_of("merge", shards / "o")
    (shards / "y.tsv").write_text(text)


def test_files_are_told_apart_by_their_options_and_not_by_the_order_of_those(tmp_path):
    people = COHORT.with_suffix(".fam").read_text().splitlines(keepends=True)
    first, second = (tmp_path / folder / "ids.txt" for folder in "ab")
    for path, lines in ((first, people[:-50]), (second, people[50:])):
        path.parent.mkdir()
        path.write_text("".join(lines))
    shard = [*QUICK, "--chr", 1, "--out", tmp_path / "o", "--parallel"]
    genoscan(*shard, 1, 2, "--keep", first, "--remove", second)
    genoscan(*shard, 2, 2, "--remove", first, "--keep", second)
    assert "does not match" in error_of("merge", tmp_path / "o")
    genoscan(*shard, 2, 2, "--remove", second, "--keep", first)
    genoscan("merge", tmp_path / "o")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--parallel", 3, 2], "from 1 to"),
        (["--parallel", 1, 2, "--out", "-"], "not a pipe"),
        (["--cluster", "slurm", "--queue", "a; b"], "only letters"),
    ],
)
def test_wrong_usage(tmp_path, options, cause):
    assert cause in error_of(*QUICK, *options, cwd=tmp_path)


def test_a_dry_run_estimates_and_writes_nothing(tmp_path):
    done = genoscan(*COMMANDS["scan"], "--dry-run", "--out", tmp_path / "o")
    assert done.stderr.count("work units") == 4
    assert all(text in done.stderr for text in ("Expected time", "Expected memory", "Suggested shards: 1"))
    assert not list(tmp_path.iterdir())


def test_a_killed_run_resumes_and_leaves_nothing_behind(long_scan, tmp_path):
    arguments, expected = long_scan
    checkpoint = tmp_path / "o.epistasis.checkpoint"
    with start(*arguments, "--out", tmp_path / "o") as process:
        wait_for(lambda: has_units(checkpoint))
        process.kill()
    assert not results(tmp_path / "o")
    shutil.copy(checkpoint, tmp_path / "other.epistasis.checkpoint")
    assert "reused" in genoscan(*arguments, "--out", tmp_path / "o").stderr
    assert results(tmp_path / "o") == expected
    changed = genoscan(*arguments, "--max-maf", 0.06, "--out", tmp_path / "other").stderr
    assert "starts afresh" in changed and "reused" not in changed
    assert {path.suffix for path in tmp_path.iterdir()} == {".tsv", ".log"}


def test_sigterm_does_not_wait_for_a_long_unit(long_scan, tmp_path):
    with start(*long_scan[0], "--chr", "13-22", "--perm", 5, "--out", tmp_path / "o") as process:
        while "for each of" not in process.stderr.readline():
            assert process.poll() is None
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 1
        assert "Interrupted" in process.stderr.read()
    assert [path.name for path in tmp_path.iterdir()] == ["o.epistasis.failed.log"]


def test_a_full_disk_leaves_no_shard(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    options = [*QUICK, "--parallel", 1, 1, "--out", tmp_path / "o"]
    assert "Free some space" in genoscan(*options, status=1, preexec_fn=limit_files).stderr
    assert not list(tmp_path.glob("*.shard"))
    assert "reused" in genoscan(*options).stderr


def test_dask_workers_read_the_files_and_one_may_die(long_scan, tmp_path):
    arguments, expected = long_scan
    peer("plink2", "--bfile", COHORT, "--export", "vcf", "id-paste=iid", "--chr", "1-22", "--out", tmp_path / "c")
    from_vcf = ["assoc", "--vcf", "c.vcf", "--pheno", f"{COHORT}.pheno.tsv"]
    genoscan(*from_vcf, "--out", "one", cwd=tmp_path)
    with dask_cluster(tmp_path / "dask", 2) as (address, workers):
        genoscan(*from_vcf, "--scheduler", address, "--out", "vcf", cwd=tmp_path)
        with start(*arguments, "--scheduler", address, "--out", tmp_path / "o") as process:
            wait_for(lambda: has_units(tmp_path / "o.epistasis.checkpoint") or process.poll() is not None)
            assert process.poll() is None
            workers[0].kill()
            assert process.wait() == 0, process.stderr.read()
    assert results(tmp_path / "vcf") == results(tmp_path / "one") != {}
    assert results(tmp_path / "o") == expected
    assert not list(tmp_path.glob(".genoscan*"))

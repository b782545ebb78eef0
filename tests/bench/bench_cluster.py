import tempfile
from pathlib import Path

from tests.bench.harness import GENOSCAN, benchmark, cohort, run_once
from tests.cluster_support import dask_cluster


@benchmark
def cluster_shards():
    scan = f"{GENOSCAN} epistasis --bfile {cohort(2002, 40_000)} --threads 1 --out out"
    seconds = [run_once(f"{scan} --parallel {number} 4").seconds for number in (1, 2, 3, 4)]
    spread = max(seconds) / min(seconds) - 1
    times = f"{min(seconds):.2f} to {max(seconds):.2f} s"
    print(f"| Four shards of a scan, 2,002 x 40,000 | {times} | | | | {spread:.0%} apart | 10% |")


@benchmark
def cluster_workers():
    scan, seconds = f"{GENOSCAN} epistasis --bfile {cohort(2002, 100_000)} --threads 1 --out out", []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder, dask_cluster(Path(folder) / "dask", workers) as (address, _):
            seconds.append(run_once(f"{scan} --scheduler {address}").seconds)
    one, two = seconds
    work = "Scan, 2,002 x 100,000, two Dask workers"
    print(f"| {work} | {two:.1f} s | | one worker {one:.1f} s | | {one / two:.2f}x | 1.8x |")

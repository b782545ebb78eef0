import os

from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, compare, run_once

SNPS = int(os.environ.get("GENOSCAN_BENCH_SNPS", "250000"))


def simulated(arrays, seed):
    prefix = f"summaries_n{arrays}_m{SNPS}"
    if not (FOLDER / f"{prefix}.summary.txt").exists():
        run_once(f"{GENOSCAN} simulate arrays --samples {arrays} --variants {SNPS} --seed {seed} --out {prefix}")
    return prefix


def signals(prefix):
    return f"--summary {prefix}.summary.txt --markers {prefix}.markers.tsv --threads {THREADS}"


@benchmark
def call_summaries():
    known, study, size = simulated(60, 2), simulated(1000, 1), f"1,000 arrays x {SNPS:,}"
    compare(f"`call train`, 60 arrays x {SNPS:,}", f"call train {signals(known)} --truth {known}.truth.tsv --out chip")
    call = f"call {signals(study)} --out out"
    compare(f"`call`, trained, .bed, {size}", f"{call} --model chip.model.npz --write bed", target="120 s, 2 GB")
    compare(f"`call`, untrained, .bed, {size}", f"{call} --write bed")
    compare(f"`call`, trained, every output, {size}", f"{call} --model chip.model.npz")

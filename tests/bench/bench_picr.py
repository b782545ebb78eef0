from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, compare, measure, run_once

SNPS, ARRAYS = 250_000, 21


@benchmark
def call_probes():
    """Needs 2 GB of disk."""
    chip = f"mapping{SNPS}"
    if not (FOLDER / f"{chip}.CDF").exists():
        run_once(f"{GENOSCAN} simulate arrays --format cel --variants {SNPS} --samples {ARRAYS} --out {chip}")
    files = f"--cdf {chip}.CDF --probe-seqs {chip}.probe_tab --markers {chip}.markers.tsv --truth {chip}.truth.tsv"
    size = f"{SNPS:,} SNPs, {24 * SNPS:,} probes"
    compare(
        f"Training on {ARRAYS} CEL files, {size}",
        f"call train --cel {chip}.cel {files} --threads {THREADS} --out {chip}",
    )
    call = f"call --model {chip}.model.npz --threads {THREADS} --out out"
    one, many = f"{call} --write bed --cel {chip}.cel/S01.CEL", f"{call} --write bed --cel {chip}.cel"
    compare("One such array to `.bed`, the whole process", one, target="1 s")
    compare("The same, with every output", f"{call} --cel {chip}.cel/S01.CEL")
    compare(f"{ARRAYS} such arrays to `.bed`", many)
    further = (measure(f"{GENOSCAN} {many}").seconds - measure(f"{GENOSCAN} {one}").seconds) / (ARRAYS - 1)
    print(f"| Each further array | {further:.2f} s | | | | | 1 s |", flush=True)

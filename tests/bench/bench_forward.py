from tests.bench.harness import THREADS, benchmark, cohort, compare


def run_forward(samples, variants, options, target="", design=""):
    prefix = cohort(samples, variants, options=design)
    inputs = f"--bfile {prefix} --pheno {prefix}.pheno.tsv --pheno-name QT"
    work = f"Forward U-test, {samples:,} x {variants:,}, {options}"
    compare(work, f"epistasis forward {inputs} {options} --threads {THREADS} --out out", target=target)


@benchmark
def forward_candidates():
    run_forward(1000, 155, "--perm 1000", "3 s", "--pairs 0")
    run_forward(1000, 155, "--perm 1000 --paper", "3 s", "--pairs 0")


@benchmark
def forward_genome():
    run_forward(2002, 500_000, "--perm 0", "1 min")
    run_forward(2002, 40_000, "--perm 1000")

from tests.bench.harness import GENOSCAN, THREADS, benchmark, cohort, compare, run_once


def run_comorbid(samples, variants, permutations, target="", *, adjusted=False):
    prefix = cohort(samples, variants, options="--main-effects 0 --pairs 0")
    run_once(f"{GENOSCAN} simulate comorbid --bfile {prefix} --shared 2 --unique 2 --effect 0.5 --out diseases")
    inputs = f"--bfile {prefix} --pheno diseases.pheno.tsv" + f" --covar {prefix}.covar.tsv" * adjusted
    work = f"Comorbidity, {samples:,} x {variants:,}, {permutations:,} permutations" + ", 10 covariates" * adjusted
    compare(work, f"comorbid {inputs} --perm {permutations} --threads {THREADS} --out out", target=target)


@benchmark
def comorbid_candidates():
    run_comorbid(5000, 56, 1000, "20 s")
    run_comorbid(5000, 56, 1000, adjusted=True)


@benchmark
def comorbid_genome():
    run_comorbid(5000, 500_000, 0, "3 min, 2 GB")

from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, compare, run_once


def run_tree(samples, genes, covariates=False, target=""):
    prefix = f"tree_n{samples}_g{genes}"
    if not (FOLDER / f"{prefix}.bed").exists():
        size = f"--samples {samples} --genes {genes} --variants {50 * genes}"
        run_once(f"{GENOSCAN} simulate exome {size} --covariates 10 --effect 2.5 --out {prefix}")
    inputs = f"--bfile {prefix} --genes {prefix}.genes.txt" + (f" --covar {prefix}.covar.tsv" if covariates else "")
    work = f"Tree, {samples:,} x {genes:,} genes, 1,000 permutations" + (", 10 covariates" if covariates else "")
    compare(work, f"rarevar tree {inputs} --perm 1000 --threads {THREADS} --out out", target=target)


@benchmark
def tree():
    run_tree(2500, 1000, target="2 min")
    run_tree(2500, 1000, covariates=True, target="2 min")

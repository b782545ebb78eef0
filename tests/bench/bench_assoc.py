from tests.bench.harness import THREADS, benchmark, cohort, compare


def beside_plink(work, prefix, trait, target="", covariates=True, ours="", glm=""):
    shared = f"--bfile {prefix} --pheno {prefix}.pheno.tsv --pheno-name {trait} --threads {THREADS} --out out"
    shared += f" --covar {prefix}.covar.tsv" if covariates else ""
    # Left in, the .fam's trait would be a second regression.
    compare(
        work,
        f"assoc {shared} {ours}",
        f"plink2 {shared} --no-psam-pheno --glm omit-ref hide-covar allow-no-covars {glm}",
        target,
    )


@benchmark
def assoc_start():
    compare("`--help`", "--help", target="0.2 s")
    small = cohort(1000, 2000)
    tables = f"--pheno {small}.pheno.tsv --covar {small}.covar.tsv"
    compare("`assoc`, 1,000 x 2,000, two traits", f"assoc --bfile {small} {tables} --out out", target="1.5 s")


@benchmark
def assoc_linear():
    beside_plink("Linear, 20,000 x 100,000, 1% missing", cohort(20_000, 100_000), "QT", "5x")
    beside_plink("Linear, 20,000 x 100,000, none missing", cohort(20_000, 100_000, 0), "QT", "2x")


@benchmark
def assoc_logistic():
    beside_plink("Logistic, 20,000 x 100,000, 1% missing", cohort(20_000, 100_000), "CC", "5x")


@benchmark
def assoc_other_shapes():
    beside_plink("Logistic, 20,000 x 100,000, no covariates", cohort(20_000, 100_000), "CC", covariates=False)
    beside_plink("Logistic, 2,002 x 500,000", cohort(2002, 500_000), "CC")
    beside_plink("Linear, 2,002 x 500,000", cohort(2002, 500_000), "QT")
    beside_plink("Logistic, 200,000 x 5,000", cohort(200_000, 5000), "CC")
    beside_plink("Linear, 200,000 x 5,000", cohort(200_000, 5000), "QT")


@benchmark
def assoc_options():
    prefix = cohort(20_000, 5000)
    interaction = "--interaction COV1", "interaction --parameters 1-12"
    beside_plink("Firth, 20,000 x 5,000", prefix, "CC", "2x", ours="--test firth", glm="firth")
    beside_plink("Score beside Wald, 20,000 x 5,000", prefix, "CC", "2x", ours="--test score")
    for kind, trait, data in (("Logistic", "CC", prefix), ("Linear", "QT", cohort(20_000, 100_000))):
        size = "20,000 x 5,000" if data == prefix else "20,000 x 100,000"
        beside_plink(f"{kind}, genotypic, {size}", data, trait, "2x", ours="--model genotypic", glm="genotypic")
        beside_plink(f"{kind}, interaction, {size}", data, trait, "2x", ours=interaction[0], glm=interaction[1])


@benchmark
def assoc_permutation():
    shared = f"--bfile {cohort(2002, 40_000)} --threads {THREADS} --out out"
    compare(
        "Max-T, 2,002 x 40,000, 10,000 permutations",
        f"assoc {shared} --test score --perm 10000",
        f"plink1.9 {shared} --allow-no-sex --model trend-only mperm=10000",
    )


@benchmark
def assoc_memory():
    prefix = cohort(100, 10_000_000)
    tables = f"--pheno {prefix}.pheno.tsv --pheno-name QT --covar {prefix}.covar.tsv"
    compare(
        "Linear, 100 x 10,000,000",
        f"assoc --bfile {prefix} {tables} --threads {THREADS} --out out",
        target="1 GB",
    )

from tests.bench.harness import THREADS, benchmark, cohort, compare


def beside_plink(work, prefix, trait, target="", covariates=True):
    shared = f"--bfile {prefix} --pheno {prefix}.pheno.tsv --pheno-name {trait} --threads {THREADS} --out out"
    shared += f" --covar {prefix}.covar.tsv" if covariates else ""
    # Left in, the .fam's trait would be a second regression.
    compare(
        work,
        f"assoc {shared}",
        f"plink2 {shared} --no-psam-pheno --glm omit-ref hide-covar allow-no-covars",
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
def assoc_memory():
    prefix = cohort(100, 10_000_000)
    tables = f"--pheno {prefix}.pheno.tsv --pheno-name QT --covar {prefix}.covar.tsv"
    compare(
        "Linear, 100 x 10,000,000",
        f"assoc --bfile {prefix} {tables} --threads {THREADS} --out out",
        target="1 GB",
    )

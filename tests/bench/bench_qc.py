from tests.bench.harness import THREADS, benchmark, cohort, compare


def beside_plink(work, prefix, ours, theirs, target=""):
    shared = f"--bfile {prefix} --threads {THREADS} --out out"
    compare(work, f"qc {shared} {ours}", f"plink2 {shared} {theirs}", target)


@benchmark
def qc_structure():
    prefix = cohort(5000, 50_000)
    beside_plink("Kinship, 5,000 x 50,000", prefix, "--king-cutoff 0.0884", "--king-cutoff 0.0884", "2x")
    beside_plink("10 components, 5,000 x 50,000", prefix, "--pca 10", "--pca 10 approx", "2x")
    pruning = "--indep-pairwise 1000 50 0.2"
    beside_plink("LD pruning, 20,000 x 100,000", cohort(20_000, 100_000), pruning, pruning)


@benchmark
def qc_filters():
    small, prefix = cohort(1000, 2000), cohort(20_000, 100_000)
    compare("`qc` start-up, 1,000 x 2,000", f"qc --bfile {small} --out out")
    reports, target = "--freq --missing --hardy --het", "within start-up"
    beside_plink("Reports, 20,000 x 100,000", prefix, "", reports, target)
    cleaning = "--mind 0.1 --geno 0.1 --hwe 0.001 --maf 0.01 --make-bed"
    beside_plink(
        "Reports, filters and `--make-bed`, 20,000 x 100,000", prefix, cleaning, f"{cleaning} {reports}", target
    )


@benchmark
def qc_memory():
    for variants in (500_000, 2_000_000):
        work = "--maf 0.01 --king-cutoff 0.0884 --indep-pairwise 50 5 0.2 --pca 2 --make-bed"
        arguments = f"qc --bfile {cohort(1200, variants)} {work} --threads {THREADS} --out out"
        compare(f"Every step of `qc`, 1,200 x {variants:,}", arguments, target="flat memory")

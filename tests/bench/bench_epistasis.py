import polars as pl

from tests.bench.harness import FOLDER, THREADS, benchmark, cohort, compare


def beside_plink(samples, variants, missing, target=""):
    shared = f"--bfile {cohort(samples, variants, missing)} --threads {THREADS} --out out"
    work = f"Scan, {samples:,} x {variants:,}, {missing:.0%} missing"
    compare(work, f"epistasis {shared}", f"plink1.9 {shared} --fast-epistasis", target)


@benchmark
def scan_start():
    compare("Scan, 1,000 x 2,000", f"epistasis --bfile {cohort(1000, 2000)} --out out", target="1.5 s")


@benchmark
def scan_usual():
    for missing in (0, 0.01):
        beside_plink(2002, 40_000, missing, "4x; 10x with AVX-512")


@benchmark
def scan_other_sizes():
    beside_plink(400, 40_000, 0.01)
    beside_plink(50_000, 8000, 0.01)


@benchmark
def scan_genome():
    prefix = cohort(2002, 500_884, options="--pairs 3")
    compare(
        "Scan, 2,002 x 500,884, 1% missing",
        f"epistasis --bfile {prefix} --threads {THREADS} --out out",
        target="30 min, 1.5 GB",
    )
    planted = pl.read_csv(FOLDER / f"{prefix}.truth.tsv", separator="\t", null_values="NA").drop_nulls("ID2")
    found = pl.read_csv(FOLDER / "out.PHENO1.epi.tsv", separator="\t", columns=["ID1", "ID2", "P", "P_ADJ"])
    ranked = found.sort("P").with_row_index("RANK", 1)
    print(planted.select("ID1", "ID2").join(ranked, on=["ID1", "ID2"], how="left"))


@benchmark
def scan_quantitative():
    """PLINK cannot adjust a scan, so its unadjusted quantitative one is the peer of all three."""
    for missing in (0, 0.01):
        prefix = cohort(2002, 12_000, missing)
        shared = f"--bfile {prefix} --pheno {prefix}.pheno.tsv --threads {THREADS} --out out --pheno-name"
        peer, size = f"plink1.9 {shared} QT --epistasis", f"2,002 x 12,000, {missing:.0%} missing"
        compare(f"Quantitative scan, {size}", f"epistasis {shared} QT", peer, "25x")
        for kind, trait in (("Quantitative", "QT"), ("Case/control", "CC")):
            ours = f"epistasis {shared} {trait} --covar {prefix}.covar.tsv"
            compare(f"{kind} scan, 10 covariates, {size}", ours, peer, "10x")

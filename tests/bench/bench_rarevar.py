import os
import shlex
from pathlib import Path

import polars as pl

from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, compare, measure, run_once

RSCRIPT = shlex.quote(str(Path(os.environ.get("GENOSCAN_SKAT_RSCRIPT", "build/skat/bin/Rscript")).absolute()))
VARIANTS_PER_GENE = 50
# SKAT at its quickest: one null model, then a process per thread, each with an SSD file of its own genes.
SKAT = """
suppressMessages(library(SKAT))
arguments <- commandArgs(TRUE)
prefix <- arguments[1]
processes <- as.integer(arguments[2])
method <- if (arguments[3] == "skato") "optimal" else "davies"
members <- read.delim(arguments[4], header = FALSE)
y <- read.delim(paste0(prefix, ".pheno.tsv"))$CC - 1
covariates <- as.matrix(read.delim(paste0(prefix, ".covar.tsv"))[, -(1:2)])
null <- SKAT_Null_Model(y ~ covariates, out_type = "D", Adjustment = FALSE)
shares <- split(members, match(members$V1, unique(members$V1)) %% processes)
found <- parallel::mclapply(shares, mc.cores = processes, function(share) {
  own <- tempfile(as.character(Sys.getpid()), fileext = c(".SetID", ".SSD", ".info"))
  write.table(share, own[1], quote = FALSE, row.names = FALSE, col.names = FALSE)
  Generate_SSD_SetID(paste0(prefix, ".bed"), paste0(prefix, ".bim"), paste0(prefix, ".fam"), own[1], own[2], own[3])
  info <- Open_SSD(own[2], own[3])
  SKAT.SSD.All(info, null, method = method, max_maf = 0.01)$results$P.value
})
stopifnot(is.numeric(unlist(found)), length(unlist(found)) == length(unique(members$V1)))
"""


def exome(samples, genes, spectrum=1.7):
    """The prefix of a simulated sequenced cohort with ten covariates, which is made once."""
    prefix = f"exome_n{samples}_g{genes}_s{spectrum}"
    if not (FOLDER / f"{prefix}.bed").exists():
        size = f"--samples {samples} --genes {genes} --variants {VARIANTS_PER_GENE * genes} --spectrum {spectrum}"
        run_once(f"{GENOSCAN} simulate exome {size} --covariates 10 --out {prefix}")
    return prefix


def arguments(prefix, tests="burden,skat,skato"):
    files = f"--bfile {prefix} --genes {prefix}.genes.txt --covar {prefix}.covar.tsv"
    return f"rarevar {files} --test {tests} --threads {THREADS} --out out"


def time_skat(prefix, test, genes):
    """R's time for the first genes, of which it is given only the rare variants."""
    members = pl.read_csv(FOLDER / "out.PHENO1.rarevar-variants.tsv", separator="\t", columns=["SET", "ID"])
    first = members.filter(pl.col("SET").rle_id() < genes)
    first.write_csv(FOLDER / f"first{genes}.SetID", separator="\t", include_header=False)
    (FOLDER / "skat.R").write_text(SKAT)
    return measure(f"{RSCRIPT} skat.R {prefix} {THREADS} {test} first{genes}.SetID")


@benchmark
def rarevar_skat(samples=10_000, genes=2000):
    """R is timed on a tenth of the genes. Its start-up, found from a run on a gene per process, is not scaled."""
    prefix, share = exome(samples, genes), genes // 10
    for tests in ("skat", "skato", "burden,skat,skato"):
        own = measure(f"{GENOSCAN} {arguments(prefix, tests)}")
        # R's SKAT-O has the burden test and SKAT at the ends of its grid, so one call gives all three.
        start, part = (time_skat(prefix, "skat" if tests == "skat" else "skato", count) for count in (THREADS, share))
        seconds = start.seconds + (part.seconds - start.seconds) * (genes - THREADS) / (share - THREADS)
        print(
            f"| rarevar {tests}, {samples:,} x {genes:,} genes | {own.seconds:.2f} s | {own.peak_mib:.0f} MiB "
            f"| R SKAT {seconds:.0f} s, scaled from {share} genes | {part.peak_mib:.0f} MiB "
            f"| {seconds / own.seconds:.1f}x | 20x |",
            flush=True,
        )


@benchmark
def rarevar_carriers(samples=10_000, genes=2000):
    """Flatter spectra put more carriers in a file of the same size."""
    for spectrum in (1.7, 1.0, 0.0):
        prefix = exome(samples, genes, spectrum)
        run_once(f"{GENOSCAN} {arguments(prefix, 'burden')}")
        alleles = pl.read_csv(FOLDER / "out.PHENO1.rarevar-variants.tsv", separator="\t", columns=["MAC"])["MAC"].sum()
        work = f"rarevar, {samples:,} x {genes:,} genes, {alleles:,.0f} rare alleles"
        compare(work, arguments(prefix), target="at most linear")


@benchmark
def rarevar_memory(samples=100_000, genes=2000):
    compare(f"rarevar, {samples:,} x {genes:,} genes", arguments(exome(samples, genes)), target="2 GB")

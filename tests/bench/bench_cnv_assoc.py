"""The peer is CNVassoc's R source, in the folder that GENOSCAN_CNVASSOC names."""

import os
import shlex

import numpy as np
import polars as pl

from genoscan.stats.mixture import Mixtures
from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, compare, run_once

PEER = """
arguments <- commandArgs(TRUE)
for (file in list.files(file.path(arguments[1], "R"), full.names = TRUE)) source(file)
y <- read.delim(arguments[2])$CC - 1
table <- read.delim(arguments[3], colClasses = c("character", "NULL", rep("numeric", 3)))
p <- parallel::mclapply(split(table[-1], table$region), function(weights) {
  copies <- cnv(as.matrix(weights), num.copies = 0:2)
  sapply(c("mul", "add"), function(model) CNVtest(CNVassoc(y ~ copies, model = model), type = "LRT")$pvalue)
}, mc.cores = as.integer(arguments[4]))
stopifnot(is.numeric(unlist(p)))
write.table(do.call(rbind, p), "cnvassoc.txt")
"""


def inputs(regions, samples):
    """The prefix of a table of signals, and of their true posteriors in a long table."""
    prefix = f"mlpa_n{samples}_r{regions}"
    if not (target := FOLDER / f"{prefix}.long.tsv").exists():
        run_once(f"{GENOSCAN} simulate mlpa --samples {samples} --regions {regions} --plate-effect 0 --out {prefix}")
        table = pl.read_csv(FOLDER / f"{prefix}.tsv", separator="\t")
        table.select("IID", "CC", "AGE").write_csv(FOLDER / f"{prefix}.pheno.tsv", separator="\t")
        truth = Mixtures(np.array([[0.12, 0.44, 0.44]]), np.array([[0, 0.5, 1]]), np.array([[0.01, 0.12, 0.12]]) ** 2)
        with target.open("wb") as file:
            for number, column in enumerate(table.select("^CNV.*$")):
                weights = truth.posteriors(column.to_numpy()[None])[0]
                part = table.select(
                    region=pl.lit(column.name), sample="IID", p0=weights[0], p1=weights[1], p2=weights[2]
                )
                part.write_csv(file, separator="\t", float_precision=4, include_header=not number)
    return prefix


def run_regions(regions, samples, peer_regions):
    def posteriors(prefix):
        return f"cnv assoc --posteriors {prefix}.long.tsv --pheno {prefix}.pheno.tsv {common}"

    prefix, common = inputs(regions, samples), f"--pheno-name CC --threads {THREADS} --out out"
    work = f"Latent classes, {regions:,} regions x {samples:,}"
    compare(f"{work}, from posteriors", posteriors(prefix), target="30 s")
    signals = f"cnv assoc --table {prefix}.tsv --zero-threshold 0.1 --covar-name AGE {common}"
    compare(f"{work}, from signals, with a covariate", signals, target="30 s")
    if source := os.environ.get("GENOSCAN_CNVASSOC"):
        prefix = inputs(peer_regions, samples)
        (FOLDER / "cnvassoc.R").write_text(PEER)
        peer = f"Rscript cnvassoc.R {shlex.quote(source)} {prefix}.pheno.tsv {prefix}.long.tsv {THREADS}"
        compare(f"Latent classes, {peer_regions:,} regions x {samples:,}", f"{posteriors(prefix)} --test latent", peer)


@benchmark
def cnv_assoc():
    run_regions(10_000, 2000, peer_regions=200)

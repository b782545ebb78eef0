import os
from pathlib import Path

import numpy as np
import polars as pl

from tests.bench.harness import FOLDER, THREADS, benchmark, compare

LEUKEMIA = Path(os.environ.get("GENOSCAN_REFERENCE_DATA", "../shared/data")).absolute() / "expression/all-leukemia"
# data.table reads and writes several times faster than base R.
LIMMA = """
suppressMessages({library(data.table); library(limma)})
given <- commandArgs(TRUE)
setDTthreads(as.integer(given[4]))
packed <- endsWith(given[1], ".gz")
table <- if (packed) fread(cmd = paste("gzip -dc", shQuote(given[1])), header = TRUE) else fread(given[1])
values <- as.matrix(table, rownames = 1)
samples <- fread(given[2], colClasses = "character")
group <- samples[[given[3]]][match(colnames(values), samples$sample)]
fit <- eBayes(lmFit(values, model.matrix(~ group)))
fwrite(topTable(fit, 2, n = Inf, sort.by = "none"), "limma.tsv", sep = "\\t", row.names = TRUE)
"""


def beside_limma(work, matrix, samples, contrast, target):
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "limma_matrix.R").write_text(LIMMA)
    ours = f"deg --expr {matrix} --samples {samples} --contrast {contrast} --threads {THREADS} --out out"
    compare(work, ours, f"Rscript limma_matrix.R {matrix} {samples} {contrast.split()[0]} {THREADS}", target)


def simulated_matrix(genes, samples):
    matrix, sheet = FOLDER / f"matrix_{genes}x{samples}.tsv", FOLDER / f"matrix_{genes}x{samples}.samples.tsv"
    if not sheet.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        random, names = np.random.default_rng(1), [f"s{n}" for n in range(samples)]
        # In parts, because a child's peak memory starts from this process's.
        with matrix.open("wb") as file:
            for start in range(0, genes, 1000):
                values = random.normal(
                    random.uniform(4, 12, (1000, 1)), random.gamma(4, 0.1, (1000, 1)), (1000, samples)
                )
                table = pl.DataFrame(values, schema=names, orient="row")
                table.insert_column(0, pl.Series("ID", [f"g{start + n}" for n in range(1000)]))
                table.write_csv(file, separator="\t", float_precision=4, include_header=not start)
        pl.DataFrame({"sample": names, "group": ["A", "B"] * (samples // 2)}).write_csv(sheet, separator="\t")
    return matrix, sheet


@benchmark
def deg_leukemia():
    files = LEUKEMIA / "expression.tsv.gz", LEUKEMIA / "samples.tsv"
    beside_limma("Expression matrix, ALL: 12,625 x 128", *files, "lineage T B", "1x")


@benchmark
def deg_matrix():
    beside_limma("Expression matrix, 50,000 x 1,000", *simulated_matrix(50_000, 1000), "group B A", "3x")

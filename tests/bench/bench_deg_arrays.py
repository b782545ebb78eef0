import os
from pathlib import Path
from unittest.mock import patch

import polars as pl

from genoscan.io.cel import read_cel, write_cel
from tests.bench.harness import ENVIRONMENT, FOLDER, THREADS, benchmark, compare, run_once

DATA = Path(os.environ.get("GENOSCAN_REFERENCE_DATA", "../shared/data")).absolute() / "expression"
SQUARE, PROBE_TAB = DATA / "latin-square-u95a", DATA / "hg-u95av2-probes/HG-U95Av2_probe_tab.gz"
# Debian's preprocessCore cannot start its threads beside OpenBLAS. RMA uses no BLAS, so the plain one costs R nothing.
PLAIN_BLAS = ":".join(str(path) for name in ("R/lib", "*/blas", "*/lapack") for path in Path("/usr/lib").glob(name))
# R gets its layout ready-made, as a CDF package would give it, while genoscan parses the probe_tab file each time.
LAYOUT = """
probes <- read.delim(commandArgs(TRUE))
cells <- split(probes$Probe.X + 640 * probes$Probe.Y + 1, probes$Probe.Set.Name)
saveRDS(list2env(lapply(cells, function(pm) cbind(pm = pm, mm = NA)), hash = TRUE), "u95.rds", compress = FALSE)
"""
# justRMA reads only the perfect matches, and is affy's quickest route.
AFFY = """
suppressMessages({library(affy); library(limma); library(data.table)})
given <- commandArgs(TRUE)
Sys.setenv(R_THREADS = given[2])
u95 <- readRDS("u95.rds")
samples <- read.delim(file.path(given[1], "samples.tsv"))
values <- exprs(justRMA(filenames = samples$file, celfile.path = given[1], cdfname = "u95"))
fit <- eBayes(lmFit(values, model.matrix(~ samples$group)))
fwrite(as.data.frame(values), "affy.expression.tsv", sep = "\\t", row.names = TRUE)
fwrite(topTable(fit, 2, n = Inf, sort.by = "none"), "affy.tsv", sep = "\\t", row.names = TRUE)
"""


def repeated_arrays(copies, is_binary):
    """A folder with each of the six real arrays several times, as they came (gzipped text) or as version 4."""
    folder = FOLDER / f"cel_{6 * copies}{'_binary' if is_binary else ''}"
    if not (folder / "samples.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = []
        for sample, name, group in pl.read_csv(SQUARE / "samples.tsv", separator="\t").iter_rows():
            source = FOLDER / f"{sample}.CEL" if is_binary else SQUARE / name
            if is_binary:
                with source.open("wb") as file:
                    write_cel(file, read_cel(SQUARE / name))
            for copy in range(copies):
                rows.append({"file": f"{copy}_{source.name}", "group": group})
                (folder / rows[-1]["file"]).symlink_to(source)
        pl.DataFrame(rows).write_csv(folder / "samples.tsv", separator="\t")
    return folder


def beside_affy(copies, is_binary=False):
    folder = repeated_arrays(copies, is_binary)
    (FOLDER / "affy_layout.R").write_text(LAYOUT)
    (FOLDER / "affy.R").write_text(AFFY)
    run_once(f"Rscript affy_layout.R {PROBE_TAB}")
    inputs = f"--cel {folder} --probe-seqs {PROBE_TAB} --samples {folder}/samples.tsv --contrast group B A"
    for method, label in (("pdnn", "self-trained PDNN"), ("rma", "RMA")):
        work = f"{6 * copies} {'binary' if is_binary else 'gzipped text'} CEL files, {label}"
        ours = f"deg {inputs} --summarise {method} --threads {THREADS} --out out"
        with patch.dict(ENVIRONMENT, R_LD_LIBRARY_PATH=PLAIN_BLAS):
            compare(work, ours, f"Rscript affy.R {folder} {THREADS}", "3x")


@benchmark
def deg_cel_few():
    beside_affy(1)


@benchmark
def deg_cel_many():
    beside_affy(20)


@benchmark
def deg_cel_binary():
    beside_affy(20, is_binary=True)

import numpy as np
import polars as pl

from genoscan.io.results import TableWriter
from tests.bench.harness import FOLDER, THREADS, benchmark, compare

PART = 100_000


def write_associations(path, rows):
    """A table with all of assoc's columns, mostly null, with a few peaks."""
    random = np.random.default_rng(1)
    effects = {name: random.random(PART) for name in ("BETA", "SE", "STAT")}
    with path.open("wb") as file:
        writer = TableWriter(file)
        for start in range(0, rows, PART):
            numbers, p = start + np.arange(PART), random.random(PART)
            p[:200] **= 1 + 10 * (random.random() < 0.2)
            table = pl.DataFrame({"CHROM": 1 + numbers * 22 // rows, "POS": 300 * (numbers % (rows // 22 + 1))})
            names = {name: pl.lit(allele) for name, allele in (("REF", "A"), ("ALT", "G"), ("A1", "G"))}
            table = table.with_columns(ID="rs" + pl.Series(numbers).cast(pl.String), **names, A1_FREQ=effects["SE"])
            p_values = {"P": p, "NEG_LOG10_P": -np.log10(p), "P_NOMINAL": p, "P_ADJ": np.minimum(p * rows, 1)}
            writer.write(table.with_columns(OBS_CT=50_000, **effects, **p_values, NOTE=None))


@benchmark
def report():
    FOLDER.mkdir(parents=True, exist_ok=True)
    table = FOLDER / "plotted.PHENO1.assoc.tsv"
    try:
        write_associations(table, 10_000_000)
        compare("Report of 10,000,000 associations", f"report plotted --threads {THREADS}", target="30 s")
    finally:
        table.unlink(missing_ok=True)

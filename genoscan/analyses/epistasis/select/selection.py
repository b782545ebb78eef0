"""The second stage: the LASSO on the candidates, with its penalty chosen by BIC."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.select.candidates import LEVEL, find_candidates
from genoscan.analyses.epistasis.select.model import ALONE, Terms, TraitModel
from genoscan.data.cohort import Cohort
from genoscan.data.genes import Genes
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log
from genoscan.stats.lasso import lasso_path

FLANK = 5_000
SOURCES = ("marginal", "conditional", "interaction")


@dataclass(frozen=True)
class Selection:
    """`candidates` has a row per term, with BETA 0 for those not selected. `path` has a row per penalty."""

    candidates: pl.DataFrame
    path: pl.DataFrame
    # Beside `candidates`: `first` and `second` index the source, `scan_beta` is a product's effect in the pair scan,
    # and `followed` marks the selected terms and their proxies.
    terms: pl.DataFrame

    @property
    def selected(self) -> pl.DataFrame:
        return self.candidates.filter(pl.col("BETA") != 0)


def select_terms(
    model: TraitModel,
    *,
    genes: Genes | None = None,
    flank: int = FLANK,
    level: float = LEVEL,
    interaction_p: float | None = None,
    left_out: int | None = None,
    runtime: Runtime | None = None,
) -> Selection:
    """Screen and select on one cohort. That overfits, so the result has no p-values."""
    runtime = runtime or Runtime()
    found = find_candidates(model, level=level, interaction_p=interaction_p, left_out=left_out, runtime=runtime)
    terms = model.terms(found["first"].to_numpy(), found["second"].to_numpy(), runtime)
    points = list(lasso_path(terms.design, model.trait.values))
    best = min(points, key=lambda point: point.bic)
    path = pl.DataFrame(
        [(point.penalty, int(np.count_nonzero(point.beta)), point.bic, int(point is best)) for point in points],
        schema=["LAMBDA", "TERM_CT", "BIC", "SELECTED"],
        orient="row",
    )
    table = _describe(model.cohort, found, terms, pl.Series("BETA", terms.per_alt(best.beta)), genes, flank)
    followed = best.beta[terms.representative] != 0
    selection = Selection(table, path, found.select("first", "second", "scan_beta", followed=followed))
    counts = [
        f"{(selection.selected['SOURCE'] == source).sum():,} of {(found['SOURCE'] == source).sum():,} {source}"
        for source in SOURCES
    ]
    log.info(
        "%s: BIC chose lambda %.4g and %s (%s). They were screened and fitted on the same samples, so some can be "
        "chance findings and none has a p-value.",
        model.trait.name,
        best.penalty,
        counted(selection.selected.height, "term"),
        ", ".join(counts),
    )
    return selection


def variant_rows(cohort: Cohort, indices: pl.Series) -> pl.DataFrame:
    """The variants at these indices, in any order; a row of nulls for none."""
    wanted = indices.cast(pl.Int64).rename("index").to_frame()
    known = wanted.filter(pl.col("index") != ALONE).unique().sort("index")
    # Some variant is read even when none is wanted, for the columns' types.
    variants = cohort.variants(known["index"].to_numpy() if known.height else np.zeros(1, np.int64))
    return wanted.join(known.hstack(variants.head(known.height)), on="index", how="left", maintain_order="left")


def gene_names(located: pl.DataFrame, rows: int) -> pl.Series:
    """From `Genes.locate` to each row's genes, with commas between."""
    names = located.group_by("row").agg(pl.col("GENE").str.join(","))
    return pl.DataFrame({"row": np.arange(rows)}).join(names, on="row", how="left", maintain_order="left")["GENE"]


def _describe(
    cohort: Cohort, found: pl.DataFrame, terms: Terms, beta: pl.Series, genes: Genes | None, flank: int
) -> pl.DataFrame:
    sides = []
    for number, (side, signs) in enumerate(zip(("first", "second"), terms.signs, strict=True), 1):
        variants = variant_rows(cohort, found[side])
        columns = {
            f"ID{number}": variants["ID"],
            f"CHROM{number}": variants["CHROM"],
            f"POS{number}": variants["POS"],
            f"A1_{number}": variants["ALT"],
            f"MINOR{number}": variants["ALT"].zip_with(pl.Series(signs > 0), variants["REF"]),
        }
        if genes:
            located = genes.locate(variants, flank=flank, autosomes=cohort.source.contigs.autosomes)
            columns[f"GENE{number}"] = gene_names(located, variants.height)
        sides.append(pl.DataFrame(columns))
    table = sides[0].hstack(sides[1])
    names = table.select(pl.concat_str("ID1", "ID2", separator="*", ignore_nulls=True)).to_series()
    given = variant_rows(cohort, found["given"])["ID"].rename("GIVEN")
    leading = [table["ID1"], table["ID2"], found["SOURCE"], beta]
    return pl.DataFrame([*leading, *table.drop("ID1", "ID2"), given, terms.proxies(names), found["NOTE"]])

"""Validation on an independent cohort: the LASSO in the selected genes, and the interacting gene pairs again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.scan import PairChoice, scan_pairs
from genoscan.analyses.epistasis.select.alignment import align, check_independent
from genoscan.analyses.epistasis.select.candidates import flagged
from genoscan.analyses.epistasis.select.model import ALONE, TraitModel
from genoscan.analyses.epistasis.select.selection import FLANK, Selection, gene_names, variant_rows
from genoscan.data.genes import Genes
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log, log_dropped
from genoscan.stats.lasso import Lasso
from genoscan.stats.lasso_permutation import permutation_penalty

FALSE_TERMS = 0.05
PERMUTATIONS = 1_000
_STATISTICS = ("BETA", "SE", "STAT", "P", "NEG_LOG10_P", "P_NOMINAL")
_RETESTED = pl.Schema(
    dict.fromkeys(("GENE1", "GENE2", "NOTE"), pl.String)
    | dict.fromkeys(("INDEX1", "INDEX2", "OBS_CT"), pl.Int64)
    | dict.fromkeys(_STATISTICS, pl.Float64)
)


@dataclass(frozen=True)
class Validation:
    """The variants that the LASSO selects again, and every pair of variants retested."""

    variants: pl.DataFrame
    pairs: pl.DataFrame


class Validator:
    """Making one checks the two cohorts against each other, which is best done before the long scans."""

    def __init__(
        self, screening: TraitModel, validation: TraitModel, *, genes: Genes | None = None, flank: int = FLANK
    ) -> None:
        if screening.trait.binary != validation.trait.binary:
            raise InputError(
                f"One of {screening.trait.name} and the validation cohort's {validation.trait.name} is case/control "
                "and the other is quantitative. See --validate-pheno-name."
            )
        self._screening, self._model, self._genes, self._flank = screening.cohort, validation, genes, flank
        self._variants = align(screening.cohort, validation.cohort)
        check_independent(screening.cohort, validation.cohort, self._variants)

    def __call__(
        self, selection: Selection, *, permutations: int = PERMUTATIONS, seed: int = 1, runtime: Runtime | None = None
    ) -> Validation:
        runtime = runtime or Runtime()
        terms = selection.terms
        return Validation(
            self._select_again(
                terms.with_columns(SCREEN_BETA=selection.candidates["BETA"]), permutations, seed, runtime
            ),
            self._retest(terms.filter(pl.col("second") != ALONE).rename({"scan_beta": "SCREEN_BETA"}), runtime),
        )

    def _regions(self, screened: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The GENE of each `screened` variant, and each GENE's `row`s among the validation variants.

        A variant that is in no gene is a region of its own, with the same flanks.
        """
        variants = variant_rows(self._screening, screened.filter(screened != ALONE).unique(maintain_order=True))
        autosomes = self._screening.source.contigs.autosomes
        own = variants.select("CHROM", GENE=pl.format("{}:{}", "CHROM", "POS"), START="POS", END="POS")
        ranges, names = own, own.select("GENE").with_row_index("row").cast({"row": pl.Int64})
        if self._genes:
            located = self._genes.locate(variants, flank=self._flank, autosomes=autosomes)
            names = pl.concat([located, names.join(located, on="row", how="anti")], how="diagonal")
            ranges = pl.concat([self._genes.ranges, own], how="diagonal_relaxed")
        regions = Genes(ranges.join(names, on="GENE", how="semi", maintain_order="left"))
        members = regions.locate(self._variants, flank=self._flank, autosomes=autosomes)
        absent = names.join(members, on="GENE", how="anti")["GENE"].unique().sort()
        log_dropped(len(absent), "region", "no variant there in the validation cohort", absent)
        return names.select("GENE", screened=variants["index"].gather(names["row"])), members

    def _select_again(self, terms: pl.DataFrame, permutations: int, seed: int, runtime: Runtime) -> pl.DataFrame:
        followed, trait = terms.filter("followed"), self._model.trait
        _, members = self._regions(pl.concat([followed["first"], followed["second"]]))
        rows = members["row"].unique().sort()
        variants = self._variants[rows].with_columns(gene_names(members, self._variants.height).gather(rows))
        coded = self._model.terms(variants["index"].to_numpy(), np.full(len(rows), ALONE), runtime)
        beta = np.zeros(len(rows))
        if coded.design.columns.any():
            null = permutation_penalty(
                coded.design,
                trait.values,
                permutations=permutations,
                false_terms=FALSE_TERMS,
                seed=seed,
                runtime=runtime,
            )
            beta = Lasso(coded.design, trait.values).solve(null.penalty).beta
            log.info(
                "%s: at lambda %.6g, %s select %.3f terms on average. The validation cohort selects %s of %s in %s.",
                trait.name,
                null.penalty,
                counted(permutations, "permutation"),
                null.mean_size,
                f"{np.count_nonzero(beta):,}",
                counted(len(rows), "variant"),
                counted(members["GENE"].n_unique(), "region"),
            )
        else:
            log.info("%s: no selected region has a variant to validate.", trait.name)
        screened = terms.filter(pl.col("second") == ALONE).select("SCREEN_BETA", screened="first")
        table = variants.with_columns(coded.proxies(variants["ID"]), BETA=variants["sign"] * coded.per_alt(beta))
        table = table.filter(beta != 0).join(screened, on="screened", how="left", maintain_order="left")
        return table.select("ID", "GENE", "BETA", "SCREEN_BETA", "CHROM", "POS", "A1", "ALIGNMENT", "PROXIES")

    def _retest(self, products: pl.DataFrame, runtime: Runtime) -> pl.DataFrame:
        names, members = self._regions(pl.concat([products["first"], products["second"]]))
        gene_pairs = products.join(names.select(GENE1="GENE", first="screened"), on="first").join(
            names.select(GENE2="GENE", second="screened"), on="second"
        )
        ordered = list({frozenset(pair): pair for pair in sorted(gene_pairs.select("GENE1", "GENE2").rows())}.values())
        with _quiet():
            found = pl.concat([pl.DataFrame(schema=_RETESTED), *self._scan_gene_pairs(ordered, members, runtime)])
        # Overlapping genes can test a pair twice.
        found = found.filter(pl.concat_list("INDEX1", "INDEX2").list.sort().is_first_distinct())
        table = found.sort(-pl.col("NEG_LOG10_P"), "INDEX1", "INDEX2", nulls_last=True)
        for number in (1, 2):
            side = self._variants.select("index", "ID", "CHROM", "POS", "A1", "ALIGNMENT", "sign", "screened")
            side = side.rename({"A1": "A1_"}).select(pl.all().name.suffix(str(number)))
            table = table.join(side, left_on=f"INDEX{number}", right_on=f"index{number}", maintain_order="left")
        sign = pl.col("sign1") * pl.col("sign2")
        table = table.with_columns(
            BETA=pl.col("BETA") * sign,
            # A likelihood ratio has no sign, and a t has BETA's.
            STAT=pl.col("STAT") * (1.0 if self._model.trait.binary else sign),
            P_ADJ=(pl.col("P") * table.height).clip(upper_bound=1.0),
            first=pl.min_horizontal("screened1", "screened2"),
            second=pl.max_horizontal("screened1", "screened2"),
        ).join(products, on=["first", "second"], how="left", maintain_order="left")
        log.info(
            "%s: retested %s in %s of regions; %s have P_ADJ <= 0.05.",
            self._model.trait.name,
            counted(table.height, "variant pair"),
            counted(len(ordered), "pair"),
            f"{(table['P_ADJ'] <= 0.05).sum():,}",
        )
        places = [name.format(n) for n in (1, 2) for name in ("CHROM{}", "POS{}", "A1_{}", "ALIGNMENT{}")]
        leading = ["ID1", "ID2", "GENE1", "GENE2", "OBS_CT"]
        return table.select(*leading, *_STATISTICS, "P_ADJ", "SCREEN_BETA", *places, "NOTE")

    def _scan_gene_pairs(
        self, gene_pairs: list[tuple[str, ...]], members: pl.DataFrame, runtime: Runtime
    ) -> Iterator[pl.DataFrame]:
        model = self._model
        members = members.with_columns(index=self._variants["index"].gather(members["row"]))
        cohort = model.cohort.with_variants(flagged(model.cohort, members["index"].to_numpy()))
        testable = np.flatnonzero(cohort.variant_mask)[
            ~np.isnan(model.marginal_log_p(cohort, runtime, hard_calls=True))
        ]
        for genes in gene_pairs:
            one, other = (np.intersect1d(members.filter(GENE=gene)["index"], testable) for gene in genes)
            if not len(one) or not len(other) or len(np.union1d(one, other)) < 2:
                continue
            choice = PairChoice(first=flagged(cohort, one), second=flagged(cohort, other))
            for hits in scan_pairs(
                cohort, model.trait, covariates=model.covariates, p_threshold=1.0, choice=choice, runtime=runtime
            ):
                in_order = pl.lit(np.isin(hits["INDEX1"], one) & np.isin(hits["INDEX2"], other))
                first, second = (
                    pl.when(in_order).then(pl.lit(a)).otherwise(pl.lit(b)) for a, b in (genes, genes[::-1])
                )
                yield hits.with_columns(GENE1=first, GENE2=second).select(*_RETESTED)


@contextmanager
def _quiet() -> Iterator[None]:
    """Each gene pair's scan would log the same samples and covariates again."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)

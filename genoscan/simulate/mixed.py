"""A cohort with both common variants and rare ones in genes, as on an array with exome content."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.runtime.arrays import Words
from genoscan.runtime.executor import Runtime
from genoscan.simulate.cohort import BLOCK, CohortDesign, SimulatedCohort
from genoscan.simulate.exome import ExomeDesign, SimulatedExome

_VARIANTS_PER_GENE = 40
# The genes have chromosome 1, and the common variants those after it.
_COMMON_CHROMOSOMES = 5
# A main effect and a pair, each variant in its own LD block.
_MIN_AUTOSOMAL = 3 * BLOCK


@dataclass(frozen=True, kw_only=True)
class MixedDesign:
    """`variants` counts the common ones. Effects are log odds ratios."""

    samples: int
    variants: int
    genes: int
    seed: int
    x_variants: int = 0
    main_effect: float = 1.0
    pair_effect: float = 1.5
    gene_effect: float = 2.0


class SimulatedMixed:
    """`phenotypes`, `covariates`, `genes` and `truth` are tables; `blocks` streams the genotypes."""

    def __init__(self, design: MixedDesign) -> None:
        if design.variants - design.x_variants < _MIN_AUTOSOMAL:
            raise InputError(
                f"Planting takes {_MIN_AUTOSOMAL} autosomal variants. Raise --variants, or lower --x-variants."
            )
        # With one seed, the two parts would draw the same numbers.
        rare_seed, common_seed = np.random.SeedSequence(design.seed).generate_state(2).tolist()
        self._rare = SimulatedExome(
            ExomeDesign(
                samples=design.samples,
                variants=_VARIANTS_PER_GENE * design.genes,
                genes=design.genes,
                seed=rare_seed,
                chromosomes=1,
                spectrum=1,
                common_fraction=0,
                risk_genes=1,
                protective_genes=0,
                effect=design.gene_effect,
            )
        )
        self._common = SimulatedCohort(
            CohortDesign(
                samples=design.samples,
                variants=design.variants,
                seed=common_seed,
                chromosomes=_COMMON_CHROMOSOMES,
                x_variants=design.x_variants,
                main_effects=1,
                main_effect=design.main_effect,
                pair_effect=design.pair_effect,
            ),
            self._rare.risk,
        )
        self.samples, self.covariates = self._common.samples, self._common.covariates
        self.phenotypes, self.genes = self._common.phenotypes, self._rare.genes
        self.truth = pl.concat([self._common.truth, self._rare.truth.rename({"ID": "ID1"})], how="diagonal")

    def blocks(self, runtime: Runtime) -> Iterator[tuple[pl.DataFrame, Words]]:
        for variants, words in self._rare.blocks(runtime):
            yield variants.drop("GENE"), words
        following = {str(number): str(number + 1) for number in range(1, _COMMON_CHROMOSOMES + 1)}
        for variants, words in self._common.blocks(runtime):
            yield variants.with_columns(pl.col("CHROM").replace(following)), words

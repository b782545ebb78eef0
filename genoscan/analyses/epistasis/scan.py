"""The exhaustive pair scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.cells import best_pairs, cell_table
from genoscan.analyses.epistasis.hits import describe
from genoscan.analyses.epistasis.models import UnitScan, can_vary, null_traits, unit_scan, x_design
from genoscan.analyses.epistasis.permutations import CURVE_RANKS, PermutedTops
from genoscan.analyses.epistasis.ranking import RankBy
from genoscan.analyses.epistasis.tiles import ScanVariants
from genoscan.analyses.epistasis.timing import expected_seconds
from genoscan.analyses.epistasis.units import PairLayout, PairUnit
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import alt_frequency, count_genotypes, sample_flags
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import Design, autosomal_design, complete_cases, needs_twin
from genoscan.methods.filters import drop_variants
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, duration, log
from genoscan.stats.normality import Shape
from genoscan.stats.permutation import Replicates, replicate_units

DEFAULT_THRESHOLD = 1e-4
MAX_NULL_ROWS = 100_000
# The screens hold counts in single precision.
MAX_SAMPLES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class PairChoice:
    """Which pairs to report. The sets run over the source's variants, and default to all of them."""

    first: Mask | None = None
    second: Mask | None = None
    min_distance: int = 0
    max_r2: float = 1.0


def scan_pairs(
    cohort: Cohort,
    trait: Trait,
    *,
    covariates: Sequence[Covariate] = (),
    rank_by: RankBy = "interaction",
    p_threshold: float | None = None,
    choice: PairChoice | None = None,
    runtime: Runtime | None = None,
) -> Iterator[pl.DataFrame]:
    """Test every pair of variants, and yield those at or below `p_threshold`, in order. See `PairScan`."""
    scan = PairScan(cohort, trait, covariates=covariates, rank_by=rank_by, choice=choice, runtime=runtime)
    return scan.tables(p_threshold)


class PairScan:
    """One trait's scan. Thresholds and p-value columns are those of the test that `rank_by` names."""

    def __init__(
        self,
        cohort: Cohort,
        trait: Trait,
        *,
        covariates: Sequence[Covariate] = (),
        rank_by: RankBy = "interaction",
        choice: PairChoice | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self._trait, self._rank_by = trait, rank_by
        self._choice, self._runtime = choice or PairChoice(), runtime or Runtime()
        used = complete_cases(cohort.samples, trait, covariates)
        self._samples = int(used.sum())
        if self._samples > MAX_SAMPLES:
            raise InputError(f"The pair scan takes at most {MAX_SAMPLES:,} samples.")
        self._design = autosomal_design(used, covariates, trait.name)
        self._skewed = needs_twin(trait, self._design)

        contigs = cohort.source.contigs
        everything = np.ones(contigs.variant_count, bool)
        first, second = (everything if own is None else own for own in (self._choice.first, self._choice.second))
        cohort = drop_variants(cohort, ~(first | second), "in neither set", listed=False)
        cohort = drop_variants(cohort, contigs.expand(contigs.inheritance >= Inheritance.Y), "on Y or MT", listed=False)
        on_x = contigs.expand(contigs.inheritance == Inheritance.X)
        # Keyed by whether a pair has a variant on X.
        self._designs: dict[bool, Design] = {False: self._design}
        if (on_x & cohort.variant_mask).any():
            if design := x_design(trait, self._design, cohort.samples, covariates):
                self._designs[True] = design
            else:
                cohort = drop_variants(
                    cohort, on_x, "on X, where sex is seldom known or explains the trait", listed=False
                )
        self._variants = _varying(cohort, used, self._runtime)
        indices = self._variants.indices
        self._layout = PairLayout(first[indices], second[indices], on_x[indices])
        if not self._layout.pairs:
            raise InputError("A pair scan needs two variants that vary, one from each set if sets are given.")
        self._names = cohort.variants(indices).with_columns(INDEX=indices)

    def tables(self, p_threshold: float | None = None, tops: PermutedTops | None = None) -> Iterator[pl.DataFrame]:
        """The pairs at or below `p_threshold`, in order. INDEX1 and INDEX2 are places in the cohort's source.

        The default threshold is 1e-4, or lower where a null scan would report over 100,000 pairs.
        """
        pairs, reported = self._layout.pairs, 0
        if p_threshold is None:
            p_threshold = min(DEFAULT_THRESHOLD, MAX_NULL_ROWS / pairs)
        scans = self._scans(self._trait, self._skewed, p_threshold, self._runtime)
        memory, task = max(scan.unit_memory for scan in scans.values()), partial(self._hits, scans)
        seconds = expected_seconds(self._layout, self._units(p_threshold), task) / self._runtime.workers(memory)
        log.info(
            "Scanning %s of %s, and reporting P <= %.3g. Expected time: %s.",
            counted(pairs, "pair"),
            counted(len(self._names), "variant"),
            p_threshold,
            duration(seconds),
        )
        found = self._runtime.map(
            task, self._units(p_threshold), label="Scanning pairs", total=pairs, unit_memory=memory, durable=True
        )
        results = zip(self._units(p_threshold), found, strict=True)
        for _, stripe in groupby(results, key=lambda done: done[0].stripe):
            hits = pl.concat(part for _, part in stripe).sort("first", "second")
            reported += hits.height
            if self._rank_by == "interaction":
                hits = hits.drop("P_INTERACTION")
            if tops:
                hits = hits.with_columns(P_FAMILY=tops.family_p(-hits["log_p"].to_numpy() / np.log(10)))
            yield describe(hits, self._names, pairs)
        expected = f"{pairs * p_threshold:,.1f}"
        log.info(
            "%s: reported %s; of all pairs, chance would pass up to about %s.",
            self._trait.name,
            counted(reported, "pair"),
            expected,
        )

    def cells(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The samples and the unadjusted trait in the nine genotype cells of the best of these rows of `tables`."""
        best, cohort = best_pairs(pairs), self._variants.cohort
        on_x = cohort.inheritance(best.select("INDEX1", "INDEX2").to_numpy()) == Inheritance.X
        return cell_table(best, cohort, self._trait, [self._designs[bool(own.any())].samples for own in on_x])

    def permute(self, count: int, seed: int) -> PermutedTops:
        """Scan the trait and `count` copies of it with no genetic effect, each as one unit, for their top pairs."""
        null = null_traits(self._trait, self._design, self._variants.cohort.samples, True in self._designs, seed)

        def task(unit: Replicates) -> Floats:
            values = self._trait.values.copy()
            if unit.start < count:
                values[self._design.samples] = null.draw(unit)[0]
            return self._top(replace(self._trait, values=values))

        log.info("Scanning %s for each of %s.", counted(self._layout.pairs, "pair"), counted(count, "permutation"))
        memory = max(scan.unit_memory for scan in self._scans(self._trait, self._skewed, 1.0, self._runtime).values())
        units = replicate_units(count + 1, 1)
        found = self._runtime.map(task, units, label="Permuting", total=count + 1, unit_memory=memory, durable=True)
        tops = np.array(list(found))
        return PermutedTops(tops[-1], tops[:-1])

    def _top(self, trait: Trait) -> Floats:
        """The largest values of -log10 P. The threshold is raised until enough pairs are known to be the top."""
        ranks = min(CURVE_RANKS, self._layout.pairs)
        residuals = self._design.basis.residuals(trait.values[self._design.samples])
        skewed = not trait.binary and Shape.of(residuals).clearly_not_normal
        p_threshold = min((4 if skewed else 1.5) * ranks / self._layout.pairs, 1.0)
        while True:
            scans, top = self._scans(trait, skewed, p_threshold, None), np.zeros(ranks)
            for unit in self._units(p_threshold):
                if unit.on_x in scans:
                    top = np.sort(np.concatenate([top, self._hits(scans, unit)["log_p"].to_numpy()]))[:ranks]
            if top[-1] <= np.log(p_threshold):
                return np.asarray(np.abs(top) / np.log(10))
            p_threshold = min(4 * p_threshold, 1.0)

    def _scans(self, trait: Trait, skewed: bool, p_threshold: float, runtime: Runtime | None) -> dict[bool, UnitScan]:
        make = partial(unit_scan, skewed=skewed, rank_by=self._rank_by, p_threshold=p_threshold, runtime=runtime)
        designs = self._designs.items()
        return {on_x: make(self._variants, design, trait) for on_x, design in designs if can_vary(trait.values, design)}

    def _units(self, p_threshold: float) -> Iterator[PairUnit]:
        return self._layout.units(self._samples, p_threshold)

    def _hits(self, scans: dict[bool, UnitScan], unit: PairUnit) -> pl.DataFrame:
        hits = scans[unit.on_x](unit)
        if self._choice.max_r2 < 1:
            hits = hits.filter(pl.col("R2") <= self._choice.max_r2)
        if self._choice.min_distance:
            first, second = self._names[hits["first"]], self._names[hits["second"]]
            distance = (first["POS"] - second["POS"]).abs()
            hits = hits.filter((first["CHROM"] != second["CHROM"]) | (distance >= self._choice.min_distance))
        return hits


def _varying(cohort: Cohort, used: Mask, runtime: Runtime) -> ScanVariants:
    flags = sample_flags(used)

    def task(block: VariantBlock) -> tuple[Mask, Mask]:
        counts = count_genotypes(cohort.read(block.indices), flags)
        return np.count_nonzero(counts[:, :3], axis=1) > 1, alt_frequency(counts) > 0.5

    varies, swapped = map(np.concatenate, zip(*cohort.map_blocks(task, runtime, "Reading variants"), strict=True))
    constant = np.zeros(len(cohort.variant_mask), bool)
    constant[cohort.variant_mask] = ~varies
    cohort = drop_variants(cohort, constant, "monomorphic or never called")
    return ScanVariants(cohort, np.flatnonzero(cohort.variant_mask), swapped[varies])

"""The analyses of genotypes, each as one call that returns whole tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genoscan.analyses.assoc import Clumper, ClumpRule, Method, associate
from genoscan.analyses.comorbid import ComorbidTables, find_shared_loci
from genoscan.analyses.comorbid import Settings as ComorbidSettings
from genoscan.analyses.epistasis import PairChoice, PairScan
from genoscan.analyses.epistasis.forward import ForwardTables, forward_u_test
from genoscan.analyses.epistasis.forward import Settings as ForwardSettings
from genoscan.analyses.epistasis.ranking import RankBy
from genoscan.analyses.epistasis.select import Selection, TraitModel, select_terms
from genoscan.analyses.qc import Checks, Summary, clean
from genoscan.analyses.rarevar import SetMethod, SetResults, associate_sets
from genoscan.analyses.rarevar.tree import Tree, TreeSettings, grow_tree
from genoscan.api.inputs import (
    CovariatesLike,
    GenotypesLike,
    SetsLike,
    TraitLike,
    as_cohort,
    as_covariates,
    as_sets,
    as_trait,
    check_order,
)
from genoscan.api.tables import tidy
from genoscan.data.cohort import Cohort
from genoscan.data.forward_model import ForwardModel
from genoscan.data.genes import Genes
from genoscan.data.traits import Trait
from genoscan.errors import InputError
from genoscan.methods.filters import Filters, apply_filters
from genoscan.runtime.arrays import Mask
from genoscan.runtime.executor import Runtime


@dataclass(frozen=True, kw_only=True)
class QcResults:
    """What passed, and its tables. `kept` flags the samples given, so it cuts a trait down to the new `cohort`."""

    cohort: Cohort
    kept: Mask
    variants: pl.DataFrame
    samples: pl.DataFrame
    pca: pl.DataFrame | None
    kinship: pl.DataFrame | None


def qc(
    genotypes: GenotypesLike,
    *,
    filters: Filters | None = None,
    checks: Checks | None = None,
    status: TraitLike | None = None,
    runtime: Runtime | None = None,
) -> QcResults:
    """Apply `filters` and then `checks`, and describe what passed. `status` is a case/control trait."""
    check_order(genotypes, status)
    given, filters, checks = as_cohort(genotypes), filters or Filters(), checks or Checks()
    runtime, trait = runtime or Runtime(), None if status is None else as_trait(status, "status")
    if trait and not (trait.binary and len(trait.values) == len(given.samples)):
        raise InputError(f"status must be a case/control trait of {len(given.samples):,} samples.")
    nonfounders = filters.nonfounders or checks.nonfounders
    cohort = apply_filters(given, replace(filters, nonfounders=nonfounders), runtime)
    trait = trait and trait.select(cohort.sample_mask[given.sample_mask])
    pairs: list[pl.DataFrame] = []
    checks = replace(checks, nonfounders=nonfounders)
    cleaned = clean(cohort, checks, status=trait, on_pairs=pairs.append, runtime=runtime)
    summary = Summary(cleaned.cohort, status=cleaned.status, nonfounders=nonfounders)
    variants = pl.concat(rows for _, rows, _ in summary.variants(runtime))
    return QcResults(
        cohort=cleaned.cohort,
        kept=cleaned.cohort.sample_mask[given.sample_mask],
        variants=tidy(variants),
        samples=tidy(summary.samples(checks.max_female_xf, checks.min_male_xf)),
        pca=cleaned.components.table(cleaned.cohort.samples) if cleaned.components else None,
        kinship=tidy(pl.concat(pairs)) if pairs else None,
    )


def assoc(
    genotypes: GenotypesLike,
    trait: TraitLike,
    *,
    covariates: CovariatesLike = None,
    method: Method | None = None,
    runtime: Runtime | None = None,
) -> pl.DataFrame:
    """Linear or logistic regression on each variant's ALT count: a row per variant."""
    check_order(genotypes, trait, covariates)
    trait = as_trait(trait)
    blocks = associate(
        as_cohort(genotypes), [trait], covariates=as_covariates(covariates), method=method, runtime=runtime
    )
    return tidy(pl.concat(block[trait.name] for block in blocks))


def clump(genotypes: GenotypesLike, table: pl.DataFrame, *, rule: ClumpRule | None = None) -> pl.DataFrame:
    """Group the variants of `table`, which `assoc` gave for these genotypes, by linkage disequilibrium."""
    cohort = as_cohort(genotypes)
    indices, site = np.flatnonzero(cohort.variant_mask), ("CHROM", "POS", "ID")
    if not cohort.variants(indices).select(site).equals(table.select(site)):
        raise InputError("The table must have every variant, in order, as assoc returned it.")
    clumper = Clumper(cohort, rule or ClumpRule())
    clumper.add(indices, table)
    return clumper.clumps()


def epistasis_scan(
    genotypes: GenotypesLike,
    trait: TraitLike,
    *,
    covariates: CovariatesLike = None,
    p_threshold: float | None = None,
    rank_by: RankBy = "interaction",
    choice: PairChoice | None = None,
    permutations: int = 0,
    seed: int = 1,
    runtime: Runtime | None = None,
) -> pl.DataFrame:
    """The pairs at or below `p_threshold`, which is `--epi1`. INDEX1 and INDEX2 are their columns of genotypes."""
    check_order(genotypes, trait, covariates)
    cohort, columns = as_cohort(genotypes), as_covariates(covariates)
    scan = PairScan(cohort, as_trait(trait), covariates=columns, rank_by=rank_by, choice=choice, runtime=runtime)
    return tidy(pl.concat(scan.tables(p_threshold, scan.permute(permutations, seed) if permutations else None)))


def epistasis_select(
    genotypes: GenotypesLike,
    trait: TraitLike,
    *,
    covariates: CovariatesLike = None,
    genes: Genes | None = None,
    interaction_p: float | None = None,
    runtime: Runtime | None = None,
) -> Selection:
    """Screen variants and pairs, and choose among them by LASSO. That overfits, so there are no p-values."""
    check_order(genotypes, trait, covariates)
    model = TraitModel(as_cohort(genotypes), as_trait(trait), as_covariates(covariates))
    return tidy(select_terms(model, genes=genes, interaction_p=interaction_p, runtime=runtime))


def epistasis_forward(
    genotypes: GenotypesLike,
    trait: TraitLike,
    *,
    covariates: CovariatesLike = None,
    exposures: CovariatesLike = None,
    settings: ForwardSettings | None = None,
    runtime: Runtime | None = None,
) -> tuple[ForwardTables, ForwardModel]:
    """The forward U-test, and the model that `replicate_model` tests on other people."""
    check_order(genotypes, trait, covariates, exposures)
    tables, model = forward_u_test(
        as_cohort(genotypes),
        as_trait(trait),
        covariates=as_covariates(covariates),
        exposures=as_covariates(exposures, "EXPOSURE"),
        settings=settings,
        runtime=runtime,
    )
    return tidy(tables), model


def rarevar_test(
    genotypes: GenotypesLike,
    trait: TraitLike,
    sets: SetsLike,
    *,
    covariates: CovariatesLike = None,
    method: SetMethod | None = None,
    runtime: Runtime | None = None,
) -> SetResults:
    """Test each set's rare variants together: by default, by burden, SKAT and SKAT-O."""
    check_order(genotypes, trait, covariates)
    cohort, columns = as_cohort(genotypes), as_covariates(covariates)
    members = as_sets(cohort, sets)
    parts = list(associate_sets(cohort, as_trait(trait), members, covariates=columns, method=method, runtime=runtime))
    return SetResults(tidy(pl.concat(part.tests for part in parts)), pl.concat(part.variants for part in parts))


def rarevar_tree(
    genotypes: GenotypesLike,
    trait: TraitLike,
    sets: SetsLike,
    *,
    covariates: CovariatesLike = None,
    settings: TreeSettings | None = None,
    runtime: Runtime | None = None,
) -> Tree:
    """A TARV tree over all the sets, their common variants and the covariates."""
    check_order(genotypes, trait, covariates)
    cohort, columns = as_cohort(genotypes), as_covariates(covariates)
    members = as_sets(cohort, sets)
    return tidy(grow_tree(cohort, as_trait(trait), members, covariates=columns, settings=settings, runtime=runtime))


def comorbid(
    genotypes: GenotypesLike,
    traits: Mapping[str, TraitLike] | Sequence[Trait],
    *,
    covariates: CovariatesLike = None,
    exposures: CovariatesLike = None,
    settings: ComorbidSettings | None = None,
    runtime: Runtime | None = None,
) -> ComorbidTables:
    """The loci that two or more diseases share, and those that belong to one."""
    if not (isinstance(traits, Mapping) or all(isinstance(trait, Trait) for trait in traits)):
        raise InputError("traits must be a dict from each disease's name to its values, or a list of Trait.")
    check_order(genotypes, traits, covariates, exposures)
    tables = find_shared_loci(
        as_cohort(genotypes),
        [as_trait(values, name) for name, values in traits.items()] if isinstance(traits, Mapping) else traits,
        covariates=as_covariates(covariates),
        exposures=as_covariates(exposures, "EXPOSURE"),
        settings=settings,
        runtime=runtime,
    )
    return tidy(tables)

"""A trait's models on the autosomes and on X, and the kind of scan that each needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from genoscan.analyses.epistasis.adjusted_case_control import AdjustedCaseControlScan
from genoscan.analyses.epistasis.case_control import CaseControlScan
from genoscan.analyses.epistasis.quantitative import QuantitativeScan
from genoscan.analyses.epistasis.ranking import RankBy, ratio_threshold
from genoscan.analyses.epistasis.tiles import ScanVariants
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.methods.design import Design, design_for
from genoscan.methods.linear_tests import normalised_twin
from genoscan.runtime.arrays import Floats
from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import extended
from genoscan.stats.permutation import NullTraits

UnitScan = CaseControlScan | AdjustedCaseControlScan | QuantitativeScan


def can_vary(values: Floats, design: Design) -> bool:
    """Whether the covariates leave anything of a trait to explain."""
    return design.basis.leaves_variation(values[design.samples])


def x_design(trait: Trait, autosomal: Design, samples: Samples, covariates: Sequence[Covariate]) -> Design | None:
    """The design of pairs with a variant on X, or None if the samples of known sex leave nothing to test."""
    design = design_for(Inheritance.X, autosomal, samples, covariates)
    return design if design and can_vary(trait.values, design) else None


def unit_scan(
    variants: ScanVariants,
    design: Design,
    trait: Trait,
    *,
    skewed: bool,
    rank_by: RankBy,
    p_threshold: float,
    runtime: Runtime | None,
) -> UnitScan:
    variants = replace(variants, cohort=variants.cohort.with_samples(design.samples))
    values, basis = trait.values[design.samples], design.basis
    if not trait.binary:
        twin = normalised_twin(values, basis) if skewed else None
        return QuantitativeScan(variants, basis, values, twin, rank_by, p_threshold, runtime)
    threshold = ratio_threshold(p_threshold, rank_by)
    if len(basis.vectors) > 1:
        return AdjustedCaseControlScan(variants, basis, values, rank_by, threshold, runtime)
    return CaseControlScan(variants, values, rank_by, threshold, runtime)


def null_traits(trait: Trait, design: Design, samples: Samples, with_x: bool, seed: int) -> NullTraits:
    """Where X is scanned, sex is a covariate of some pairs, so the copies keep the trait's relation to it."""
    values, basis = trait.values[design.samples], design.basis
    if not with_x:
        return NullTraits(values, binary=trait.binary, seed=seed, basis=basis)
    sex = samples.sex[design.samples].astype(np.int64)
    if len(basis.vectors) > 1:
        basis = extended(basis, [sex == code for code in np.unique(sex)[1:]])
    return NullTraits(values, binary=trait.binary, seed=seed, basis=basis, strata=sex)

"""Which samples and covariates a trait's model uses, on each kind of contig."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.data.samples import MALE, UNKNOWN_SEX, Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Mask
from genoscan.runtime.log import counted, log, log_dropped
from genoscan.stats.basis import Basis, extended, orthonormal_basis
from genoscan.stats.normality import RULE, Shape

MAX_DESIGN_COLUMNS = 1_000


@dataclass(frozen=True)
class Design:
    samples: Mask
    basis: Basis


def complete_cases(samples: Samples, trait: Trait, covariates: Sequence[Covariate] = ()) -> Mask:
    """The samples with the trait and every covariate. Logs the others, and refuses a trait that cannot vary."""
    used = np.ones(len(samples), bool)
    columns: list[Trait | Covariate] = [trait, *covariates]
    for column in columns:
        if column.values.shape != used.shape:
            raise InputError(f"{column.name} has {len(column.values):,} values for {len(samples):,} samples.")
        lacking = used & np.isnan(column.values)
        reason = "no value for " + (trait.name if column is trait else f"{column.name}, a covariate of {trait.name}")
        log_dropped(int(lacking.sum()), "sample", reason, samples.labels(lacking))
        used &= ~lacking
    values = trait.values[used]
    if not len(values):
        raise InputError(f"No sample has a value for {trait.name}" + (" and every covariate." if covariates else "."))
    if trait.binary:
        cases = int(values.sum())
        summary = f"{counted(cases, 'case')} and {counted(len(values) - cases, 'control')}"
        if cases in (0, len(values)):
            raise InputError(
                f"{trait.name} has no {'controls' if cases else 'cases'} ({summary}). Code controls 1 and cases 2"
                ", or add --1 if they are 0 and 1."
            )
    else:
        summary = f"quantitative, {counted(len(values), 'sample')}"
        if values.min() == values.max():
            raise InputError(f"{trait.name} is {values[0]:g} in every sample, so there is nothing to test.")
    log.info("%s: %s.", trait.name, summary)
    return used


def autosomal_design(used: Mask, covariates: Sequence[Covariate], trait_name: str) -> Design:
    """Refuses collinear covariates, by name. A constant one is left out."""
    width = 1 + sum(1 if c.levels is None else len(np.unique(c.values[used])) - 1 for c in covariates)
    if width > MAX_DESIGN_COLUMNS:
        raise InputError(f"The covariates make {width:,} columns; the limit is {MAX_DESIGN_COLUMNS:,}.")
    if used.sum() < width + 2:
        raise InputError(
            f"{trait_name} has {counted(int(used.sum()), 'complete sample')}, too few for a variant "
            f"and {counted(width, 'other term')}. Use fewer covariates, or check which are text."
        )
    basis = orthonormal_basis(_columns(covariates, used), int(used.sum()))
    for name, others in basis.explained.items():
        if others:
            raise InputError(
                f"Covariate {name} is collinear with {', '.join(others)} in the samples of {trait_name}. "
                "Leave one of them out of --covar-name."
            )
        log.warning("Covariate %s is constant in the samples of %s, and is left out.", name, trait_name)
    return Design(used, basis)


def design_for(
    inheritance: Inheritance, autosomal: Design, samples: Samples, covariates: Sequence[Covariate]
) -> Design | None:
    """X uses the samples of known sex, with sex as a covariate; Y uses the males. None if too few are left."""
    if inheritance not in (Inheritance.X, Inheritance.Y):
        return autosomal
    on_x = inheritance is Inheritance.X
    used = autosomal.samples & (samples.sex != UNKNOWN_SEX if on_x else samples.sex == MALE)
    left_out = autosomal.samples & ~used
    reason = "unknown sex, on X only" if on_x else "not male, on Y only"
    log_dropped(int(left_out.sum()), "sample", reason, samples.labels(left_out) if on_x else ())
    if used.sum() < 3:
        return None
    # The basis leaves sex out where the covariates already span it, as it does any that the subset makes redundant.
    columns = _columns(covariates, used) | {" sex": (samples.sex[used] == MALE).astype(np.float64)}
    return Design(used, orthonormal_basis(columns, int(used.sum())))


def plus_sex(basis: Basis, sex: Array) -> Basis:
    """Unknown sex is a level of its own."""
    return extended(basis, [sex == MALE, sex == UNKNOWN_SEX])


def with_sex(basis: Basis, samples: Samples, trait_name: str) -> Basis:
    """For a search that includes sex chromosomes, where a split by genotype could otherwise stand for sex."""
    log_dropped(int((samples.sex == UNKNOWN_SEX).sum()), "sample", "unknown sex, on X only")
    wider = plus_sex(basis, samples.sex)
    if len(wider.vectors) == len(basis.vectors):
        return basis
    log.info("Some variants are on a sex chromosome, so %s is adjusted for sex.", trait_name)
    return wider


def refuse_explained(basis: Basis, values: Floats, trait_name: str) -> None:
    if basis.spans(values):
        raise InputError(f"The covariates explain {trait_name} completely. Is it one of them? See --covar-name.")


def needs_twin(trait: Trait, design: Design) -> bool:
    """Whether P must also hold for the rank-normalised trait. Refuses a trait that the covariates explain."""
    values = trait.values[design.samples]
    refuse_explained(design.basis, values, trait.name)
    if trait.binary:
        return False
    shape = Shape.of(design.basis.residuals(values))
    log.info(
        "%s: null residuals have skewness %.2f and excess kurtosis %.2f.",
        trait.name,
        shape.skewness,
        shape.excess_kurtosis,
    )
    if shape.clearly_not_normal:
        log.info(
            "%s: they are clearly not normal (%s), so P is the larger of the raw and rank-normalised trait's.",
            trait.name,
            RULE,
        )
    return shape.clearly_not_normal


def _columns(covariates: Sequence[Covariate], used: Mask) -> dict[str, Floats]:
    return {name: values for covariate in covariates for name, values in covariate.columns(used).items()}

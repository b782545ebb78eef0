"""Sets up the null models. Quantitative traits with the same samples share one, and so one pass of sums."""

from collections.abc import Sequence
from dataclasses import dataclass

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import SampleSelector
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import Design, autosomal_design, complete_cases, design_for, needs_twin
from genoscan.methods.linear_tests import LinearTests, normalised_twin
from genoscan.methods.logistic_tests import LogisticTests
from genoscan.runtime.log import log


@dataclass(frozen=True)
class TraitGroup:
    """The tests of some traits on one kind of contig."""

    inheritance: Inheritance
    names: list[str]
    select: SampleSelector
    tests: LinearTests | LogisticTests


def prepare_groups(cohort: Cohort, traits: Sequence[Trait], covariates: Sequence[Covariate]) -> list[TraitGroup]:
    """A trait is in no group for a kind of contig on which too few of its samples are left."""
    if len({trait.name for trait in traits}) < len(traits):
        raise InputError("Two traits have the same name.")
    designs: dict[bytes, Design] = {}
    sharing: dict[bytes, list[Trait]] = {}
    skewed = set()
    for trait in traits:
        used = complete_cases(cohort.samples, trait, covariates)
        if (key := used.tobytes()) not in designs:
            designs[key] = autosomal_design(used, covariates, trait.name)
        sharing.setdefault(key, []).append(trait)
        if needs_twin(trait, designs[key]):
            skewed.add(trait.name)
    groups = []
    for inheritance in cohort.inheritances():
        for key, members in sharing.items():
            if design := design_for(inheritance, designs[key], cohort.samples, covariates):
                groups += _groups_on(inheritance, design, members, skewed)
    return groups


def _groups_on(inheritance: Inheritance, design: Design, traits: list[Trait], skewed: set[str]) -> list[TraitGroup]:
    select, basis = SampleSelector(design.samples), design.basis
    traits = [trait.select(design.samples) for trait in traits]
    traits = [trait for trait in traits if trait.values.std() > 0 and not basis.spans(trait.values)]
    groups = []
    for trait in traits:
        if trait.binary:
            tests = LogisticTests(basis, trait.values)
            if tests.model.separated:
                where = "" if inheritance is Inheritance.AUTOSOMAL else f" on {inheritance.name}"
                log.warning(
                    "The covariates separate %s's cases from controls%s, so every fit is Firth's.",
                    trait.name,
                    where,
                )
            groups.append(TraitGroup(inheritance, [trait.name], select, tests))
    if measured := [trait for trait in traits if not trait.binary]:
        twins = [normalised_twin(trait.values, basis) if trait.name in skewed else None for trait in measured]
        linear = LinearTests(basis, [trait.values for trait in measured], twins)
        groups.append(TraitGroup(inheritance, [trait.name for trait in measured], select, linear))
    return groups

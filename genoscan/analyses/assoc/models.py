"""Sets up the null models. Quantitative traits with the same samples share one, and so one pass of sums."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import SampleSelector
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import Design, autosomal_design, complete_cases, design_for, needs_twin
from genoscan.methods.linear_tests import LinearTests, normalised_twin
from genoscan.methods.logistic_tests import LogisticTests
from genoscan.methods.score_tests import ScoreTests
from genoscan.methods.terms import MODELS, Terms, dosage_pattern
from genoscan.runtime.arrays import Array, Floats, Mask, Words
from genoscan.runtime.log import counted, log
from genoscan.stats.logistic import LogisticModel

TESTS = ("wald", "lrt", "firth", "score")
MAX_INTERACTION_LEVELS = 25


@dataclass(frozen=True, kw_only=True)
class Method:
    """What is tested, and how. `test` applies to binary traits. `interaction` names one of the covariates."""

    test: str = "wald"
    model: str = "additive"
    interaction: str | None = None
    permutations: int = 0
    seed: int = 1

    def __post_init__(self) -> None:
        if self.test not in TESTS or self.model not in MODELS:
            raise InputError(f"The test must be one of {', '.join(TESTS)}, and the model one of {', '.join(MODELS)}.")
        if self.test == "score" and (self.interaction or self.model == "genotypic"):
            raise InputError("--test score takes one term, so no --interaction or --model genotypic. Use --test lrt.")
        if self.permutations and self.interaction:
            raise InputError("--perm removes a variant's main effect too, so it cannot test --interaction. Use P_ADJ.")


@dataclass(frozen=True)
class TraitGroup:
    """The tests of some traits on one kind of contig. `traits` and `twins` run over the design's samples."""

    inheritance: Inheritance
    design: Design
    select: SampleSelector
    terms: Terms
    traits: list[Trait]
    twins: list[Floats | None]
    tests: LinearTests | LogisticTests | ScoreTests

    def take(self, genotypes: Array, rows: Mask) -> tuple[Words, Array | None]:
        """The arguments of `tests`, from some rows of a cohort's packed block or dosages."""
        genotypes = genotypes if rows.all() else genotypes[rows]
        if genotypes.dtype == np.uint64:
            return self.select(genotypes), None
        dosages = genotypes if self.design.samples.all() else genotypes.compress(self.design.samples, axis=1)
        return dosage_pattern(dosages), dosages


def prepare_groups(
    cohort: Cohort, traits: Sequence[Trait], covariates: Sequence[Covariate], method: Method
) -> tuple[list[TraitGroup], dict[str, Terms]]:
    """Also gives each trait's terms. A trait is in no group for a kind of contig that leaves it too few samples."""
    if len({trait.name for trait in traits}) < len(traits):
        raise InputError("Two traits have the same name.")
    if len({covariate.name for covariate in covariates}) < len(covariates):
        raise InputError("Two covariates, or a covariate and a variant of --condition, have the same name.")
    if method.test != "wald" and not all(trait.binary for trait in traits):
        log.info("--test applies to case/control traits. Quantitative ones get the exact t or F test.")
    designs: dict[bytes, Design] = {}
    sharing: dict[bytes, list[Trait]] = {}
    terms, skewed = {}, set()
    for trait in traits:
        used = complete_cases(cohort.samples, trait, covariates)
        if (key := used.tobytes()) not in designs:
            designs[key] = autosomal_design(used, covariates, trait.name)
        sharing.setdefault(key, []).append(trait)
        terms[trait.name] = _terms(method, covariates, used, trait.name)
        if needs_twin(trait, designs[key]):
            skewed.add(trait.name)
    groups = []
    for inheritance in cohort.inheritances():
        for key, members in sharing.items():
            if design := design_for(inheritance, designs[key], cohort.samples, covariates):
                shared = terms[members[0].name].select(design.samples[designs[key].samples])
                groups += _groups_on(inheritance, design, shared, members, skewed, method.test)
    return groups, terms


def _terms(method: Method, covariates: Sequence[Covariate], used: Mask, trait_name: str) -> Terms:
    if method.interaction is None:
        return Terms(method.model)
    named = [covariate for covariate in covariates if covariate.name == method.interaction]
    named += [covariate for covariate in covariates if covariate.name.casefold() == method.interaction.casefold()]
    if not named:
        raise InputError(f"--interaction names {method.interaction}, which is not a covariate. Add it to --covar-name.")
    levels = len(np.unique(named[0].values[used]))
    if levels == 1:
        raise InputError(f"--interaction names {method.interaction}, which is constant in the samples of {trait_name}.")
    if named[0].levels and levels > MAX_INTERACTION_LEVELS:
        raise InputError(
            f"{method.interaction} has {levels:,} levels; --interaction takes {MAX_INTERACTION_LEVELS}. Merge some."
        )
    return Terms(method.model).interacting(named[0], used)


def _groups_on(
    inheritance: Inheritance, design: Design, terms: Terms, traits: list[Trait], skewed: set[str], test: str
) -> list[TraitGroup]:
    basis = design.basis
    traits = [trait.select(design.samples) for trait in traits]
    traits = [trait for trait in traits if basis.leaves_variation(trait.values)]
    groups = [_binary_group(inheritance, design, terms, trait, test) for trait in traits if trait.binary]
    if measured := [trait for trait in traits if not trait.binary]:
        twins = [normalised_twin(trait.values, basis) if trait.name in skewed else None for trait in measured]
        tests = LinearTests(basis, [trait.values for trait in measured], twins, terms)
        for place, trait in enumerate(measured):
            if tests.reweights(place):
                log.info(
                    "%s: its variance depends on the interacting covariate%s, so P is at least a weighted fit's.",
                    trait.name,
                    _where(inheritance),
                )
        groups.append(TraitGroup(inheritance, design, SampleSelector(design.samples), terms, measured, twins, tests))
    return [group for group in groups if group]


def _binary_group(inheritance: Inheritance, design: Design, terms: Terms, trait: Trait, test: str) -> TraitGroup | None:
    null = LogisticModel(design.basis, trait.values)
    where = _where(inheritance)
    if test in ("lrt", "score") and null.determined.any():
        # These two tests have a limit under such separation, which is their value in the other samples.
        lost, kept = counted(int(null.determined.sum()), "sample"), ~null.determined
        log.warning("The covariates fix %s%s in %s, which add nothing and are left out.", trait.name, where, lost)
        if not kept.any():
            return None
        samples = design.samples.copy()
        samples[samples] = kept
        design, terms, trait = Design(samples, design.basis.restricted(kept)), terms.select(kept), trait.select(kept)
        null = LogisticModel(design.basis, trait.values)
    elif null.separated:
        log.warning("The covariates separate %s's cases from controls%s, so every fit is Firth's.", trait.name, where)
    tests: LogisticTests | ScoreTests
    if test == "score":
        tests = ScoreTests(design.basis, trait.values, null.risk, terms)
    else:
        tests = LogisticTests(design.basis, trait.values, terms, test, null)
    return TraitGroup(inheritance, design, SampleSelector(design.samples), terms, [trait], [None], tests)


def _where(inheritance: Inheritance) -> str:
    return "" if inheritance is Inheritance.AUTOSOMAL else f" on {inheritance.name}"


def read_genotypes(cohort: Cohort, indices: Array) -> Array:
    """Dosages where the cohort has them, and else a packed block."""
    return cohort.read_dosages(indices) if cohort.has_dosages else cohort.read(indices)

"""Who is compared with whom: each disease's cases, and those with every disease, against controls with none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.comorbid.settings import Settings
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import autosomal_design, complete_cases, with_sex
from genoscan.methods.forward_auc import MAX_SAMPLES, PERSON
from genoscan.methods.forward_candidates import sample_folds, shuffled_places
from genoscan.runtime.arrays import Floats, Integers, Mask
from genoscan.runtime.log import counted, log
from genoscan.stats.basis import Basis
from genoscan.stats.multinomial import class_probabilities

SHARED = "shared"
MAX_DISEASES = 8
MAX_NULL_TERMS = 2_000


@dataclass(frozen=True)
class Comparisons:
    """A sample's class is its row of `patterns`, (classes, diseases). The controls are class 0.

    `basis` covers only the `searched` samples, as do the classes that `weigh` takes.
    """

    patterns: Mask
    searched: Mask
    basis: Basis
    composite: bool

    @property
    def count(self) -> int:
        return int(self.patterns.shape[1]) + self.composite

    def weigh(self, classes: Integers) -> tuple[Mask, Integers]:
        """(comparisons, samples): the cases and everyone's weights, for each disease and then the composite."""
        flags = np.vstack([self.patterns.T, self.patterns.all(axis=1)])[: self.count]
        cases = np.zeros((self.count, len(self.searched)), bool)
        cases[:, self.searched] = flags[:, classes]
        return cases, np.array([self.weights(row[self.searched], classes == 0) for row in cases])

    def weights(self, cases: Mask, controls: Mask) -> Integers:
        """Each side's weights average one person."""
        searched = (PERSON * (cases | controls)).astype(np.float64)
        if len(self.basis.vectors) > 1 and cases.any() and controls.any():
            overlap = self.overlap(cases, controls)
            for side in (cases, controls):
                searched[side] *= overlap[side] / overlap[side].mean()
        weights = np.zeros(len(self.searched), np.int64)
        weights[self.searched] = np.rint(searched)
        return weights

    def overlap(self, cases: Mask, controls: Mask) -> Floats:
        """Each person's fitted chance of being on the other side. So weighted, the sides have equal covariate means."""
        compared, overlap = cases | controls, np.zeros(len(cases))
        vectors = self.basis.vectors.compress(compared, axis=1)
        # A direction in which these people do not vary has nothing to balance.
        varies = np.ptp(vectors, axis=1) > 1e-9
        varies[0] = True
        fitted = class_probabilities(vectors[varies], cases[compared].astype(np.int64))
        overlap[compared] = np.maximum(np.where(cases[compared], fitted[0], fitted[1]), 1e-300)
        return overlap


class Participants:
    """`used` flags the given cohort's cases and controls, and everything else covers only those.

    `ill` is (diseases, samples), and is False also where a case's status for another disease is unknown.
    `alone` is the same without the people known to have several diseases.
    """

    def __init__(
        self, cohort: Cohort, traits: Sequence[Trait], covariates: Sequence[Covariate], settings: Settings
    ) -> None:
        _check_traits(traits, len(cohort.samples))
        self.names = [trait.name for trait in traits]
        status = np.array([trait.values for trait in traits])
        affected, well = (status == 1).any(axis=0), (status == 0).all(axis=0)
        if not well.any():
            raise InputError(
                f"There are no controls: nobody is known to be free of {' and '.join(self.names)}. "
                "Code common controls as controls in every trait (1 beside cases of 2, or 0 beside 1)."
            )
        either = Trait(" or ".join(self.names), np.where(affected | well, affected, np.nan), binary=True)
        self.used = complete_cases(cohort.samples, either, covariates)
        self.cohort, self.status = cohort.with_samples(self.used), status[:, self.used]
        self.ill: Mask = self.status == 1
        self.alone: Mask = self.ill & (self.ill.sum(axis=0) == 1)
        self.controls = well[self.used]
        self.basis = autosomal_design(self.used, covariates, either.name).basis
        samples = self.cohort.samples
        if {Inheritance.X, Inheritance.Y} & set(cohort.inheritances()):
            self.basis = with_sex(self.basis, samples, either.name)
        held = round(settings.hold_out * len(samples))
        self.searched = shuffled_places(samples, settings.seed) >= held
        if held:
            log.info("%s are held out of the search, to test its loci.", counted(held, "sample"))
        self._check_counts(settings.folds)
        self.folds = sample_folds(samples, settings.folds, settings.seed)
        bits = 1 << np.arange(len(traits))
        codes, self.classes = np.unique(bits @ self.ill[:, self.searched], return_inverse=True)
        basis = self.basis.restricted(self.searched) if held else self.basis
        if (terms := (len(codes) - 1) * len(basis.vectors)) > MAX_NULL_TERMS:
            raise InputError(
                f"The joint null model has {terms:,} terms; the limit is {MAX_NULL_TERMS:,}. "
                "Use fewer traits or covariates."
            )
        self.comparisons = Comparisons((codes[:, None] & bits) > 0, self.searched, basis, composite=False)
        for name, cases in zip(self.names, self.ill, strict=True):
            if self._separated(cases):
                raise InputError(
                    f"The covariates tell the cases of {name} from the controls, so nobody is left to compare. "
                    "Leave out any that mark a case series or a diagnosis; see --covar-name."
                )
        self.composite_note = self._composite_note(settings.folds)
        self.comparisons = replace(self.comparisons, composite=self.composite_note is None)

    def _check_counts(self, folds: int) -> None:
        sides = {f"cases of {name}": cases for name, cases in zip(self.names, self.ill, strict=True)}
        for label, side in (sides | {"controls": self.controls}).items():
            count = int(side[self.searched].sum())
            log.info("The search has %s %s.", f"{count:,}", label)
            if count < folds:
                remedy = "Lower --folds" + ("" if self.searched.all() else " or --hold-out")
                remedy = remedy if count > 1 else "Check how the traits are coded"
                raise InputError(f"Too few {label} for {folds} folds: there are {count}. {remedy}.")

    def _separated(self, cases: Mask) -> bool:
        """Whether the two sides overlap by less than one person."""
        if len(self.comparisons.basis.vectors) == 1:
            return False
        return bool(self.comparisons.overlap(cases[self.searched], self.controls[self.searched]).sum() < 1)

    def _composite_note(self, folds: int) -> str | None:
        cases = np.asarray(self.ill.all(axis=0))
        count = int(cases[self.searched].sum())
        log.info("The search has %s known to have every disease.", counted(count, "case"))
        if count >= folds and not self._separated(cases):
            return None
        log.info("The composite method is not applicable.")
        return "NOT_APPLICABLE" if not count else "TOO_FEW_CASES" if count < folds else "SEPARATED"


def _check_traits(traits: Sequence[Trait], samples: int) -> None:
    names = [trait.name for trait in traits]
    for trait in traits:
        if not trait.binary:
            raise InputError(
                f"{trait.name} is not a binary trait. Code controls 1 and cases 2, "
                "or choose the diseases with --pheno-name A,B."
            )
        if trait.values.shape != (samples,):
            raise InputError(f"{trait.name} has {len(trait.values):,} values for {samples:,} samples.")
        if not (trait.values == 1).any():
            raise InputError(f"{trait.name} has no cases. Code controls 1 and cases 2, or add --1 if they are 0 and 1.")
    if not 2 <= len(set(names)) == len(names) <= MAX_DISEASES:
        raise InputError(
            f"Comorbidity takes 2 to {MAX_DISEASES} different traits, but was given {', '.join(names[:10])}. "
            "Choose them with --pheno and --pheno-name A,B."
        )
    if SHARED in names:
        raise InputError(f"A trait called {SHARED} could not be told from that role. Rename its column.")
    if samples > MAX_SAMPLES:
        raise InputError(f"There are {samples:,} samples; the limit is {MAX_SAMPLES:,}.")

"""The samples of one forward analysis, and their trait with the covariates taken out."""

from collections.abc import Sequence

import numpy as np

from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.methods.design import autosomal_design, complete_cases, refuse_explained, with_sex
from genoscan.runtime.arrays import Floats
from genoscan.stats.permutation import NullTraits


class AdjustedTrait:
    """`used` flags the given cohort's complete cases, and everything else covers only those."""

    def __init__(self, cohort: Cohort, trait: Trait, covariates: Sequence[Covariate]) -> None:
        self.used = complete_cases(cohort.samples, trait, covariates)
        self.cohort = cohort.with_samples(self.used)
        self.values, self.binary = trait.values[self.used], trait.binary
        self.basis = autosomal_design(self.used, covariates, trait.name).basis
        if Inheritance.X in cohort.inheritances():
            self.basis = with_sex(self.basis, self.cohort.samples, trait.name)
        refuse_explained(self.basis, self.values, trait.name)
        self.adjusted = self.adjust(self.values[None])[0]

    def adjust(self, traits: Floats) -> Floats:
        """Least-squares residuals of each of the (traits, samples), plus its mean."""
        covariates = self.basis.vectors[1:]
        # A row at a time, since a matrix product rounds a row differently in different company.
        return np.array([row - (covariates @ row) @ covariates for row in traits]) if len(covariates) else traits

    def null(self, seed: int) -> NullTraits:
        return NullTraits(self.values, binary=self.binary, seed=seed, basis=self.basis)

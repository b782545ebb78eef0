"""A cohort's variants, and any other calls, as the predictors of a forward search."""

import numpy as np

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import pack, pack_codes
from genoscan.data.samples import MALE, UNKNOWN_SEX
from genoscan.data.variants import Inheritance
from genoscan.kernels.packed import LOW_BITS
from genoscan.runtime.arrays import Floats, Integers, Words


class CohortPredictors:
    """Variants keep their indices. The `extra` (predictors, samples), coded like ALT counts, start at `first_extra`.

    Samples of unknown sex have no call on X, and only males have one on Y.
    """

    def __init__(self, cohort: Cohort, extra: Floats | None = None) -> None:
        self._cohort = cohort
        self.first_extra = len(cohort.variant_mask)
        self.blocks = list(cohort.blocks())
        if extra is not None and len(extra):
            self._extra = pack(extra)
            self.blocks.append(VariantBlock(self.first_extra + np.arange(len(extra))))
        sex, kinds = cohort.samples.sex, cohort.inheritances()
        absent = {Inheritance.X: sex == UNKNOWN_SEX, Inheritance.Y: sex != MALE}
        self._absent = {kind: pack_codes(3 * samples, padding=0) for kind, samples in absent.items() if kind in kinds}

    def read(self, indices: Integers) -> Words:
        """The indices are all of variants, or all of extra predictors."""
        if indices[0] >= self.first_extra:
            return self._extra[indices - self.first_extra]
        calls = self._cohort.read(indices)
        for kind, absent in self._absent.items():
            rows = self._cohort.inheritance(indices) == kind
            calls[rows] = calls[rows] & ~absent | absent & LOW_BITS
        return calls

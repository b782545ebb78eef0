"""The results of regressing a trait on each variant of a block."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from genoscan.runtime.arrays import Array, Floats, Integers, Mask


class Note(IntEnum):
    NONE = 0
    FIRTH = 1
    NO_CALLS = 2
    MONOMORPHIC = 3
    TOO_FEW_SAMPLES = 4
    CONSTANT_TRAIT = 5
    COLLINEAR = 6
    NOT_CONVERGED = 7


@dataclass(frozen=True)
class VariantFits:
    """One trait's results for a block: NaN, and a note that says why, where there is no fit."""

    counts: Integers
    beta: Floats
    error: Floats
    margin: Floats  # half of the 95% interval
    log_p_nominal: Floats
    log_p: Floats
    note: Array

    @classmethod
    def unfitted(cls, count: int) -> "VariantFits":
        beta, error, margin, nominal, log_p = np.full((5, count), np.nan)
        note = np.full(count, Note.TOO_FEW_SAMPLES)
        return cls(np.zeros((count, 4), np.int64), beta, error, margin, nominal, log_p, note)


def first_note(counts: Integers, conditions: dict[Note, Mask]) -> Array:
    """For each variant, the first note that applies."""
    classes = np.count_nonzero(counts[:, :3], axis=1)
    conditions = {Note.NO_CALLS: classes == 0, Note.MONOMORPHIC: classes == 1} | conditions
    return np.select(list(conditions.values()), [int(note) for note in conditions], int(Note.NONE))

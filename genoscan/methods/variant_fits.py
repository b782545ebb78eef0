"""The results of regressing a trait on each variant of a block."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from genoscan.methods.terms import Terms
from genoscan.runtime.arrays import Array, Floats, Integers, Mask
from genoscan.stats.tails import chi_square_1_quantile

NORMAL_95 = chi_square_1_quantile(0.05) ** 0.5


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
    """One trait's results for a block: NaN, and a note that says why, where there is no fit.

    `beta`, `error` and `margin` describe the first tested term.
    """

    counts: Integers
    beta: Floats
    error: Floats
    margin: Floats  # half of the 95% interval
    log_p_nominal: Floats
    log_p: Floats
    note: Array
    statistic: Floats
    others: Floats  # (variants, terms - 1, 2): the other terms' estimates and errors

    @classmethod
    def unfitted(cls, count: int, terms: int = 1) -> "VariantFits":
        beta, error, margin, nominal, log_p, statistic = np.full((6, count), np.nan)
        note = np.full(count, Note.TOO_FEW_SAMPLES)
        others = np.full((count, terms - 1, 2), np.nan)
        return cls(np.zeros((count, 4), np.int64), beta, error, margin, nominal, log_p, note, statistic, others)


def split_estimates(beta: Floats, error: Floats, terms: Terms) -> tuple[Floats, Floats, Floats]:
    """From (variants, terms) arrays to `beta`, `error` and `others`, per unit of any interacting covariate."""
    both = np.stack([beta, error], axis=2) / terms.units[:, None]
    return both[:, terms.untested, 0], both[:, terms.untested, 1], np.delete(both, terms.untested, axis=1)


def first_note(counts: Integers, conditions: dict[Note, Mask]) -> Array:
    """For each variant, the first note that applies."""
    classes = np.count_nonzero(counts[:, :3], axis=1)
    conditions = {Note.NO_CALLS: classes == 0, Note.MONOMORPHIC: classes == 1} | conditions
    return np.select(list(conditions.values()), [int(note) for note in conditions], int(Note.NONE))

"""The three tests by which a scan can choose its pairs."""

from typing import Literal

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats, Mask
from genoscan.stats.tails import chi_square_1_log_p, t_log_p

RankBy = Literal["interaction", "full", "additive"]

_FIRST, _SECOND = np.divmod(np.arange(9.0), 3)
# The terms 1, x, y and x y in each genotype cell, and how many of them a test's two models have.
CELL_DESIGN = np.column_stack([np.ones(9), _FIRST, _SECOND, _FIRST * _SECOND])
NESTED_TERMS: dict[RankBy, tuple[int, int]] = {"interaction": (3, 4), "full": (1, 4), "additive": (1, 3)}


def testable(main_effects: Mask, interaction: Mask, rank_by: RankBy) -> Mask:
    """From which pairs can estimate both main effects, and which the interaction. A joint test takes either."""
    return interaction if rank_by == "interaction" else interaction | main_effects


def ratio_threshold(p: float, rank_by: RankBy) -> float:
    smaller, larger = NESTED_TERMS[rank_by]
    return float(special.chdtri(larger - smaller, p))


def rough_threshold(threshold: float) -> float:
    """For a likelihood ratio in single precision. The margin is far above its error."""
    return 0.99 * threshold - 0.05


def ratio_log_p(ratio: Floats, rank_by: RankBy) -> Floats:
    """The chi-square tails have closed forms, whose logarithms never underflow."""
    if rank_by == "additive":
        return -ratio / 2
    log_p = chi_square_1_log_p(ratio)
    if rank_by == "full":
        with np.errstate(divide="ignore"):
            log_p = np.minimum(np.logaddexp(log_p, (np.log(2 * ratio / np.pi) - ratio) / 2), 0.0)
    return log_p


def squares_log_p(gain: Floats, freedom: Floats, rank_by: RankBy) -> Floats:
    """The F test, likewise. `gain` is the tested terms' sum of squares over the residual one, on `freedom` df."""
    power = -freedom / 2 * np.log1p(gain)
    if rank_by == "additive":
        return power
    log_p = t_log_p(np.sqrt(gain * freedom), freedom)
    if rank_by == "full":
        # I_x(a, 3/2) = I_x(a, 1/2) + 2 x^a sqrt(1 - x) / B(a, 1/2), at x = 1 / (1 + gain).
        with np.errstate(divide="ignore"):
            extra = power + np.log(4 * gain / (1 + gain)) / 2 - special.betaln(freedom / 2, 0.5)
        log_p = np.minimum(np.logaddexp(log_p, extra), 0.0)
    return log_p

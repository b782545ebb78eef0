"""The three tests by which a scan can choose its pairs."""

from typing import Literal

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats
from genoscan.stats.tails import chi_square_1_log_p

RankBy = Literal["interaction", "full", "additive"]
FREEDOM: dict[RankBy, int] = {"interaction": 1, "full": 3, "additive": 2}
# The column that holds each test's likelihood ratio, for a binary trait.
RATIO_COLUMN: dict[RankBy, str] = {"interaction": "STAT", "full": "LLR_FULL", "additive": "LLR_ADD"}


def ratio_threshold(p: float, rank_by: RankBy) -> float:
    return float(special.chdtri(FREEDOM[rank_by], p))


def ratio_log_p(ratio: Floats, rank_by: RankBy) -> Floats:
    """The chi-square tails have closed forms, whose logarithms never underflow."""
    if rank_by == "additive":
        return -ratio / 2
    log_p = chi_square_1_log_p(ratio)
    if rank_by == "full":
        with np.errstate(divide="ignore"):
            log_p = np.minimum(np.logaddexp(log_p, (np.log(2 * ratio / np.pi) - ratio) / 2), 0.0)
    return log_p

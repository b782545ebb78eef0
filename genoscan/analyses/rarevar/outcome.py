"""What one test says of one set."""

from dataclasses import dataclass
from math import nan

from genoscan.analyses.rarevar.carriers import Sparse
from genoscan.runtime.arrays import Mask

EXPLAINED = "COLLINEAR"


@dataclass(frozen=True)
class Outcome:
    """P-values are natural logarithms. A test that could not be made has only a `note`."""

    statistic: float = nan
    log_p: float = nan
    log_p_nominal: float = nan
    beta: float = nan
    error: float = nan
    freedom: int | None = None
    rho: float = nan
    direction: str | None = None  # "+" where the chosen variants raise the trait, else "-"
    permutations: int | None = None
    chosen: Mask | None = None  # over the set's rare variants, then its common ones
    predictor: Sparse | None = None  # a binary trait's effect is fitted to it later, many at a time
    note: str | None = None

"""What one test says of one set."""

from dataclasses import dataclass
from math import nan

from genoscan.runtime.arrays import Mask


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
    note: str | None = None

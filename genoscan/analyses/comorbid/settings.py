"""What shapes a comorbidity analysis."""

from dataclasses import dataclass

from genoscan.data.forward_model import MAX_STEPS
from genoscan.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`hold_out` is the share of the samples that is kept from the search, to test the loci that it chooses."""

    permutations: int = 1000
    max_steps: int = 5
    folds: int = 10
    bins: int = 3
    hold_out: float = 0.0
    seed: int = 1

    def __post_init__(self) -> None:
        if not 0 < self.max_steps <= MAX_STEPS or min(self.folds, self.bins) < 2 or self.permutations < 0:
            raise InputError(f"Give 1 to {MAX_STEPS} steps, 2 or more folds and bins, and 0 or more permutations.")
        if not 0 <= self.hold_out < 1:
            raise InputError("The share of samples to hold out must be at least 0, and below 1.")

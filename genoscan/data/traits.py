"""Traits and covariates: a value per sample of a cohort, NaN where missing."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats, Mask, unmasked


@dataclass(frozen=True)
class Trait:
    """A binary trait is 1 for a case and 0 for a control."""

    name: str
    values: Floats
    binary: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", unmasked(self.values))
        known = self.values[~np.isnan(self.values)]
        if not (np.isin(known, (0, 1)) if self.binary else np.isfinite(known)).all():
            expected = "1 for a case or 0 for a control" if self.binary else "finite"
            raise InputError(f"Values of {self.name} must be {expected}, or NaN where missing.")

    def select(self, kept: Mask) -> "Trait":
        return replace(self, values=self.values[kept])


@dataclass(frozen=True)
class Covariate:
    """With `levels` it is categorical, and `values` are indices into them."""

    name: str
    values: Floats
    levels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", unmasked(self.values))
        if np.isinf(self.values).any():
            raise InputError(f"Values of {self.name} must be finite, or NaN where missing.")

    def select(self, kept: Mask) -> "Covariate":
        return replace(self, values=self.values[kept])

    def columns(self, samples: Mask) -> dict[str, Floats]:
        """Its named design columns for these samples. The first level present is the reference."""
        values = self.values[samples]
        if self.levels is None:
            return {self.name: values}
        return {
            f"{self.name}={self.levels[int(level)]}": (values == level).astype(np.float64)
            for level in np.unique(values)[1:]
        }

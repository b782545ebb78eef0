"""Measurements of regions whose copy number varies: raw signals, or another caller's probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Mask

MAX_CLASSES = 20
# Probabilities that were rounded to two decimals may miss a sum of 1 by this much.
_ROUNDING = 0.03


@dataclass(frozen=True)
class RegionSignals:
    """`values` is (regions, samples), NaN where missing. `batches` is categorical."""

    samples: Samples
    names: list[str]
    values: Array
    batches: Covariate | None = None

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.names), len(self.samples)) or np.isinf(self.values).any():
            raise InputError("Signals must be finite or NaN, with a row per region and a column per sample.")

    def select(self, kept: Mask) -> "RegionSignals":
        batches = self.batches and self.batches.select(kept)
        return replace(self, samples=self.samples.select(kept), values=self.values[:, kept], batches=batches)


@dataclass(frozen=True)
class RegionPosteriors:
    """`weights` is (regions, classes, samples). A sample's sum to 1, or are all 0 where it is missing.

    `copies` are the classes' copy numbers, in rising order.
    """

    samples: Samples
    names: list[str]
    copies: Array
    weights: Array

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.names), len(self.copies), len(self.samples)):
            raise InputError("Probabilities must be shaped (regions, classes, samples).")
        for name, weights in zip(self.names, self.weights, strict=True):
            sums = weights.sum(axis=0)
            if not (good := (weights >= 0).all(axis=0) & ((sums == 0) | (np.abs(sums - 1) <= _ROUNDING))).all():
                shown = ", ".join(f"{weight:g}" for weight in weights[:, good.argmin()]).replace("nan", "NA")
                raise InputError(
                    f"Sample {next(self.samples.labels(~good))!r} has the probabilities {shown} in region {name!r}. "
                    "They must lie between 0 and 1 and sum to 1, or all be missing."
                )

    def select(self, kept: Mask) -> "RegionPosteriors":
        return replace(self, samples=self.samples.select(kept), weights=self.weights[:, :, kept])

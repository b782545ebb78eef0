"""A forward search's chosen model, frozen so that another cohort can test it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from genoscan.data.samples import Samples

# The groups double at each step.
MAX_STEPS = 6


@dataclass(frozen=True)
class VariantSplit:
    """The samples with `level` ALT alleles, against the others."""

    name: str
    level: int
    chrom: str
    position: int
    ref: str
    alt: str
    alt_frequency: float

    @property
    def full_name(self) -> str:
        return f"{self.name}@{self.chrom}:{self.position}:{self.ref}:{self.alt}"

    @property
    def levels(self) -> tuple[str, ...]:
        return f"{self.ref}/{self.ref}", f"{self.ref}/{self.alt}", f"{self.alt}/{self.alt}"


@dataclass(frozen=True)
class ExposureSplit:
    """The samples at `levels[level]`, against the others.

    A numeric exposure has increasing `cuts` between its levels, each of which belongs to the level below it.
    """

    name: str
    level: int
    levels: tuple[str, ...]
    cuts: tuple[float, ...]


Split = VariantSplit | ExposureSplit


@dataclass(frozen=True)
class ForwardModel:
    """A group's number has a binary digit per split, the first highest: 0 at the split's level, and 1 elsewhere."""

    trait: str
    covariates: tuple[str, ...]
    splits: tuple[Split, ...]
    means: tuple[float | None, ...]  # adjusted for the covariates; None for an empty group
    sample_digests: tuple[str, ...]


def split_names(splits: Sequence[Split]) -> list[str]:
    """Each split's predictor. A variant whose ID is missing, or is another predictor's too, has its full name."""
    full = [split.full_name if isinstance(split, VariantSplit) else split.name for split in splits]
    meanings = {
        split.name: {name for one, name in zip(splits, full, strict=True) if one.name == split.name} for split in splits
    }
    return [
        name if split.name == "." or len(meanings[split.name]) > 1 else split.name
        for split, name in zip(splits, full, strict=True)
    ]


def sample_digests(samples: Samples) -> list[str]:
    """Enough of each IID to recognise it in another cohort."""
    return [hashlib.sha256(name.encode()).hexdigest()[:16] for name in samples.table["IID"]]

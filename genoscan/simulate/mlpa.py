"""Signals of copy-number probes, as MLPA or qPCR gives them, with traits and plates."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

_ZERO_NOISE = 0.01


@dataclass(frozen=True, kw_only=True)
class MlpaDesign:
    """Each region is a deletion in Hardy-Weinberg proportions. Two copies give a signal of 1."""

    samples: int = 600
    regions: int = 3
    noise: float = 0.12
    effect: float = 0.6
    plates: int = 4
    plate_effect: float = 0.1
    seed: int = 1


def simulate_mlpa(design: MlpaDesign) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table of traits and signals, and the true copy numbers."""
    random, shape = np.random.default_rng(design.seed), (design.regions, design.samples)
    copies = random.binomial(2, random.uniform(0.5, 0.8, (design.regions, 1)), shape)
    plates = np.arange(design.samples) * design.plates // design.samples
    gains = np.exp(random.normal(0, design.plate_effect, (design.regions, design.plates)))[:, plates]
    signals = np.abs(copies / 2 + random.normal(size=shape) * np.where(copies, design.noise, _ZERO_NOISE)) * gains
    age = random.normal(size=design.samples)
    liability = design.effect * (copies[0] - copies[0].mean()) + 0.3 * age
    people = pl.DataFrame(
        {
            "IID": [f"S{number + 1}" for number in range(design.samples)],
            "CC": 1 + (random.random(design.samples) < special.expit(liability)),
            "QT": (liability + random.normal(size=design.samples)).round(4),
            "AGE": (50 + 10 * age).round(),
            "PLATE": [f"P{plate + 1}" for plate in plates],
        }
    )
    names = [f"CNV{number + 1}" for number in range(design.regions)]
    return (
        people.hstack(pl.DataFrame(signals.round(4), schema=names, orient="col")),
        people.select("IID").hstack(pl.DataFrame(copies, schema=names, orient="col")),
    )

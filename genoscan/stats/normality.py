"""Judging and repairing a distribution's shape."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats

RULE = "|skewness| > 0.2 or excess kurtosis > 0.5, with a Jarque-Bera p below 0.001"


@dataclass(frozen=True)
class Shape:
    skewness: float
    excess_kurtosis: float
    size: int

    @classmethod
    def of(cls, values: Floats) -> "Shape":
        z = (values - values.mean()) / values.std()
        squares = z * z
        return cls(float(np.mean(squares * z)), float(np.mean(squares * squares)) - 3, len(z))

    @property
    def clearly_not_normal(self) -> bool:
        jarque_bera = self.size / 6 * (self.skewness**2 + self.excess_kurtosis**2 / 4)
        return (abs(self.skewness) > 0.2 or self.excess_kurtosis > 0.5) and np.exp(-jarque_bera / 2) < 1e-3


def rank_normalise(values: Floats) -> Floats:
    """Normal quantiles at (rank - 1/2) / n. Ties share their mean rank."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    quantiles: Floats = special.ndtri((np.cumsum(sizes) - sizes / 2) / len(values))[group]
    return quantiles

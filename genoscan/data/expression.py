"""Expression values of many genes on many arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats, unmasked


@dataclass(frozen=True, kw_only=True)
class ExpressionMatrix:
    """`values` is (genes, samples) on the log2 scale, NaN where missing. `variances` are their measurement errors'."""

    ids: pl.Series
    samples: tuple[str, ...]
    values: Floats
    variances: Floats | None = None

    def __post_init__(self) -> None:
        shape = (len(self.ids), len(self.samples))
        if any(np.shape(matrix) != shape for matrix in (self.values, self.variances) if matrix is not None):
            raise InputError("Expression values and variances need a row per ID and a column per sample.")
        for name in ("values", "variances"):
            if (matrix := getattr(self, name)) is not None:
                object.__setattr__(self, name, unmasked(matrix))

"""The samples, covariates and traits that every simulated cohort has."""

import numpy as np
import polars as pl

from genoscan.data.samples import FEMALE, MALE, Samples
from genoscan.runtime.arrays import Floats

_COVARIATE_EFFECT = 0.2


class People:
    """`baseline` is what the covariates add to each person's log odds."""

    def __init__(self, count: int, covariates: int, random: np.random.Generator) -> None:
        ids = [f"S{number:0{len(str(count))}}" for number in range(1, count + 1)]
        sex = random.choice([MALE, FEMALE], count)
        self.samples = Samples(Samples.from_ids(ids, sex).table.with_columns(FID="IID"))
        self._names = self.samples.table.select("FID", "IID")
        values = random.standard_normal((covariates, count)).round(6)
        self.covariates = self._names.with_columns(pl.Series(f"COV{n}", row) for n, row in enumerate(values, 1))
        self.baseline: Floats = _COVARIATE_EFFECT * values.sum(axis=0)

    def phenotypes(self, predictor: Floats, case_fraction: float, random: np.random.Generator) -> pl.DataFrame:
        size = len(predictor)
        # Logistic noise makes the top of the liabilities follow the logistic model.
        order = np.argsort(-(predictor + random.logistic(size=size)))
        status = np.ones(size, np.int64)
        status[order[: round(case_fraction * size)]] = 2
        return self._names.with_columns(CC=status, QT=(predictor / 2 + random.standard_normal(size)).round(6))

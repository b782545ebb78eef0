"""Logistic regression on many small tables of cases and totals."""

from dataclasses import dataclass

import numpy as np

from genoscan.kernels import grouped_logistic
from genoscan.runtime.arrays import Array, Floats, Mask

# A separated term's variance passes 1e8 before the fit stops. A finite one stays far below this.
SEPARATED_VARIANCE = 1e6


@dataclass(frozen=True)
class TableFits:
    log_likelihood: Floats  # its limit, under separation
    coefficients: Floats
    variance: Floats  # of the last term; NaN where the occupied cells cannot estimate it

    @property
    def separated(self) -> Mask:
        return self.variance > SEPARATED_VARIANCE


def fit_tables(design: Floats, cases: Array, totals: Array) -> TableFits:
    """`design` is (cells, terms) with the intercept first. `cases` and `totals` are (tables, cells)."""
    cells, terms = design.shape
    shapes = [(cells, terms), cells, cells, cells, cells, (terms, terms), (terms, terms), terms]
    scratch = grouped_logistic.Scratch(*map(np.zeros, shapes))
    fits = TableFits(np.empty(len(cases)), np.zeros((len(cases), terms)), np.empty(len(cases)))
    design, cases, totals = (np.array(array, np.float64, order="C") for array in (design, cases, totals))
    grouped_logistic.fit_tables(design, cases, totals, scratch, fits.log_likelihood, fits.coefficients, fits.variance)
    return fits

"""Exact logistic fits to many small tables of cases and totals."""

import math
from typing import NamedTuple

import numpy as np

from genoscan.kernels.cholesky import factorise, solve, step_fraction
from genoscan.kernels.jit import helper, kernel
from genoscan.runtime.arrays import Floats

_MAX_STEPS = 500


class Scratch(NamedTuple):
    rows: Floats  # the design of the occupied cells, with inestimable terms zeroed
    cases: Floats
    totals: Floats
    predictor: Floats
    change: Floats
    information: Floats
    factor: Floats
    step: Floats


@helper
def _gather(design: Floats, cases: Floats, totals: Floats, scratch: Scratch) -> int:
    """Keep the occupied cells, and the terms that they can tell apart. Return the number of cells."""
    rows, information = scratch.rows, scratch.information
    terms, cells = design.shape[1], 0
    for cell in range(design.shape[0]):
        if totals[cell] > 0.0:
            scratch.cases[cells], scratch.totals[cells] = cases[cell], totals[cell]
            for term in range(terms):
                rows[cells, term] = design[cell, term]
            cells += 1
    if cells < design.shape[0]:
        for row in range(terms):
            for column in range(row + 1):
                information[row, column] = 0.0
                for cell in range(cells):
                    information[row, column] += rows[cell, row] * rows[cell, column]
        factorise(information, terms, 1e-9, scratch.factor)
        for term in range(terms):
            if scratch.factor[term, term] == 0.0:
                for cell in range(cells):
                    rows[cell, term] = 0.0
    return cells


@helper
def _newton_step(scratch: Scratch, cells: int, coefficients: Floats) -> float:
    """Take one damped step, and return the deviance that a whole one was predicted to remove."""
    rows, cases, totals, predictor, change, information, factor, step = scratch
    terms = len(coefficients)
    for row in range(terms):
        step[row] = 0.0
        for column in range(row + 1):
            information[row, column] = 0.0
    for cell in range(cells):
        odds = math.exp(-abs(predictor[cell]))
        likelier = 1.0 / (1.0 + odds)
        rarer = totals[cell] * odds * likelier
        # Working from the rarer outcome keeps the digits of a cell that is nearly pure.
        residual = cases[cell] - rarer if predictor[cell] < 0.0 else cases[cell] - totals[cell] + rarer
        for row in range(terms):
            step[row] += rows[cell, row] * residual
            weighted = rows[cell, row] * rarer * likelier
            for column in range(row + 1):
                information[row, column] += weighted * rows[cell, column]
    factorise(information, terms, 1e-14, factor)
    decrement = solve(factor, terms, step)
    largest = 0.0
    for cell in range(cells):
        moved = 0.0
        for term in range(terms):
            moved += rows[cell, term] * step[term]
        change[cell] = moved
        # Only a move towards even odds raises a weight, and so only that needs damping.
        if moved * predictor[cell] <= 0.0:
            largest = max(largest, abs(moved))
    fraction = step_fraction(largest)
    for term in range(terms):
        coefficients[term] += fraction * step[term]
    for cell in range(cells):
        predictor[cell] += fraction * change[cell]
    return decrement


@kernel
def fit_tables(
    design: Floats,
    cases: Floats,
    totals: Floats,
    scratch: Scratch,
    likelihood: Floats,
    coefficients: Floats,
    variance: Floats,
) -> None:
    """Fit `design` (cells by terms, with a column of ones first) to each row of `cases` and `totals`.

    Under separation `likelihood` is the limit. `variance` is the last term's: NaN where it is inestimable,
    and huge or infinite where it is separated.
    """
    last = design.shape[1] - 1
    for table in range(cases.shape[0]):
        cells = _gather(design, cases[table], totals[table], scratch)
        affected, unaffected, estimable = 0.5, 0.5, False
        for cell in range(cells):
            affected += scratch.cases[cell]
            unaffected += scratch.totals[cell] - scratch.cases[cell]
            estimable |= scratch.rows[cell, last] != 0.0
        coefficients[table, 0] = math.log(affected / unaffected)
        for cell in range(cells):
            scratch.predictor[cell] = coefficients[table, 0]
        previous = np.inf
        for _ in range(_MAX_STEPS):
            decrement = _newton_step(scratch, cells, coefficients[table])
            if decrement < 1e-15 or max(decrement, previous) < 1e-10:
                break
            previous = decrement
        total = 0.0
        for cell in range(cells):
            predictor = scratch.predictor[cell]
            surprises = scratch.cases[cell] if predictor < 0.0 else scratch.totals[cell] - scratch.cases[cell]
            total -= surprises * abs(predictor) + scratch.totals[cell] * math.log1p(math.exp(-abs(predictor)))
        likelihood[table] = total
        root = scratch.factor[last, last]
        variance[table] = np.nan if not estimable else root * root if root > 0.0 else np.inf

"""Likelihood ratios of chosen pairs with the covariates' effects held at the null model's.

A model then multiplies the odds of a whole genotype cell by one number, so a step needs no exponential per sample.
Sparse cells and strong main effects, which mislead a score test, are treated exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from genoscan.kernels.cholesky import factorise, solve, step_fraction
from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.packed import split_calls
from genoscan.kernels.pair_linear import list_cell
from genoscan.kernels.simd import filled, lane_sum, load, popcount
from genoscan.kernels.vector_math import log_near_one
from genoscan.runtime.arrays import Array, Floats, Integers, Words

LANES = 8
_MAX_STEPS = 40
_TOLERANCE = 0.02


class NullModel(NamedTuple):
    risk: Array  # float32, inside (0, 1)
    everyone: Words
    cases: Words
    design: Floats  # (9, 4)


class Scratch(NamedTuple):
    listed: Integers
    risk: Array  # by cell, each padded with zeros
    bounds: Integers  # (10,)
    cases: Floats  # (9,)
    shift: Floats  # (9,): of each cell's log odds
    change: Floats  # (9,)
    information: Floats
    factor: Floats
    step: Floats


@helper
def _gather(first: Words, second: Words, null: NullModel, scratch: Scratch) -> None:
    for cell in range(9):
        x, y, start = cell // 3, cell % 3, scratch.bounds[cell]
        length = list_cell(first, second, null.everyone, x, y, scratch.listed)
        for place in range(length):
            scratch.risk[np.uint64(start + place)] = null.risk[np.uint64(scratch.listed[np.uint64(place)])]
        for place in range(LANES):
            scratch.risk[start + length + place] = 0.0
        cases = 0
        for index in range(len(first)):
            cases += popcount(split_calls(first[index])[x] & split_calls(second[index])[y] & null.cases[index])
        scratch.bounds[cell + 1] = start + ((length + LANES - 1) & -LANES)
        scratch.cases[cell], scratch.shift[cell] = cases, 0.0


@helper
def _newton_step(design: Floats, terms: int, scratch: Scratch) -> float:
    """Take one damped step, and return the deviance that a whole one was predicted to remove."""
    information, step = scratch.information, scratch.step
    for row in range(terms):
        step[row] = 0.0
        for column in range(row + 1):
            information[row, column] = 0.0
    for cell in range(9):
        ratio = math.exp(scratch.shift[cell])
        risks = weights = filled(load(scratch.risk, 0), 0.0)
        for at in range(scratch.bounds[cell], scratch.bounds[cell + 1], LANES):
            base = load(scratch.risk, at)
            scale = 1.0 / ((1.0 - base) + base * ratio)
            risk = base * ratio * scale
            risks += risk
            weights += risk * (1.0 - base) * scale
        residual, weight = scratch.cases[cell] - lane_sum(risks), lane_sum(weights)
        for row in range(terms):
            step[row] += design[cell, row] * residual
            for column in range(row + 1):
                information[row, column] += design[cell, row] * design[cell, column] * weight
    factorise(information, terms, 1e-12, scratch.factor)
    decrement = solve(scratch.factor, terms, step)
    largest = 0.0
    for cell in range(9):
        scratch.change[cell] = 0.0
        for term in range(terms if scratch.bounds[cell + 1] > scratch.bounds[cell] else 0):
            scratch.change[cell] += design[cell, term] * step[term]
        largest = max(largest, abs(scratch.change[cell]))
    for cell in range(9):
        scratch.shift[cell] += step_fraction(largest) * scratch.change[cell]
    return decrement


@helper
def _maximise(design: Floats, terms: int, scratch: Scratch) -> float:
    """Twice the log-likelihood gained over the null model, or NaN if the fit does not settle."""
    for _ in range(_MAX_STEPS):
        if _newton_step(design, terms, scratch) < _TOLERANCE:
            gain = 0.0
            for cell in range(9):
                ratio, lost = math.exp(scratch.shift[cell]), filled(load(scratch.risk, 0), 0.0)
                for at in range(scratch.bounds[cell], scratch.bounds[cell + 1], LANES):
                    base = load(scratch.risk, at)
                    lost += log_near_one((1.0 - base) + base * ratio, base * (ratio - 1.0))
                gain += scratch.cases[cell] * scratch.shift[cell] - lane_sum(lost)
            return 2.0 * gain
    return np.nan


@kernel
def offset_ratios(
    first: Words,
    second: Words,
    pairs: Integers,
    null: NullModel,
    terms: tuple[int, int],
    scratch: Scratch,
    ratios: Floats,
) -> None:
    """`terms` counts the design's columns in the smaller and the larger model."""
    for pair in range(len(pairs)):
        _gather(first[pairs[pair, 0]], second[pairs[pair, 1]], null, scratch)
        smaller = _maximise(null.design, terms[0], scratch)
        ratios[pair] = _maximise(null.design, terms[1], scratch) - smaller

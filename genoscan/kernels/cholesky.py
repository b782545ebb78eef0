"""Cholesky solves of small systems, which skip the columns that earlier ones explain."""

import math

from genoscan.kernels.jit import helper
from genoscan.runtime.arrays import Floats


@helper
def factorise(matrix: Floats, size: int, tolerance: float, factor: Floats) -> int:
    """Factorise the leading lower triangle of `matrix` into `factor`, and return the rank.

    The diagonal holds reciprocals. It is 0 for a skipped column: one whose pivot is at most `tolerance`
    times its own diagonal entry. The solves then leave that column's coefficient at 0.
    """
    rank = 0
    for row in range(size):
        pivot = matrix[row, row]
        for column in range(row):
            value = matrix[row, column]
            for inner in range(column):
                value -= factor[row, inner] * factor[column, inner]
            value *= factor[column, column]
            factor[row, column] = value
            pivot -= value * value
        kept = pivot > tolerance * matrix[row, row] and pivot > 0.0
        factor[row, row] = 1.0 / math.sqrt(pivot) if kept else 0.0
        rank += kept
    return rank


@helper
def solve_lower(factor: Floats, size: int, vector: Floats) -> float:
    """Replace `vector` by L^-1 vector, and return its squared length."""
    squares = 0.0
    for row in range(size):
        value = vector[row]
        for column in range(row):
            value -= factor[row, column] * vector[column]
        value *= factor[row, row]
        vector[row] = value
        squares += value * value
    return squares


@helper
def solve(factor: Floats, size: int, vector: Floats) -> float:
    """Replace `vector` by A^-1 vector, and return vector' A^-1 vector."""
    squares = solve_lower(factor, size, vector)
    for row in range(size - 1, -1, -1):
        value = vector[row]
        for column in range(row + 1, size):
            value -= factor[column, row] * vector[column]
        vector[row] = value * factor[row, row]
    return squares


@helper
def step_fraction(largest_change: float) -> float:
    """The share of a logistic Newton step to take, given how far it moves any linear predictor.

    A move of d multiplies a weight by at most exp(d). So the whole step raises the likelihood when d is
    below 1.79, and log(1 + d) / d of it always does, without the likelihood being computed.
    """
    return 1.0 if largest_change <= 1.5 else math.log1p(largest_change) / largest_change

"""Exact least squares for chosen pairs, with covariates, each on the samples called at both variants."""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.cholesky import factorise, solve_lower
from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, list_samples, split_calls
from genoscan.kernels.simd import filled, load, store
from genoscan.runtime.arrays import Floats, Integers, Words

LANES = 4
_MIN_PIVOT = 1e-10


class Columns(NamedTuple):
    values: Floats  # (samples, a multiple of LANES): the intercept and covariates, then the responses
    products: Floats  # their cross-products over all samples
    everyone: Words
    fixed: int


class Scratch(NamedTuple):
    listed: Integers
    products: Floats  # over the pair's samples
    sums: Floats  # (3, columns): each column times x, y and x y
    matrix: Floats
    factor: Floats
    vector: Floats


class Fits(NamedTuple):
    tables: Floats  # (pairs, 9), zeroed
    rank: Integers
    factors: Floats  # (pairs, 3, 3): Cholesky factors of x, y and x y given the covariates, as from `factorise`
    effects: Floats  # (pairs, responses, 3): their coefficients once they are orthonormal
    null_squares: Floats  # (pairs, responses): what the covariates leave


@helper
def list_cell(first: Words, second: Words, everyone: Words, x: int, y: int, listed: Integers) -> int:
    """List the samples with these allele counts at two variants, and return their number."""
    length = 0
    for index in range(len(first)):
        flags = split_calls(first[index])[x] & split_calls(second[index])[y] & everyone[index]
        length = list_samples(flags, index * CALLS_PER_WORD, 1, listed, length)
    return length


@helper
def _remove_missing(first: Words, second: Words, columns: Columns, scratch: Scratch) -> int:
    values, width, length = columns.values, columns.values.shape[1], 0
    for index in range(len(first)):
        flags = split_calls(first[index])[MISSING] | split_calls(second[index])[MISSING]
        length = list_samples(flags, index * CALLS_PER_WORD, 1, scratch.listed, length)
    for row in range(width):
        for start in range(0, row + 1, LANES):
            lost = filled(load(values, 0), 0.0)
            for place in range(np.uint64(length)):
                sample = scratch.listed[place]
                lost += load(values, sample * width + start) * values[np.uint64(sample), row]
            store(scratch.products, row * width + start, load(columns.products, row * width + start) - lost)
    return length


@helper
def _sum_cells(first: Words, second: Words, columns: Columns, scratch: Scratch, table: Floats) -> None:
    """Fills the pair's corner of the matrix too. Samples with no counted allele add nothing, and are skipped."""
    values, width, fixed = columns.values, columns.values.shape[1], columns.fixed
    for term in range(3):
        for column in range(width):
            scratch.sums[term, column] = 0.0
        for other in range(3):
            scratch.matrix[fixed + term, fixed + other] = 0.0
    for cell in range(1, 9):
        x, y = cell // 3, cell % 3
        terms, length = (x, y, x * y), list_cell(first, second, columns.everyone, x, y, scratch.listed)
        table[cell] = length
        table[0] -= length
        for start in range(0, width, LANES):
            total = filled(load(values, 0), 0.0)
            for place in range(np.uint64(length)):
                total += load(values, scratch.listed[place] * width + start)
            for term in range(3):
                store(
                    scratch.sums, term * width + start, load(scratch.sums, term * width + start) + total * terms[term]
                )
        for term in range(3):
            for other in range(3):
                scratch.matrix[fixed + term, fixed + other] += length * terms[term] * terms[other]


@kernel
def fit_pairs(first: Words, second: Words, pairs: Integers, columns: Columns, scratch: Scratch, fits: Fits) -> None:
    fixed, matrix, vector = columns.fixed, scratch.matrix, scratch.vector
    for pair in range(len(pairs)):
        x, y = first[pairs[pair, 0]], second[pairs[pair, 1]]
        fits.tables[pair, 0] = len(columns.values) - _remove_missing(x, y, columns, scratch)
        _sum_cells(x, y, columns, scratch, fits.tables[pair])
        for column in range(fixed):
            for row in range(column, fixed):
                matrix[row, column] = scratch.products[row, column]
            for term in range(3):
                matrix[fixed + term, column] = scratch.sums[term, column]
        fits.rank[pair] = factorise(matrix, fixed + 3, _MIN_PIVOT, scratch.factor)
        for term in range(3):
            for other in range(term + 1):
                fits.factors[pair, term, other] = scratch.factor[fixed + term, fixed + other]
        for response in range(fits.effects.shape[1]):
            for column in range(fixed):
                vector[column] = scratch.products[fixed + response, column]
            for term in range(3):
                vector[fixed + term] = scratch.sums[term, fixed + response]
            solve_lower(scratch.factor, fixed + 3, vector)
            fits.null_squares[pair, response] = scratch.products[fixed + response, fixed + response]
            for column in range(fixed):
                fits.null_squares[pair, response] -= vector[column] ** 2
            for term in range(3):
                fits.effects[pair, response, term] = vector[fixed + term]

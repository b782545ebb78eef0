"""Least squares of traits on each packed variant, with covariates, on the variant's own complete cases.

`columns` has a row per sample, padded with zeros to whole words and to a multiple of four columns. Its first
`covariates` columns are orthonormal. The rest are the traits' residuals on them, scaled to length 1.
"""

import math
from typing import NamedTuple

import numpy as np

from genoscan.kernels.cholesky import factorise, solve_lower
from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, list_samples, split_calls
from genoscan.kernels.simd import filled, load, store
from genoscan.runtime.arrays import Array, Floats, Integers, Words

LANES = 4
WORDS_PER_LINE = 8
# What is left of a unit-length column below this is rounding.
NOTHING_LEFT = 1e-11


@helper
def _fill_table(columns: Floats, first_sample: int, first_column: int, values: Floats, table: Floats) -> None:
    """For each of the 256 bytes, the sum over its four samples of genotype value times columns."""
    width = columns.shape[1]
    at = first_sample * width + first_column
    a, b = load(columns, at), load(columns, at + width)
    c, d = load(columns, at + 2 * width), load(columns, at + 3 * width)
    for high in range(16):
        upper = c * values[high & 3] + d * values[high >> 2]
        for second in range(4):
            three = upper + b * values[second]
            for first in range(4):
                store(table, (16 * high + 4 * second + first) * LANES, three + a * values[first])


@kernel
def sum_products(words: Words, values: Floats, columns: Floats, tables: Floats, strip: Words, sums: Floats) -> None:
    """Add G' columns to `sums[column // 4, variant, column % 4]`; `values` gives G for each two-bit code.

    One lookup serves four samples and four columns, and a word's eight tables stay in the first-level cache
    while every variant uses them.
    """
    variants, length = words.shape
    for start in range(0, length, WORDS_PER_LINE):
        count = min(WORDS_PER_LINE, length - start)
        for variant in range(variants):
            for index in range(count):
                strip[index, variant] = words[variant, start + index]
        for index in range(count):
            for group in range(sums.shape[0]):
                for byte in range(8):
                    sample = (start + index) * CALLS_PER_WORD + 4 * byte
                    _fill_table(columns, sample, group * LANES, values, tables[byte])
                for variant in range(variants):
                    word = np.int64(strip[index, variant])
                    at = (group * variants + variant) * LANES
                    total = load(sums, at)
                    for byte in range(8):
                        total += load(tables, (256 * byte + ((word >> 8 * byte) & 255)) * LANES)
                    store(sums, at, total)


class Scratch(NamedTuple):
    absent: Array  # offsets into `columns` of the samples with no call
    gram: Floats  # (width, width)
    factor: Floats
    vector: Floats  # (covariates + terms,)


class Solutions(NamedTuple):
    """A term is whitened by taking out the covariates and earlier terms, and scaling it to length 1."""

    scores: Floats  # (traits, variants, terms): products with the whitened terms
    variation: Floats  # (traits, variants): the sum of squares that the covariates leave
    whitening: Floats  # (variants, terms, k): each whitened term's weights on the last k covariates and terms
    freedom: Floats


@helper
def _downdate(columns: Floats, covariates: int, absent: Array, count: int, gram: Floats) -> None:
    """The columns' products without the absent samples, in 4 x 4 tiles. Traits need only their squares."""
    width = columns.shape[1]
    flat = columns.reshape(-1)
    for row in range(0, width, LANES):
        for column in range(0, row + 1, LANES):
            if covariates <= column < row:
                continue
            a = b = c = d = filled(load(columns, 0), 0.0)
            for index in range(count):
                right = load(columns, absent[index] + column)
                left = np.uint64(absent[index] + row)
                a -= right * flat[left]
                b -= right * flat[left + np.uint64(1)]
                c -= right * flat[left + np.uint64(2)]
                d -= right * flat[left + np.uint64(3)]
            at = row * width + column
            store(gram, at, a)
            store(gram, at + width, b)
            store(gram, at + 2 * width, c)
            store(gram, at + 3 * width, d)
    for row in range(width):
        gram[row, row] += 1.0


@helper
def _add_terms(factor: Floats, covariates: int, sums: Floats, products: Floats) -> bool:
    """Extend the covariates' Cholesky factor by a variant's terms. False if one is collinear."""
    for term in range(len(products)):
        size = covariates + term
        row = factor[size]
        for column in range(size):
            row[column] = sums[term, column] if column < covariates else products[term, column - covariates]
        spread = products[term, term] - solve_lower(factor, size, row)
        if spread <= 1e-9 * products[term, term]:
            return False
        row[size] = 1.0 / math.sqrt(spread)
    return True


@helper
def _invert_rows(factor: Floats, size: int, inverse: Floats) -> None:
    """The lower right corner of the factor's inverse."""
    first = size - inverse.shape[1]
    for term in range(len(inverse)):
        row = size - len(inverse) + term
        for column in range(size - 1, first - 1, -1):
            value = 1.0 if column == row else 0.0
            for later in range(column + 1, row + 1):
                value -= inverse[term, later - first] * factor[later, column]
            inverse[term, column - first] = value * factor[column, column]


@kernel
def solve_variants(
    words: Words,
    counts: Integers,
    products: Floats,
    sums: Floats,
    columns: Floats,
    covariates: int,
    scratch: Scratch,
    solutions: Solutions,
) -> None:
    """Fit each variant's terms T from T' columns (`sums[variant]`) and T'T (`products[variant]`).

    Only `freedom` is written for a variant that cannot be fitted.
    """
    absent, gram, factor, vector = scratch
    terms = products.shape[1]
    for variant in range(words.shape[0]):
        count = 0
        if counts[variant, MISSING]:
            for index in range(words.shape[1]):
                flags = split_calls(words[variant, index])[MISSING]
                count = list_samples(flags, index * CALLS_PER_WORD, columns.shape[1], absent, count)
        # Neighbours with no missing calls share one factor.
        if count or variant == 0 or counts[variant - 1, MISSING]:
            _downdate(columns, covariates, absent, count, gram)
            for column in range(covariates):
                if gram[column, column] < NOTHING_LEFT:
                    gram[column, column] = 0.0
            factorise(gram, covariates, 1e-9, factor)
        residual_df = counts[variant, 0] + counts[variant, 1] + counts[variant, 2] - terms
        for column in range(covariates):
            residual_df -= factor[column, column] > 0.0
        solutions.freedom[variant] = residual_df
        if residual_df < 1 or not _add_terms(factor, covariates, sums[variant], products[variant]):
            continue
        _invert_rows(factor, covariates + terms, solutions.whitening[variant])
        for trait in range(len(solutions.scores)):
            row = covariates + trait
            variation = gram[row, row]
            for column in range(covariates):
                vector[column] = gram[row, column]
            if count:
                variation -= solve_lower(factor, covariates, vector)
            solutions.variation[trait, variant] = variation
            for term in range(terms):
                size, score = covariates + term, sums[variant, term, row]
                for column in range(size):
                    score -= factor[size, column] * vector[column]
                vector[size] = solutions.scores[trait, variant, term] = score * factor[size, size]

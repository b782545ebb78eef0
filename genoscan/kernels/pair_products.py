"""Sums of a residual times the allele counts of two variants, for a batch of rows against a tile of columns.

This is a matrix product in which one factor holds only 0, 1 and 2. So for four samples and sixteen columns, all
81 sums that a row could need are tabulated, and each row then takes one addition in place of four multiplications.
`codes` is (samples, variants), with allele counts and MISSING.
"""

import numpy as np

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, list_samples, split_calls
from genoscan.kernels.pair_counts import LINE_FLOATS
from genoscan.kernels.simd import filled, load_as, load_line, store, where
from genoscan.runtime.arrays import Array, Floats, Integers, Words

TABLES, ENTRIES = 8, 81
# What `sum_missing` and `sum_variants` add up: the residual r, r times the allele count, and r squared.
PLAIN, BY_COUNT, SQUARED = range(3)


@inline
def _tabulate(codes: Array, residual: Array, first_sample: int, column: int, tables: Array) -> None:
    zero = filled(load_line(tables, 0), 0.0)
    for table in range(TABLES):
        start, size = table * ENTRIES * LINE_FLOATS, LINE_FLOATS
        store(tables, start, zero)
        for sample in range(first_sample + 4 * table, first_sample + 4 * table + 4):
            count = load_as(codes, sample * codes.shape[1] + column, zero)
            value = where(count < MISSING, count * residual[sample], zero)
            for at in range(start, start + size, LINE_FLOATS):
                once = load_line(tables, at) + value
                store(tables, at + size, once)
                store(tables, at + 2 * size, once + value)
            size *= 3


@kernel
def sum_products(digits: Array, codes: Array, residual: Array, heights: Integers, tables: Array, sums: Array) -> None:
    """Fill `sums[strip, row, column in strip]` for the first `heights[strip]` rows.

    `digits[word, row, table]` is four of the row's allele counts in base 3, with 0 for a missing call.
    """
    zero = filled(load_line(tables, 0), 0.0)
    for strip in range(len(heights)):
        start = strip * sums.shape[1] * LINE_FLOATS
        for row in range(heights[strip]):
            store(sums, start + row * LINE_FLOATS, zero)
        for word in range(digits.shape[0] if heights[strip] else 0):
            _tabulate(codes, residual, word * CALLS_PER_WORD, strip * LINE_FLOATS, tables)
            entries = digits[word]
            for row in range(np.uint64(heights[strip])):
                total = load_line(tables, np.int64(entries[row, 0]) * LINE_FLOATS)
                for table in range(1, TABLES):
                    total += load_line(tables, (table * ENTRIES + np.int64(entries[row, table])) * LINE_FLOATS)
                at = start + np.int64(row) * LINE_FLOATS
                store(sums, at, load_line(sums, at) + total)


@helper
def sum_missing(calls: Words, codes: Array, residual: Array, listed: Integers, sums: Array) -> None:
    """Fill `sums[kind, variant]` over the samples that lack one of `calls` but are called at that variant."""
    length = 0
    for index in range(len(calls)):
        length = list_samples(split_calls(calls[index])[MISSING], index * CALLS_PER_WORD, 1, listed, length)
    zero, width = filled(load_line(sums, 0), 0.0), codes.shape[1]
    for column in range(0, width, LINE_FLOATS):
        plain = by_count = squared = zero
        for place in range(np.uint64(length)):
            sample = listed[place]
            count, value = load_as(codes, sample * width + column, zero), residual[np.uint64(sample)]
            called = where(count < MISSING, value, zero)
            plain += called
            by_count += called * count
            squared += called * value
        store(sums, PLAIN * sums.shape[1] + column, plain)
        store(sums, BY_COUNT * sums.shape[1] + column, by_count)
        store(sums, SQUARED * sums.shape[1] + column, squared)


@kernel
def sum_missing_in_columns(
    columns: Words, row_codes: Array, residual: Array, listed: Integers, work: Array, sums: Array
) -> None:
    """Each row's residual times allele count where each column has no call, laid out as by `sum_products`."""
    for column in range(len(columns)):
        sum_missing(columns[column], row_codes, residual, listed, work)
        strip, lane = np.uint64(column // LINE_FLOATS), np.uint64(column % LINE_FLOATS)
        for row in range(np.uint64(row_codes.shape[1])):
            sums[strip, row, lane] = work[BY_COUNT, row]


@kernel
def sum_variants(words: Words, residual: Floats, listed: Integers, sums: Floats) -> None:
    """Fill `sums[variant, kind]` over each variant's called samples. The residual has mean 0, and is padded."""
    squares = 0.0
    for value in residual:
        squares += value * value
    for variant in range(len(words)):
        for genotype in range(1, MISSING + 1):
            length = 0
            for index in range(words.shape[1]):
                flags = split_calls(words[variant, index])[genotype]
                length = list_samples(flags, index * CALLS_PER_WORD, 1, listed, length)
            plain = squared = 0.0
            for place in range(np.uint64(length)):
                value = residual[np.uint64(listed[place])]
                plain += value
                squared += value * value
            if genotype == MISSING:
                sums[variant, PLAIN], sums[variant, SQUARED] = -plain, squares - squared
            else:
                sums[variant, BY_COUNT] += genotype * plain

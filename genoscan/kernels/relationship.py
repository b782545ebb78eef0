"""The product X X' Q for standardised genotypes X (samples by variants), without unpacking them.

A byte holds one sample's calls at four variants. X' Q sorts the rows of Q into a bucket for each value of that byte,
and the product with X looks each byte up in a table. Missing calls are one more code, and cost nothing.
"""

import numpy as np

from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.kernels.simd import filled, load, store
from genoscan.runtime.arrays import Array, Words

COLUMNS = 8


@kernel
def transpose_calls(words: Words, square: Words, by_sample: Words) -> None:
    """Fill `by_sample[group, sample]` with the calls at each group of 32 variants."""
    for group in range(by_sample.shape[0]):
        for row in range(min(CALLS_PER_WORD, words.shape[0] - group * CALLS_PER_WORD)):
            for index in range(words.shape[1]):
                square[row, index] = words[group * CALLS_PER_WORD + row, index]
        distance, mask = 16, np.uint64(0xFFFF_FFFF)
        while distance:
            shift = np.uint64(2 * distance)
            for row in range(CALLS_PER_WORD):
                if not row & distance:
                    for index in range(words.shape[1]):
                        moved = ((square[row, index] >> shift) ^ square[row + distance, index]) & mask
                        square[row, index] ^= moved << shift
                        square[row + distance, index] ^= moved
            mask ^= mask << np.uint64(distance)
            distance >>= 1
        for index in range(words.shape[1]):
            for row in range(CALLS_PER_WORD):
                by_sample[group, index * CALLS_PER_WORD + row] = square[row, index]


@helper
def _buckets_to_table(table: Array, values: Array, halves: Array) -> None:
    """Replace one byte's 256 sums of Q with its 256 rows of X X' Q. `halves` is (2, 16, columns) work space."""
    zero = filled(load(table, 0), 0.0)
    for half in range(2):
        own, other = (1, 16) if half == 0 else (16, 1)
        first = second = zero
        for codes in range(16):
            total = zero
            for rest in range(16):
                total += load(table, (codes * own + rest * other) * COLUMNS)
            first += total * values[2 * half, codes & 3]
            second += total * values[2 * half + 1, codes >> 2]
        for codes in range(16):
            both = first * values[2 * half, codes & 3] + second * values[2 * half + 1, codes >> 2]
            store(halves, (16 * half + codes) * COLUMNS, both)
    for byte in range(256):
        store(table, byte * COLUMNS, load(halves, (byte & 15) * COLUMNS) + load(halves, (16 + (byte >> 4)) * COLUMNS))


@kernel
def add_product(calls: Array, values: Array, vectors: Array, tables: Array, halves: Array, product: Array) -> None:
    """`calls` is (groups, samples, 8) bytes, and `values[group, byte, variant, code]` gives X."""
    zero = filled(load(vectors, 0), 0.0)
    for group in range(calls.shape[0]):
        for entry in range(8 * 256):
            store(tables, entry * COLUMNS, zero)
        for sample in range(calls.shape[1]):
            row = load(vectors, sample * COLUMNS)
            for byte in range(8):
                at = (256 * byte + np.int64(calls[group, sample, byte])) * COLUMNS
                store(tables, at, load(tables, at) + row)
        for byte in range(8):
            _buckets_to_table(tables[byte], values[group, byte], halves)
        for sample in range(calls.shape[1]):
            total = load(product, sample * COLUMNS)
            for byte in range(8):
                total += load(tables, (256 * byte + np.int64(calls[group, sample, byte])) * COLUMNS)
            store(product, sample * COLUMNS, total)

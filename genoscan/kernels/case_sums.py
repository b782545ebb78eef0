"""Counts of cases by genotype in many permuted traits.

A sample's status in 128 traits fills one cache line, at four bits each. Byte j holds traits j and 64 + j. Adding
the lines of a genotype's samples counts its cases in all of them, and the commonest genotype is skipped.
"""

from typing import Any, NamedTuple

import numpy as np

from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.packed import CALLS_PER_WORD, list_samples, split_calls
from genoscan.kernels.simd import emits, filled, load_line, operation, store
from genoscan.runtime.arrays import Array, Floats, Integers, Words

LINE_WORDS, LINE_BYTES, LINE_TRAITS = 8, 64, 128
# Variants that use one group of traits while it is in the cache.
TILE = 32
_NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)
_NIBBLE_LIMIT, _BYTE_LIMIT = 15, 255


class Scratch(NamedTuple):
    listed: Array  # (TILE, padded samples + 4): offsets of the samples' lines, a class at a time
    ends: Integers  # (TILE, 4): where each class's list starts, and the last one ends
    lines: Words  # two lines of counts in bytes
    bytes: Array  # the same memory
    counts: Array  # (3, LINE_TRAITS)


@operation
def _add(_: Any, left: Any, right: Any) -> Any:
    return emits(left, (left, right), lambda _, builder, a, b: builder.add(a, b))


@helper
def _count_cases(cases: Words, listed: Array, scratch: Scratch, counts: Array) -> None:
    zero = filled(load_line(cases, 0), 0)
    for trait in range(LINE_TRAITS):
        counts[trait] = 0
    for start in range(0, len(listed), _BYTE_LIMIT):
        low = high = zero
        stop = min(start + _BYTE_LIMIT, len(listed))
        for first in range(start, stop, _NIBBLE_LIMIT):
            total = zero
            if first + _NIBBLE_LIMIT <= stop:
                for index in range(_NIBBLE_LIMIT):
                    total = _add(total, load_line(cases, listed[np.uint64(first + index)]))
            else:
                for index in range(first, stop):
                    total = _add(total, load_line(cases, listed[index]))
            low, high = _add(low, total & _NIBBLES), _add(high, (total >> 4) & _NIBBLES)
        store(scratch.lines, 0, low)
        store(scratch.lines, LINE_WORDS, high)
        for trait in range(LINE_TRAITS):
            counts[trait] += scratch.bytes[trait]


@kernel
def sum_over_cases(
    words: Words, classes: Integers, values: Floats, cases: Words, scratch: Scratch, sums: Array
) -> None:
    """Fill `sums[variant, term, trait]` with `values[variant, term]` times (the cases in each class, and 1).

    `classes[variant]` picks three of `split_calls`' four. `cases` is (groups, padded samples, LINE_WORDS).
    """
    listed, ends, counts = scratch.listed, scratch.ends, scratch.counts
    for start in range(0, len(words), TILE):
        size = min(TILE, len(words) - start)
        for row in range(size):
            length = 0
            for place in range(3):
                for index in range(words.shape[1]):
                    flags = split_calls(words[start + row, index])[classes[start + row, place]]
                    length = list_samples(flags, index * CALLS_PER_WORD, LINE_WORDS, listed[row], length)
                ends[row, place + 1] = length
        for group in range(len(cases)):
            for row in range(size):
                for place in range(3):
                    samples = listed[row, ends[row, place] : ends[row, place + 1]]
                    _count_cases(cases[group], samples, scratch, counts[place])
                for term in range(values.shape[1]):
                    a, b, c, constant = values[start + row, term]
                    found = sums[start + row, term, group * LINE_TRAITS :]
                    for trait in range(LINE_TRAITS):
                        found[trait] = a * counts[0, trait] + b * counts[1, trait] + c * counts[2, trait] + constant

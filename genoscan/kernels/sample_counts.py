"""Sums down the samples of a packed block."""

import numpy as np

from genoscan.kernels.jit import kernel
from genoscan.kernels.packed import CALLS_PER_WORD, LOW_BITS, MISSING, ONE, list_samples, split_calls
from genoscan.runtime.arrays import Array, Floats, Integers, Words

# The most that a byte can count.
RUN = 255
_BYTE_BITS = np.uint64(0x0101_0101_0101_0101)


@kernel
def count_code(words: Words, rows: Integers, code: int, counters: Words) -> None:
    """Count a two-bit code in up to `RUN` rows. Sample s has byte s // 4 of `counters[s % 4]`."""
    flip = ~(np.uint64(code) * LOW_BITS)
    for row in rows:
        for index in range(words.shape[1]):
            same = words[row, index] ^ flip
            flags = same & (same >> ONE)
            counters[0, index] += flags & _BYTE_BITS
            counters[1, index] += (flags >> np.uint64(2)) & _BYTE_BITS
            counters[2, index] += (flags >> np.uint64(4)) & _BYTE_BITS
            counters[3, index] += (flags >> np.uint64(6)) & _BYTE_BITS


@kernel
def add_where_missing(words: Words, rows: Integers, values: Floats, listed: Array, sums: Floats) -> None:
    """Add each row's value to the samples with no call there."""
    for row in rows:
        count = 0
        for index in range(words.shape[1]):
            count = list_samples(split_calls(words[row, index])[MISSING], index * CALLS_PER_WORD, 1, listed, count)
        value = values[row]
        for place in range(count):
            sums[listed[place]] += value


@kernel
def count_trio_errors(
    calls: Array, rows: Integers, trios: Integers, rules: Array, by_variant: Integers, by_trio: Integers
) -> None:
    """`calls` is a block's bytes. `rules[trio, child + 4 father + 16 mother]` has a bit for each member at fault."""
    for row in rows:
        for trio in range(trios.shape[0]):
            codes = 0
            for member in range(3):
                sample = trios[trio, member]
                codes |= ((calls[row, sample >> 2] >> 2 * (sample & 3)) & 3) << 2 * member
            blamed = rules[trio, codes]
            if blamed:
                by_variant[row] += 1
                for member in range(3):
                    by_trio[trio, member] += (blamed >> member) & 1

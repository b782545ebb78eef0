"""Sums down the samples of a packed block."""

import numpy as np

from genoscan.kernels.jit import kernel
from genoscan.kernels.packed import CALLS_PER_WORD, LOW_BITS, MISSING, ONE, split_calls
from genoscan.kernels.simd import lowest_bit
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
def add_where_missing(words: Words, rows: Integers, values: Floats, queue: Words, sums: Floats) -> None:
    """For each missing call add one, and its row's value, to `sums[sample]`.

    Words wait in `queue` with their first sample, and give up one call a round. No branch depends on a call.
    """
    for row in rows:
        waiting, value = np.uint64(0), values[row]
        for index in range(words.shape[1]):
            flags = split_calls(words[row, index])[MISSING]
            queue[waiting, 0], queue[waiting, 1] = flags, index * CALLS_PER_WORD
            waiting += np.uint64(flags != 0)
        while waiting:
            length, waiting = waiting, np.uint64(0)
            for place in range(length):
                flags, first = queue[place, 0], queue[place, 1]
                sample = first + np.uint64(lowest_bit(flags) >> 1)
                sums[sample, 0] += 1.0
                sums[sample, 1] += value
                flags &= flags - ONE
                queue[waiting, 0], queue[waiting, 1] = flags, first
                waiting += np.uint64(flags != 0)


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

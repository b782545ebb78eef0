"""Sparse genotypes. Row r has the entries from `starts[r]` up to `starts[r + 1]`."""

import numpy as np

from genoscan.kernels.jit import kernel
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, ONE, split_calls
from genoscan.kernels.simd import lowest_bit
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words


@kernel
def list_carriers(
    words: Words, used: Words, place: Array, flipped: Mask, samples: Array, alleles: Floats, missing: Array
) -> None:
    """List, row after row, the used samples with the minor allele and those with no call, by their `place`."""
    carried = absent = 0
    for variant in range(words.shape[0]):
        major = np.uint64(0) if flipped[variant] else ~np.uint64(0)
        for index in range(words.shape[1]):
            if words[variant, index] == major:
                continue
            calls = split_calls(words[variant, index])
            double = calls[0] if flipped[variant] else calls[2]
            flags = (calls[1] | double) & used[index]
            while flags:
                bit = lowest_bit(flags)
                samples[carried] = place[index * CALLS_PER_WORD + (bit >> 1)]
                alleles[carried] = 1 + ((double >> np.uint64(bit)) & ONE)
                carried += 1
                flags &= flags - ONE
            flags = calls[MISSING] & used[index]
            while flags:
                missing[absent] = place[index * CALLS_PER_WORD + (lowest_bit(flags) >> 1)]
                absent += 1
                flags &= flags - ONE


@kernel
def entries_of_rows(starts: Integers, rows: Integers, entries: Integers) -> None:
    filled = 0
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            entries[filled] = entry
            filled += 1

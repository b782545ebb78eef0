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


@kernel
def sum_products(
    starts: Integers,
    samples: Array,
    values: Floats,
    table: Floats,
    latest: Array,
    links: Array,
    sums: Floats,
    products: Floats,
) -> None:
    """Add each row's sums of value x `table[sample]`, and the lower triangle of its products weighted by column 0.

    Only rows that share a sample meet. `latest` is -1 for every sample, before and after; `links` is (entries, 2).
    """
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            sample = samples[entry]
            for column in range(table.shape[1]):
                sums[row, column] += values[entry] * table[sample, column]
            links[entry, 0], links[entry, 1] = latest[sample], row
            latest[sample] = other = entry
            weighted = values[entry] * table[sample, 0]
            while other >= 0:
                products[row, links[other, 1]] += weighted * values[other]
                other = links[other, 0]
    for sample in samples:
        latest[sample] = -1


@kernel
def collapse_rows(
    starts: Integers,
    samples: Array,
    values: Floats,
    weights: Floats,
    add: bool,
    place: Array,
    kept: Array,
    merged: Floats,
) -> int:
    """List each sample's sum, or else its largest, of weight x value, and return how many samples there are.

    `place` is -1 for every sample, before and after.
    """
    count = 0
    for row in range(len(starts) - 1):
        if weights[row] == 0:
            continue
        for entry in range(starts[row], starts[row + 1]):
            sample, value = samples[entry], weights[row] * values[entry]
            if place[sample] < 0:
                place[sample], kept[count], merged[count] = count, sample, value
                count += 1
            else:
                at = place[sample]
                merged[at] = merged[at] + value if add else max(merged[at], value)
    for at in range(count):
        place[kept[at]] = -1
    return count

"""Kernels on packed genotypes: a row of 64-bit words per variant, two bits per sample, coded as in .bed."""

import numpy as np

from genoscan.kernels.jit import inline, kernel
from genoscan.kernels.simd import lowest_bit, popcount
from genoscan.runtime.arrays import Array, Integers, Words

CALLS_PER_WORD = 32
LOW_BITS = np.uint64(0x5555_5555_5555_5555)
ONE = np.uint64(1)
# Columns of a genotype count: 0, 1 and 2 ALT alleles, then this.
MISSING = 3


@inline
def split_calls(word: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """The samples with 0, 1 and 2 ALT alleles and with no call, each flagged in its low bit."""
    low, high = word & LOW_BITS, (word >> ONE) & LOW_BITS
    return low & high, high & ~low, LOW_BITS & ~(low | high), low & ~high


@inline
def list_samples(flags: np.uint64, first: int, scale: int, listed: Array, length: int) -> int:
    """Append `scale` times the index of each flagged sample to `listed`, and return the new length.

    It writes four at a time, since a branch per sample is mispredicted, so `listed` needs four spare places.
    """
    end: int = length + popcount(flags)
    while True:
        for place in range(4):
            listed[np.uint64(length + place)] = (first + (lowest_bit(flags) >> 1)) * scale
            flags &= flags - ONE
        length += 4
        if length >= end:
            return end


@kernel
def count_calls(words: Words, samples: Words, counts: Integers) -> None:
    """Count each variant's genotypes among the samples flagged in `samples`."""
    total = 0
    for flags in samples:
        total += popcount(flags)
    for variant in range(words.shape[0]):
        single = double = missing = 0
        for index in range(words.shape[1]):
            calls = split_calls(words[variant, index])
            single += popcount(calls[1] & samples[index])
            double += popcount(calls[2] & samples[index])
            missing += popcount(calls[MISSING] & samples[index])
        counts[variant, 0] = total - single - double - missing
        counts[variant, 1] = single
        counts[variant, 2] = double
        counts[variant, MISSING] = missing


@kernel
def select_samples(words: Words, kept: Words, moves: Words, scratch: Words, selected: Words) -> None:
    """Close up the calls whose bits are set in `kept`, and pad with REF calls.

    `moves[stage]` has the bits that shift down by 2 ** stage calls in each of five stages.
    """
    for variant in range(words.shape[0]):
        for index in range(words.shape[1]):
            word = ~words[variant, index] & kept[index]
            for stage in range(5):
                moving = word & moves[stage, index]
                word = (word ^ moving) | (moving >> np.uint64(2 << stage))
            scratch[index] = word
        pending, used, filled = np.uint64(0), 0, 0
        for index in range(words.shape[1]):
            pending |= scratch[index] << np.uint64(used)
            width = popcount(kept[index])
            if used + width >= 64:
                selected[variant, filled] = ~pending
                filled += 1
                pending = (scratch[index] >> ONE) >> np.uint64(63 - used)
            used = (used + width) & 63
        if used:
            selected[variant, filled] = ~pending


@kernel
def swap_alleles(words: Words, swapped: Array) -> None:
    """Exchange the homozygotes of the flagged variants, in place. Padding is exchanged too."""
    for variant in range(words.shape[0]):
        if swapped[variant]:
            for index in range(words.shape[1]):
                calls = split_calls(words[variant, index])
                words[variant, index] ^= (calls[0] | calls[2]) * np.uint64(3)

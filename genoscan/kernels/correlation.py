"""Correlations of allele counts between variants, from bit planes with 64 samples in a word.

With genotypes coded -1, 0 and 1, every sum that a correlation needs is a population count.
"""

import numpy as np

from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.packed import ONE, split_calls
from genoscan.kernels.simd import popcount
from genoscan.runtime.arrays import Floats, Words

CALLED, HOMOZYGOUS, ALT = range(3)


@kernel
def split_planes(words: Words, samples: Words, planes: Words) -> None:
    """Fill the zeroed `planes[variant, plane]` for the flagged samples. Two words interleave into one."""
    for variant in range(words.shape[0]):
        for index in range(words.shape[1]):
            ref, single, alt, _ = split_calls(words[variant, index])
            flags, shift = samples[index], np.uint64(index) & ONE
            planes[variant, CALLED, index >> 1] |= ((ref | single | alt) & flags) << shift
            planes[variant, HOMOZYGOUS, index >> 1] |= ((ref | alt) & flags) << shift
            planes[variant, ALT, index >> 1] |= (alt & flags) << shift


@helper
def pair_r2(first: Words, a: int, second: Words, b: int) -> float:
    """NaN where either variant is constant in the samples called at both."""
    count = both = opposite = squares_a = squares_b = alt_a = alt_b = 0
    for index in range(first.shape[2]):
        called_a, called_b = first[a, CALLED, index], second[b, CALLED, index]
        homozygous = first[a, HOMOZYGOUS, index] & second[b, HOMOZYGOUS, index]
        count += popcount(called_a & called_b)
        both += popcount(homozygous)
        opposite += popcount(homozygous & (first[a, ALT, index] ^ second[b, ALT, index]))
        squares_a += popcount(first[a, HOMOZYGOUS, index] & called_b)
        squares_b += popcount(second[b, HOMOZYGOUS, index] & called_a)
        alt_a += popcount(first[a, ALT, index] & called_b)
        alt_b += popcount(second[b, ALT, index] & called_a)
    sum_a, sum_b = 2 * alt_a - squares_a, 2 * alt_b - squares_b
    covariance = float(count * (both - 2 * opposite) - sum_a * sum_b)
    spreads = float(count * squares_a - sum_a * sum_a) * float(count * squares_b - sum_b * sum_b)
    return covariance * covariance / spreads


@kernel
def block_r2(first: Words, second: Words, r2: Floats) -> None:
    for b in range(second.shape[0]):
        for a in range(first.shape[0]):
            r2[a, b] = pair_r2(first, a, second, b)

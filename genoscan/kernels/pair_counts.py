"""The 2 x 3 x 3 tables of one variant against a tile of 512 others.

A tile is stored by sample: a cache line holds one bit for each of its variants, in three bit planes (one
allele, two alleles, no call). Adding up the lines of the samples who share a status and a genotype at the row
variant gives 512 cell counts at once. This positional popcount uses carry-save adders, so it needs no popcount
instruction. The row variant's largest genotype class is never visited: it is what remains of the totals.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, list_samples, split_calls
from genoscan.kernels.simd import Vector, filled, load_as, load_line, store
from genoscan.runtime.arrays import Array, Integers, Words

TILE = 512
PLANES = 3
LINE_WORDS = 8
LINE_FLOATS = 16
# Lists are padded to whole groups with a sample whose lines are empty.
GROUP = 16
# Eight counter bits hold this many samples.
_RUN = 240


class SampleLists(NamedTuple):
    """For a batch of row variants, the samples of each status and genotype, as offsets into a plane."""

    offsets: Array
    bounds: Integers  # (rows, status, genotype, 2): start and stop in `offsets`
    sizes: Integers  # (status, rows, genotype)
    skipped: Integers  # (status, rows): the largest genotype class, which is not listed


@inline
def _exchange(a: Vector, b: Vector, shift: int, mask: int) -> tuple[Vector, Vector]:
    """One stage of a bit-matrix transposition."""
    moved = ((a >> shift) ^ b) & mask
    return a ^ (moved << shift), b ^ moved


@kernel
def build_tile(words: Words, square: Words, tile: Words) -> None:
    """Transpose up to 512 variants into `tile[plane, sample]`. `square` is (64, 8) work space."""
    for index in range(words.shape[1]):
        # Bit b of byte c of a line counts into column 64 b + c, which is how `_add_counters` unpacks it.
        for column in range(TILE):
            byte, bit = column & 63, column >> 6
            word = words[column, index] if column < words.shape[0] else ~np.uint64(0)
            square[8 * (byte & 7) + bit, byte >> 3] = word
        shift, mask = 32, 0xFFFF_FFFF
        while shift:
            for row in range(64):
                if not row & shift:
                    at, partner = row * LINE_WORDS, (row + shift) * LINE_WORDS
                    a, b = _exchange(load_line(square, at), load_line(square, partner), shift, mask)
                    store(square, at, a)
                    store(square, partner, b)
            shift >>= 1
            mask ^= mask << shift
        plane = tile.shape[1] * LINE_WORDS
        for call in range(CALLS_PER_WORD):
            low, high = (
                load_line(square, 2 * call * LINE_WORDS),
                load_line(square, (2 * call + 1) * LINE_WORDS),
            )
            at = (index * CALLS_PER_WORD + call) * LINE_WORDS
            store(tile, at, (low ^ high) & high)
            store(tile, plane + at, (low | high) ^ -1)
            store(tile, 2 * plane + at, (low ^ high) & low)


@kernel
def list_rows(words: Words, statuses: Words, lists: SampleLists) -> None:
    empty = words.shape[1] * CALLS_PER_WORD * LINE_WORDS
    length = 0
    for row in range(words.shape[0]):
        for status in range(2):
            for genotype in range(4):
                lists.bounds[row, status, genotype, 0] = length
                if genotype != lists.skipped[status, row] and lists.sizes[status, row, genotype]:
                    for index in range(words.shape[1]):
                        flags = split_calls(words[row, index])[genotype] & statuses[status, index]
                        length = list_samples(flags, index * CALLS_PER_WORD, LINE_WORDS, lists.offsets, length)
                    while length % GROUP:
                        lists.offsets[length] = empty
                        length += 1
                lists.bounds[row, status, genotype, 1] = length


@inline
def _carry_save(total: Vector, a: Vector, b: Vector) -> tuple[Vector, Vector]:
    either = a ^ b
    return total ^ either, (a & b) | (total & either)


@inline
def _add_four(plane: Words, offsets: Array, at: int, ones: Vector, twos: Vector) -> tuple[Vector, Vector, Vector]:
    a, b = load_line(plane, offsets[np.uint64(at)]), load_line(plane, offsets[np.uint64(at + 1)])
    ones, first = _carry_save(ones, a, b)
    a, b = load_line(plane, offsets[np.uint64(at + 2)]), load_line(plane, offsets[np.uint64(at + 3)])
    ones, second = _carry_save(ones, a, b)
    twos, carry = _carry_save(twos, first, second)
    return ones, twos, carry


@inline
def _add_counters(bits: Words, as_bytes: Array, counts: Array, start: int, fresh: bool) -> None:
    """Turn eight lines of counter bits into 512 bytes, in place, and add those to `counts`."""
    for shift, mask in ((4, 0x0F0F_0F0F_0F0F_0F0F), (2, 0x3333_3333_3333_3333), (1, 0x5555_5555_5555_5555)):
        for pair in range(4):
            row = pair + (pair & -shift)
            at, partner = row * LINE_WORDS, (row + shift) * LINE_WORDS
            a, b = _exchange(load_line(bits, at), load_line(bits, partner), shift, mask)
            store(bits, at, a)
            store(bits, partner, b)
    for column in range(0, TILE, LINE_FLOATS):
        before = load_line(counts, start + column)
        added = load_as(as_bytes, column, before)
        store(counts, start + column, added if fresh else before + added)


@helper
def count_plane(
    plane: Words,
    offsets: Array,
    start: int,
    stop: int,
    bits: Words,
    as_bytes: Array,
    counts: Array,
    target: int,
) -> None:
    for run in range(start, stop, _RUN):
        ones = twos = fours = eights = filled(load_line(plane, 0), 0)
        for level in range(4, 8):
            store(bits, level * LINE_WORDS, ones)
        for at in range(run, min(run + _RUN, stop), GROUP):
            ones, twos, first = _add_four(plane, offsets, at, ones, twos)
            ones, twos, second = _add_four(plane, offsets, at + 4, ones, twos)
            fours, earlier = _carry_save(fours, first, second)
            ones, twos, first = _add_four(plane, offsets, at + 8, ones, twos)
            ones, twos, second = _add_four(plane, offsets, at + 12, ones, twos)
            fours, later = _carry_save(fours, first, second)
            eights, carry = _carry_save(eights, earlier, later)
            for level in range(4, 8):
                held = load_line(bits, level * LINE_WORDS)
                store(bits, level * LINE_WORDS, held ^ carry)
                carry &= held
        store(bits, 0, ones)
        store(bits, LINE_WORDS, twos)
        store(bits, 2 * LINE_WORDS, fours)
        store(bits, 3 * LINE_WORDS, eights)
        _add_counters(bits, as_bytes, counts, target, run == start)


@helper
def count_row(
    tile: Words,
    totals: Array,
    planes: int,
    lists: SampleLists,
    row: int,
    bits: Words,
    as_bytes: Array,
    counts: Array,
) -> None:
    """Fill `counts[status, row genotype, plane, column]`. `totals[status, plane, column]` covers everyone.

    With `planes` at 2 the tile has no missing calls, and their counts are left at zero.
    """
    zero = filled(load_line(counts, 0), 0.0)
    for status in range(2):
        skipped = lists.skipped[status, row]
        for plane in range(planes):
            first = (status * 4 * PLANES + plane) * TILE
            for genotype in range(MISSING + 1):
                start, stop = lists.bounds[row, status, genotype, 0], lists.bounds[row, status, genotype, 1]
                target = first + genotype * PLANES * TILE
                if stop > start:
                    count_plane(tile[plane], lists.offsets, start, stop, bits, as_bytes, counts, target)
                elif genotype != skipped:
                    for column in range(0, TILE, LINE_FLOATS):
                        store(counts, target + column, zero)
            for column in range(0, TILE, LINE_FLOATS):
                rest = load_line(totals, (status * PLANES + plane) * TILE + column)
                for other in range(1, 4):
                    rest -= load_line(counts, first + ((skipped + other) & 3) * PLANES * TILE + column)
                store(counts, first + skipped * PLANES * TILE + column, rest)

"""The counts that KING's kinship needs, for a tile of 512 row samples against a tile of 512 column samples.

This is the positional popcount of `pair_counts` with samples and variants exchanged. A line holds one bit for each
column sample, and a row sample adds up the lines of the variants where it has some genotype. ALT is the minor
allele, so the REF homozygotes, which are most calls, are never listed.
"""

import numpy as np

from genoscan.kernels.jit import kernel
from genoscan.kernels.packed import CALLS_PER_WORD, LOW_BITS, MISSING, ONE, list_samples, split_calls
from genoscan.kernels.pair_counts import GROUP, LINE_FLOATS, LINE_WORDS, PLANES, TILE, count_plane
from genoscan.kernels.simd import load_line, store
from genoscan.runtime.arrays import Array, Integers, Words

TILE_WORDS = TILE // CALLS_PER_WORD
# The planes that `build_tile` makes. Columns have REF homozygotes where rows have ALT homozygotes.
HETEROZYGOUS, HOMOZYGOUS, UNCALLED = range(3)


def _places() -> tuple[Integers, Integers]:
    word, bit = np.divmod(np.arange(TILE), 64)
    listed = 64 * word + 32 * (bit % 2) + bit // 2
    counted = 64 * (bit % 8) + 8 * word + bit // 8
    return counted[np.argsort(listed)], listed[np.argsort(counted)]


# The column in which each sample is counted; and the order of variants in which `build_tile` gives lists by line.
COLUMN_OF_SAMPLE, VARIANT_ORDER = _places()


@kernel
def split_columns(strip: Words, planes: Words) -> None:
    """Fill `planes[plane, variant]` from (variants, 16) words."""
    for variant in range(strip.shape[0]):
        for lane in range(LINE_WORDS):
            even, odd = split_calls(strip[variant, 2 * lane]), split_calls(strip[variant, 2 * lane + 1])
            planes[HETEROZYGOUS, variant, lane] = even[1] | odd[1] << ONE
            planes[HOMOZYGOUS, variant, lane] = even[0] | odd[0] << ONE
            planes[UNCALLED, variant, lane] = even[MISSING] | odd[MISSING] << ONE


@kernel
def list_variants(tiles: Words, rows: int, offsets: Array, bounds: Integers, totals: Integers) -> None:
    """List the lines of each plane and row of `tiles[chunk, plane, row]`, and add their number to `totals`."""
    empty = tiles.shape[0] * TILE * LINE_WORDS
    length = 0
    for plane in range(PLANES):
        for row in range(rows):
            bounds[plane, row, 0] = length
            for chunk in range(tiles.shape[0]):
                for half in range(2 * LINE_WORDS):
                    flags = (tiles[chunk, plane, row, half >> 1] >> np.uint64(half & 1)) & LOW_BITS
                    length = list_samples(flags, chunk * TILE + 32 * half, LINE_WORDS, offsets, length)
            totals[plane, row] += length - bounds[plane, row, 0]
            while length % GROUP:
                offsets[length] = empty
                length += 1
            bounds[plane, row, 1] = length


@kernel
def add_counts(
    plane: Words, offsets: Array, bounds: Integers, bits: Words, as_bytes: Array, line: Array, counts: Array
) -> None:
    """Add to `counts[row, column]` the variants that are in the row's list and the column's plane."""
    for row in range(bounds.shape[0]):
        if bounds[row, 1] > bounds[row, 0]:
            count_plane(plane, offsets, bounds[row, 0], bounds[row, 1], bits, as_bytes, line, 0)
            for column in range(0, TILE, LINE_FLOATS):
                at = row * TILE + column
                store(counts, at, load_line(counts, at) + load_line(line, column))

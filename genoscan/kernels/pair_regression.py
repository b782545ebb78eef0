"""Regresses a residual on 1, x, y and x y for every pair, on the samples called at both, and keeps the large ones.

The counts are exact and the algebra is in double precision. The residual's sums are in single precision, and each
pair's statistic is raised by a bound on what their rounding can cost it.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.jit import inline, kernel
from genoscan.kernels.packed import MISSING, ONE
from genoscan.kernels.pair_counts import LINE_FLOATS, PLANES, TILE, SampleLists, count_row
from genoscan.kernels.pair_products import BY_COUNT, PLAIN, SQUARED, sum_missing
from genoscan.kernels.pair_screen import Scratch, Tile, Triple, moments
from genoscan.kernels.simd import REGISTER_BITS, Vector, lane_bits, load_as, load_register, lowest_bit, store, where
from genoscan.runtime.arrays import Array, Floats, Integers, Words

LANES = REGISTER_BITS // 64
# After a variant's three sums: the factor and the deduction by which it lowers the root of the threshold.
KEEP, SLACK = 3, 4
# Rows of `Sums.work`.
WORK_ROWS = 10
# A pivot below this share of its diagonal is rounding error.
_MIN_PIVOT = 1e-11


class Rows(NamedTuple):
    words: Words
    lists: SampleLists
    summaries: Floats  # (rows, 5)
    starts: Integers  # each row's first partner among the unit's columns


class Sums(NamedTuple):
    residual: Array  # with mean 0 and variance 1
    codes: Array  # (samples, TILE)
    summaries: Floats  # (5, TILE)
    products: Array  # from `sum_products`
    missing_in_column: Array  # from `sum_missing_in_columns`
    missing_in_row: Array  # (3, TILE), work space
    listed: Integers  # work space
    work: Floats  # (WORK_ROWS, TILE)


class Test(NamedTuple):
    root: float  # of the threshold on the explained sum of squares over the residual variance
    main_effects: float  # 1 if the test includes them, else 0
    interaction: float
    samples: float


@inline
def _count_moments(counts: Array, size: int, genotype: int, column: int, like: Vector) -> Triple:
    at = genotype * PLANES * TILE + column
    single, double = load_as(counts, at, like), load_as(counts, at + TILE, like)
    return size - load_as(counts, at + 2 * TILE, like), single + double * 2.0, single + double * 4.0


@inline
def _reciprocal(pivot: Vector, diagonal: Vector) -> Vector:
    return where(pivot > diagonal * _MIN_PIVOT, 1.0 / pivot, 0.0)


@inline
def _eliminate(counts: Array, rows: Rows, sums: Sums, row: int, column: int) -> None:
    """Take the intercept and y out of x, x y and the residual. `mab` is the sum of x^a y^b."""
    work, sizes = sums.work, rows.lists.sizes
    like = load_register(work, 0)
    none = _count_moments(counts, sizes[0, row, 0], 0, column, like)
    one = _count_moments(counts, sizes[0, row, 1], 1, column, like)
    two = _count_moments(counts, sizes[0, row, 2], 2, column, like)
    m00, m10, m20 = moments(none[0], one[0], two[0])
    m01, m11, m21 = moments(none[1], one[1], two[1])
    m02, m12, m22 = moments(none[2], one[2], two[2])
    at = ((column >> 4) * sums.products.shape[1] + row) * LINE_FLOATS + (column & 15)
    s0, s1, squares = (
        load_register(sums.summaries, PLAIN * TILE + column)
        - load_as(sums.missing_in_row, PLAIN * TILE + column, like),
        load_register(sums.summaries, BY_COUNT * TILE + column)
        - load_as(sums.missing_in_row, BY_COUNT * TILE + column, like),
        load_register(sums.summaries, SQUARED * TILE + column)
        - load_as(sums.missing_in_row, SQUARED * TILE + column, like),
    )
    s2 = rows.summaries[row, BY_COUNT] - load_as(sums.missing_in_column, at, like)
    i0 = 1.0 / m00
    l1, l2, l3 = m01 * i0, m10 * i0, m11 * i0
    e21, e31 = m11 - l2 * m01, m12 - l3 * m01
    i1 = _reciprocal(m02 - l1 * m01, m02)
    l21, l31 = e21 * i1, e31 * i1
    s1 -= l1 * s0
    store(work, column, m20 - l2 * m10 - l21 * e21)
    store(work, TILE + column, m21 - l3 * m10 - l31 * e21)
    store(work, 2 * TILE + column, m22 - l3 * m11 - l31 * e31)
    store(work, 3 * TILE + column, s2 - l2 * s0 - l21 * s1)
    store(work, 4 * TILE + column, load_as(sums.products, at, like) - l3 * s0 - l31 * s1)
    store(work, 5 * TILE + column, squares - s0 * s0 * i0)
    store(work, 6 * TILE + column, s1 * s1 * i1)
    store(work, 7 * TILE + column, m20 + m02 + m22)
    store(work, 8 * TILE + column, m00)
    store(work, 9 * TILE + column, i1)


@inline
def _undecided(rows: Rows, sums: Sums, test: Test, row: int, column: int) -> np.uint64:
    work = sums.work
    scale, e32 = load_register(work, 7 * TILE + column), load_register(work, TILE + column)
    i2 = _reciprocal(load_register(work, column), scale)
    i3 = _reciprocal(load_register(work, 2 * TILE + column) - e32 * e32 * i2, scale)
    s2 = load_register(work, 3 * TILE + column)
    s3 = load_register(work, 4 * TILE + column) - e32 * i2 * s2
    main_effects, interaction = load_register(work, 6 * TILE + column) + s2 * s2 * i2, s3 * s3 * i3
    # A sum errs by under 2^-24 sqrt(n) times its absolute terms' sum, which Cauchy and Schwarz put below
    # sqrt(n scale), once that counts the missing samples too. And (a + b)^2 <= 1.01 a^2 + 101 b^2.
    scale += (test.samples - load_register(work, 8 * TILE + column)) * 4.0
    rounding = scale * (load_register(work, 9 * TILE + column) + i2 + i3) * (101 * 2.0**-48 * test.samples**2)
    tested = (main_effects * test.main_effects + interaction * test.interaction) * 1.01 + rounding
    explained = (main_effects + interaction * test.interaction) * 1.01 + rounding
    left = load_register(work, 5 * TILE + column) - explained - 1e-4 * test.samples
    root = load_register(sums.summaries, KEEP * TILE + column) * (rows.summaries[row, KEEP] * test.root)
    root -= load_register(sums.summaries, SLACK * TILE + column) + rows.summaries[row, SLACK]
    root = where(root > 0.0, root, 0.0)
    freedom = load_register(work, 8 * TILE + column) - 2.0
    undecided: np.uint64 = lane_bits((i3 + test.main_effects > 0.0) & (tested * freedom >= root * root * left))
    return undecided


@kernel
def screen_tile(
    tile: Tile, rows: Rows, sums: Sums, test: Test, row: int, scratch: Scratch, pairs: Integers, found: int
) -> tuple[int, int]:
    """Screen the rows, from `row` on. Returns the next row and the number of pairs, early if they might not fit."""
    cleared = False
    while row < len(rows.words) and found + TILE <= len(pairs):
        first = max(rows.starts[row] - tile.first, 0)
        if first >= tile.width:
            return len(rows.words), found
        count_row(tile.lines, tile.totals, tile.planes, rows.lists, row, scratch.bits, scratch.as_bytes, scratch.counts)
        if rows.lists.sizes[0, row, MISSING] or not cleared:
            sum_missing(rows.words[row], sums.codes, sums.residual, sums.listed, sums.missing_in_row)
            cleared = rows.lists.sizes[0, row, MISSING] == 0
        # Two loops, since one would wait on its chain of divisions.
        for start in range(first & -LANES, tile.width, LANES):
            _eliminate(scratch.counts, rows, sums, row, start)
        for start in range(first & -LANES, tile.width, LANES):
            flags = _undecided(rows, sums, test, row, start)
            while flags:
                column = start + lowest_bit(flags)
                flags &= flags - ONE
                if first <= column < tile.width:
                    pairs[found, 0], pairs[found, 1] = row, tile.first + column
                    found += 1
        row += 1
    return row, found

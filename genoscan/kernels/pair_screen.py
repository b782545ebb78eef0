"""An upper bound on the interaction likelihood ratio of every pair, so that few need an exact fit.

Let p be any additive model's cell risks. Let q be any risks in [0, 1] that reproduce the interaction model's
sufficient statistics. By duality the likelihood ratio is at most 2 sum n KL(q || p). Here p joins the two
single-variant fits, and q is one linearised Newton step from p. Where that step leaves [0, 1], or single
precision cannot be trusted with it, q is the observed table, which always qualifies.

Both variants count their minor allele, which keeps the moments of sparse cells well conditioned.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.packed import ONE
from genoscan.kernels.pair_counts import LINE_FLOATS, PLANES, TILE, SampleLists, count_row
from genoscan.kernels.simd import Vector, filled, lane_bits, load_line, lowest_bit, store
from genoscan.kernels.vector_math import minimum
from genoscan.runtime.arrays import Array, Integers, Words

Triple = tuple[Vector, Vector, Vector]

# A pivot that keeps less than this share of its diagonal has lost too many digits.
_MIN_PIVOT = 2e-3
# Rows of `Scratch.cells`, each of nine vectors.
_CONTROLS, _CASES, _EXPECTED_CONTROLS, _EXPECTED_CASES, _WEIGHT = range(5)


class Tile(NamedTuple):
    lines: Words  # (PLANES, samples + 1, 8)
    totals: Array  # (status, PLANES, TILE)
    odds: Array  # (genotype, TILE): single-variant odds, divided by the cohort's
    planes: int
    first: int  # the first variant's place in the scan
    width: int


class Scratch(NamedTuple):
    bits: Words
    as_bytes: Array  # the same memory as `bits`
    counts: Array
    cells: Array  # (5, 9, LINE_FLOATS)


class Candidates(NamedTuple):
    pairs: Integers  # (capacity, 2)
    tables: Array  # (capacity, status, 9)


@inline
def _cell(kind: int, index: int) -> int:
    return (9 * kind + index) * LINE_FLOATS


@inline
def _observed(counts: Array, size: int, status: int, genotype: int, column: int) -> Triple:
    at = (4 * status + genotype) * PLANES * TILE + column
    single, double = load_line(counts, at), load_line(counts, at + TILE)
    return size - single - double - load_line(counts, at + 2 * TILE), single, double


@inline
def _expect(cells: Array, index: int, controls: Vector, cases: Vector, odds: Vector) -> tuple[Vector, Vector]:
    """Record a cell, and return its weight and residual under the additive model."""
    safety = 1.0 / (odds + 1.0)
    expected_controls = (controls + cases) * safety
    expected_cases = expected_controls * odds
    weight = expected_cases * safety
    store(cells, _cell(_CONTROLS, index), controls)
    store(cells, _cell(_CASES, index), cases)
    store(cells, _cell(_EXPECTED_CONTROLS, index), expected_controls)
    store(cells, _cell(_EXPECTED_CASES, index), expected_cases)
    store(cells, _cell(_WEIGHT, index), weight)
    return weight, cases - expected_cases


@inline
def _moments(zero: Vector, one: Vector, two: Vector) -> Triple:
    """Sums of values at allele counts 0, 1 and 2, times that count to the powers 0, 1 and 2."""
    return zero + one + two, one + two * 2.0, one + two * 4.0


@inline
def _row_moments(
    scratch: Scratch, tile: Tile, sizes: Integers, odds: Array, row: int, genotype: int, column: int
) -> tuple[Triple, Triple]:
    controls = _observed(scratch.counts, sizes[0, row, genotype], 0, genotype, column)
    cases = _observed(scratch.counts, sizes[1, row, genotype], 1, genotype, column)
    cells, index, own = scratch.cells, 3 * genotype, odds[row, genotype]
    w0, r0 = _expect(cells, index, controls[0], cases[0], load_line(tile.odds, column) * own)
    w1, r1 = _expect(cells, index + 1, controls[1], cases[1], load_line(tile.odds, TILE + column) * own)
    w2, r2 = _expect(cells, index + 2, controls[2], cases[2], load_line(tile.odds, 2 * TILE + column) * own)
    return _moments(w0, w1, w2), _moments(r0, r1, r2)


@inline
def _divergence(cells: Array, index: int, shift: Vector) -> tuple[Vector, Vector]:
    """Bound a cell's 2 n KL when it has `shift` more cases than expected. Also give its smaller count.

    From log(1 + u) <= u (6 + u) / (6 + 4 u), which holds for u > -1 and is tight to third order.
    """
    # Adding a speck turns an empty cell's 0 / 0 into 0.
    cases = load_line(cells, _cell(_EXPECTED_CASES, index)) + 1e-9
    controls = load_line(cells, _cell(_EXPECTED_CONTROLS, index)) + 1e-9
    up, down = cases * 3.0 + shift, controls * 3.0 - shift
    above, below = cases * (up + shift), controls * (down - shift)
    return shift * shift * (up * below + down * above) / (above * below), minimum(
        cases + shift, controls - shift
    )


@inline
def _newton_step(
    weights: tuple[Triple, Triple, Triple], residuals: tuple[Triple, Triple]
) -> tuple[Vector, ...]:
    """Solve for the terms 1, y, x and x y. `weights[b][a]` is the moment of x^a y^b; likewise residuals.

    The last value says where the pivots are sound.
    """
    (m00, m10, m20), (m01, m11, m21), (m02, m12, m22) = weights
    i0 = 1.0 / m00
    l1, l2, l3 = m01 * i0, m10 * i0, m11 * i0
    d1, e21, e31 = m02 - l1 * m01, m11 - l2 * m01, m12 - l3 * m01
    i1 = 1.0 / d1
    l21, l31 = e21 * i1, e31 * i1
    d2, e32 = m20 - l2 * m10 - l21 * e21, m21 - l3 * m10 - l31 * e21
    i2 = 1.0 / d2
    l32 = e32 * i2
    d3 = m22 - l3 * m11 - l31 * e31 - l32 * e32
    s0 = residuals[0][0]
    s1 = residuals[1][0] - l1 * s0
    s2 = residuals[0][1] - l2 * s0 - l21 * s1
    b3 = (residuals[1][1] - l3 * s0 - l31 * s1 - l32 * s2) / d3
    b2 = s2 * i2 - l32 * b3
    b1 = s1 * i1 - l21 * b2 - l31 * b3
    b0 = s0 * i0 - l1 * b1 - l2 * b2 - l3 * b3
    return b0, b1, b2, b3, (d1 > m02 * _MIN_PIVOT) & (d2 > m20 * _MIN_PIVOT) & (d3 > m22 * _MIN_PIVOT)


@helper
def _screen(
    scratch: Scratch, tile: Tile, sizes: Integers, odds: Array, row: int, column: int, cutoff: float
) -> np.uint64:
    """Flag which of 16 columns could reach `cutoff` with this row."""
    cells = scratch.cells
    w0, r0 = _row_moments(scratch, tile, sizes, odds, row, 0, column)
    w1, r1 = _row_moments(scratch, tile, sizes, odds, row, 1, column)
    w2, r2 = _row_moments(scratch, tile, sizes, odds, row, 2, column)
    weights = _moments(w0[0], w1[0], w2[0]), _moments(w0[1], w1[1], w2[1]), _moments(w0[2], w1[2], w2[2])
    residuals = _moments(r0[0], r1[0], r2[0]), _moments(r0[1], r1[1], r2[1])
    level, slope, level_step, slope_step, sound = _newton_step(weights, residuals)
    bound = smallest = filled(level, 0.0)
    for genotype in range(3):
        change = level
        for index in range(3 * genotype, 3 * genotype + 3):
            part, count = _divergence(cells, index, load_line(cells, _cell(_WEIGHT, index)) * change)
            bound += part
            smallest = minimum(smallest, count)
            change += slope
        level += level_step
        slope += slope_step
    # With no double carrier there is no interaction to estimate.
    undecided: np.uint64 = lane_bits(weights[2][2] > 0.0)
    valid = sound & (smallest >= 0.0)
    undecided &= ~lane_bits(valid & (bound < cutoff))
    if undecided:
        bound = filled(level, 0.0)
        for index in range(9):
            residual = load_line(cells, _cell(_CASES, index)) - load_line(
                cells, _cell(_EXPECTED_CASES, index)
            )
            bound += _divergence(cells, index, residual)[0]
        undecided &= ~lane_bits(bound < cutoff)
    return undecided


@kernel
def screen_tile(
    tile: Tile,
    lists: SampleLists,
    odds: Array,
    first_row: int,
    row: int,
    threshold: float,
    scratch: Scratch,
    candidates: Candidates,
    found: int,
) -> tuple[int, int]:
    """Screen the listed rows, from `row` on, against the later variants of a tile.

    Returns the next row and the number of candidates. It stops early when they might not fit.
    """
    # The margin is far above single precision's error.
    cutoff = 0.99 * threshold - 0.05
    cells = scratch.cells
    while row < odds.shape[0] and found + TILE <= candidates.pairs.shape[0]:
        start = max(first_row + row + 1 - tile.first, 0)
        if start < tile.width:
            count_row(
                tile.lines,
                tile.totals,
                tile.planes,
                lists,
                row,
                scratch.bits,
                scratch.as_bytes,
                scratch.counts,
            )
        for column in range(start & -LINE_FLOATS, tile.width if start < tile.width else 0, LINE_FLOATS):
            flags = _screen(scratch, tile, lists.sizes, odds, row, column, cutoff)
            while flags:
                lane = lowest_bit(flags)
                flags &= flags - ONE
                if start <= column + lane < tile.width:
                    candidates.pairs[found, 0] = first_row + row
                    candidates.pairs[found, 1] = tile.first + column + lane
                    for index in range(9):
                        candidates.tables[found, 0, index] = cells[_CONTROLS, index, lane]
                        candidates.tables[found, 1, index] = cells[_CASES, index, lane]
                    found += 1
        row += 1
    return row, found

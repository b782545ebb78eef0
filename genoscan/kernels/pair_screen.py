"""An upper bound on the interaction likelihood ratio of every pair, so that few need an exact fit.

Let p be any additive model's cell risks. Let q be any risks in [0, 1] that reproduce the interaction model's
sufficient statistics. By duality the likelihood ratio is at most 2 sum n KL(q || p). Here p joins the two
single-variant fits, and q is one linearised Newton step from p. Where that step leaves [0, 1], or single
precision cannot be trusted with it, q is the observed table, which always qualifies.

Both variants count their minor allele, which keeps the moments of sparse cells well conditioned.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.jit import inline, kernel
from genoscan.kernels.packed import ONE
from genoscan.kernels.pair_counts import PLANES, TILE, SampleLists, count_row
from genoscan.kernels.simd import REGISTER_BITS, Vector, filled, lane_bits, load_register, lowest_bit, store, where
from genoscan.kernels.vector_math import minimum
from genoscan.runtime.arrays import Array, Integers, Words

Triple = tuple[Vector, Vector, Vector]

LANES = REGISTER_BITS // 32
# Columns screened at a time, in several short loops. One long loop would wait on its chain of divisions.
SPAN = 64
# A pivot that keeps less than this share of its diagonal has lost too many digits.
_MIN_PIVOT = 2e-3
# The first rows of each kind in `Scratch.work`.
_EXPECTED_CONTROLS, _EXPECTED_CASES, _WEIGHT, _WEIGHT_MOMENTS, _RESIDUAL_MOMENTS, _STEP = range(0, 54, 9)
WORK_ROWS = _STEP + 5


class Tile(NamedTuple):
    lines: Words  # (PLANES, samples + 1, 8)
    totals: Array  # (status, PLANES, TILE)
    odds: Array  # (genotype, TILE): single-variant odds, divided by the cohort's
    planes: int
    first: int  # the first variant's place among the unit's columns
    width: int


class Scratch(NamedTuple):
    bits: Words
    as_bytes: Array  # the same memory as `bits`
    counts: Array
    work: Array  # (WORK_ROWS, SPAN)


class Candidates(NamedTuple):
    pairs: Integers  # (capacity, 2)
    tables: Array  # (capacity, status, 9)


@inline
def _get(work: Array, row: int, lane: int) -> Vector:
    return load_register(work, row * SPAN + lane)


@inline
def _get_three(work: Array, row: int, lane: int) -> Triple:
    return _get(work, row, lane), _get(work, row + 1, lane), _get(work, row + 2, lane)


@inline
def _put_three(work: Array, row: int, lane: int, values: Triple) -> None:
    for place in range(3):
        store(work, (row + place) * SPAN + lane, values[place])


@inline
def _observed(counts: Array, size: int, status: int, genotype: int, column: int) -> Triple:
    at = (4 * status + genotype) * PLANES * TILE + column
    single, double = load_register(counts, at), load_register(counts, at + TILE)
    return size - single - double - load_register(counts, at + 2 * TILE), single, double


@inline
def _expect(work: Array, cell: int, lane: int, controls: Vector, cases: Vector, odds: Vector) -> tuple[Vector, Vector]:
    """Record a cell's expectations under the additive model, and return its weight and residual."""
    safety = 1.0 / (odds + 1.0)
    expected_controls = (controls + cases) * safety
    expected_cases = expected_controls * odds
    weight = expected_cases * safety
    # A speck turns an empty cell's 0 / 0 into 0.
    store(work, (_EXPECTED_CONTROLS + cell) * SPAN + lane, expected_controls + 1e-9)
    store(work, (_EXPECTED_CASES + cell) * SPAN + lane, expected_cases + 1e-9)
    store(work, (_WEIGHT + cell) * SPAN + lane, weight)
    return weight, cases - expected_cases


@inline
def moments(zero: Vector, one: Vector, two: Vector) -> Triple:
    """Sums of values at allele counts 0, 1 and 2, times that count to the powers 0, 1 and 2."""
    return zero + one + two, one + two * 2.0, one + two * 4.0


@inline
def _expect_span(scratch: Scratch, tile: Tile, sizes: Integers, odds: Array, row: int, start: int) -> None:
    """For each genotype of the row, its three cells and their moments in the column's allele count."""
    work = scratch.work
    for genotype in range(3):
        cell, own = 3 * genotype, odds[row, genotype]
        control_count, case_count = sizes[0, row, genotype], sizes[1, row, genotype]
        for lane in range(0, SPAN, LANES):
            column = start + lane
            controls = _observed(scratch.counts, control_count, 0, genotype, column)
            cases = _observed(scratch.counts, case_count, 1, genotype, column)
            o0, o1 = load_register(tile.odds, column), load_register(tile.odds, TILE + column)
            o2 = load_register(tile.odds, 2 * TILE + column)
            w0, r0 = _expect(work, cell, lane, controls[0], cases[0], o0 * own)
            w1, r1 = _expect(work, cell + 1, lane, controls[1], cases[1], o1 * own)
            w2, r2 = _expect(work, cell + 2, lane, controls[2], cases[2], o2 * own)
            _put_three(work, _WEIGHT_MOMENTS + cell, lane, moments(w0, w1, w2))
            _put_three(work, _RESIDUAL_MOMENTS + cell, lane, moments(r0, r1, r2))


@inline
def _across_rows(work: Array, first: int, lane: int) -> Triple:
    return moments(_get(work, first, lane), _get(work, first + 3, lane), _get(work, first + 6, lane))


@inline
def _divergence(work: Array, cell: int, lane: int, shift: Vector) -> tuple[Vector, Vector]:
    """Bound a cell's 2 n KL when it has `shift` more cases than expected. Also give its smaller count.

    From log(1 + u) <= u (6 + u) / (6 + 4 u), which holds for u > -1 and is tight to third order.
    """
    cases, controls = _get(work, _EXPECTED_CASES + cell, lane), _get(work, _EXPECTED_CONTROLS + cell, lane)
    up, down = cases * 3.0 + shift, controls * 3.0 - shift
    above, below = cases * (up + shift), controls * (down - shift)
    part = shift * shift * (up * below + down * above) / (above * below)
    return part, minimum(cases + shift, controls - shift)


@inline
def _newton_step(weights: tuple[Triple, Triple, Triple], residuals: tuple[Triple, Triple]) -> tuple[Vector, ...]:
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


@inline
def _step_span(work: Array) -> None:
    for lane in range(0, SPAN, LANES):
        first, second = _across_rows(work, _WEIGHT_MOMENTS, lane), _across_rows(work, _WEIGHT_MOMENTS + 1, lane)
        third = _across_rows(work, _WEIGHT_MOMENTS + 2, lane)
        residuals = _across_rows(work, _RESIDUAL_MOMENTS, lane), _across_rows(work, _RESIDUAL_MOMENTS + 1, lane)
        b0, b1, b2, b3, sound = _newton_step((first, second, third), residuals)
        # NaN fails every later comparison, and so leaves the pair undecided.
        _put_three(work, _STEP, lane, (where(sound, b0, np.nan), b1, b2))
        store(work, (_STEP + 3) * SPAN + lane, b3)
        store(work, (_STEP + 4) * SPAN + lane, third[2])


@inline
def _undecided_after_step(work: Array, lane: int, cutoff: float, joint: bool) -> np.uint64:
    level, slope, level_step = _get_three(work, _STEP, lane)
    bound = smallest = filled(level, 0.0)
    for genotype in range(3):
        change = level
        for place in range(3):
            cell = 3 * genotype + place
            part, count = _divergence(work, cell, lane, _get(work, _WEIGHT + cell, lane) * change)
            bound += part
            smallest = minimum(smallest, count)
            change += slope
        level += level_step
        slope += _get(work, _STEP + 3, lane)
    # With no double carrier there is no interaction to estimate, and only a joint test is left.
    estimable = _get(work, _STEP + 4, lane) > (-1.0 if joint else 0.0)
    undecided: np.uint64 = lane_bits(estimable) & ~lane_bits((smallest >= 0.0) & (bound < cutoff))
    return undecided


@inline
def _saturated_bound(scratch: Scratch, sizes: Integers, row: int, start: int, lane: int) -> Vector:
    bound = filled(_get(scratch.work, 0, 0), 0.0)
    for genotype in range(3):
        cases = _observed(scratch.counts, sizes[1, row, genotype], 1, genotype, start + lane)
        for place in range(3):
            cell = 3 * genotype + place
            residual = cases[place] - _get(scratch.work, _EXPECTED_CASES + cell, lane)
            bound += _divergence(scratch.work, cell, lane, residual)[0]
    return bound


@inline
def _screen_span(
    scratch: Scratch, tile: Tile, sizes: Integers, odds: Array, row: int, start: int, cutoff: float, joint: bool
) -> np.uint64:
    """Flag which of the 64 columns from `start` could reach `cutoff` with this row."""
    _expect_span(scratch, tile, sizes, odds, row, start)
    _step_span(scratch.work)
    flags = np.uint64(0)
    for lane in range(0, SPAN, LANES):
        flags |= _undecided_after_step(scratch.work, lane, cutoff, joint) << np.uint64(lane)
    for lane in range(0, SPAN if flags else 0, LANES):
        if (flags >> np.uint64(lane)) & np.uint64((1 << LANES) - 1):
            flags &= ~(lane_bits(_saturated_bound(scratch, sizes, row, start, lane) < cutoff) << np.uint64(lane))
    return flags


@inline
def _copy_table(counts: Array, sizes: Integers, row: int, column: int, table: Array) -> None:
    for status in range(2):
        for genotype in range(3):
            single, double, missing = counts[status, genotype, :, column]
            table[status, 3 * genotype] = sizes[status, row, genotype] - single - double - missing
            table[status, 3 * genotype + 1], table[status, 3 * genotype + 2] = single, double


@kernel
def screen_tile(
    tile: Tile,
    lists: SampleLists,
    odds: Array,
    starts: Integers,
    row: int,
    cutoff: float,
    joint: bool,
    scratch: Scratch,
    candidates: Candidates,
    found: int,
) -> tuple[int, int]:
    """Screen the listed rows, from `row` on, against a tile. `starts` has each row's first partner.

    Returns the next row and the number of candidates. It stops early when they might not fit.
    """
    while row < odds.shape[0] and found + TILE <= candidates.pairs.shape[0]:
        first = max(starts[row] - tile.first, 0)
        if first >= tile.width:
            return odds.shape[0], found
        count_row(tile.lines, tile.totals, tile.planes, lists, row, scratch.bits, scratch.as_bytes, scratch.counts)
        for start in range(first & -SPAN, tile.width, SPAN):
            flags = _screen_span(scratch, tile, lists.sizes, odds, row, start, cutoff, joint)
            while flags:
                column = start + lowest_bit(flags)
                flags &= flags - ONE
                if first <= column < tile.width:
                    candidates.pairs[found, 0], candidates.pairs[found, 1] = row, tile.first + column
                    _copy_table(scratch.counts, lists.sizes, row, column, candidates.tables[found])
                    found += 1
        row += 1
    return row, found

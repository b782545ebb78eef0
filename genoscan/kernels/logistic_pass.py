"""One pass over the samples of a logistic model: its score, information and likelihood.

Everything is measured from a base model, which is usually the fitted null. Its score is known in double
precision and a pass only finds the change from it. Rounding is then relative to that change, so single
precision, at twice the speed, loses nothing that is reported.
"""

from typing import NamedTuple

from genoscan.kernels.jit import helper, inline
from genoscan.kernels.simd import Vector, filled, lane_count, lane_sum, load, store, where
from genoscan.kernels.vector_math import exp_and_expm1, is_single, log_near_one, maximum, minimum
from genoscan.runtime.arrays import Array, Floats

# Samples handled at a time: few enough for the first-level cache, and for sums in single precision.
CHUNK = 384
TILE_ROWS, TILE_COLUMNS = 3, 4
# The first row of a chunk's work space that is free between steps.
SPARE = 2


class Model(NamedTuple):
    """Arrays over samples are padded to a multiple of four vectors, and all have the working precision."""

    design: Array  # a row per term: covariates, intercept, tested terms, then zeros to fill a tile
    present: Array  # 1 for the samples of this fit, else 0
    base_risk: Array
    base_safety: Array  # 1 - risk, with its own digits
    base_residual: Array
    coefficients: Array  # changes from the base model
    hat_factor: Array  # the inverse of the information's Cholesky factor, for Firth's leverages
    risk: Array  # written by each pass
    chunk: Array  # (SPARE + TILE_ROWS, CHUNK): lost residual, weight, and a tile's left operands
    sums: Floats  # a row of information per term, then the score lost against the base
    terms: int


@inline
def combine_terms(model: Model, weights: Array, terms: int, start: int, length: int) -> None:
    """Put the weighted sum of the first terms into the chunk's spare row, four vectors at a time."""
    design = model.design
    zero = filled(load(design, 0), 0.0)
    lanes = lane_count(zero)
    for offset in range(0, length, 4 * lanes):
        a = b = c = d = zero
        for term in range(terms):
            at, weight = term * design.shape[1] + start + offset, weights[term]
            a += load(design, at) * weight
            b += load(design, at + lanes) * weight
            c += load(design, at + 2 * lanes) * weight
            d += load(design, at + 3 * lanes) * weight
        for place, total in enumerate((a, b, c, d)):
            store(model.chunk, SPARE * CHUNK + offset + place * lanes, total)


@helper
def _update_samples(model: Model, start: int, length: int, likelihood: bool) -> float:
    """Fill the chunk's lost residuals and weights. Return the likelihood lost against the base's tangent."""
    chunk = model.chunk
    lost = filled(load(chunk, 0), 0.0)
    lanes = lane_count(lost)
    limit = filled(lost, 40.0 if is_single(lost) else 300.0)
    moved = 0
    for term in range(model.terms):
        if model.coefficients[term] != 0.0:
            moved = term + 1
    combine_terms(model, model.coefficients, moved, start, length)
    # Separate short loops let the CPU overlap the long chains of neighbouring vectors.
    for offset in range(0, length, lanes):
        odds_ratio, excess = filled(lost, 1.0), filled(lost, 0.0)
        if moved:
            change = load(chunk, SPARE * CHUNK + offset)
            odds_ratio, excess = exp_and_expm1(minimum(maximum(change, 0.0 - limit), limit))
        store(chunk, offset, excess)
        store(chunk, CHUNK + offset, odds_ratio)
    for offset in range(0, length, lanes):
        at = start + offset
        present = load(model.present, at) > 0.0
        risk, safety = load(model.base_risk, at), load(model.base_safety, at)
        residual = load(model.base_residual, at)
        excess, odds = risk * load(chunk, offset), risk * load(chunk, CHUNK + offset)
        scale = 1.0 / (safety + odds)
        store(model.risk, at, odds * scale)
        # An absent sample takes its whole residual out of the base's score.
        store(chunk, offset, where(present, excess * (safety * scale), residual))
        store(chunk, CHUNK + offset, where(present, (odds * scale) * (safety * scale), 0.0))
        if likelihood:
            change = load(chunk, SPARE * CHUNK + offset)
            curve = log_near_one(safety + odds, excess) + (change - minimum(change, limit)) - risk * change
            lost += where(present, curve, residual * change)
    return float(lane_sum(lost))


@helper
def _apply_leverage(model: Model, start: int, length: int) -> None:
    """Firth's correction: each sample gains half a case and half a control, times its leverage."""
    chunk = model.chunk
    lanes = lane_count(load(chunk, 0))
    distance = (SPARE + 1) * CHUNK
    for term in range(model.terms):
        combine_terms(model, model.hat_factor[term], term + 1, start, length)
        for offset in range(0, length, lanes):
            whitened = load(chunk, SPARE * CHUNK + offset)
            square = whitened * whitened
            store(chunk, distance + offset, square + load(chunk, distance + offset) if term else square)
    for offset in range(0, length, lanes):
        weight = load(chunk, CHUNK + offset)
        leverage = weight * load(chunk, distance + offset)
        store(chunk, offset, load(chunk, offset) + leverage * (load(model.risk, start + offset) - 0.5))
        store(chunk, CHUNK + offset, weight + weight * leverage)


@inline
def _add_sums(sums: Floats, row: int, column: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    if row >= 0:
        sums[row, column] += lane_sum(a)
        sums[row, column + 1] += lane_sum(b)
        sums[row, column + 2] += lane_sum(c)
        sums[row, column + 3] += lane_sum(d)


@helper
def _multiply_tile(model: Model, start: int, length: int, top: int, column: int) -> None:
    """Three left operands by four terms: twelve sums, which with their operands fill AVX2's registers."""
    design, chunk = model.design, model.chunk
    stride = design.shape[1]
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = filled(load(design, 0), 0.0)
    for offset in range(0, length, lane_count(a0)):
        a = load(chunk, SPARE * CHUNK + offset)
        b = load(chunk, (SPARE + 1) * CHUNK + offset)
        c = load(chunk, (SPARE + 2) * CHUNK + offset)
        at = column * stride + start + offset
        x = load(design, at)
        a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
        x = load(design, at + stride)
        a1, b1, c1 = a1 + a * x, b1 + b * x, c1 + c * x
        x = load(design, at + 2 * stride)
        a2, b2, c2 = a2 + a * x, b2 + b * x, c2 + c * x
        x = load(design, at + 3 * stride)
        a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
    _add_sums(model.sums, top, column, a0, a1, a2, a3)
    _add_sums(model.sums, top - 1, column, b0, b1, b2, b3)
    _add_sums(model.sums, top - 2, column, c0, c1, c2, c3)


@helper
def evaluate(model: Model, first_row: int, firth: bool, likelihood: bool) -> float:
    """Fill `model.sums`: the lost score, and the information's lower triangle from `first_row` down."""
    design, chunk, terms = model.design, model.chunk, model.terms
    lanes = lane_count(load(design, 0))
    for row in range(model.sums.shape[0]):
        for column in range(model.sums.shape[1]):
            model.sums[row, column] = 0.0
    lost = 0.0
    for start in range(0, design.shape[1], CHUNK):
        length = min(CHUNK, design.shape[1] - start)
        lost += _update_samples(model, start, length, likelihood)
        if firth:
            _apply_leverage(model, start, length)
        for top in range(terms, first_row - 1, -TILE_ROWS):
            for place in range(TILE_ROWS):
                row = max(top - place, 0)
                for offset in range(0, length, lanes):
                    if row == terms:
                        left = load(chunk, offset)
                    else:
                        left = load(chunk, CHUNK + offset) * load(design, row * design.shape[1] + start + offset)
                    store(chunk, (SPARE + place) * CHUNK + offset, left)
            for column in range(0, min(top + 1, terms), TILE_COLUMNS):
                _multiply_tile(model, start, length, top, column)
    return lost

"""Exponentials and logarithms of vectors, accurate to their own precision."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from genoscan.kernels.jit import inline
from genoscan.kernels.simd import Vector, call_llvm, emits, filled, lane_count, operation, where

# Width, fraction bits and exponent bias of the IEEE 754 formats.
_FORMATS = {types.float32: (32, 23, 127), types.float64: (64, 52, 1023)}
# log(2) in two parts. The first has few bits, so its product with an exponent is exact.
_LOG2_HIGH = 355 / 512
_LOG2_LOW = -2.1219444005469058277e-4
_INVERSE_FACTORIALS = tuple(1 / math.factorial(n) for n in range(14))


def _integers(vector: Any, width: int, value: int) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(width), vector.lanes), [value] * vector.lanes)


@operation
def _nearest_integer(_: Any, vector: Any) -> Any:
    return emits(vector, (vector,), lambda _, builder, value: call_llvm(builder, "llvm.rint", value.type, value))


@operation
def _power_of_two(_: Any, vector: Any) -> Any:
    width, fraction, bias = _FORMATS[vector.element]

    def emit(_: Any, builder: Any, value: Any) -> Any:
        biases, shifts = _integers(vector, 32, bias), _integers(vector, width, fraction)
        field = builder.zext(builder.add(builder.fptosi(value, biases.type), biases), shifts.type)
        return builder.bitcast(builder.shl(field, shifts), value.type)

    return emits(vector, (vector,), emit)


@operation
def _exponent(_: Any, vector: Any) -> Any:
    """floor(log2) of positive numbers."""
    width, fraction, bias = _FORMATS[vector.element]

    def emit(_: Any, builder: Any, value: Any) -> Any:
        biases, shifts = _integers(vector, 32, bias), _integers(vector, width, fraction)
        field = builder.trunc(builder.lshr(builder.bitcast(value, shifts.type), shifts), biases.type)
        return builder.sitofp(builder.sub(field, biases), value.type)

    return emits(vector, (vector,), emit)


@inline
def is_single(vector: Vector) -> bool:
    """Whether a 256-bit vector holds float32. The compiler folds this to a constant."""
    return bool(lane_count(vector) == 8)


@inline
def maximum(a: Vector, b: Vector) -> Vector:
    return where(a > b, a, b)


@inline
def minimum(a: Vector, b: Vector) -> Vector:
    return where(a < b, a, b)


@inline
def exp_and_expm1(x: Vector) -> tuple[Vector, Vector]:
    """exp(x) and exp(x) - 1, for x whose exponential is a normal number."""
    exponent = _nearest_integer(x * (1 / math.log(2)))
    rest = x - exponent * _LOG2_HIGH - exponent * _LOG2_LOW
    degree = 7 if is_single(x) else 13
    series = filled(x, _INVERSE_FACTORIALS[degree])
    for power in range(degree - 1, 0, -1):
        series = series * rest + _INVERSE_FACTORIALS[power]
    scale = _power_of_two(exponent)
    excess = series * (rest * scale)
    return scale + excess, (scale - 1.0) + excess


@inline
def log_near_one(x: Vector, x_minus_one: Vector) -> Vector:
    """log(x), which takes its digits from `x_minus_one` where x is close to 1."""
    exponent = _exponent(x * math.sqrt(2))
    excess = where(exponent == 0.0, x_minus_one, x * _power_of_two(0.0 - exponent) - 1.0)
    ratio = excess / (excess + 2.0)
    series = filled(x, 0.0)
    for term in range(4 if is_single(x) else 10, -1, -1):
        series = series * (ratio * ratio) + 2 / (2 * term + 1)
    return exponent * math.log(2) + ratio * series

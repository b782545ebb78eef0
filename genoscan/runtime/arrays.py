"""Array type names, index arithmetic, and allocation for vector kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Words = NDArray[np.uint64]

CACHE_LINE = 64
HUGE_PAGE = 2 << 20


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def unmasked(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """Floats, with NaN for a masked value, whose mask `np.asarray` would drop."""
    return np.asarray(np.ma.filled(np.asanyarray(values, dtype), np.nan))


def spread_ranges(starts: Array, stops: Array) -> tuple[Integers, Integers]:
    """For every number in any of the ranges: which range it is in, and the number."""
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(sizes))[owners]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike, alignment: int = CACHE_LINE) -> Array:
    """Zeros that start on a cache line, because a vector load that straddles two costs double.

    With HUGE_PAGE, numpy asks Linux for huge pages, in which data that fit the cache cannot collide in it.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(round_up(size, alignment) + alignment, np.uint8)
    start = -raw.ctypes.data % alignment
    return raw[start : start + size].view(dtype).reshape(shape)

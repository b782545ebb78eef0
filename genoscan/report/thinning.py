"""Leaving out the points that others would hide."""

import numpy as np

from genoscan.runtime.arrays import Array, Integers

# About the pixels of a wide plot. A marker covers several cells each way.
_COLUMNS, _ROWS = 1500, 600
_CHUNK = 1 << 20


def visible(x: Array, y: Array) -> Integers:
    """The indices of one point in each occupied pixel, in order. The coordinates must be finite."""
    if not len(x):
        return np.zeros(0, np.int64)
    (left, width), (bottom, height) = ((float(v.min()), float(np.ptp(v)) or 1.0) for v in (x, y))
    owners = np.full((_COLUMNS + 1, _ROWS + 1), -1)
    for start in range(0, len(x), _CHUNK):
        columns = ((x[start : start + _CHUNK] - left) / width * _COLUMNS).astype(np.intp)
        rows = ((y[start : start + _CHUNK] - bottom) / height * _ROWS).astype(np.intp)
        owners[columns, rows] = np.arange(start, start + len(rows))
    return np.sort(owners[owners >= 0])

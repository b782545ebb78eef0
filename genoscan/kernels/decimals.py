"""Plain decimal numbers in text. The text must end with a newline, which stops every loop."""

import numpy as np

from genoscan.kernels.jit import inline, kernel
from genoscan.runtime.arrays import Array

_NEWLINE, _MINUS, _POINT, _ZERO, _NINE, _N, _A = b"\n-.09NA"
_MAX_DIGITS = 18


@inline
def read_decimal(text: Array, start: int) -> tuple[float, int]:
    """The number at `start`, and where it ends: 0 if there is none."""
    # An unsigned index needs no check for counting from the end.
    place, one, sign = np.uint64(start), np.uint64(1), 1.0
    if text[place] == _MINUS:
        sign, place = -1.0, place + one
    value, digits, scale = 0, 0, 1
    while _ZERO <= text[place] <= _NINE:
        value, digits, place = 10 * value + (text[place] - _ZERO), digits + 1, place + one
    if text[place] == _POINT:
        place += one
        while _ZERO <= text[place] <= _NINE:
            if digits < _MAX_DIGITS:
                value, digits, scale = 10 * value + (text[place] - _ZERO), digits + 1, 10 * scale
            place += one
    if digits == 0 or digits > _MAX_DIGITS:
        return 0.0, 0
    return sign * value / scale, np.int64(place)  # type: ignore[return-value]


@kernel
def parse_rows(text: Array, separator: int, labels: Array, values: Array) -> bool:
    """Whether each line is a label and then a row of `values`, as decimals or NA. `labels` gets its start and end."""
    place = 0
    for row in range(len(values)):
        labels[row, 0] = place
        while text[place] != separator and text[place] != _NEWLINE:
            place += 1
        labels[row, 1] = place
        for column in range(values.shape[1]):
            if text[place] != separator:
                return False
            values[row, column], end = read_decimal(text, place + 1)
            if not end:
                if text[place + 1] != _N or text[place + 2] != _A:
                    return False
                values[row, column], end = np.nan, place + 3
            place = end
        if text[place] != _NEWLINE:
            return False
        place += 1
    return True

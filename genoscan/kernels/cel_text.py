"""The rows of a text CEL file."""

from genoscan.kernels.decimals import read_decimal
from genoscan.kernels.jit import inline, kernel
from genoscan.runtime.arrays import Array

_TAB, _NEWLINE, _SPACE = b"\t\n "


@inline
def _number(text: Array, place: int) -> tuple[float, int]:
    """The next decimal, and where it ends: 0 if there is none. The text's last newline stops every loop."""
    while text[place] == _SPACE or text[place] == _TAB:
        place += 1
    value, end = read_decimal(text, place)
    return (value, end) if text[end] <= _SPACE else (0.0, 0)


@kernel
def parse_cells(text: Array, columns: int, means: Array) -> tuple[int, int]:
    """Put each row's third number into `means`, which starts as NaN, at the cell that the first two give.

    `text` must end with a newline. Returns the number of good rows, and the byte after them.
    """
    start = 0
    for row in range(len(means)):
        if start == len(text):
            return row, start
        x, after_x = _number(text, start)
        y, after_y = _number(text, after_x)
        mean, place = _number(text, after_y)
        cell = x + columns * y
        if min(after_x, after_y, place) == 0 or not (0 <= x < columns and y >= 0 and cell < len(means)):
            return row, start
        if means[int(cell)] == means[int(cell)]:
            return row, start
        means[int(cell)] = mean
        while text[place] != _NEWLINE:
            place += 1
        start = place + 1
    return len(means), start

"""Eigenvalues of symmetric tridiagonal matrices, by the root-free QL method of Pal, Walker and Kahan.

A sweep is one long chain of divisions, so several matrices side by side take little longer than one.
"""

import math

from genoscan.kernels.jit import kernel
from genoscan.runtime.arrays import Floats

LANES = 8
_NEGLIGIBLE_SQUARE = 1e-33
# Stands in for a pivot of zero, and is far below rounding.
_TINY = 1e-60
_MAX_SWEEPS = 60
SHIFT, SINE, GAMMA, PIVOT = range(4)


@kernel
def find_eigenvalues(diagonal: Floats, squares: Floats, state: Floats) -> None:
    """Replace each column of `diagonal`, (rows, LANES), by its matrix's eigenvalues, in no order. Norms are about 1.

    `squares[row]` is the squared entry between that row and the next, and is overwritten. `state` is (4, LANES).
    """
    last = len(diagonal) - 1
    for top in range(last):
        for _ in range(_MAX_SWEEPS):
            settled = True
            for lane in range(LANES):
                settled &= squares[top, lane] < _NEGLIGIBLE_SQUARE
            if settled:
                break
            for lane in range(LANES):
                # Wilkinson's shift.
                half, square = (diagonal[top + 1, lane] - diagonal[top, lane]) / 2, squares[top, lane]
                shift = diagonal[top, lane] - square / (half + math.copysign(math.sqrt(half**2 + square) + _TINY, half))
                gamma = diagonal[last, lane] - shift
                gamma = gamma if abs(gamma) > _TINY else _TINY
                state[SHIFT, lane], state[SINE, lane] = shift, 0.0
                state[GAMMA, lane], state[PIVOT, lane] = gamma, gamma * gamma
            for row in range(last - 1, top - 1, -1):
                for lane in range(LANES):
                    square, entry, before = squares[row, lane], diagonal[row, lane], state[GAMMA, lane]
                    total = state[PIVOT, lane] + square
                    squares[row + 1, lane] = state[SINE, lane] * total
                    cosine, sine = state[PIVOT, lane] / total, square / total
                    gamma = cosine * (entry - state[SHIFT, lane]) - sine * before
                    gamma = gamma if abs(gamma) > _TINY * cosine else _TINY * cosine
                    diagonal[row + 1, lane] = before + (entry - gamma)
                    state[SINE, lane] = sine
                    state[GAMMA, lane], state[PIVOT, lane] = gamma, gamma * (gamma / cosine)
            for lane in range(LANES):
                squares[top, lane] = state[SINE, lane] * state[PIVOT, lane]
                diagonal[top, lane] = state[SHIFT, lane] + state[GAMMA, lane]

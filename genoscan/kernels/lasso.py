"""Coordinate descent on a quadratic with an L1 penalty."""

import math

from genoscan.kernels.jit import kernel
from genoscan.runtime.arrays import Floats


@kernel
def descend(gram: Floats, score: Floats, beta: Floats, penalty: float, tolerance: float, sweeps: int) -> bool:
    """Sweep until no step changes its own score by more than `tolerance`; False if `sweeps` are too few.

    `gram` is the quadratic's Hessian and `score` its negative gradient at `beta`. Both vectors are updated.
    """
    size = len(beta)
    for _ in range(sweeps):
        largest = 0.0
        for term in range(size):
            row = gram[term]
            pull = score[term] + row[term] * beta[term]
            shrunk = math.copysign(abs(pull) - penalty, pull) / row[term] if abs(pull) > penalty else 0.0
            step = shrunk - beta[term]
            if step != 0.0:
                beta[term] = shrunk
                largest = max(largest, abs(step) * row[term])
                for other in range(size):
                    score[other] -= step * row[other]
        if largest <= tolerance:
            return True
    return False

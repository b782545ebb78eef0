"""How the spread of residuals depends on a covariate."""

import numpy as np
from scipy import special

from genoscan.runtime.arrays import Floats
from genoscan.stats.basis import orthonormal_basis

_CLEARLY_UNEQUAL = 0.05
# Standardised values are cut off here, so that an outlier does not decide the curve.
_REACH = 3.0
# Keeps a level that its own mean fits exactly from getting an infinite weight.
_FLOOR = 1e-3
_MAX_STEPS = 100


def unequal_deviations(residuals: Floats, columns: list[Floats]) -> Floats | None:
    """Relative standard deviations, with the log variance quadratic in each standardised or 0/1 column.

    None if Koenker's form of the Breusch-Pagan test finds no dependence.
    """
    powers = [np.clip(column, -_REACH, _REACH) ** power for column in columns for power in (1, 2)]
    basis = orthonormal_basis({str(n): column for n, column in enumerate(powers)}, len(residuals)).vectors
    squares = residuals**2 / np.mean(residuals**2) + _FLOOR
    explained = np.sum((basis[1:] @ squares) ** 2) / max(squares.var(), _FLOOR)
    if len(basis) == 1 or special.chdtrc(len(basis) - 1, explained) > _CLEARLY_UNEQUAL:
        return None
    log_variance = np.zeros(len(residuals))
    for _ in range(_MAX_STEPS):
        # Fisher scoring for a gamma regression, in steps of at most 1.
        step = (basis @ (squares * np.exp(-log_variance) - 1)) @ basis
        log_variance += step / max(largest := np.abs(step).max(), 1.0)
        if largest < 1e-9:
            break
    return np.exp(log_variance / 2)

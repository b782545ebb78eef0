"""The penalty at which the LASSO selects a set number of terms, on average, for traits drawn under the null.

A replicate selects nothing above the penalty at which its first term enters, and that penalty takes only a matrix
product. So just the few replicates with the highest entries are fitted, and only at the top of their paths.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from genoscan.runtime.arrays import Floats
from genoscan.runtime.executor import Runtime
from genoscan.stats.lasso import Lasso, LassoDesign
from genoscan.stats.permutation import NullTraits, Replicates, replicate_units

_PER_UNIT = 64
_PRECISION = 1e-4


@dataclass(frozen=True)
class NullPenalty:
    penalty: float
    mean_size: float


def permutation_penalty(
    design: LassoDesign, outcome: Floats, *, permutations: int, false_terms: float, seed: int, runtime: Runtime
) -> NullPenalty:
    """The observed trait counts as one more replicate, so under the null it too selects about `false_terms`.

    Covariates are fitted again in each replicate, which shrinks its residuals a second time. Its penalty is scaled
    down with them, or the chosen one would be too low where covariates are many.
    """
    traits = NullTraits(outcome, binary=design.binary, seed=seed, basis=design.basis)
    length = float(np.linalg.norm(Lasso(design, outcome).residual))
    results = runtime.map(
        partial(_entries, design, traits, length),
        replicate_units(permutations, _PER_UNIT),
        label="Permuting",
        total=permutations,
        unit_memory=8 * _PER_UNIT * (3 * len(outcome) + 2 * len(design.columns)),
    )
    entries, scales = np.concatenate(list(results), axis=1)
    too_many = max(math.floor(false_terms * (permutations + 1) + 1e-9), 1)
    ranked = np.argsort(-entries, kind="stable")
    # Below `low`, that many replicates have a term each.
    low, high, total = entries[ranked[too_many - 1]], entries[ranked[0]], 0
    fits = {n: Lasso(design, traits.draw(Replicates(n, n + 1))[0]) for n in map(int, ranked[: too_many - 1])}
    while high - low > _PRECISION * high:
        middle = (low + high) / 2
        count = sum(fit.solve(middle * scales[n]).size for n, fit in fits.items() if entries[n] > middle)
        if count >= too_many:
            low = middle
        else:
            high, total = middle, count
    return NullPenalty(float(high), total / permutations)


def _entries(design: LassoDesign, traits: NullTraits, length: float, unit: Replicates) -> Floats:
    """Each replicate's entry penalty on the observed trait's scale, and its own scale."""
    residuals = np.array([Lasso(design, trait).residual for trait in traits.draw(unit)])
    scales = np.maximum(np.linalg.norm(residuals, axis=1) / length, 1e-6)
    return np.array([np.abs(residuals @ design.columns.T).max(axis=1) / residuals.shape[1] / scales, scales])

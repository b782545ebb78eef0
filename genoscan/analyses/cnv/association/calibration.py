"""P-values that hold where the likelihood ratio is not yet chi-square."""

import numpy as np

from genoscan.analyses.cnv.association.outcome import Outcome
from genoscan.runtime.arrays import Floats
from genoscan.stats.sparse_tails import log_tail_factor
from genoscan.stats.tails import chi_square_log_p, f_log_p

# As in the single-variant tests, a p-value is checked only where it could pass for a finding.
CHECKED_BELOW = np.log(0.05)
_FEW_EXPECTED, _FEW_OBSERVED = 10, 5
_FEW_CARRIERS = 30
_SAMPLES_PER_TERM = 100


def binary_log_p(ratio: float, freedom: int, columns: Floats, used: Floats, outcome: Outcome, risks: Floats) -> float:
    """`columns` are the tested weights, or the expected copies, and are 0 in the commonest class."""
    carried = np.minimum(columns * columns, 1.0)
    expected, observed, sizes = carried @ risks, carried @ outcome.values, carried.sum(axis=1)
    sparse = np.minimum(expected, sizes - expected) < _FEW_EXPECTED
    sparse |= np.minimum(observed, sizes - observed) < _FEW_OBSERVED
    factor = log_tail_factor(ratio, freedom, columns[sparse], outcome.values, risks)
    samples, terms = np.count_nonzero(used), len(outcome.basis.vectors) + freedom
    if samples < _SAMPLES_PER_TERM * terms:
        # Bartlett's correction: about 1 / n for each covariate, and a balanced table's 1.5 / n. Several sparse
        # classes need only the first, as the bounds on their risks already hold the ratio down.
        table = 0.0 if freedom > 1 and sparse.any() else 1.5
        ratio /= 1 + (len(outcome.basis.vectors) - 1 + table) / samples
    return min(float(chi_square_log_p(np.array([ratio]), freedom)[0]) + factor, 0.0)


def quantitative_log_p(columns: Floats, used: Floats, outcome: Outcome) -> float:
    """The F test of a regression on `columns`, where the likelihood ratio is in doubt; else minus infinity.

    It is exact for a normal trait. Unlike the likelihood ratio, it cannot take a skewed trait for a mixture.
    """
    kept, terms = used > 0, len(outcome.basis.vectors) + len(columns)
    is_sparse = (columns * columns).sum(axis=1).min() < _FEW_CARRIERS or kept.sum() < _SAMPLES_PER_TERM * terms
    if outcome.ranks is None and not is_sparse:
        return -np.inf
    basis = outcome.basis if kept.all() else outcome.basis.restricted(kept)
    trait = basis.residuals((outcome.values if outcome.ranks is None else outcome.ranks)[kept])
    scaled = columns[:, kept] / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-100)
    _, lengths, directions = np.linalg.svd(scaled - scaled @ basis.vectors.T @ basis.vectors, full_matrices=False)
    directions = directions[lengths > 1e-6]
    tested, freedom = len(directions), len(trait) - len(basis.vectors) - len(directions)
    if not tested or freedom < 1:
        return 0.0
    fitted = (directions @ trait) @ directions
    f = fitted @ fitted / tested / max(np.sum((trait - fitted) ** 2) / freedom, 1e-30 * (trait @ trait))
    return float(f_log_p(np.array([f]), tested, np.array([float(freedom)]))[0])

"""Whether an array has failed, and its sex. Each is judged from its own calls alone."""

import numpy as np

from genoscan.analyses.call.clusters import Thresholds, call_points
from genoscan.analyses.call.points import NO_CALL, Points
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX
from genoscan.kernels.clusters import B_FREQUENCY
from genoscan.runtime.arrays import Array, Floats

# With fewer SNPs than this, an array fails only for having no signal.
_ENOUGH_SNPS = 50
_MIN_PRESENT, _MIN_CALL_RATE = 0.1, 0.8
_MAX_NOISE = np.array([[4.0], [5.0]])
# Mixed DNA scatters contrast by this much more than it does strength.
_MIXED = 3.0
_MAX_EXTRA_HETEROZYGOSITY = 0.13
# Another ancestry also makes genotypes surprising, but leaves the strengths in place.
_MAX_SURPRISE, _MAX_SURPRISE_IF_MISPLACED, _MISPLACED = 0.8, 0.3, 2.0
# X's heterozygosity as a share of what is expected, and how many heterozygotes must be expected.
_MALE_BELOW, _FEMALE_ABOVE, _ENOUGH_EXPECTED = 0.2, 0.45, 8.0


def _per_array(values: Array) -> Floats:
    """Sums along rows, whose rounding does not depend on the number of arrays."""
    return np.asarray(np.ascontiguousarray(values.T, np.float64).sum(axis=1))


def _equilibrium(clusters: Array) -> Array:
    b = clusters[:, 0, B_FREQUENCY]
    return np.stack([(1 - b) ** 2, 2 * b * (1 - b), b * b], axis=1)


def heterozygotes(points: Points, clusters: Array) -> Floats:
    """(2, arrays): how many are called, and how many Hardy-Weinberg proportions would give."""
    calls = call_points(points, clusters).confident(Thresholds())
    return np.array([_per_array(calls == 1), _per_array((calls != NO_CALL) * _equilibrium(clusters)[:, 1:2])])


def failures(panel: Points, clusters: Array) -> Array:
    """Why each array has failed, or "" if it has not."""
    calls = call_points(panel, clusters).confident(Thresholds())
    present, called = _per_array(~np.isnan(panel.contrast)), _per_array(calls != NO_CALL)
    shares = _equilibrium(clusters)
    costs = -np.log(shares + 0.002)
    costs -= (shares * costs).sum(axis=1, keepdims=True)
    surprise = _per_array((calls != NO_CALL) * np.take_along_axis(costs, np.maximum(calls, 0), axis=1))
    observed, expected = heterozygotes(panel, clusters)
    allowed = np.where(panel.precision[1] < _MISPLACED**-2, _MAX_SURPRISE_IF_MISPLACED, _MAX_SURPRISE)
    faults = {
        "too noisy": (panel.precision < _MAX_NOISE**-2).any(axis=0) | (called < _MIN_CALL_RATE * present),
        "looks like mixed DNA": panel.precision[0] * _MIXED**2 < np.minimum(panel.precision[1], 1),
        "too many heterozygotes": observed - expected > _MAX_EXTRA_HETEROZYGOSITY * called + np.sqrt(called),
        "genotypes do not fit the allele frequencies": surprise > allowed * called,
    }
    judged = [fault & (present >= _ENOUGH_SNPS) for fault in faults.values()]
    return np.select([present <= _MIN_PRESENT * len(calls), *judged], ["no signal", *faults], "")


def infer_sex(on_x: Floats, elsewhere: Floats) -> Array:
    """From the `heterozygotes` on X, against those on autosomes, so that an inbred female is not taken for a male."""
    expected = on_x[1] * np.minimum(elsewhere[0] / np.maximum(elsewhere[1], 1), 1)
    kinds = [expected < _ENOUGH_EXPECTED, on_x[0] < _MALE_BELOW * expected, on_x[0] > _FEMALE_ABOVE * expected]
    return np.select(kinds, [UNKNOWN_SEX, MALE, FEMALE], UNKNOWN_SEX).astype(np.int8)

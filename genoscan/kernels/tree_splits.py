"""The best cut of each predictor, in many traits at once.

Predictor p has the rows from `bounds[p]` up to `bounds[p + 1]`, and row r lists `samples[starts[r]:starts[r + 1]]`.
A cut parts the people in its first rows from everyone else.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.prefixes import Prefixes, rank_variants, scan_prefixes
from genoscan.runtime.arrays import Array, Floats, Integers


class Scan(NamedTuple):
    starts: Integers
    samples: Array
    bounds: Integers
    binary: bool
    ranked: bool  # each trait orders the rows for itself
    mirrored: bool  # the negative direction reads the rows from their end


@inline
def _deviance(cases: float, size: float, rate: float) -> float:
    # Adjustment for covariates can take a count of cases past its limits.
    share = min(max(cases / size, 0.0), 1.0)
    of_cases = share * np.log(share / rate) if share > 0 else 0.0
    of_controls = (1 - share) * np.log((1 - share) / (1 - rate)) if share < 1 else 0.0
    return float(2 * size * (of_cases + of_controls))


@helper
def _gain(size: int, total: float, people: int, mean: float, binary: bool) -> float:
    """The chi-square of a cut: twice the fall in entropy, or the fall in a standardised trait's sum of squares."""
    if size == 0 or size == people:
        return 0.0
    if binary:
        return _deviance(total, size, mean) + _deviance(people * mean - total, people - size, mean)
    return (total - size * mean) ** 2 * people / (size * (people - size))


@kernel
def rank_rows(scan: Scan, trait: Floats, mean: float, space: Prefixes, order: Integers) -> None:
    """Fill `order` with each predictor's rows, from the highest score down."""
    for predictor in range(len(scan.bounds) - 1):
        first, stop = scan.bounds[predictor], scan.bounds[predictor + 1]
        rank_variants(scan.starts[first : stop + 1], scan.samples, trait, len(trait), mean, space)
        for rank in range(stop - first):
            order[first + rank] = first + space.order[rank]


@kernel
def best_cuts(
    scan: Scan, traits: Floats, means: Floats, signs: Integers, space: Prefixes, gains: Floats, cuts: Integers
) -> None:
    """`traits` is (traits, people) and `gains` (traits, predictors, signs). `cuts` has the last trait's row counts."""
    people = traits.shape[1]
    for rank in range(len(space.order)):
        space.order[rank] = rank
    for number in range(len(traits)):
        trait, mean = traits[number], means[number]
        for predictor in range(len(scan.bounds) - 1):
            starts = scan.starts[scan.bounds[predictor] : scan.bounds[predictor + 1] + 1]
            if scan.ranked:
                rank_variants(starts, scan.samples, trait, people, mean, space)
            for side in range(len(signs)):
                scan_prefixes(starts, scan.samples, trait, signs[side] > 0 or not scan.mirrored, space)
                best, cut, before = 0.0, 0, 0.0
                for rank in range(len(starts) - 1):
                    excess = signs[side] * (space.sums[rank] - space.sizes[rank] * mean)
                    # A ranked list never ends at a row that weakens it.
                    if excess > 0 and (excess > before or not scan.ranked):
                        gain = _gain(space.sizes[rank], space.sums[rank], people, mean, scan.binary)
                        if gain > best:
                            best, cut = gain, rank + 1
                    before = excess
                gains[number, predictor, side], cuts[predictor, side] = best, cut


@kernel
def best_disjoint_cuts(scan: Scan, traits: Floats, means: Floats, sums: Floats, gains: Floats) -> None:
    """For rows in a fixed order that share nobody, in either direction. `gains` is (predictors, traits), zeroed.

    Such rows are long, so `traits` is (people, traits), and each person is added to every trait's sum at once.
    """
    people, count = traits.shape
    for predictor in range(len(scan.bounds) - 1):
        for number in range(count):
            sums[number] = 0.0
        for row in range(scan.bounds[predictor], scan.bounds[predictor + 1]):
            for entry in range(scan.starts[row], scan.starts[row + 1]):
                values = traits[scan.samples[entry]]
                for number in range(count):
                    sums[number] += values[number]
            size = scan.starts[row + 1] - scan.starts[scan.bounds[predictor]]
            for number in range(count):
                gain = _gain(size, sums[number], people, means[number], scan.binary)
                gains[predictor, number] = max(gains[predictor, number], gain)

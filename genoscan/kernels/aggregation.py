"""The aggregating U-test's work on each copy of the trait."""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.forward import UNCALLED
from genoscan.kernels.jit import kernel
from genoscan.kernels.prefixes import Prefixes, carrier_score, rank_variants, scan_prefixes
from genoscan.runtime.arrays import Array, Floats, Integers, Mask


class Flags(NamedTuple):
    """Each trait's best carrier flag."""

    scores: Floats  # signed, as `carrier_score` gives them
    chosen: Mask  # (traits, variants), at first all false


@kernel
def best_prefixes(
    starts: Integers, samples: Array, traits: Floats, people: int, mean: float, space: Prefixes, flags: Flags
) -> None:
    """Of equal prefixes the longest wins, so that variants with the same carriers are chosen together."""
    variants = len(starts) - 1
    for row in range(len(traits)):
        rank_variants(starts, samples, traits[row], people, mean, space)
        best, first, stop = 0.0, 0, 0
        for sign in (-1, 1):
            scan_prefixes(starts, samples, traits[row], sign > 0, space)
            for rank in range(variants):
                score = carrier_score(space.sizes[rank], space.sums[rank], people, mean)
                if sign * score >= abs(best):
                    best = score
                    first, stop = (0, rank + 1) if sign > 0 else (variants - 1 - rank, variants)
        flags.scores[row] = best
        for rank in range(first, stop):
            flags.chosen[row, space.order[rank]] = True


@kernel
def tally_classes(
    starts: Integers, samples: Array, traits: Floats, chosen: Mask, classes: Array, sizes: Integers, sums: Floats
) -> None:
    """Add each sample's trait to `sums` at `classes[0, sample]`, or if it is flagged at `classes[1, sample]`.

    The flagged also move there in `sizes`. `classes[2]` is work space.
    """
    current = classes[2]
    for row in range(len(traits)):
        size, total, trait = sizes[row], sums[row], traits[row]
        for sample in range(len(current)):
            current[sample] = classes[0, sample]
        for variant in range(len(starts) - 1):
            if chosen[row, variant]:
                for sample in samples[starts[variant] : starts[variant + 1]]:
                    size[current[sample]] -= 1
                    current[sample] = classes[1, sample]
                    size[current[sample]] += 1
        for sample in range(len(current)):
            total[current[sample]] += trait[sample]


@kernel
def squares_between(sizes: Floats, sums: Floats, called: Floats, scores: Floats) -> None:
    """Add the sum of squares between the cells of each split, which are (searches, groups, sides, candidates).

    `called` is (2, candidates) of work space.
    """
    people, total = called[0], called[1]
    for search in range(len(scores)):
        score = scores[search]
        for at in range(len(score)):
            people[at] = total[at] = 0.0
        for group in range(sizes.shape[1]):
            for side in range(UNCALLED):
                size, summed = sizes[search, group, side], sums[search, group, side]
                for at in range(len(score)):
                    score[at] += summed[at] ** 2 / max(size[at], np.float64(1))
                    people[at] += size[at]
                    total[at] += summed[at]
        for at in range(len(score)):
            score[at] -= total[at] ** 2 / max(people[at], np.float64(1))

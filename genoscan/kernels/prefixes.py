"""Rank a gene's variants by their carriers' trait, then tally who carries one of the top k, for every k.

Variant v's carriers are `samples[starts[v]:starts[v + 1]]`. `starts` may be a slice of a longer list. Only the
helpers' callers are kernels, since they repeat this for every permutation.
"""

from typing import NamedTuple

import numpy as np

from genoscan.kernels.jit import helper, inline
from genoscan.runtime.arrays import Array, Floats, Integers

_RUN = 8


class Prefixes(NamedTuple):
    """One thread's results and work space. A gene of J variants uses the first J of each result."""

    scores: Floats
    order: Integers
    sizes: Integers
    sums: Floats
    spare: Integers
    marks: Integers  # the last scan to count each sample; then the number of scans


def prefix_space(variants: int, samples: int) -> Prefixes:
    """For genes of up to that many `variants`."""
    marks = np.zeros(samples + 1, np.int64)
    order, sizes, spare = np.empty((3, variants), np.int64)
    return Prefixes(np.empty(variants), order, sizes, np.empty(variants), spare, marks)


@inline
def carrier_score(size: float, total: float, people: int, mean: float) -> float:
    """The z of `size` carriers among the `people`, from their `total` trait, times the trait's SD."""
    spread = size * (people - size) / people
    return float((total - size * mean) / np.sqrt(spread)) if spread > 0 else 0.0


@helper
def rank_variants(starts: Integers, samples: Array, trait: Floats, people: int, mean: float, space: Prefixes) -> None:
    """Fill `scores`, and `order` from the highest score down. Equal scores keep the variants' own order.

    `people` and `mean` describe the whole cohort. Whole numbers in `trait` keep ties exact.
    """
    for variant in range(len(starts) - 1):
        total = 0.0
        for entry in range(np.uint64(starts[variant]), np.uint64(starts[variant + 1])):
            total += trait[np.uint32(samples[entry])]
        space.scores[variant] = carrier_score(starts[variant + 1] - starts[variant], total, people, mean)
    _sort(space.scores, len(starts) - 1, space.order, space.spare)


@helper
def scan_prefixes(starts: Integers, samples: Array, trait: Floats, descending: bool, space: Prefixes) -> None:
    """`sizes[k]` people carry one of the first k + 1 variants, and `sums[k]` is their total trait.

    It reads `order` from its start if `descending`, and else from its end. The caller may have set that order.
    """
    marks, variants = space.marks, len(starts) - 1
    marks[-1] += 1
    scan, size, total = marks[-1], 0, 0.0
    for rank in range(variants):
        variant = space.order[rank if descending else variants - 1 - rank]
        for entry in range(np.uint64(starts[variant]), np.uint64(starts[variant + 1])):
            sample = np.uint32(samples[entry])
            new = marks[sample] < scan
            marks[sample] = scan
            size, total = size + new, total + new * trait[sample]
        space.sizes[rank], space.sums[rank] = size, total


@helper
def _sort(scores: Floats, count: int, order: Integers, spare: Integers) -> None:
    """A stable merge sort, because numba's own sorts allocate."""
    for item in range(count):
        at = item
        while at % _RUN and scores[order[at - 1]] < scores[item]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = item
    width = _RUN
    while width < count:
        for at in range(count):
            spare[at] = order[at]
        for start in range(0, count - width, 2 * width):
            left, middle, right, stop = start, start + width, start + width, min(start + 2 * width, count)
            for at in range(start, stop):
                from_left = right == stop or (left < middle and scores[spare[left]] >= scores[spare[right]])
                order[at] = spare[left if from_left else right]
                left, right = left + from_left, right + 1 - from_left
        width *= 2

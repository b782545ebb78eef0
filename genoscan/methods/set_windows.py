"""Sets of variants in windows that slide along each contig."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from genoscan.data.cohort import Cohort
from genoscan.data.variant_sets import VariantSet
from genoscan.errors import InputError
from genoscan.methods.variant_lookup import site_table
from genoscan.runtime.arrays import Integers
from genoscan.runtime.log import counted, log

MAX_OVERLAP = 100


def window_sets(cohort: Cohort, *, size: int, step: int, in_bases: bool) -> list[VariantSet]:
    """Windows of `size` bases or variants that start `step` apart, named CHROM:START-END. None is empty."""
    if not 1 <= step <= size <= MAX_OVERLAP * step:
        raise InputError(
            f"--window-step must be from 1/{MAX_OVERLAP} of the window to all of it, and at least one base or variant."
        )
    sets, seen = [], Counter[str]()
    for (contig,), sites in site_table(cohort, "CHROM", "POS").group_by("CHROM", maintain_order=True):
        ordered = sites.sort("POS", "index")
        indices = ordered["index"].to_numpy().astype(np.int64)
        for start, end, inside in (_by_bases if in_bases else _by_variants)(ordered["POS"].to_numpy(), size, step):
            name = f"{contig}:{start}-{end}"
            # Variants can share a position, and so windows a name.
            seen[name] += 1
            sets.append(VariantSet(name if seen[name] == 1 else f"{name}.{seen[name]}", np.sort(indices[inside])))
    unit = "base" if in_bases else "variant"
    log.info("%s of %s, every %s.", counted(len(sets), "window"), counted(size, unit), counted(step, unit))
    return sets


def _by_bases(positions: Integers, size: int, step: int) -> Iterator[tuple[int, int, slice]]:
    """Windows lie on a grid from base 1, so that they do not depend on which variants a study has."""
    positions = np.maximum(positions, 1)
    steps = np.unique((positions - 1) // step)
    starts = 1 + step * np.unique(np.maximum(steps[:, None] - np.arange(-(-size // step)), 0))
    firsts, stops = np.searchsorted(positions, [starts, starts + size]).tolist()
    for start, first, stop in zip(starts.tolist(), firsts, stops, strict=True):
        if first < stop:
            yield start, start + size - 1, slice(first, stop)


def _by_variants(positions: Integers, size: int, step: int) -> Iterator[tuple[int, int, slice]]:
    for first in range(0, max(len(positions) - size, 0) + step, step):
        inside = slice(first, first + size)
        yield positions[first], positions[inside][-1], inside

"""Cuts the pairs into work units, which depend on the data's size and the threshold alone.

Variants are numbered by their places among those of the scan.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from genoscan.kernels.pair_counts import TILE
from genoscan.runtime.arrays import Integers, Mask

_UNIT_CALLS = 1 << 27
_MAX_TILES = 8
# A stripe's rows are held until it ends, so that they can be written in order. This many are expected at most.
_STRIPE_ROWS = 100_000


@dataclass(frozen=True)
class PairUnit:
    """The pairs of a variant in `rows` with one in `columns`. A stripe's units cover all pairs of some rows."""

    rows: Integers
    columns: Integers
    later_only: bool = True
    on_x: bool = False
    stripe: int = 0

    @cached_property
    def starts(self) -> Integers:
        """Where each row's partners start in `columns`."""
        return np.searchsorted(self.columns, self.rows, side="right") * self.later_only

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.columns) - int(self.starts.sum())


def unit_width(samples: int) -> int:
    return TILE * max(1, min(_UNIT_CALLS // (samples * TILE), _MAX_TILES))


@dataclass(frozen=True)
class PairLayout:
    """Pairs of a `first` variant with a `second`. Where both are in both sets, the earlier one is the first."""

    first: Mask
    second: Mask
    on_x: Mask

    @property
    def pairs(self) -> int:
        both = int(np.count_nonzero(self.first & self.second))
        return int(self.first.sum()) * int(self.second.sum()) - both * (both + 1) // 2

    def units(self, samples: int, p_threshold: float) -> Iterator[PairUnit]:
        width, rows = unit_width(samples), np.flatnonzero(self.first)
        row_kinds, column_kinds = self._kinds(self.first, self.second), self._kinds(self.second, self.first)
        # Twelve stripes or more share a small scan among threads.
        tallest = max(min(width, max(len(rows) // 12, TILE // 2), _STRIPE_ROWS / (self.second.sum() * p_threshold)), 1)
        for start in range(0, len(rows), int(tallest)):
            stripe = rows[start : start + int(tallest)]
            for (row_x, row_shared, own), (column_x, column_shared, columns) in product(row_kinds, column_kinds):
                own = own[np.searchsorted(own, stripe[0]) : np.searchsorted(own, stripe[-1], side="right")]
                if not len(own):
                    continue
                later_only = row_shared and column_shared
                skipped = int(np.searchsorted(columns, own[0], side="right")) if later_only else 0
                for first in range(skipped, len(columns), width):
                    yield PairUnit(own, columns[first : first + width], later_only, row_x or column_x, start)

    def _kinds(self, members: Mask, others: Mask) -> list[tuple[bool, bool, Integers]]:
        """A set's variants, split by whether they are on X and whether they are in the other set too."""
        return [
            (on_x, shared, np.flatnonzero(members & (self.on_x == on_x) & (others == shared)))
            for on_x, shared in product((False, True), repeat=2)
        ]

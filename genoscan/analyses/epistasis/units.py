"""Cuts the triangle of pairs into work units, which depend on the data's size and the threshold alone."""

from collections.abc import Iterator
from dataclasses import dataclass

from genoscan.kernels.pair_counts import TILE

_UNIT_CALLS = 1 << 27
_MAX_TILES = 8
# A stripe's rows are held until it ends, so that they can be written in order. This many are expected at most.
_STRIPE_ROWS = 100_000


@dataclass(frozen=True)
class PairUnit:
    """The pairs of a variant in `rows` with a later one in `columns`. Units with the same rows form a stripe."""

    rows: range
    columns: range

    @property
    def size(self) -> int:
        return self._pairs_before(self.columns.stop) - self._pairs_before(self.columns.start)

    def _pairs_before(self, column: int) -> int:
        rows = len(range(self.rows.start, min(self.rows.stop, column)))
        return rows * (column - self.rows.start) - rows * (rows + 1) // 2


def unit_width(samples: int) -> int:
    return TILE * max(1, min(_UNIT_CALLS // (samples * TILE), _MAX_TILES))


def plan_units(variants: int, samples: int, p_threshold: float) -> Iterator[PairUnit]:
    width, start = unit_width(samples), 0
    while start < variants - 1:
        # Eight stripes or more share a small scan among threads.
        height = min(width, max(variants // 8, TILE // 2), _STRIPE_ROWS / ((variants - start) * p_threshold))
        rows = range(start, min(start + max(int(height), 1), variants - 1))
        for first in range(start, variants, width):
            yield PairUnit(rows, range(first, min(first + width, variants)))
        start = rows.stop

"""Chromosomes laid end to end along an axis."""

import re

import polars as pl
from matplotlib.axis import Axis

from genoscan.report.style import label
from genoscan.runtime.arrays import Floats

_NAMED = {"X": 1, "Y": 2, "XY": 3, "MT": 4, "M": 4}
_GAP = 0.004


def _order(name: str) -> tuple[int, int, str]:
    bare = re.sub("(?i)^chr", "", name)
    return (0, int(bare), "") if bare.isdecimal() else (_NAMED.get(bare.upper(), 5), 0, name)


class Genome:
    """Spans the places in a table with CHROM and POS, neither of them null."""

    def __init__(self, places: pl.DataFrame) -> None:
        spans = places.group_by("CHROM").agg(first=pl.min("POS"), last=pl.max("POS"))
        rows = sorted(spans.rows(), key=lambda row: _order(row[0]))
        lengths = [max(last - first, 1) for _, first, last in rows]
        gap = sum(lengths) * min(_GAP, 0.2 / max(len(rows), 1))
        self.names: list[str] = [row[0] for row in rows]
        # Where each chromosome starts, and the last one ends.
        self.edges = [0.0]
        self._shifts = []
        for (_, first, _), length in zip(rows, lengths, strict=True):
            self._shifts.append(self.edges[-1] + gap / 2 - first)
            self.edges.append(self.edges[-1] + length + gap)

    def place(self, chromosomes: pl.Series, positions: pl.Series) -> Floats:
        return (chromosomes.replace_strict(self.names, self._shifts, return_dtype=pl.Float64) + positions).to_numpy()

    def mark(self, axis: Axis, characters: int = 130) -> None:
        """Name the chromosomes that have room, on an axis as long as this many characters."""
        if len(self.names) == 1:
            self._mark_positions(axis)
            return
        ticks, taken = {}, float("-inf")
        for name, start, stop in zip(self.names, self.edges, self.edges[1:], strict=False):
            text = label(re.sub("(?i)^chr(?=.)", "", name), 12)
            middle, half = (start + stop) / 2, (len(text) + 0.3) / 2 * self.edges[-1] / characters
            if middle - half > taken:
                ticks[middle], taken = text, middle + half
        axis.set_ticks(list(ticks), list(ticks.values()))
        axis.set_tick_params(length=0, labelsize=8)
        axis.set_label_text("Chromosome")

    def _mark_positions(self, axis: Axis) -> None:
        shift, end = self._shifts[0], self.edges[-1]
        ticks = [at for at in axis.get_major_locator().tick_values(-shift, end - shift) if 0 <= at + shift <= end]
        axis.set_ticks([at + shift for at in ticks], [f"{at / 1e6:.9g}" for at in ticks])
        axis.set_label_text(f"Position on chromosome {label(self.names[0])} (Mb)")

"""A chip's markers in the genome's order, and the blocks in which they are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from genoscan.analyses.call.points import Points, as_points, evenly
from genoscan.data.call_model import CallModel
from genoscan.data.intensities import IntensitySource, describe_markers, genome_order, places_among
from genoscan.data.variants import Inheritance, inheritance_of
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers
from genoscan.runtime.log import counted, log

_BLOCK_POINTS, _MIN_BLOCK = 1 << 18, 16
# What a point and a marker take at the peak of a block's fit. With a model, a marker is not fitted from many starts.
_POINT_BYTES, _MARKER_BYTES, _TRAINED_MARKER_BYTES = 250, 20_000, 2_500
_MARKER_MEMORY = 2048 * _MARKER_BYTES


@dataclass(frozen=True)
class MarkerBlock:
    """Markers that are inherited alike, by their `rows` in the source. `first` is the first's place in the layout."""

    first: int
    rows: Integers
    inheritance: Inheritance
    intensity_only: Array

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)


class Layout:
    """`markers` are in the genome's order, as are any model's `clusters` and `references`, 0 where it has none."""

    def __init__(self, source: IntensitySource, markers: pl.DataFrame | None, model: CallModel | None) -> None:
        described = describe_markers(source.markers, markers, model.markers if model else None)
        if described["INTENSITY_ONLY"].all() or not source.sample_ids:
            raise InputError("The signals have no SNP, or no array.")
        self.rows = genome_order(described)
        self.markers = described[self.rows]
        contigs = self.markers["CHROM"].fill_null("0")
        kinds = {name: int(inheritance_of(name)) for name in contigs.unique()}
        self.inheritance = contigs.replace_strict(kinds, return_dtype=pl.Int8).to_numpy()
        self._intensity_only = self.markers["INTENSITY_ONLY"].to_numpy()
        self._callable = ~self._intensity_only
        self._arrays = len(source.sample_ids)
        self._marker_bytes = _MARKER_BYTES if model is None else _TRAINED_MARKER_BYTES
        self._block_size = min(max(_BLOCK_POINTS // self._arrays, _MIN_BLOCK), _MARKER_MEMORY // self._marker_bytes)
        self.clusters: Array | None = None
        self.references: Array | None = None
        if model is not None:
            self.clusters, self.references = self._adopt(source, model)
        if unplaced := self.markers["CHROM"].null_count():
            log.warning(
                "No chromosome is known for %s, called as autosomal. See --markers.", counted(unplaced, "marker")
            )

    @property
    def block_memory(self) -> int:
        return self._block_size * (self._arrays * _POINT_BYTES + self._marker_bytes)

    def blocks(self) -> Iterator[MarkerBlock]:
        changes = np.flatnonzero(np.diff(self.inheritance, prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(changes):
            for first in range(start, stop, self._block_size):
                span = slice(first, min(first + self._block_size, stop))
                yield MarkerBlock(
                    first, self.rows[span], Inheritance(self.inheritance[first]), self._intensity_only[span]
                )

    def panel(self, inheritance: Inheritance | None, most: int) -> Integers:
        """The places of evenly spread SNPs that can be called."""
        places = np.flatnonzero(self._callable & (inheritance is None or self.inheritance == inheritance))
        return places[evenly(len(places), most)]

    def _adopt(self, source: IntensitySource, model: CallModel) -> tuple[Array, Array]:
        theirs, total = model.markers, self.markers.height
        rows = places_among(self.markers["ID"], theirs["ID"])
        found = int(np.count_nonzero(known := rows >= 0))
        if 2 * found < min(total, theirs.height) or not (self._callable & known).any():
            raise InputError(
                f"The model has only {found:,} of the {counted(total, 'marker')}, so it is for another chip. "
                f"Its IDs look like {theirs['ID'][0][:40]!r}; the signals' like {self.markers['ID'][0][:40]!r}."
            )
        if model.standardised != (source.read(self.rows[:1]).covariance is not None):
            kinds = ("summaries", "probes") if not model.standardised else ("probes", "summaries")
            raise InputError(
                "The model was trained on {}, but these signals are from {}. Train another.".format(*kinds)
            )
        if found < total:
            log.warning("The model lacks %s, which are not called.", counted(total - found, "marker"))
        self._callable = self._callable & known
        clusters: Array = model.clusters.take(rows, axis=0)
        clusters[~known] = 0
        return clusters, model.references.take(rows, axis=0) * known[:, None]


def read_points(source: IntensitySource, rows: Integers) -> Points:
    """In the order of `rows`, whatever that is."""
    increasing, back = np.unique(rows, return_inverse=True)
    points = as_points(source.read(increasing))
    return points if np.array_equal(increasing, rows) else points.take_snps(back)

"""Calls and posteriors as departures from each sample's normal copy number, and the regions that they form."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from genoscan.data.copy_numbers import STATES, CopyNumbers, normal_copies
from genoscan.data.variants import Inheritance, inheritance_of
from genoscan.runtime.arrays import Array, Floats, Integers, Mask

NORMAL = 2
_MAX_GAP = 10_000_000
# A class with a smaller expected number of samples is not worth a degree of freedom.
_LEAST_CLASS = 0.5


class Departures:
    """Classes run from 0 to 4 with NORMAL as each sample's own norm, so one copy of a male's X is class 2."""

    def __init__(self, calls: CopyNumbers, kept: Mask) -> None:
        self.markers, self.sample_count = calls.markers, int(kept.sum())
        contigs = calls.markers["CHROM"].rle().struct.unnest()
        self._contig = np.repeat(np.arange(contigs.height), contigs["len"].to_numpy())
        self.inheritance = np.array([inheritance_of(name) for name in contigs["value"]], np.int8)[self._contig]
        self._shifts = NORMAL - normal_copies(contigs["value"], calls.samples["SEX"].to_numpy())
        self._records = calls.departures if kept.all() else calls.departures[kept[calls.departures["sample"]]]
        self._renumbered = (np.cumsum(kept) - 1).astype(np.int32)
        markers, samples = self._records["marker"], self._records["sample"]
        self._record_starts = self._starts(markers)
        classes = np.minimum(self._records["copies"] + self._shifts[self._contig[markers], samples], STATES - 1)
        carried = classes != NORMAL
        # The calls that are not normal, sorted by marker.
        self.marker, self.sample, self.called = markers[carried], self._renumbered[samples[carried]], classes[carried]
        self.call_starts = self._starts(self.marker)

    @property
    def kinds(self) -> list[Inheritance]:
        return [Inheritance(kind) for kind in np.unique(self.inheritance)]

    def _starts(self, markers: Array) -> Integers:
        return np.concatenate([[0], np.bincount(markers, minlength=self.markers.height).cumsum()])

    def runs(self, chosen: Mask) -> Iterator[tuple[int, int]]:
        """The ranges of neighbouring chosen markers, which end with a contig or at a long gap."""
        joined = chosen[1:] & chosen[:-1] & (np.diff(self._contig) == 0)
        joined &= np.diff(self.markers["POS"].to_numpy()) <= _MAX_GAP
        starts, stops = (
            np.flatnonzero(chosen & ~np.append(False, joined)),
            np.flatnonzero(chosen & ~np.append(joined, False)),
        )
        return zip(starts.tolist(), (stops + 1).tolist(), strict=True)

    def merge(self, chosen: Mask, distance: float) -> list[tuple[int, int]]:
        """Ranges of markers whose calls differ from their first marker's in at most `distance` of the carriers."""
        ranges: list[tuple[int, int]] = []
        anchor = np.full(self.sample_count, NORMAL, np.int8)
        for start, stop in self.runs(chosen):
            firsts: list[int] = []
            carriers = self.sample[:0]
            for marker in range(start, stop):
                calls = slice(self.call_starts[marker], self.call_starts[marker + 1])
                samples, called = self.sample[calls], self.called[calls]
                either = len(carriers) + np.count_nonzero(anchor[samples] == NORMAL)
                if not firsts or either - np.count_nonzero(anchor[samples] == called) > distance * either:
                    anchor[carriers] = NORMAL
                    anchor[samples], carriers = called, samples
                    firsts.append(marker)
            anchor[carriers] = NORMAL
            ranges += pairwise([*firsts, stop])
        return ranges

    def weights(self, start: int, stop: int) -> Floats:
        """The mean posteriors over a range of markers: (classes, samples)."""
        records = self._records[self._record_starts[start] : self._record_starts[stop]]
        posteriors = records["posteriors"] / records["posteriors"].sum(axis=1, keepdims=True)
        classes = np.minimum(np.arange(STATES) + self._shifts[self._contig[start], records["sample"], None], STATES - 1)
        cells = classes * self.sample_count + self._renumbered[records["sample"], None]
        sums = np.bincount(cells.ravel(), posteriors.ravel(), STATES * self.sample_count).reshape(STATES, -1)
        sums[NORMAL] += stop - start - np.bincount(self._renumbered[records["sample"]], minlength=self.sample_count)
        weights = sums / (stop - start)
        for rare, nearer in ((0, 1), (4, 3), (1, NORMAL), (3, NORMAL)):
            if weights[rare].sum() < _LEAST_CLASS:
                weights[nearer] += weights[rare]
                weights[rare] = 0.0
        return weights

    def describe(self, ranges: list[tuple[int, int]]) -> pl.DataFrame:
        starts, stops = np.array(ranges, np.int64).reshape(-1, 2).T
        first, last = self.markers[starts], self.markers[stops - 1]
        regions = first.select(
            "CHROM",
            START="POS",
            END=last["POS"],
            N_MARKERS=pl.Series(stops - starts),
            FIRST_ID="ID",
            LAST_ID=last["ID"],
        )
        return regions.select(pl.format("{}:{}-{}", "CHROM", "START", "END").alias("REGION"), pl.all())

"""The work on one sample."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.cnv.detect.chain import Chain, make_stretch
from genoscan.analyses.cnv.detect.karyotype import Karyotype, SexLevels
from genoscan.analyses.cnv.detect.layout import Layout
from genoscan.analyses.cnv.detect.preparation import Prepared, lrr_noise, moved_to, prepare
from genoscan.analyses.cnv.detect.segments import SEGMENT, CallRules, find_segments
from genoscan.data.cnv_model import CnvModel
from genoscan.data.copy_numbers import CERTAIN, DEPARTURE
from genoscan.data.samples import MALE, UNKNOWN_SEX
from genoscan.data.signals import SignalSource
from genoscan.runtime.arrays import Array, Floats, Mask

BYTES_PER_MARKER = 300
TRACKED_CALLS = 200
_TRACK_POINTS, _LEAST_FLANK = 300, 25
_ALL_BUT_CERTAIN = 0.999
_POINT = np.dtype([("call", np.int64), ("marker", np.int64), ("LRR", np.float32), ("BAF", np.float32)])


@dataclass(frozen=True)
class SampleUnit:
    sample: int
    size: int = 1


@dataclass(frozen=True)
class SampleResult:
    """`summary` is a row of the table of samples. `points` are the values around the calls, which they number."""

    summary: dict[str, str | float | None]
    segments: Array
    departures: Array
    points: Array


@dataclass(frozen=True, kw_only=True)
class Reader:
    source: SignalSource
    layout: Layout
    has_alleles: Mask
    center: bool

    def __call__(self, unit: SampleUnit) -> Prepared:
        signal, name = self.source.read(unit.sample), self.source.ids[unit.sample]
        return prepare(signal, name, self.layout, self.has_alleles, center=self.center)


@dataclass(frozen=True, kw_only=True)
class Caller:
    reader: Reader
    pfb: Floats
    sex: Array
    levels: SexLevels
    model: CnvModel
    rules: CallRules

    def __call__(self, unit: SampleUnit) -> SampleResult:
        sample, layout = self.reader(unit), self.reader.layout
        karyotype = self.levels.karyotype(sample, int(self.sex[unit.sample]), self.model)
        if sex := karyotype.sex:
            self._set_levels(sample.lrr, karyotype)
        parts = [(layout.autosomes, 2), (layout.par, 2)]
        parts += [(layout.x, 1), (layout.y, 1)] if sex == MALE else [(layout.x, 2)]
        segments, departures = [np.empty(0, SEGMENT)], [np.empty(0, DEPARTURE)]
        for part, normal in parts:
            if not np.isnan(sample.lrr[part]).all():
                found, records = self._call(sample, part, normal)
                records["sample"] = unit.sample
                segments.append(found)
                departures.append(records)
        calls = np.concatenate(segments)
        faults = sample.faults + ["SEX"] * (karyotype.apparent_sex not in (sex, UNKNOWN_SEX))
        summary: dict[str, str | float | None] = {
            "IID": self.reader.source.ids[unit.sample],
            "SEX": sex,
            "QC_PASS": not faults,
            "N_CALLS": len(calls),
            **sample.measures,
            "KARYOTYPE": "X" * karyotype.x + "Y" * karyotype.y * (sex == MALE) if sex else None,
            "NOTE": ",".join(faults) or None,
        }
        return SampleResult(summary, calls, np.concatenate(departures), _points(calls, sample, layout))

    def _set_levels(self, lrr: Array, karyotype: Karyotype) -> None:
        layout, means, sex = self.reader.layout, self.model.lrr_mean, karyotype.sex
        for part, copies, normal, usual in (
            (layout.x, karyotype.x, 1 if sex == MALE else 2, self.levels.x[sex]),
            (layout.y, karyotype.y, 1, self.levels.y[MALE]),
        ):
            if self.reader.center:
                lrr[part] = moved_to(lrr[part], means[copies])
            elif not np.isnan(usual):
                lrr[part] += means[normal] - usual

    def _call(self, sample: Prepared, part: slice, normal: int) -> tuple[Array, Array]:
        lrr, distances = sample.lrr[part], self.reader.layout.distances[part]
        noise = sample.noise
        if part is not self.reader.layout.autosomes:
            # Clusters that were drawn through both sexes make the sex chromosomes noisier.
            noise = replace(noise, lrr=float(np.fmax(noise.lrr, lrr_noise(lrr, is_acgh=sample.is_acgh))))
        stretch = make_stretch(lrr, sample.baf[part], self.pfb[part], distances, noise, self.model, normal)
        chain = Chain(stretch, self.model)
        path, (posteriors, _) = chain.path(), chain.smoothed()
        segments = find_segments(path, normal, lrr, distances, chain.emissions, posteriors, self.rules)
        # A run of homozygosity has the BAF of a deletion, but keeps its level.
        lower, level = self.model.lrr_mean[normal - 1 : normal + 1]
        segments = segments[(segments["CN"] != 1) | (segments["MEAN_LRR"] < level + (lower - level) / 3)]
        segments["first"] += part.start
        segments["stop"] += part.start
        markers = np.flatnonzero((posteriors[:, normal] < _ALL_BUT_CERTAIN) | (path != normal))
        records = np.zeros(len(markers), DEPARTURE)
        records["marker"], records["copies"] = markers + part.start, path[markers]
        records["posteriors"] = np.rint(posteriors[markers] * CERTAIN)
        return segments, records


def _points(calls: Array, sample: Prepared, layout: Layout) -> Array:
    """The values in and beside the surest calls, evenly thinned."""
    bounds = np.append(np.flatnonzero(np.isinf(layout.distances)), len(layout.distances))
    parts = [np.empty(0, _POINT)]
    for call in np.argsort(-calls["CONFIDENCE"], kind="stable")[:TRACKED_CALLS]:
        first, stop = calls["first"][call], calls["stop"][call]
        flank, contig = max((stop - first) // 2, _LEAST_FLANK), np.searchsorted(bounds, first, side="right")
        low, high = max(first - flank, bounds[contig - 1]), min(stop + flank, bounds[contig])
        markers = np.arange(low, high, -((low - high) // _TRACK_POINTS))
        points = np.empty(len(markers), _POINT)
        points["call"], points["marker"] = call, markers
        points["LRR"], points["BAF"] = sample.lrr[markers], sample.baf[markers]
        parts.append(points)
    return np.concatenate(parts)

"""Calls copy-number variants in every sample of a source."""

import heapq
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.cnv.detect.calling import BYTES_PER_MARKER, TRACKED_CALLS, Caller, Reader, SampleUnit
from genoscan.analyses.cnv.detect.cohort_fit import fit_cohort, with_lengths
from genoscan.analyses.cnv.detect.layout import lay_out
from genoscan.analyses.cnv.detect.preparation import LIMITS
from genoscan.analyses.cnv.detect.segments import CallRules
from genoscan.data.cnv_model import CnvModel
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX
from genoscan.data.signals import SignalSource
from genoscan.runtime.arrays import Array, Floats
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

# PennCNV's frequency for a marker that measures intensity alone.
_NO_ALLELES = 2.0


@dataclass(frozen=True, kw_only=True)
class Detection:
    """`markers` has CHROM, POS, ID, PFB and any GC. `departures` has each sample's DEPARTURE records."""

    calls: pl.DataFrame
    samples: pl.DataFrame
    markers: pl.DataFrame
    tracks: pl.DataFrame
    departures: list[Array]
    model: CnvModel


def detect_cnvs(
    source: SignalSource,
    *,
    pfb: Floats | None = None,
    gc: Floats | None = None,
    sex: Array | None = None,
    model: CnvModel | None = None,
    train: bool = True,
    center: bool = True,
    rules: CallRules | None = None,
    seed: int = 1,
    runtime: Runtime | None = None,
) -> Detection:
    """`pfb` and `gc` follow the source's markers, with NaN for unknown; a `pfb` above 1 means no alleles.

    With `train`, `model` is where training starts. A `sex` that is not given is taken from X and Y.
    """
    runtime, layout, count = runtime or Runtime(), lay_out(source.markers, gc), len(source.ids)
    log.info("Calling %s at %s.", counted(count, "sample"), counted(layout.markers.height, "marker"))
    given = np.full(layout.markers.height, np.nan) if pfb is None else pfb[layout.order]
    has_alleles = ~(given > 1) & ~layout.markers["ID"].str.contains("^(CN_|cnvi)").to_numpy()
    reader = Reader(source=source, layout=layout, has_alleles=has_alleles, center=center)
    model = with_lengths(model or CnvModel(), layout.spacing)
    sex, given = np.full(count, UNKNOWN_SEX) if sex is None else sex, np.where(has_alleles, given, 0.5)
    pfb, levels, model = fit_cohort(reader, given, sex, model, trains=train, seed=seed, runtime=runtime)
    caller = Caller(reader=reader, pfb=pfb, sex=sex, levels=levels, model=model, rules=rules or CallRules())
    units, memory = [SampleUnit(sample) for sample in range(count)], BYTES_PER_MARKER * source.markers.height
    summaries, segments, departures, called = [], [], [], 0
    tracked: list[tuple[float, int, Array]] = []
    for result in runtime.map(caller, units, label="Calling", total=count, unit_memory=memory, durable=True):
        summaries.append(result.summary)
        segments.append(result.segments)
        departures.append(result.departures)
        for call in np.unique(result.points["call"]):
            points = result.points[result.points["call"] == call]
            points["call"] += called
            push = heapq.heappush if len(tracked) < TRACKED_CALLS else heapq.heappushpop
            push(tracked, (result.segments["CONFIDENCE"][call], called + call, points))
        called += len(result.segments)
    samples = pl.DataFrame(
        summaries, schema_overrides=dict.fromkeys(["KARYOTYPE", "NOTE"], pl.String), infer_schema_length=None
    )
    calls = _call_table(segments, samples, layout.markers)
    _report(samples, calls, has_x=layout.x.stop > layout.x.start)
    points = np.concatenate([result.points[:0], *(one[2] for one in sorted(tracked, key=lambda one: one[1]))])
    markers = layout.markers.with_columns(PFB=np.where(has_alleles, pfb, _NO_ALLELES))
    return Detection(
        calls=calls,
        samples=samples,
        markers=markers if gc is None else markers.with_columns(GC=gc[layout.order]),
        tracks=_track_table(points, calls, layout.markers),
        departures=departures,
        model=model,
    )


def _call_table(segments: list[Array], samples: pl.DataFrame, markers: pl.DataFrame) -> pl.DataFrame:
    found = np.concatenate(segments)
    owners = samples[np.repeat(np.arange(len(segments)), [len(part) for part in segments])]
    first, last = markers[found["first"]], markers[found["stop"] - 1]
    return pl.DataFrame(
        {
            "IID": owners["IID"],
            "CHROM": first["CHROM"],
            "START": first["POS"],
            "END": last["POS"],
            "CN": found["CN"],
            "N_MARKERS": found["N_MARKERS"],
            "FIRST_ID": first["ID"],
            "LAST_ID": last["ID"],
            **{name: found[name] for name in ("CONFIDENCE", "POSTERIOR", "MEAN_LRR", "NORMAL_CN")},
            "QC_PASS": owners["QC_PASS"],
        }
    )


def _track_table(points: Array, calls: pl.DataFrame, markers: pl.DataFrame) -> pl.DataFrame:
    values = pl.DataFrame({name: points[name].astype(np.float64).round(4) for name in ("LRR", "BAF")})
    owners = calls.select("IID", "CHROM", "START", "END", "CN")[points["call"]]
    return owners.hstack(markers.select("ID", "POS")[points["marker"]]).hstack(values)


def _report(samples: pl.DataFrame, calls: pl.DataFrame, *, has_x: bool) -> None:
    losses = int((calls["CN"] < calls["NORMAL_CN"]).sum())
    log.info("Called %s and %s.", counted(losses, "deletion"), counted(calls.height - losses, "duplication"))
    if has_x:
        sexes = (f"{(samples['SEX'] == sex).sum():,}" for sex in (MALE, FEMALE, UNKNOWN_SEX))
        log.info("Males: %s. Females: %s. Of unknown sex, and so held to two copies of X: %s.", *sexes)
    usual = pl.when(pl.col("SEX") == MALE).then(pl.lit("XY")).otherwise(pl.lit("XX"))
    if (unusual := samples.filter(pl.col("KARYOTYPE") != usual)).height:
        log.warning("A whole X or Y is gained or lost in %s. See KARYOTYPE.", counted(unusual.height, "sample"))
        log.debug("  %s", ", ".join(unusual["IID"]))
    reasons = {name: f"{name} is above {limit}" for name, limit in LIMITS.items()} | {
        "SEX": "the signals belie the given sex"
    }
    for name, reason in reasons.items():
        if len(flagged := samples.filter(pl.col("NOTE").str.contains(name))["IID"]):
            log.warning("Flagged %s, whose calls are less sure: %s.", counted(len(flagged), "sample"), reason)
            log.debug("  %s", ", ".join(flagged))
    if lacking := int((samples["UNUSED_MARKERS"] > 0).sum()):
        log.warning("Markers that the first file lacks were not used, in %s.", counted(lacking, "sample"))

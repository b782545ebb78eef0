"""Training a model on arrays whose genotypes are known."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from genoscan.analyses.call.clusters import call_points, fit_clusters, predictive, untrained_calls
from genoscan.analyses.call.layout import Layout, MarkerBlock, read_points
from genoscan.analyses.call.points import NO_CALL
from genoscan.analyses.call.signal import reference_strengths
from genoscan.analyses.call.survey import Survey, survey_arrays
from genoscan.analyses.call.tables import snp_notes
from genoscan.data.call_model import CallModel
from genoscan.data.intensities import IntensitySource
from genoscan.data.samples import Samples
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log, log_dropped

_MIN_AGREEMENT, _ENOUGH_SNPS = 0.8, 50


@dataclass(frozen=True)
class _Lesson:
    block: MarkerBlock
    known: Array

    @property
    def size(self) -> int:
        return self.block.size


def train_model(
    source: IntensitySource,
    truth: Array,
    *,
    markers: pl.DataFrame | None = None,
    samples: Samples | None = None,
    affinity: dict[str, Array] | None = None,
    runtime: Runtime | None = None,
) -> CallModel:
    """`truth` is int8, (markers, arrays) as in `source`: B alleles, or -1. Arrays with no truth still help."""
    if truth.shape != (source.markers.height, len(source.sample_ids)):
        raise InputError(f"The true genotypes are {truth.shape}. Give a row per marker and a column per array.")
    samples = Samples.from_ids(source.sample_ids) if samples is None else samples
    layout = Layout(source, markers, None)
    with threadpool_limits(1):
        survey = survey_arrays(source, layout, samples, None)
        trusted = _trusted_arrays(source, layout, survey, truth, samples)
    lessons = (_Lesson(block, np.where(trusted, truth[block.rows], np.int8(NO_CALL))) for block in layout.blocks())
    results = (runtime or Runtime()).map(
        partial(_train_block, source, survey),
        lessons,
        label="Training",
        total=len(truth),
        unit_memory=layout.block_memory,
        durable=True,
    )
    clusters, references, swapped, kept = (np.concatenate(part) for part in zip(*results, strict=True))
    ids = layout.markers["ID"]
    if swapped.any():
        log.warning("The truth has A and B swapped at %s, and is not used there.", counted(int(swapped.sum()), "SNP"))
    log_dropped(int((~kept).sum()), "marker", "no signal or no clear clusters", ids.filter(~kept))
    return CallModel(
        markers=layout.markers.drop("INTENSITY_ONLY").filter(kept),
        prior=survey.prior,
        clusters=clusters[kept],
        references=references[kept],
        standardised=source.read(layout.rows[:1]).covariance is not None,
        affinity=affinity or {},
    )


def _swapped(calls: Array, known: Array) -> Mask:
    """The SNPs at which most homozygotes are said to be the opposite one."""
    both = (calls != NO_CALL) & (known != NO_CALL) & (known != 1)
    return np.asarray(2 * np.count_nonzero(both & (calls + known == 2), axis=1) > np.count_nonzero(both, axis=1))


def _trusted_arrays(source: IntensitySource, layout: Layout, survey: Survey, truth: Array, samples: Samples) -> Mask:
    """Those whose truth is plausibly theirs. One person's genotypes on another's signals would blur every cluster."""
    rows = layout.rows[survey.panel]
    calls = untrained_calls(survey.prepare(read_points(source, rows), Inheritance.AUTOSOMAL), survey.prior)
    known = truth[rows]
    both = (calls != NO_CALL) & (known != NO_CALL) & ~_swapped(calls, known)[:, None]
    compared, agreed = both.sum(axis=0), (both & (calls == known)).sum(axis=0)
    wrong = (compared >= _ENOUGH_SNPS) & (agreed < _MIN_AGREEMENT * compared)
    if (
        2 * wrong.sum() > np.count_nonzero(compared)
        or 2 * _swapped(calls, known).sum() > (known >= 0).any(axis=1).sum()
    ):
        raise InputError("The truth disagrees with the signals. It must count B alleles (0 AA, 1 AB, 2 BB) by sample.")
    if wrong.any():
        names = ", ".join(samples.table["IID"].filter(wrong)[:10])
        log.warning("The truth for %s looks like another's, and is not used: %s.", counted(wrong.sum(), "array"), names)
    return np.asarray(~wrong)


def _train_block(source: IntensitySource, survey: Survey, lesson: _Lesson) -> tuple[Array, Array, Mask, Mask]:
    block = lesson.block
    points = survey.prepare(read_points(source, block.rows), block.inheritance).without(
        survey.lacking(block.inheritance)
    )
    swapped = _swapped(untrained_calls(points, survey.prior), lesson.known)
    points = replace(points, known=np.where(swapped[:, None], np.int8(NO_CALL), lesson.known))
    clusters = predictive(fit_clusters(points, survey.prior))
    notes = snp_notes(points, call_points(points, clusters), clusters, judge=True)
    kept = (notes == "") | (block.intensity_only & (notes != "no signal"))
    return clusters, reference_strengths(points, clusters, block.intensity_only), swapped, kept

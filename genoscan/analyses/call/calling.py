"""The pass over every SNP."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from genoscan.analyses.call.clustering import Clustering, learn_clustering
from genoscan.analyses.call.clusters import Thresholds, call_points, lacks_both_copies
from genoscan.analyses.call.layout import Layout, MarkerBlock, read_points
from genoscan.analyses.call.points import NO_CALL
from genoscan.analyses.call.signal import copy_number_signal, lost_in_deletions, reference_strengths
from genoscan.analyses.call.survey import Survey, sample_table, survey_arrays
from genoscan.analyses.call.tables import point_table, snp_notes, snp_table
from genoscan.data.call_model import CallModel
from genoscan.data.intensities import IntensitySource
from genoscan.data.samples import Samples
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.kernels.clusters import WEIGHT
from genoscan.runtime.arrays import Array, Integers, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_PLOTTED_SNPS = 24
# A model's posteriors are more modest, since its clusters were not fitted to the points that it calls.
_TRAINED_MIN_POSTERIOR = 0.8


@dataclass(frozen=True)
class CalledBlock:
    """`calls` is (SNPs, arrays): B alleles, or -1. A haploid counts double. `snps` describes each SNP.

    `quality` is (2, SNPs, arrays): scores and posteriors. `signal` is (2, markers, arrays): LRR and BAF, for markers
    with no alleles too. `points` is a table for cluster plots.
    """

    calls: Array
    haploid: Mask
    snps: pl.DataFrame | None
    points: pl.DataFrame | None
    quality: Array | None
    signal: Array | None


@dataclass(frozen=True)
class _Caller:
    source: IntensitySource
    survey: Survey
    clustering: Clustering
    trained: Array | None
    references: Array | None
    thresholds: Thresholds
    plotted: Mask
    tables: bool
    quality: bool
    signal: bool

    def __call__(self, block: MarkerBlock) -> CalledBlock:
        prepared = self.survey.prepare(read_points(self.source, block.rows), block.inheritance)
        lacking = self.survey.lacking(block.inheritance)
        trained = None if self.trained is None else self.trained[block.span]
        fitted = self.clustering(prepared.without(lacking), trained)
        snps, clusters = ~block.intensity_only, fitted.clusters
        points, own = fitted.points, clusters
        if block.intensity_only.any():
            points, own = points.take_snps(np.flatnonzero(snps)), clusters[snps]
        called = call_points(points, own)
        calls = called.confident(self.thresholds)
        notes = snp_notes(points, called, own, judge=trained is None)
        if self.references is None:
            references = reference_strengths(fitted.signal, clusters, block.intensity_only)
        else:
            references = self.references[block.span]
        calls[lacks_both_copies(fitted.signal, clusters)[snps] | (notes != "")[:, None]] = NO_CALL
        calls[lost_in_deletions(fitted.signal.strength[snps], calls, own, references[snps])] = NO_CALL
        quality = signal = table = plots = None
        if self.quality:
            quality = np.where(called.posterior > 0, np.array([called.score, called.posterior]), np.nan)
        if self.signal:
            # A female's Y takes no part in the fit, but its signal shows that it is absent.
            measured = replace(fitted.signal, strength=np.where(lacking, prepared.strength, fitted.signal.strength))
            lift = self.survey.lift(block.inheritance)
            signal = copy_number_signal(measured, clusters, references, block.intensity_only, lift)
            signal[:, clusters[:, 0, WEIGHT] == 0] = np.nan
        if self.tables:
            shown = np.flatnonzero(self.plotted[block.span][snps])
            table = snp_table(calls, own, points.haploid, lacking, notes)
            plots = point_table(points, calls, shown) if len(shown) else None
        return CalledBlock(calls, points.haploid, table, plots, quality, signal)


class Calling:
    """Genotypes from signals, by MA-SNP. Making one surveys the arrays; `blocks` then calls every SNP.

    `markers` gives places and alleles by ID. `samples` may give sexes. `batches` has a label for each array, and turns
    batch correction on. Without a `model`, clusters are learnt from these arrays.
    """

    def __init__(
        self,
        source: IntensitySource,
        *,
        markers: pl.DataFrame | None = None,
        samples: Samples | None = None,
        batches: Sequence[str] | None = None,
        model: CallModel | None = None,
    ) -> None:
        samples = Samples.from_ids(source.sample_ids) if samples is None else samples
        self._source, self._layout = source, Layout(source, markers, model)
        layout, members = self._layout, _members(batches, len(samples), trained=model is not None)
        with threadpool_limits(1):
            self._survey = survey = survey_arrays(source, layout, samples, model.prior if model else None)
            self._clustering = Clustering(survey.prior, survey.prior)
            if members or model is None:
                panel = survey.prepare(read_points(source, layout.rows[survey.panel]), Inheritance.AUTOSOMAL)
                trained = None if layout.clusters is None else layout.clusters[survey.panel]
                self._clustering = learn_clustering(panel, trained, survey.prior, members)
        self._table = sample_table(samples, survey)
        self._table = self._table.insert_column(3, pl.Series("BATCH", batches or [None] * len(samples), pl.String))
        self.samples = Samples(samples.table.with_columns(SEX=self._table["SEX"]))
        self.markers = layout.markers
        self._counts = np.zeros((4, len(samples)), np.int64)

    def blocks(
        self,
        *,
        min_posterior: float | None = None,
        max_score: float = Thresholds.max_score,
        tables: bool = True,
        quality: bool = False,
        signal: bool = False,
        plotted: Sequence[str] = (),
        runtime: Runtime | None = None,
    ) -> Iterator[tuple[pl.DataFrame, CalledBlock]]:
        """Each block with its markers, in the genome's order.

        `tables` asks for those of SNPs and points. Points are kept for a few SNPs and those `plotted`.
        """
        layout = self._layout
        if min_posterior is None:
            min_posterior = Thresholds.min_posterior if layout.clusters is None else _TRAINED_MIN_POSTERIOR
        if absent := set(plotted) - set(self.markers["ID"].filter(self.markers["ID"].is_in(list(plotted)))):
            raise InputError(f"There is no SNP called {min(absent)!r} to plot.")
        shown = self.markers["ID"].is_in(list(plotted)).to_numpy().copy()
        shown[layout.panel(None, _PLOTTED_SNPS)] = True
        thresholds = Thresholds(min_posterior=min_posterior, max_score=max_score)
        trained = layout.clusters, layout.references
        caller = _Caller(
            self._source, self._survey, self._clustering, *trained, thresholds, shown, tables, quality, signal
        )
        results = (runtime or Runtime()).map(
            caller, layout.blocks(), label="Calling", total=len(shown), unit_memory=layout.block_memory, durable=True
        )
        self._counts[:] = 0
        for result, unit in zip(results, layout.blocks(), strict=True):
            markers = self.markers[unit.span]
            self._tally(result.calls, unit.inheritance)
            yield markers, self._with_names(result, markers.filter(~unit.intensity_only))
        log.info("Called %.2f%% of the genotypes.", 100 * self._counts[1].sum() / max(self._counts[0].sum(), 1))

    def sample_table(self) -> pl.DataFrame:
        """A row per array, once `blocks` has run."""
        possible, called, autosomal, heterozygous = self._counts
        with np.errstate(invalid="ignore"):
            rates = {"CALL_RATE": called / possible, "HET_RATE": heterozygous / autosomal}
        return self._table.select(pl.exclude("NOTE")).with_columns(**rates, NOTE=self._table["NOTE"])

    def _tally(self, calls: Array, inheritance: Inheritance) -> None:
        called = (calls != NO_CALL).sum(axis=0, dtype=np.int32)
        self._counts[:2] += [len(calls) * ~self._survey.lacking(inheritance), called]
        if inheritance == Inheritance.AUTOSOMAL:
            self._counts[2:] += [called, (calls == 1).sum(axis=0, dtype=np.int32)]

    def _with_names(self, block: CalledBlock, snps: pl.DataFrame) -> CalledBlock:
        if block.snps is None:
            return block
        block = replace(block, snps=snps.select("CHROM", "POS", "ID", "ALLELE_A", "ALLELE_B").hstack(block.snps))
        if (points := block.points) is None:
            return block
        names = {"ID": snps["ID"].gather(points["ID"]), "IID": self._table["IID"].gather(points["IID"])}
        return replace(block, points=points.with_columns(**names))


def _members(batches: Sequence[str] | None, arrays: int, *, trained: bool) -> list[Integers]:
    """One batch has nothing to be corrected towards, unless there is a model."""
    if batches is None:
        return []
    if len(batches) != arrays:
        raise InputError(f"There are {len(batches):,} batch labels for {counted(arrays, 'array')}.")
    labels, numbers = np.unique(np.array(batches), return_inverse=True)
    if len(labels) == 1 and not trained:
        return []
    log.info("Batches to correct: %d.", len(labels))
    return [np.flatnonzero(numbers == number) for number in range(len(labels))]

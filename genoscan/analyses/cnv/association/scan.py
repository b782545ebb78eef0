"""The pass over regions, and the tables that it ends in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from genoscan.analyses.cnv.association.method import LATENT, MOST_PROBABLE, THRESHOLD, CnvMethod
from genoscan.analyses.cnv.association.outcome import Outcomes, prepare_outcomes
from genoscan.analyses.cnv.association.region_tests import Tested, fit_regions
from genoscan.analyses.cnv.association.signals import classify
from genoscan.analyses.cnv.association.tables import class_table, finish_tables
from genoscan.data.copy_classes import RegionPosteriors, RegionSignals
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import log_dropped

_BLOCK_CELLS, _BLOCK_REGIONS = 1 << 18, 512
# A block's weights, their copies for a trait and a comparator, and the mixtures' densities.
_BYTES_PER_WEIGHT = 64


@dataclass(frozen=True)
class RegionResults:
    """`tests`, `effects` and `markers` have a table per trait. Only signals give `mixtures` and `classes`."""

    tests: dict[str, pl.DataFrame]
    effects: dict[str, pl.DataFrame]
    markers: dict[str, pl.DataFrame] = field(default_factory=dict)
    mixtures: pl.DataFrame | None = None
    classes: pl.DataFrame | None = None


@dataclass(frozen=True)
class WeightBlock:
    """Regions numbered from `start`, with `weights` (regions, classes, samples)."""

    start: int
    copies: Array
    weights: Array
    inheritance: Inheritance = Inheritance.AUTOSOMAL

    @property
    def size(self) -> int:
        return len(self.weights)


@dataclass(frozen=True)
class _SignalBlock:
    start: int
    values: Array
    zero_thresholds: Floats

    @property
    def size(self) -> int:
        return len(self.values)


_ByTrait = dict[str, list[Tested]]


def block_size(samples: int) -> int:
    return min(_BLOCK_CELLS // samples + 1, _BLOCK_REGIONS)


def associate_posteriors(
    posteriors: RegionPosteriors,
    traits: Sequence[Trait],
    *,
    covariates: Sequence[Covariate] = (),
    method: CnvMethod | None = None,
    runtime: Runtime | None = None,
) -> RegionResults:
    """Test regions whose class probabilities come from any caller."""
    outcomes = {trait.name: prepare_outcomes(posteriors.samples, trait, covariates) for trait in traits}
    step, weights = block_size(len(posteriors.samples)), posteriors.weights
    blocks = (WeightBlock(at, posteriors.copies, weights[at : at + step]) for at in range(0, len(weights), step))
    regions = pl.DataFrame({"REGION": posteriors.names}, schema={"REGION": pl.String})
    return scan_blocks(regions, blocks, weights[0].size * step, outcomes, method or CnvMethod(), runtime or Runtime())


def scan_blocks(
    regions: pl.DataFrame,
    blocks: Iterable[WeightBlock],
    block_weights: int,
    outcomes: Mapping[str, Outcomes],
    method: CnvMethod,
    runtime: Runtime,
) -> RegionResults:
    parts = runtime.map(
        partial(_test_weights, outcomes, method),
        blocks,
        label="Testing regions",
        total=regions.height,
        unit_memory=_BYTES_PER_WEIGHT * block_weights,
        durable=True,
    )
    return RegionResults(*_finish(regions, list(parts), outcomes))


def associate_signals(
    signals: RegionSignals,
    traits: Sequence[Trait],
    *,
    covariates: Sequence[Covariate] = (),
    method: CnvMethod | None = None,
    with_classes: bool = True,
    runtime: Runtime | None = None,
) -> RegionResults:
    """Fit a mixture to each region's signals, and test it. `with_classes` keeps every sample's probabilities."""
    method, runtime, samples = method or CnvMethod(), runtime or Runtime(), signals.samples
    regions = pl.DataFrame({"REGION": signals.names}, schema={"REGION": pl.String})
    if len(method.zero_thresholds) not in (0, 1, regions.height):
        raise InputError(
            f"--zero-threshold has {len(method.zero_thresholds)} values for the {regions.height:,} regions "
            f"{', '.join(signals.names[:10])}. Give one for all or one each, and choose regions with --region-name."
        )
    if signals.batches:
        lacking = np.isnan(signals.batches.values)
        log_dropped(int(lacking.sum()), "sample", f"no value for {signals.batches.name}", samples.labels(lacking))
    outcomes = {trait.name: prepare_outcomes(samples, trait, covariates) for trait in traits}
    zeros, step = np.broadcast_to(method.zero_thresholds or -np.inf, regions.height), block_size(len(samples))
    parts = runtime.map(
        partial(_test_signals, outcomes, method, signals.batches, with_classes),
        (_SignalBlock(at, signals.values[at : at + step], zeros[at : at + step]) for at in range(0, len(zeros), step)),
        label="Testing regions",
        total=regions.height,
        unit_memory=_BYTES_PER_WEIGHT * step * len(samples) * (1 + (method.classes or method.max_classes)),
        durable=True,
    )
    tested, mixtures, weights = zip(*parts, strict=True)
    described = pl.concat(mixtures)
    return RegionResults(
        *_finish(regions, tested, outcomes),
        mixtures=regions[described["INDEX"]].hstack(described.drop("INDEX")),
        classes=class_table(signals, weights) if with_classes else None,
    )


def _finish(
    regions: pl.DataFrame, parts: Sequence[_ByTrait], names: Iterable[str]
) -> tuple[dict[str, pl.DataFrame], dict[str, pl.DataFrame]]:
    tables = {name: finish_tables(regions, [tested for part in parts for tested in part[name]]) for name in names}
    return {name: both.tests for name, both in tables.items()}, {name: both.effects for name, both in tables.items()}


def _test_signals(
    outcomes: Mapping[str, Outcomes], method: CnvMethod, batches: Covariate | None, keep: bool, block: _SignalBlock
) -> tuple[_ByTrait, pl.DataFrame, Floats | None]:
    values = np.where(np.isnan(batches.values), np.nan, block.values) if batches else block.values
    classified = classify(values, block.zero_thresholds, batches, method)
    weights = WeightBlock(block.start, np.arange(classified.weights.shape[1]), classified.weights)
    mixtures = classified.mixtures.with_columns(pl.col("INDEX") + block.start)
    return _test_weights(outcomes, method, weights, values), mixtures, classified.weights if keep else None


def _test_weights(
    outcomes: Mapping[str, Outcomes], method: CnvMethod, block: WeightBlock, signals: Array | None = None
) -> _ByTrait:
    results: _ByTrait = {name: [] for name in outcomes}
    for test, copies, weights in _views(block, signals, method):
        # Classes that nobody in the block has would only cost time.
        used = np.asarray(weights.any(axis=(0, 2)))
        used[0] |= not used.any()
        for name, kinds in outcomes.items():
            outcome = kinds[block.inheritance]
            # With no weight on anybody, every region says that it has too few samples.
            own = weights[:, used] * (outcome is not None)
            outcome = outcome or kinds[Inheritance.AUTOSOMAL]
            assert outcome
            own = own if outcome.samples.all() else own.compress(outcome.samples, axis=2)
            for tested in fit_regions(test, copies[used], own, outcome, method):
                results[name].append(Tested(*(table.with_columns(pl.col("INDEX") + block.start) for table in tested)))
    return results


def _views(block: WeightBlock, signals: Array | None, method: CnvMethod) -> Iterator[tuple[str, Array, Array]]:
    """Each test's classes and weights. A comparator is the same model, certain of each sample's class."""
    sums = block.weights.sum(axis=1, keepdims=True, dtype=np.float64)
    if method.wants(LATENT):
        yield LATENT, block.copies, block.weights / np.where(sums > 0, sums, 1.0)
    if method.wants(MOST_PROBABLE):
        best = block.weights.argmax(axis=1)[:, None] == np.arange(len(block.copies))[:, None]
        yield MOST_PROBABLE, block.copies, best & (sums > 0)
    if method.wants(THRESHOLD) and method.thresholds and signals is not None:
        classes = np.arange(len(method.thresholds) + 1)
        yield (
            THRESHOLD,
            classes,
            (np.searchsorted(method.thresholds, signals)[:, None] == classes[:, None]) & (sums > 0),
        )

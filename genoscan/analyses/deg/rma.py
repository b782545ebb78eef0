"""RMA (Irizarry et al. 2003), as R's affy computes it: background, quantile normalisation and median polish."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from genoscan.analyses.deg.probe_sets import ArrayUnit, ProbeSets, group_probes
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.probes import ProbeTable
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.runtime.executor import Runtime

_GRID = 16_384
# Below the first, the normal tail underflows; above the second, truncation changes nothing.
_LOWEST_SCORE, _PLAIN_SCORE = -37.0, 8.0
_POLISH_ROUNDS = 10
_POLISH_TOLERANCE = 0.01
_BATCH_VALUES = 1 << 16


@dataclass(frozen=True)
class _Batch:
    """Sets that have the same number of probes."""

    sets: Integers

    @property
    def size(self) -> int:
        return len(self.sets)


def summarise_rma(table: ProbeTable, *, runtime: Runtime | None = None) -> ExpressionMatrix:
    """Log2 expression from the perfect-match probes. RMA gives no variances."""
    runtime = runtime or Runtime()
    sets, count = group_probes(table), len(table.arrays)
    # Twice each probe's rank, from 0, so that the mean rank of ties is whole.
    ranks = np.empty((count, len(sets.probes)), np.int32)
    total = np.zeros(len(sets.probes))
    ranked = runtime.map(
        partial(_rank_array, table, sets),
        map(ArrayUnit, range(count)),
        label="Normalising",
        total=count,
        unit_memory=120 * len(total),
    )
    for row, (doubled, corrected) in zip(ranks, ranked, strict=True):
        row[:] = doubled
        total += corrected
    halves = np.arange(2 * len(total) - 1)
    levels = np.log2((total[halves // 2] + total[(halves + 1) // 2]) / (2 * count))
    batches = list(_batches(sets, count))
    polished = runtime.map(
        partial(_polish_batch, sets, ranks, levels),
        batches,
        label="Summarising",
        total=len(sets.ids),
        unit_memory=48 * max(_BATCH_VALUES, count * int(sets.sizes.max())),
    )
    values = np.empty((len(sets.ids), count))
    for batch, part in zip(batches, polished, strict=True):
        values[batch.sets] = part
    return ExpressionMatrix(ids=sets.ids, samples=tuple(table.arrays), values=values)


def _rank_array(table: ProbeTable, sets: ProbeSets, unit: ArrayUnit) -> tuple[Array, Floats]:
    """Doubled ranks, and the corrected intensities in order. The correction keeps the order, and the ties."""
    values = table.values[unit.number].take(sets.probes)
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    distinct = distinct.astype(float)
    rate, mean, deviation = _background(np.repeat(distinct, counts), table.arrays[unit.number])
    # The mean of an exponential signal, given its sum with normal noise.
    scores = (distinct - mean) / deviation - rate * deviation
    corrected = deviation * _truncated_means(scores)
    return (2 * np.cumsum(counts) - counts - 1).astype(np.int32)[which], np.repeat(corrected, counts)


def _truncated_means(scores: Floats) -> Floats:
    """The means of unit normals about `scores`, given that they are positive. Importing scipy would take longer."""
    means = np.maximum(scores, _LOWEST_SCORE)
    near = means[means < _PLAIN_SCORE]
    tails = np.fromiter(map(math.erfc, (-near / np.sqrt(2)).tolist()), float, len(near))
    means[means < _PLAIN_SCORE] += np.sqrt(2 / np.pi) * np.exp(-(near**2) / 2) / tails
    return means


def _background(ordered: Floats, name: str) -> tuple[float, float, float]:
    """The signal's rate, and the noise's mean and standard deviation."""

    def enough(values: Floats) -> Floats:
        if len(values) < 2 or values[0] == values[-1]:
            raise InputError(f"{name} has too few dim probes to show its background. Give all of its raw intensities.")
        return values

    mean = _mode(enough(ordered[ordered < _mode(ordered)]))
    below, above = enough(ordered[ordered < mean] - mean), enough(ordered[ordered > mean] - mean)
    return 1 / _mode(above), mean, float(np.sqrt(2 * (below @ below) / (len(below) - 1)))


def _mode(ordered: Floats) -> float:
    """The peak of an Epanechnikov density. Its grids are preprocessCore's, as the estimates depend on them."""
    count, deviation = len(ordered), ordered.std(ddof=1)
    first, third = np.interp(np.array([0.25, 0.75]) * (count - 1), np.arange(count), ordered)
    bandwidth = 0.9 * (min(deviation, (third - first) / 1.34) or deviation) * count**-0.2
    low, high = ordered[0] - 7 * bandwidth, ordered[-1] + 7 * bandwidth
    places = (ordered - low) * ((_GRID - 1) / (high - low))
    bins = np.minimum(places.astype(np.intp), _GRID - 2)
    upper = np.bincount(bins, places - bins, _GRID)
    mass = np.bincount(bins, minlength=_GRID) - upper + np.roll(upper, 1)
    step = 2 * (high - low) / (2 * _GRID - 1) / (bandwidth * np.sqrt(5))
    kernel = 1 - (np.arange(-int(1 / step), int(1 / step) + 1) * step) ** 2
    points = np.linspace(low + 4 * bandwidth, high - 4 * bandwidth, _GRID)
    density = np.interp(points, np.linspace(low, high, _GRID), np.convolve(mass, kernel, "same"))
    return float(points[density.argmax()])


def _batches(sets: ProbeSets, arrays: int) -> Iterator[_Batch]:
    for size in np.unique(sets.sizes):
        alike, step = np.flatnonzero(sets.sizes == size), max(1, _BATCH_VALUES // (size * arrays))
        yield from (_Batch(alike[start : start + step]) for start in range(0, len(alike), step))


def _polish_batch(sets: ProbeSets, ranks: Array, levels: Floats, batch: _Batch) -> Floats:
    probes = sets.starts[batch.sets, None] + np.arange(sets.sizes[batch.sets[0]])
    return median_polish(levels.take(ranks.take(probes, axis=1).transpose(1, 2, 0)))


def median_polish(values: Floats) -> Floats:
    """Each array's level, from (sets, probes, arrays). Probes are swept first, and each set stops on its own."""
    count, probes, arrays = values.shape
    probe_effects, array_effects = np.zeros((count, probes)), np.zeros((count, arrays))
    active, before, residuals = np.arange(count), np.zeros(count), values.copy()
    for _ in range(_POLISH_ROUNDS):
        by_probe = _medians(residuals)
        residuals -= by_probe[:, :, None]
        by_array = _medians(residuals.transpose(0, 2, 1))
        residuals -= by_array[:, None, :]
        probe_effects[active] += by_probe
        array_effects[active] += by_array
        after = np.abs(residuals).sum(axis=(1, 2))
        moving = (after > 0) & (np.abs(after - before) >= _POLISH_TOLERANCE * after)
        active, before, residuals = active[moving], after[moving], residuals[moving]
        if not len(active):
            break
    return array_effects + _medians(probe_effects)[:, None]


def _medians(values: Floats) -> Floats:
    """Along the last axis. On short rows numpy's vectorised sort is several times faster than its median."""
    ordered, count = values.copy(order="C"), values.shape[-1]
    ordered.sort()
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2

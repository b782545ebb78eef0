"""From a block of regions' signals to class probabilities, and a description of the mixtures behind them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from genoscan.analyses.cnv.association.batches import fit_batches
from genoscan.analyses.cnv.association.class_search import search_classes
from genoscan.analyses.cnv.association.method import CnvMethod
from genoscan.data.traits import Covariate
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.stats.mixture import Mixtures

_MOST_CELLS, _LEAST_EXPECTED = 20, 5
_MIXTURE_SCHEMA = pl.Schema(
    {"INDEX": pl.Int64(), "BATCH": pl.String(), "CN": pl.Int64()}
    | dict.fromkeys(["N", "PROPORTION", "MEAN", "SD", "BIC", "GOF_STAT"], pl.Float64())
    | {"GOF_DF": pl.Int64(), "GOF_P": pl.Float64()}
)


@dataclass(frozen=True)
class Classified:
    """Class 0 of `weights` (regions, classes, samples) is at or below the zero threshold. The normals follow."""

    weights: Floats
    mixtures: pl.DataFrame


def classify(values: Array, zero_thresholds: Floats, batches: Covariate | None, method: CnvMethod) -> Classified:
    values = values.astype(np.float64)
    # Signals that stop at 0 pile up there. A normal fitted to the pile would distort the choice of the others.
    is_floored = ((values == 0).sum(axis=1) > 1) & ~(values < 0).any(axis=1)
    zero = values <= np.where(np.isinf(zero_thresholds) & is_floored, 0.0, zero_thresholds)[:, None]
    above = np.where(zero, np.nan, values)
    numbers = np.nan_to_num(batches.values, nan=-1).astype(np.int64) if batches else np.zeros(values.shape[1], np.int64)
    untied = above.copy()
    distinct = np.array([_untie(row, numbers, method.max_classes) for row in untied])
    most = np.clip(
        np.full(len(values), method.classes or method.max_classes) - zero.any(axis=1), 1, np.maximum(distinct, 1)
    )
    fewest = most if method.classes else np.ones_like(most)
    labels: tuple[str | None, ...] = (batches and batches.levels) or (None,)
    common = None if batches else search_classes(untied, fewest, most)
    weights, rows = np.zeros((len(values), 1 + most.max(), values.shape[1])), []
    weights[:, 0] = zero
    for region, signals in enumerate(untied):
        fitted = common or fit_batches(signals, numbers, len(labels), fewest[[region]], most[[region]])
        for batch, label in enumerate(labels):
            mixture = _present(fitted, region if common else batch)
            members, zeros = (numbers == batch) & ~np.isnan(signals), values[region, zero[region] & (numbers == batch)]
            classes = []
            if len(zeros):
                classes.append(
                    (0, float(len(zeros)), len(zeros) / (len(zeros) + members.sum()), zeros.mean(), zeros.std())
                )
            quality: tuple[float | None, ...] = (None,) * 4
            if members.any():
                posteriors = mixture.posteriors(above[region, members][None])[0]
                weights[region, 1 : 1 + len(posteriors)][:, members] = posteriors
                shares = mixture.proportions[0] * members.sum() / (len(zeros) + members.sum())
                parts = (posteriors.sum(axis=1), shares, mixture.means[0], np.sqrt(mixture.variances[0]))
                classes += zip(range(1, len(posteriors) + 1), *parts, strict=True)
                quality = _quality(signals[members], mixture, has_own_proportions=len(labels) == 1)
            rows += [(region, label, *described, *quality) for described in classes]
    used = 1 + np.flatnonzero(weights.any(axis=(0, 2))).max(initial=0)
    return Classified(weights[:, :used], pl.DataFrame(rows, schema=_MIXTURE_SCHEMA, orient="row"))


def _untie(values: Floats, batches: Integers, max_classes: int) -> int:
    """Spread rounded values evenly over their intervals, lest a class be fitted to one. Returns how many differed.

    So few values that each could be a class are left alone.
    """
    present = ~np.isnan(values)
    levels = np.unique(values[present])
    if max_classes < len(levels) < present.sum():
        for batch in range(batches.max() + 1):
            members = np.flatnonzero(present & (batches == batch))
            order = members[values[members].argsort()]
            first = np.flatnonzero(np.diff(values[order], prepend=-np.inf))
            sizes = np.diff(first, append=len(order))
            places = (np.arange(len(order)) - first.repeat(sizes) + 0.5) / sizes.repeat(sizes)
            values[order] += (places - 0.5) * np.diff(levels).min()
    return len(levels)


def _present(mixtures: Mixtures, row: int) -> Mixtures:
    kept = mixtures.proportions[row] > 0
    return Mixtures(*(part[row, kept][None] for part in (mixtures.proportions, mixtures.means, mixtures.variances)))


def _quality(values: Floats, mixture: Mixtures, *, has_own_proportions: bool) -> tuple[float | None, ...]:
    """BIC, and Pearson's chi-square on cells of equal probability, with its degrees of freedom and p-value."""
    classes = mixture.means.shape[1]
    parameters = 3 * classes - 1 if has_own_proportions else 2 * classes
    logs = mixture.log_densities(values[None])[0]
    top = logs.max(axis=0)
    bic = parameters * np.log(len(values)) - 2 * (top + np.log(np.exp(logs - top).sum(axis=0))).sum()
    cells = min(len(values) // _LEAST_EXPECTED, _MOST_CELLS + parameters)
    if (freedom := cells - 1 - parameters) < 1:
        return bic, None, None, None
    levels = mixture.proportions[0] @ special.ndtr((values - mixture.means.T) / np.sqrt(mixture.variances.T))
    observed = np.bincount(np.minimum(levels * cells, cells - 1).astype(np.intp), minlength=cells)
    statistic = observed.var() * cells / observed.mean()
    return bic, statistic, freedom, special.chdtrc(freedom, statistic)

"""PDNN expression and its measurement variance (Zhang et al. 2003; Wen 2012, chapter 4).

On each array, intensity = N(set) * f + N* * f* + background, where f and f* are the probe's two affinities.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from genoscan.analyses.deg.pdnn_training import train_energies
from genoscan.analyses.deg.probe_sets import ArrayUnit, ProbeSets, group_probes
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.probes import PdnnParameters, ProbeTable
from genoscan.errors import InputError
from genoscan.methods.binding import affinity, base_codes, energies, pair_codes
from genoscan.runtime.arrays import Floats
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import log

# Scanners report whole counts, so anything less is noise about zero.
_LEAST_INTENSITY = 1.0
# No probe is expected to be dimmer, and so more precise, than this quantile of its array.
_DIMMEST = 0.01
_HUBER_LIMIT = 1.345
_MAD_TO_SD = 1.4826
_REWEIGHTINGS = 2
# How many probes' worth of the array's noise level is mixed into each set's own.
_POOLED_PROBES = 4


@dataclass(frozen=True)
class PdnnSummary:
    expression: ExpressionMatrix
    parameters: PdnnParameters


@dataclass(frozen=True)
class Fit:
    """Each set's concentration, its precision for a unit of noise, and each probe's fitted intensity."""

    amounts: Floats
    precisions: Floats
    fitted: Floats


@dataclass(frozen=True)
class Regression:
    """The design that all arrays share."""

    sets: ProbeSets
    specific: Floats
    nonspecific: Floats

    def fit(self, observed: Floats, weights: Floats) -> Fit:
        """Weighted least squares. Sets share only N* and the background, so those come from a Schur complement."""
        weighted = weights * self.specific
        precisions = self.sets.sums(weighted * self.specific)
        columns = (self.nonspecific, observed)
        crossed = np.array([self.sets.sums(weighted), *(self.sets.sums(weighted * column) for column in columns)])
        stray = weights * self.nonspecific
        shared = np.array([[row.sum(), *(row @ column for column in columns)] for row in (weights, stray)])
        shared -= (crossed[:2] / precisions) @ crossed.T
        levels = np.linalg.lstsq(shared[:, :2], shared[:, 2], rcond=1e-13)[0]
        amounts = (crossed[2] - levels @ crossed[:2]) / precisions
        fitted = self.sets.spread(amounts) * self.specific + levels[1] * self.nonspecific + levels[0]
        return Fit(amounts, precisions, fitted)


def summarise_pdnn(
    table: ProbeTable, *, parameters: PdnnParameters | None = None, runtime: Runtime | None = None
) -> PdnnSummary:
    """Log2 expression with variances, from perfect-match probes with a SEQUENCE. Without `parameters`, trains them."""
    runtime = runtime or Runtime()
    sets, count = group_probes(table), len(table.arrays)
    if count < 2 or len(sets.probes) < 2 * len(sets.ids):
        raise InputError("PDNN needs two arrays, and probe sets of several probes. Use RMA instead.")
    pairs = pair_codes(base_codes(table.probes["SEQUENCE"].gather(sets.probes)))
    typical = np.exp(sum(np.log(_intensities(table, sets, number)) for number in range(count)) / count)
    with threadpool_limits(1):
        parameters = parameters or train_energies(sets, pairs, typical)
        both = runtime.in_threads(partial(energies, pairs=pairs), (parameters.specific, parameters.nonspecific), 0)
        regression = Regression(sets, *map(affinity, both))
        factors, knees = _calibrate(regression, typical)
    fits = runtime.map(
        partial(_fit_array, table, regression, factors),
        map(ArrayUnit, range(count)),
        label="Summarising",
        total=count,
        unit_memory=100 * len(typical),
    )
    amounts, variances = np.empty((2, len(sets.ids), count))
    for number, fit in enumerate(fits):
        amounts[:, number], variances[:, number] = fit
    log.info("%.1f%% of PDNN's concentrations are not above 0.", 100 * np.mean(amounts <= 0))
    # Each array helped to set the probes' factors, which hides that share of its noise.
    values, variances = _on_log_scale(amounts, variances * count / (count - 1), knees[:, None])
    matrix = ExpressionMatrix(ids=sets.ids, samples=tuple(table.arrays), values=values, variances=variances)
    return PdnnSummary(matrix, parameters)


def _intensities(table: ProbeTable, sets: ProbeSets, number: int) -> Floats:
    return np.asarray(np.maximum(table.values[number].take(sets.probes), _LEAST_INTENSITY), float)


def _quantile(values: Floats, share: float) -> float:
    """numpy's vectorised selection finds one rank only, so its own quantile is much slower."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def _calibrate(regression: Regression, typical: Floats) -> tuple[Floats, Floats]:
    """The factor that puts each probe of the typical array on the model, and each set's knee.

    The knee is the concentration at which the set's specific signal equals the rest of its signal.
    Sequence predicts a probe's intensity only to about a third, and it errs alike on every array. Left in, that error
    would pass for noise, and hide the probes that really misbehave on one array.
    """
    sets, dimmest = regression.sets, _quantile(typical, _DIMMEST)
    fitted = np.maximum(regression.fit(typical, typical**-2).fitted, dimmest)
    fit = regression.fit(typical, 1 / (typical * fitted))
    fitted = np.maximum(fit.fitted, dimmest)
    log.info("PDNN fits a typical probe to within %.0f%%.", 100 * _quantile(np.abs(fitted / typical - 1), 0.5))
    floor = np.maximum(fit.fitted - sets.spread(fit.amounts) * regression.specific, dimmest)
    return fitted / typical, sets.sums(floor) / sets.sums(regression.specific)


def _fit_array(table: ProbeTable, regression: Regression, factors: Floats, unit: ArrayUnit) -> tuple[Floats, Floats]:
    """Concentrations and their variances. Noise grows with intensity, and Huber's weights restrain stray probes."""
    sets = regression.sets
    observed = _intensities(table, sets, unit.number) * factors
    dimmest = _quantile(observed, _DIMMEST)
    weights = np.maximum(observed, dimmest) ** -2
    fit = regression.fit(observed, weights)
    for _ in range(_REWEIGHTINGS):
        expected = np.maximum(fit.fitted, dimmest)
        misses = np.abs(observed - fit.fitted) / expected
        limit = _HUBER_LIMIT * _MAD_TO_SD * _quantile(misses, 0.5) + 1e-9
        weights = limit / (np.maximum(misses, limit) * expected**2)
        fit = regression.fit(observed, weights)
    squares = sets.sums(weights * (observed - fit.fitted) ** 2)
    pooled = squares.sum() / (len(observed) - len(squares))
    noise = (squares + _POOLED_PROBES * pooled) / (sets.sizes - 1 + _POOLED_PROBES)
    return fit.amounts, noise / fit.precisions


def _on_log_scale(amounts: Floats, variances: Floats, knees: Floats) -> tuple[Floats, Floats]:
    """Scale the arrays to one another by the brighter half of the sets, and take a generalised logarithm.

    That is log2 N well above the knee, and stays finite at and below 0, where the variance is largest.
    """
    signals = np.log((amounts / knees)[amounts.min(axis=1) > 0])
    if not len(signals):
        raise InputError("No probe set has a signal above the background on every array. Are these the chip's probes?")
    levels = signals.mean(axis=1)
    scales = np.exp(np.median((signals - levels[:, None])[levels >= np.median(levels)], axis=0))
    amounts, variances = amounts / scales, variances / scales**2
    values = np.log2(knees) + np.arcsinh(amounts / (2 * knees)) / np.log(2)
    return values, variances / ((np.maximum(amounts, 0) ** 2 + 4 * knees**2) * np.log(2) ** 2)

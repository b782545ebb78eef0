"""Training PDNN's energies on a study's typical array."""

from functools import partial

import numpy as np

from genoscan.analyses.deg.probe_sets import ProbeSets
from genoscan.data.probes import Energy, PdnnParameters
from genoscan.methods.binding import affinity, energies, energy_slopes, starting_energy, train
from genoscan.runtime.arrays import Array, Floats

# A hundred for each parameter.
_TRAINING_PROBES = 8_000
# The usual misfit of a probe's log intensity.
_MISFIT = 0.35
_ENERGY_LEVEL, _ENERGY_SD, _LOG_LEVEL_SD = 5.0, 0.5, 3.0
# The non-specific concentration and the background, for intensities with a median of 1.
_STARTING_LEVELS = (50.0, 0.5)


def train_energies(sets: ProbeSets, pairs: Array, intensities: Floats) -> PdnnParameters:
    """Least squares on the log intensities of evenly spaced sets. `pairs` and `intensities` follow the sets' probes."""
    stride = max(1, len(intensities) // _TRAINING_PROBES)
    chosen = np.arange(0, len(sets.ids), stride)
    places = np.flatnonzero(sets.spread(np.arange(len(sets.ids)) % stride == 0))
    model = partial(_profiled, sets.subset(chosen), pairs[places], intensities[places] / np.median(intensities))
    guess = np.tile(starting_energy(_ENERGY_LEVEL).parameters, 2)
    prior_sd = np.r_[np.full(len(guess), _ENERGY_SD), _LOG_LEVEL_SD, _LOG_LEVEL_SD]
    return _energies_in(train(model, np.r_[guess, np.log(_STARTING_LEVELS)], prior_sd, tolerance=1e-3))


def _energies_in(parameters: Floats) -> PdnnParameters:
    return PdnnParameters(*map(Energy.from_parameters, np.split(parameters[:-2], 2)))


def _profiled(sets: ProbeSets, pairs: Array, observed: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    """Residuals and slopes, with each set's concentration at its best value for these parameters."""
    trial = _energies_in(parameters)
    specific, other = (affinity(energies(energy, pairs)) for energy in (trial.specific, trial.nonspecific))
    nonspecific, background = np.exp(np.clip(parameters[-2:], -30, 30))
    floor, fitted = nonspecific * other + background, observed
    for _ in range(3):
        weighted = specific / (fitted * observed)
        amounts = sets.spread(np.maximum(sets.sums(weighted * (observed - floor)) / sets.sums(weighted * specific), 0))
        fitted = amounts * specific + floor
    signal, stray = amounts * specific / fitted, nonspecific * other / fitted
    slopes = np.column_stack(
        [
            energy_slopes(trial.specific, pairs) * (signal * (specific - 1))[:, None],
            energy_slopes(trial.nonspecific, pairs) * (stray * (other - 1))[:, None],
            stray,
            background / fitted,
        ]
    )
    # A concentration follows the parameters, and takes up whatever change looks like its own.
    signal /= sets.spread(np.sqrt(sets.sums(signal**2)) + 1e-300)
    slopes -= signal[:, None] * sets.spread(sets.sums(signal[:, None] * slopes, axis=0), axis=0)
    return np.log(observed / fitted) / _MISFIT, slopes / _MISFIT

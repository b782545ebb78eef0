import numpy as np
import polars as pl

from genoscan.data.probes import Energy
from genoscan.methods.binding import affinity, base_codes, energies, energy_slopes, pair_codes, starting_energy, train

RANDOM = np.random.default_rng(3)
SEQUENCES = ["".join(bases) for bases in RANDOM.choice(list("ACGT"), (5000, 25))]
PAIRS = pair_codes(base_codes(pl.Series(SEQUENCES)))
ENERGY = Energy(RANDOM.normal(0.1, 0.2, 17), RANDOM.uniform(0.5, 1.5, 24))


def test_energies_equal_the_plain_sum():
    stack = dict(zip([a + b for a in "ACGT" for b in "ACGT"], ENERGY.stacks, strict=False))
    plain = [sum(weight * stack[text[n : n + 2]] for n, weight in enumerate(ENERGY.weights)) for text in SEQUENCES]
    np.testing.assert_allclose(energies(ENERGY, PAIRS), plain, atol=1e-12)


def test_slopes_equal_differences_with_a_penalty():
    pairs = PAIRS[:20].copy()
    pairs[::2, 11:13] = 16
    moved = [energies(Energy.from_parameters(ENERGY.parameters + step), pairs) for step in np.eye(41)]
    np.testing.assert_allclose(energy_slopes(ENERGY, pairs).T, moved - energies(ENERGY, pairs), atol=1e-12)


def test_training_recovers_affinities():
    true = affinity(energies(ENERGY, PAIRS))
    observed = true + np.random.default_rng(4).normal(0, 0.02, len(true))

    def model(parameters):
        energy = Energy.from_parameters(parameters)
        fitted = affinity(energies(energy, PAIRS))
        return (observed - fitted) / 0.02, energy_slopes(energy, PAIRS) * (-fitted * (1 - fitted) / 0.02)[:, None]

    trained = Energy.from_parameters(train(model, starting_energy(2).parameters, 1.0))
    assert np.std(affinity(energies(trained, PAIRS)) - true) < 0.004

"""The latent-class test's size and bias on the designs of González et al. (2009), and its size on harder ones."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from genoscan.data.traits import Covariate, Trait
from tests.analyses.test_cnv_assoc import from_signals, from_weights

SPREADS = ((0.15, 0.15), (0.15, 0.2), (0.2, 0.2))
METHODS = ("latent", "most-probable", "threshold")


def study(seed, replicates, size, shares, odds_ratio, spreads, **method):
    """Half are cases. The classes' signals centre on 1, 1.5 and 2."""
    random, cases = np.random.default_rng(seed), np.arange(size) < size // 2
    odds = np.array(shares)[:, None] * odds_ratio ** (np.arange(len(shares))[:, None] * cases)
    copies = (random.random((replicates, 1, size)) > (odds / odds.sum(axis=0)).cumsum(axis=0)).sum(axis=1)
    signals = 1 + copies / 2 + np.array(spreads)[copies] * random.normal(size=copies.shape)
    return from_signals(signals, Trait("y", cases, True), classes=len(shares), **method)


def rate(tests, level, column="P"):
    return np.mean(tests[column].to_numpy() < level)


def check_size(label, tests, *, lowest):
    for (name,), rows in tests.group_by("TEST", maintain_order=True):
        rates = [f"{rate(rows, level):.4f} ({rate(rows, level, 'P_NOMINAL'):.4f})" for level in (0.05, 0.001)]
        print(f"{label}, {name}, {rows.height} replicates: P (P_NOMINAL) at 0.05 {rates[0]}, at 0.001 {rates[1]}")
        assert rate(rows, 0.05) >= lowest
        for level in (0.05, 0.001):
            assert rate(rows, level) <= level + 3.3 * np.sqrt(level / rows.height)


@pytest.mark.parametrize("size", [50, 300])
def test_size_with_two_classes(size):
    designs = enumerate(product(((0.8, 0.2), (0.5, 0.5)), SPREADS))
    method = {"tests": ("latent",), "models": ("trend",)}
    tests = [study(seed, 1000, size, shares, 1, spreads, **method).tests["y"] for seed, (shares, spreads) in designs]
    check_size(f"{size} people", pl.concat(tests), lowest=0.035 if size == 50 else 0.042)


def test_size_with_three_classes():
    check_size(
        "600 people", study(1, 3000, 600, (0.5, 0.4, 0.1), 1, [0.15] * 3, tests=("latent",)).tests["y"], lowest=0.037
    )


@pytest.mark.parametrize("size", [50, 300])
def test_bias_is_less_than_the_comparators(size):
    """Of the median log odds ratio, since small studies give infinite ones."""
    biases, method = [], {"models": ("trend",), "thresholds": (1.33,)}
    for seed, (shares, ratio, spreads) in enumerate(product(((0.8, 0.2), (0.5, 0.5)), (1.3, 2), SPREADS)):
        effects = study(seed, 1000, size, shares, ratio, spreads, **method).effects["y"]
        limits = pl.col("NOTE").replace_strict(
            {"the odds ratio is infinite": 99.0, "the odds ratio is 0": -99.0}, default=None
        )
        estimates = effects.with_columns(pl.col("BETA").fill_nan(limits))
        biases.append([estimates.filter(TEST=f"{name}-trend")["BETA"].median() - np.log(ratio) for name in METHODS])
        print(size, shares, ratio, spreads, np.round(biases[-1], 3))
    sizes = np.abs(biases)
    print(f"{size} people: mean absolute bias", dict(zip(METHODS, sizes.mean(axis=0).round(3).tolist(), strict=True)))
    assert sizes[:, 0].mean() < 0.7 * sizes[:, 1:].mean(axis=0).min()
    if size == 300:
        assert (sizes[:, 0] < sizes[:, 1:].min(axis=1)).all()


@pytest.mark.parametrize("trait", ["balanced", "5% cases", "normal", "log-normal"])
@pytest.mark.parametrize("doubt", [0.0, 0.3])
def test_size_with_rare_classes(trait, doubt):
    random, replicates, size = np.random.default_rng(2), 6000, 400
    age, noise = random.normal(size=(2, size))
    values = {
        "balanced": age + 2 * noise > 0,
        "5% cases": age + 2 * noise > 3.7,
        "normal": noise,
        "log-normal": np.exp(noise),
    }
    carried = random.random((replicates, 2, size)) < random.uniform(0.002, 0.025, (replicates, 2, 1))
    carried[:, 1] &= ~carried[:, 0]
    loss, gain = (carried * (1 - doubt * random.random(carried.shape))).transpose(1, 0, 2)
    weights, outcome = np.stack([loss, 1 - loss - gain, gain], axis=1), values[trait]
    tests = from_weights(
        weights, Trait("y", outcome, outcome.dtype == bool), [Covariate("age", age)], tests=("latent",)
    )
    check_size(f"Rare classes, {trait}, doubt {doubt}", tests.tests["y"], lowest=0.01)


def test_size_when_cases_and_controls_are_on_different_plates():
    random, plates = np.random.default_rng(3), np.arange(400) // 100
    copies = random.choice([1, 2, 3], (400, 400), p=[0.3, 0.6, 0.1])
    gains, shifts = random.normal([[[1]], [[0]]], [[[0.1]], [[0.3]]], (2, 400, 4))[:, :, plates]
    signals, trait = (copies + random.normal(0, 0.2, copies.shape)) * gains + shifts, Trait("y", plates > 1, True)
    print(f"Without batches: {rate(from_signals(signals, trait, tests=('latent',)).tests['y'], 0.05):.3f} at 0.05")
    check_size("With batches", from_signals(signals, trait, plates, tests=("latent",)).tests["y"], lowest=0.01)

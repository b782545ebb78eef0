"""Permutation tests: replicates as work units, the traits that they draw under the null, and the p-value.

A replicate's random numbers depend only on the seed and its own number, so no result depends on how the
replicates are shared among threads or jobs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from genoscan.runtime.arrays import Floats, Integers
from genoscan.stats.basis import Basis
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.multinomial import class_probabilities

# Discrete traits give exact ties, which rounding must not break in the observed statistic's favour.
_TIE = 1e-9
# An adaptive test stops once this many replicates reach the observed statistic. P's relative error is 1 / its root.
ENOUGH_REACHED = 20


@dataclass(frozen=True)
class Replicates:
    """A work unit: the replicates numbered from `start` up to `stop`."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def generators(self, seed: int, stream: int = 0) -> list[np.random.Generator]:
        """One per replicate. Another `stream` gives independent numbers, for another purpose."""
        numbers = range(self.start, self.stop)
        return [np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, number))) for number in numbers]


def replicate_units(count: int, per_unit: int) -> list[Replicates]:
    return [Replicates(start, min(start + per_unit, count)) for start in range(0, count, per_unit)]


class NullTraits:
    """Copies of a trait that keep its relation to the covariates in `basis`, and have no other.

    Without covariates the values are permuted. With them, a quantitative trait is its fitted values plus permuted
    residuals (Freedman and Lane 1983), and a binary one is drawn from the fitted logistic model, so its number of
    cases varies. Either way the caller must adjust each copy as it did the trait. Samples change places only
    within their `strata`; a binary trait with covariates is not permuted, so its strata belong in the `basis`.
    """

    def __init__(
        self, values: Floats, *, binary: bool, seed: int, basis: Basis | None = None, strata: Integers | None = None
    ) -> None:
        self._seed = seed
        self._strata = np.zeros(len(values), np.int64) if strata is None else strata
        self._by_stratum = np.argsort(self._strata, kind="stable")
        self._one_stratum = self._strata.min() == self._strata.max()
        self._risk: Floats | None = None
        self._residuals = values
        if basis is not None and len(basis.vectors) > 1:
            if binary:
                self._risk = LogisticModel(basis, values).risk
            else:
                self._residuals = basis.residuals(values)
        self._fitted = values - self._residuals

    def draw(self, replicates: Replicates) -> Floats:
        """(replicates, samples)"""
        traits = np.empty((replicates.size, len(self._fitted)))
        for trait, generator in zip(traits, replicates.generators(self._seed), strict=True):
            if self._risk is None:
                trait[:] = self._fitted + self._residuals[self._order(generator)]
            else:
                trait[:] = _cases_and_controls(self._risk, generator)
        return traits

    def _order(self, generator: np.random.Generator) -> Integers:
        shuffled = generator.permutation(len(self._strata))
        if self._one_stratum:
            return shuffled
        order = np.empty_like(shuffled)
        order[self._by_stratum] = shuffled[np.argsort(self._strata[shuffled], kind="stable")]
        return order


def _cases_and_controls(risk: Floats, generator: np.random.Generator) -> Floats:
    """The real trait was tested only because it has both, so a draw that lacks either is repeated."""
    while True:
        cases = generator.random(len(risk)) < risk
        if cases.any() and not cases.all():
            return cases.astype(np.float64)


class NullClasses:
    """Copies of each sample's class, such as its joint status for several diseases, numbered from 0.

    Without covariates the classes are permuted. With them they are drawn from one fitted multinomial model. Both
    keep the diseases' relation to one another, which a null for each disease would lose.
    """

    def __init__(self, classes: Integers, *, seed: int, basis: Basis) -> None:
        self._classes, self._seed = classes, seed
        adjusted = len(basis.vectors) > 1
        self._bounds = class_probabilities(basis.vectors, classes).cumsum(axis=0)[:-1] if adjusted else None

    def draw(self, replicates: Replicates) -> Integers:
        """(replicates, samples). With covariates, a class may be absent from a copy."""
        generators = replicates.generators(self._seed)
        if self._bounds is None:
            return np.array([generator.permutation(self._classes) for generator in generators])
        return np.array([(one.random(len(self._classes)) >= self._bounds).sum(axis=0) for one in generators])


def count_at_least(observed: ArrayLike, permuted: Floats, *, tie: float = _TIE) -> Integers:
    """How many of `permuted` reach each observed statistic, to within the relative error `tie`. NaN reaches none."""
    observed = np.asarray(observed, np.float64)
    ranked = np.sort(permuted[~np.isnan(permuted)])
    return np.asarray(len(ranked) - np.searchsorted(ranked, less_a_tie(observed, tie)), np.int64)


def less_a_tie(observed: Floats | float, tie: float) -> Floats:
    """The least statistic that differs from the observed one by rounding alone."""
    return np.asarray(observed * (1 - tie * np.sign(observed)))


def permutation_p(observed: ArrayLike, permuted: Floats, *, tie: float = _TIE) -> Floats:
    """(1 + count) / (B + 1) for each observed statistic, larger being more extreme, against one per replicate.

    With each replicate's largest statistic, this is the family-wise p-value. NaN stays NaN.
    """
    count = count_at_least(observed, permuted, tie=tie)
    return np.where(np.isnan(np.asarray(observed, np.float64)), np.nan, (1 + count) / (len(permuted) + 1))


def adaptive_p(
    observed: float, permuted: Callable[[int], Floats], *, most: int, batch: int, tie: float = _TIE
) -> tuple[float, int]:
    """Besag and Clifford's (1991) sequential p-value, and the number of replicates that it rests on.

    `permuted` gives the statistics of that many further replicates, and is asked for at most `batch` at a time.
    A null data set needs about ENOUGH_REACHED * (1 + log(most / ENOUGH_REACHED)) of them on average.
    """
    done, needed, threshold = 0, ENOUGH_REACHED, less_a_tie(observed, tie)
    while done < most:
        expected = done * needed // (ENOUGH_REACHED - needed + 1)
        size = min(min(expected, 3 * done) + 2 * needed + 8, batch, most - done)
        reached = np.flatnonzero(permuted(size) >= threshold)
        if len(reached) >= needed:
            done += int(reached[needed - 1]) + 1
            return ENOUGH_REACHED / done, done
        done, needed = done + size, needed - len(reached)
    return (1 + ENOUGH_REACHED - needed) / (most + 1), most

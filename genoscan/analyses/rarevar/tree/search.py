"""Scores every predictor within one node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genoscan.analyses.rarevar.carriers import CarrierReader
from genoscan.analyses.rarevar.tree.ladders import Ladders
from genoscan.analyses.rarevar.tree.nodes import NodeTrait, Response
from genoscan.analyses.rarevar.tree.predictors import Covariates, Group, Sets, signs_of
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.executor import Runtime
from genoscan.stats.permutation import permutation_p, replicate_units

_BATCH = 32
_BYTES_PER_CARRIER = 72
# Less spread than this is rounding: the predictor cannot tell the data sets apart.
_NO_SPREAD = 1e-4
# Columns: the chi-square, and its standardised value. Then each replicate's largest standardised value.
_Scores = tuple[Floats, Floats]


@dataclass(frozen=True)
class Candidate:
    """`predictor` is a group of one. `number` is its place among all predictors and directions."""

    number: int
    predictor: Group
    sign: int
    statistic: float
    z: float
    p: float


@dataclass(frozen=True)
class Scores:
    """A value for each predictor and direction, in the groups' order."""

    groups: Sequence[Group]
    statistic: Floats
    z: Floats
    p: Floats

    def candidate(self, number: int) -> Candidate:
        ends = np.cumsum([group.size * len(signs_of(group)) for group in self.groups])
        which = int(np.searchsorted(ends, number, side="right"))
        group, signs = self.groups[which], signs_of(self.groups[which])
        place, side = divmod(number - int(ends[which - 1] if which else 0), len(signs))
        values = (float(column[number]) for column in (self.statistic, self.z, self.p))
        return Candidate(number, group.only(place), signs[side], *values)

    def best(self, count: int) -> list[Candidate]:
        """By z, or by chi-square if nothing was permuted. Of equals, the first listed wins."""
        merit = np.where(np.isnan(self.z), self.statistic, self.z)
        usable = np.flatnonzero((self.statistic > 0) & (merit > -np.inf))
        return [self.candidate(int(number)) for number in usable[np.argsort(-merit[usable], kind="stable")[:count]]]


@dataclass(frozen=True)
class Search:
    groups: Sequence[Group]
    read: CarrierReader
    response: Response
    runtime: Runtime

    def without(self, covariate: str) -> "Search":
        """It is still adjusted for."""
        groups = (
            Covariates([one for one in group.covariates if one.name != covariate])
            if isinstance(group, Covariates)
            else group
            for group in self.groups
        )
        return replace(self, groups=[group for group in groups if group.size])

    def calibrated(self, node: int, inside: Mask, permutations: int, seed: int) -> Scores:
        """Standardises each predictor over the trait and its null copies, and tests the largest."""
        # Genotypes are tested given the covariates. A covariate is tested against plain permutations.
        seeds = np.random.SeedSequence(seed, spawn_key=(node,)).generate_state(2).tolist()
        adjusted = NodeTrait(self.response, inside, seeds[0])
        plain = NodeTrait(self.response.unadjusted(), inside, seeds[1])
        parts = self._map(partial(_calibrate, self.read, adjusted, plain, permutations), node, permutations)
        statistic, z = np.concatenate([own for own, _ in parts]).T
        largest = np.max([null for _, null in parts], axis=0)
        return Scores(self.groups, statistic, z, permutation_p(z, largest))

    def as_published(self, node: int, inside: Mask) -> Scores:
        """Unadjusted, with the variants ranked once, in everyone."""
        plain = self.response.unadjusted()
        task = partial(_observe, self.read, NodeTrait(plain, np.ones_like(inside)), NodeTrait(plain, inside))
        statistic = np.concatenate([own for own, _ in self._map(task, node, 0)])
        return Scores(self.groups, statistic, *np.full((2, len(statistic)), np.nan))

    def _map(self, task: Callable[[Group], _Scores], node: int, permutations: int) -> list[_Scores]:
        memory = 4 * 8 * _BATCH * len(self.response.values) + max(
            _BYTES_PER_CARRIER * group.carriers + 4 * 8 * group.size * (permutations + 1) for group in self.groups
        )
        total = sum(group.size for group in self.groups)
        return list(
            self.runtime.map(task, self.groups, label=f"Node {node}", total=total, unit_memory=memory, durable=True)
        )


def _gains(group: Group, ladders: Ladders, traits: Floats, binary: bool) -> Floats:
    """(traits, predictors and directions)"""
    if (signs := signs_of(group)) == (0,):
        return ladders.best_disjoint_cuts(traits, binary=binary)
    return ladders.best_cuts(traits, signs, binary=binary)[0].reshape(len(traits), -1)


def _calibrate(read: CarrierReader, adjusted: NodeTrait, plain: NodeTrait, permutations: int, group: Group) -> _Scores:
    trait = plain if isinstance(group, Covariates) else adjusted
    ladders = group.load(read).within(trait.inside)
    gains = np.empty((permutations + 1, group.size * len(signs_of(group))))
    gains[:1] = _gains(group, ladders, trait.observed, trait.binary)
    for batch in replicate_units(permutations, _BATCH):
        gains[1 + batch.start : 1 + batch.stop] = _gains(group, ladders, trait.draw(batch), trait.binary)
    observed = gains[0].copy()
    # A cube root is nearly normal. On the raw scale, single variants' long tails would hide large genes.
    np.cbrt(np.maximum(gains, 0, out=gains), out=gains)
    centre, spread = gains.mean(axis=0), gains.std(axis=0)
    gains -= centre
    # A few carriers can make a chi-square almost constant, and its rare departures huge. So its variance is taken to
    # be at least its mean, which for the cube root is this SD.
    gains /= np.maximum(spread, 1 / (3 * np.sqrt(np.maximum(centre, _NO_SPREAD))))
    gains[:, spread < _NO_SPREAD] = -np.inf
    return np.column_stack([observed, gains[0]]), gains[1:].max(axis=1)


def _observe(read: CarrierReader, root: NodeTrait, trait: NodeTrait, group: Group) -> _Scores:
    ladders = group.load(read)
    if isinstance(group, Sets) and ladders.ranked:
        ladders = ladders.fixed_in(ladders.ranking(root.observed[0]))
    return _gains(group, ladders.within(trait.inside), trait.observed, trait.binary)[0], np.empty(0)

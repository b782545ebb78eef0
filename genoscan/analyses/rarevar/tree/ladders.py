"""Every predictor is a ladder: rows of people in some order, which a split cuts after its first k rows.

A gene's rows are its rare variants' carriers. A common variant's are the people with two minor alleles, then one.
A covariate's are its levels, or its quantile bins from the highest down.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from genoscan.analyses.rarevar.carriers import Sparse
from genoscan.kernels import tree_splits
from genoscan.kernels.prefixes import Prefixes, prefix_space
from genoscan.runtime.arrays import Array, Floats, Integers, Mask


@dataclass(frozen=True)
class Ladders:
    """Predictor p has the rows from `bounds[p]` up to `bounds[p + 1]`. A row's label is its variant or lowest value.

    The trait orders the rows of `ranked` ladders. A `mirrored` one is read from its end for the negative direction.
    """

    rows: Sparse
    bounds: Integers
    labels: Array
    ranked: bool = False
    mirrored: bool = False

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def within(self, inside: Mask) -> "Ladders":
        """Numbers the people `inside` afresh."""
        if inside.all():
            return self
        rows = self.rows.where(inside[self.rows.samples])
        place = (np.cumsum(inside) - 1).astype(np.int32)
        return replace(self, rows=replace(rows, samples=place[rows.samples]))

    def ranking(self, trait: Floats) -> Integers:
        """Each predictor's rows, from the highest score down."""
        order = np.empty(len(self.rows), np.int64)
        tree_splits.rank_rows(self._scan(False), trait, trait.mean(), self._space(len(trait)), order)
        return order

    def fixed_in(self, order: Integers) -> "Ladders":
        return Ladders(self.rows.take(order), self.bounds, self.labels[order], mirrored=True)

    def best_cuts(self, traits: Floats, signs: tuple[int, ...], *, binary: bool) -> tuple[Floats, Integers]:
        """Chi-squares (traits, predictors, signs), and the last trait's numbers of rows, 0 where there is no cut."""
        gains, cuts = np.empty((len(traits), len(self), len(signs))), np.empty((len(self), len(signs)), np.int64)
        space = self._space(traits.shape[1])
        tree_splits.best_cuts(self._scan(binary), traits, traits.mean(axis=1), np.array(signs), space, gains, cuts)
        return gains, cuts

    def best_disjoint_cuts(self, traits: Floats, *, binary: bool) -> Floats:
        """Chi-squares (traits, predictors) in either direction, for rows in a fixed order that share nobody."""
        gains, by_person = np.zeros((len(self), len(traits))), np.ascontiguousarray(traits.T)
        tree_splits.best_disjoint_cuts(self._scan(binary), by_person, traits.mean(axis=1), np.empty(len(traits)), gains)
        return gains.T

    @cached_property
    def _longest(self) -> int:
        return int(np.diff(self.bounds).max())

    def _scan(self, binary: bool) -> tree_splits.Scan:
        return tree_splits.Scan(self.rows.starts, self.rows.samples, self.bounds, binary, self.ranked, self.mirrored)

    def _space(self, people: int) -> Prefixes:
        return prefix_space(self._longest, people)

"""The rule by which one predictor splits a node, and its effect in people who had no part in choosing it."""

from dataclasses import dataclass

import numpy as np

from genoscan.analyses.rarevar.tree.ladders import Ladders
from genoscan.analyses.rarevar.tree.nodes import NodeTrait, Response
from genoscan.runtime.arrays import Array, Floats, Mask
from genoscan.stats.logistic import LogisticModel

_FOLDS = 10


@dataclass(frozen=True)
class Rule:
    """The labels of the ladder's first rows, and who is in one of them, of all the samples analysed."""

    sign: int
    labels: Array
    rows: list[Array]
    met: Mask


@dataclass(frozen=True)
class Chooser:
    """Cuts one ladder. With `rank_in_everyone`, people outside the node also help to rank its rows."""

    ladder: Ladders
    sign: int
    response: Response
    rank_in_everyone: bool

    def rule(self, inside: Mask, hidden: Mask | None = None) -> Rule | None:
        """Nothing about the `hidden` people's trait is used."""
        seen = np.ones_like(inside) if hidden is None else ~hidden
        if not self.response.can_split(inside & seen):
            return None
        ladder, trait = self.ladder, NodeTrait(self.response, inside & seen)
        if self.rank_in_everyone and ladder.ranked:
            ladder = ladder.fixed_in(ladder.within(seen).ranking(NodeTrait(self.response, seen).observed[0]))
        local, signs = ladder.within(trait.inside), (self.sign,) if self.sign else (1, -1)
        gains, cuts = local.best_cuts(trait.observed, signs, binary=trait.binary)
        side = int(gains.argmax())
        if not cuts[0, side]:
            return None
        order = local.ranking(trait.observed[0]) if ladder.ranked else np.arange(len(ladder.rows))
        chosen = (order[::-1] if ladder.mirrored and signs[side] < 0 else order)[: cuts[0, side]]
        if ladder.ranked:
            # A row with nobody in the node has no rank there.
            chosen = chosen[local.rows.sizes[chosen] > 0]
        rows = ladder.rows.take(chosen)
        met = np.zeros_like(inside)
        met[rows.samples] = True
        return Rule(signs[side], ladder.labels[chosen], np.split(rows.samples, rows.starts[1:-1]), met)

    def held_out(self, inside: Mask, generator: np.random.Generator) -> Mask:
        """Who meets the rule that the other folds chose. Folds are balanced on the trait."""
        people = generator.permutation(np.flatnonzero(inside))
        people = people[np.argsort(self.response.values[people], kind="stable")]
        met = np.zeros_like(inside)
        for fold in range(_FOLDS):
            hidden = np.zeros_like(inside)
            hidden[people[fold::_FOLDS]] = True
            if rule := self.rule(inside, hidden):
                met |= rule.met & hidden
        return met


def effect(response: Response, inside: Mask, met: Mask) -> float:
    """Of meeting a rule, given the covariates: Firth's log odds ratio, or a difference in means. NaN if it has none."""
    basis, values = response.basis_in(inside), response.values[inside]
    flag: Floats = met[inside].astype(np.float64)
    if not basis.leaves_variation(flag):
        return np.nan
    if not response.binary:
        rest = basis.residuals(flag)
        return float(rest @ values / (rest @ rest))
    model = LogisticModel(basis, values)
    column = np.full((1, 1, model.padded), np.nan, np.float32)
    column[0, 0, : len(flag)] = flag
    return float(model.fit(column, firth=np.ones(1, bool), ratio_above=np.inf).beta[0, 0])

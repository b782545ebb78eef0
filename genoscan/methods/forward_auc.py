"""The forward search by the area under the ROC curve, of cases against controls (Wen 2012, chapter 3).

Cells are ranked by their likelihood ratio, which within a search is their odds times a constant. A sample with no
call at a chosen predictor settles in the cell that it had reached, and keeps that cell's ratio.
"""

from dataclasses import dataclass

import numpy as np

from genoscan.kernels.forward_auc import CASES, CHUNK, CONTROLS, ODDS, split_excesses
from genoscan.methods.forward_groups import Cells, Groups
from genoscan.methods.forward_search import NO_SPLIT, Predictors, Splits, best_splits, search_memory
from genoscan.runtime.arrays import Floats, Integers, Mask, aligned_zeros
from genoscan.runtime.executor import Runtime

# The weight of an ordinary person. Weights are whole numbers, so that their sums are exact in any order.
PERSON = 256
# Their total must fit in 31 bits.
MAX_SAMPLES = 8_000_000
_RISE = 1e-12


@dataclass(frozen=True)
class AucPaths:
    """A search ends with the first step that does not raise its held-out AUC. Later steps are NO_SPLIT and NaN."""

    predictors: Integers  # (comparisons, searches, steps): without each fold, then of everyone if that was asked
    genotypes: Integers
    held_out: Floats  # (comparisons, steps): the folds' mean
    peak_steps: Integers

    @property
    def peak_auc(self) -> Floats:
        return self.held_out[np.arange(len(self.held_out)), self.peak_steps - 1]


def cell_odds(cases: Floats, controls: Floats) -> Floats:
    """A count of zero is taken as half a person."""
    odds: Floats = np.maximum(cases, PERSON / 2) / np.maximum(controls, PERSON / 2)
    return odds


def auc_search(
    predictors: Predictors,
    cases: Mask,
    weights: Integers,
    folds: Integers,
    *,
    steps: int,
    folds_only: bool = False,
    runtime: Runtime | None = None,
) -> AucPaths:
    """Search for each of the (comparisons, samples). A sample of weight zero takes no part in that comparison."""
    fold_count = int(folds.max()) + 1
    left_out = folds == np.arange(fold_count + (not folds_only))[:, None]
    training, testing = _Tree(cases, weights, ~left_out, folds), _Tree(cases, weights, left_out)
    chosen, genotypes = np.full((2, len(cases), len(left_out), steps), NO_SPLIT)
    held_out, peak_steps = np.full((len(cases), steps), np.nan), np.zeros(len(cases), np.int64)
    memory = search_memory(predictors, len(folds), len(cases) * len(left_out), steps)
    live = np.arange(len(cases))
    for step in range(steps):
        best = best_splits(predictors, training.groups, training.rate, runtime, f"Step {step + 1}", memory)
        chosen[live, :, step] = best.predictors.reshape(len(live), -1)
        genotypes[live, :, step] = best.genotypes.reshape(len(live), -1)
        training.divide(best)
        testing.divide(best)
        held_out[live, step] = testing.auc(training).reshape(len(live), -1)[:, :fold_count].mean(axis=1)
        rose = held_out[live, step] > (held_out[live, step - 1] + _RISE if step else -1.0)
        live = live[rose]
        peak_steps[live] += 1
        if not len(live):
            break
        for tree in (training, testing):
            tree.keep(rose.repeat(len(left_out)))
    return AucPaths(chosen, genotypes, held_out, peak_steps)


class _Tree:
    """The cells of many searches, as (searches, 3, cells) of odds, cases and controls.

    The `_leaves` are the groups that the next split divides, and `_settled` holds the samples that left them.
    """

    def __init__(self, cases: Mask, weights: Integers, subsets: Mask, folds: Integers | None = None) -> None:
        self.groups = Groups(cases.astype(np.float64), [np.flatnonzero(subset) for subset in subsets], weights, folds)
        self.groups.drop_empty_members()
        flags = subsets.T.astype(np.float64)
        ill, well = (((weights * side) @ flags).reshape(-1, 1) for side in (cases, ~cases))
        self._leaves = np.stack([cell_odds(ill, well), ill, well], axis=1)
        self._settled = np.empty((len(ill), 3, 0))
        self._pairs = np.maximum(ill * well, 1.0)

    def rate(self, cells: Cells, searches: slice) -> Floats:
        """Each candidate split's AUC."""
        count, groups, _, candidates = cells.sizes.shape
        excesses, work = np.zeros((count, candidates)), aligned_zeros((4 * groups, 3, CHUNK), np.float64)
        odds = self._leaves[searches, ODDS].copy()
        split_excesses(cells.sizes, cells.sums, odds, self._settled[searches], PERSON / 2, work, excesses)
        return np.asarray(0.5 + excesses / (2 * self._pairs[searches]))

    def divide(self, splits: Splits) -> None:
        """A new cell with nobody in it takes its parent's odds."""
        sizes, ill = self.groups.divide(splits.calls, splits.genotypes)
        odds = np.where(sizes > 0, cell_odds(ill, sizes - ill), self._leaves[:, ODDS].repeat(2, axis=1))
        uncalled, self._leaves = self._leaves, np.stack([odds, ill, sizes - ill], axis=1)
        uncalled[:, CASES:] -= self._leaves[:, CASES:, ::2] + self._leaves[:, CASES:, 1::2]
        self._settled = np.concatenate([self._settled, uncalled], axis=2)

    def auc(self, trained: "_Tree") -> Floats:
        """With the cells in the order of their odds in `trained`. A half where there are no cases or no controls."""
        cells, learnt = (np.concatenate([tree._leaves, tree._settled], axis=2) for tree in (self, trained))
        order = np.sign(learnt[:, ODDS, :, None] - learnt[:, ODDS, None, :])
        excess = ((order * cells[:, CONTROLS, None, :]).sum(axis=2) * cells[:, CASES]).sum(axis=1)
        return np.asarray(0.5 + excess / (2 * self._pairs[:, 0]))

    def keep(self, searches: Mask) -> None:
        self.groups.keep(searches)
        self._leaves, self._settled, self._pairs = (one[searches] for one in (self._leaves, self._settled, self._pairs))

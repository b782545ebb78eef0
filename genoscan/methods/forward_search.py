"""Forward search over partitions of the samples by genotype, with any score (Li 2012, chapter 4).

A predictor offers three splits, each one genotype against the other two. A step takes the split with the highest
score, among those that divide some group, and divides every group by it. A sample with no call at a chosen
predictor is in no group from then on.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from genoscan.data.cohort import VariantBlock
from genoscan.data.genotypes import word_count
from genoscan.kernels.forward import GENOTYPES, TILE
from genoscan.methods.forward_groups import Cells, Groups, sample_tiles
from genoscan.runtime.arrays import Floats, Integers, Words, round_up
from genoscan.runtime.executor import Runtime
from genoscan.stats.permutation import less_a_tie

NO_SPLIT = -1
# Scores this close are equal but for rounding, and the first predictor wins.
_TIE = 1e-9
# Cells that are tallied and scored at a time: enough to hide Python's overhead, few enough to stay in cache.
_CELLS = 1 << 17
# `Score.of_splits`, told also which of the searches the cells belong to.
Rating = Callable[[Cells, slice], Floats]


class Predictors(Protocol):
    """Packed calls, by indices of the owner's choosing."""

    @property
    def blocks(self) -> Sequence[VariantBlock]: ...

    def read(self, indices: Integers) -> Words: ...


class Score(Protocol):
    """Larger is better. For a 0/1 trait, a cell's sum is its number of cases. Cells may be empty."""

    def of_splits(self, cells: Cells) -> Floats:
        """From (searches, groups, sides, candidates) to (searches, candidates).

        The sides are the genotype, the other genotypes, and no call.
        """


@runtime_checkable
class ValidatedScore(Score, Protocol):
    """What a search with folds needs."""

    def held_out(self, training: Cells, testing: Cells) -> Floats:
        """From (searches, groups) to how well each search's training groups predict its other samples."""


@dataclass(frozen=True)
class Paths:
    """Each is (traits, 1 + folds, steps): the search of all the samples, then one without each fold.

    A search that has run out of splits has the predictor NO_SPLIT, and keeps its last scores.
    """

    predictors: Integers
    genotypes: Integers
    scores: Floats
    held_out: Floats

    def first_peak(self) -> Integers:
        """Each trait's number of steps, before the folds' mean held-out score first fails to rise."""
        mean = self.held_out[:, 1:].mean(axis=1)
        rises = (np.diff(mean) > _TIE * np.abs(mean[:, :-1])) & (self.predictors[:, 0, 1:] != NO_SPLIT)
        return np.asarray(1 + rises.cumprod(axis=1).sum(axis=1), np.int64)


class Splits(NamedTuple):
    """The best so far of each search."""

    scores: Floats
    predictors: Integers
    genotypes: Integers
    calls: Words


def forward_search(
    predictors: Predictors,
    traits: Floats,
    score: Score,
    *,
    steps: int,
    folds: Integers | None = None,
    sizes: Integers | None = None,
    runtime: Runtime | None = None,
) -> Paths:
    """Search for each of the (traits, samples), in one pass over the predictors per step.

    `folds` gives each sample's fold, from 0. Without a `runtime` it runs on the calling thread, as in a work unit.
    People with the same calls may share a sample: `sizes` then counts them for each trait, which holds their mean.
    """
    samples = traits.shape[1]
    left_out = [np.zeros(samples, bool), *([] if folds is None else folds == np.arange(folds.max() + 1)[:, None])]
    training = Groups(traits, [np.flatnonzero(~mask) for mask in left_out], sizes, folds)
    testing = None if folds is None else Groups(traits, [np.flatnonzero(mask) for mask in left_out], sizes)
    chosen, genotypes = np.zeros((2, training.shape[0], steps), np.int64)
    scores, held_out = np.full((2, training.shape[0], steps), np.nan)
    memory = search_memory(predictors, samples, training.shape[0], steps)
    for step in range(steps):
        best = best_splits(predictors, training, partial(_rate, score), runtime, f"Step {step + 1}", memory)
        chosen[:, step], genotypes[:, step] = best.predictors, best.genotypes
        scores[:, step] = np.where(best.predictors == NO_SPLIT, scores[:, step - 1], best.scores)
        if testing:
            assert isinstance(score, ValidatedScore)
            both = (groups.divide(best.calls, best.genotypes) for groups in (training, testing))
            held_out[:, step] = score.held_out(*both)
        elif step + 1 < steps:
            training.divide(best.calls, best.genotypes)
    shape = (len(traits), -1, steps)
    return Paths(chosen.reshape(shape), genotypes.reshape(shape), scores.reshape(shape), held_out.reshape(shape))


def best_splits(
    predictors: Predictors, groups: Groups, rate: Rating, runtime: Runtime | None, label: str, memory: int
) -> Splits:
    """One step of every search, in one pass over the predictors."""
    task = partial(_best_in_block, predictors, groups, rate)
    found: Iterable[Splits] = map(task, predictors.blocks)
    if runtime and len(predictors.blocks) > 1:
        total = sum(block.size for block in predictors.blocks)
        found = runtime.map(task, predictors.blocks, label=label, total=total, unit_memory=memory)
    best = _no_splits(groups.shape[0], groups.samples)
    for splits in found:
        better = less_a_tie(splits.scores, _TIE) > best.scores
        for kept, new in zip(best, splits, strict=True):
            kept[better] = new[better]
    return best


def search_memory(predictors: Predictors, samples: int, searches: int, steps: int) -> int:
    """Bytes that one thread needs: the searches' members, a block in its several forms, and the cells."""
    variants = round_up(max(block.size for block in predictors.blocks), TILE)
    return samples * (48 * searches + variants) + 32 * max(_CELLS, GENOTYPES * 3 * variants << (steps - 1))


def _rate(score: Score, cells: Cells, _searches: slice) -> Floats:
    return score.of_splits(cells)


def _no_splits(searches: int, samples: int) -> Splits:
    """Their calls are all alike, so they leave the groups as they are."""
    calls = np.zeros((searches, word_count(samples)), np.uint64)
    return Splits(np.full(searches, -np.inf), np.full(searches, NO_SPLIT), np.zeros(searches, np.int64), calls)


def _best_in_block(predictors: Predictors, groups: Groups, rate: Rating, block: VariantBlock) -> Splits:
    calls = predictors.read(block.indices)
    tiles = sample_tiles(calls)
    searches, group_count = groups.shape
    variants = len(tiles) * TILE
    top, places = np.empty(searches), np.empty(searches, np.int64)
    stride = max(_CELLS // (group_count * 3 * GENOTYPES * variants), 1)
    for start in range(0, searches, stride):
        some = slice(start, start + stride)
        cells, divides = groups.tally(tiles, some)
        scores = np.where(divides, rate(cells, some), -np.inf)
        top[some] = scores.max(axis=1)
        tied = (scores >= less_a_tie(top[some], _TIE)[:, None]).reshape(-1, GENOTYPES, variants)
        first = tied.any(axis=1).argmax(axis=1)
        places[some] = GENOTYPES * first + tied[np.arange(len(first)), :, first].argmax(axis=1)
    rows, genotypes = np.divmod(places, GENOTYPES)
    return Splits(top, block.indices[rows], genotypes, calls[rows])

"""The permutation tests of both methods, which repeat the weighting, the searches and their cross-validation."""

from dataclasses import dataclass

import numpy as np

from genoscan.analyses.comorbid.comparisons import Comparisons, Participants
from genoscan.analyses.comorbid.settings import Settings
from genoscan.methods.forward_auc import AucPaths, auc_search
from genoscan.methods.forward_search import Predictors, search_memory
from genoscan.runtime.arrays import Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.stats.permutation import NullClasses, Replicates, permutation_p, replicate_units

# A unit's replicates share the reading of each block. There are at most this many, with this many members in all.
_UNIT_REPLICATES, _UNIT_MEMBERS = 32, 1 << 21


def method_statistics(paths: AucPaths, comparisons: Comparisons) -> Floats:
    """(data sets, methods): the diseases' mean peak held-out AUC, and then the composite's if it applies."""
    peaks, diseases = paths.peak_auc.reshape(-1, comparisons.count), comparisons.patterns.shape[1]
    return np.column_stack([peaks[:, :diseases].mean(axis=1), peaks[:, diseases:]])


@dataclass(frozen=True)
class _PermutedSearch:
    predictors: Predictors
    comparisons: Comparisons
    null: NullClasses
    folds: Integers
    steps: int

    def __call__(self, replicates: Replicates) -> Floats:
        cases, weights = map(np.vstack, zip(*map(self.comparisons.weigh, self.null.draw(replicates)), strict=True))
        paths = auc_search(self.predictors, cases, weights, self.folds, steps=self.steps, folds_only=True)
        return method_statistics(paths, self.comparisons)


def p_values(
    predictors: Predictors, people: Participants, observed: Floats, settings: Settings, runtime: Runtime
) -> list[float]:
    """One for each of the methods' `observed` statistics."""
    if not settings.permutations:
        return [np.nan] * len(observed)
    null = NullClasses(people.classes, seed=settings.seed, basis=people.comparisons.basis)
    samples, searches = len(people.folds), people.comparisons.count * settings.folds
    size = min(max(_UNIT_MEMBERS // (searches * samples), 1), _UNIT_REPLICATES)
    found = runtime.map(
        _PermutedSearch(predictors, people.comparisons, null, people.folds, settings.max_steps),
        replicate_units(settings.permutations, size),
        label="Permuting",
        total=settings.permutations,
        unit_memory=search_memory(predictors, samples, size * searches, settings.max_steps),
        durable=True,
    )
    permuted = np.concatenate(list(found)).T
    return [float(permutation_p(one, others)) for one, others in zip(observed, permuted, strict=True)]

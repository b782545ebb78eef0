"""The splits that each search chose, and the likelihood ratios that they give each person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.data.forward_model import Split, VariantSplit
from genoscan.methods.forward_auc import AucPaths, cell_odds
from genoscan.methods.forward_candidates import Candidates
from genoscan.methods.forward_exposures import sides
from genoscan.methods.forward_search import NO_SPLIT
from genoscan.runtime.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class Step:
    locus: int  # the same for every split of one variant or exposure
    split: Split
    levels: Floats  # each sample's; NaN where missing

    @property
    def sides(self) -> Floats:
        return sides(self.levels, self.split.level)

    def group(self, inside: bool) -> str:
        """The genotypes or levels on one side of the split."""
        return ";".join(name for at, name in enumerate(self.split.levels) if (at == self.split.level) == inside)

    @property
    def dose(self) -> Floats:
        """ALT alleles, or 1 at an exposure's level."""
        return self.levels if isinstance(self.split, VariantSplit) else 1 - self.sides


@dataclass(frozen=True)
class Comparison:
    """Cases against controls, among the samples that have weight."""

    cases: Mask
    weights: Integers

    def log_ratios(self, steps: Sequence[Step]) -> Floats:
        """(1 + steps, samples): each person's log likelihood ratio before any split, and after each."""
        ill, well = self.weights * self.cases, self.weights * ~self.cases
        cells, moving = np.zeros(len(ill), np.int64), np.ones(len(ill), bool)
        ratios = np.zeros((1 + len(steps), len(ill)))
        for number, step in enumerate(steps, 1):
            moving &= ~np.isnan(step.levels)
            cells = np.unique(2 * cells + (step.sides == 1), return_inverse=True)[1]
            cases, controls = (np.bincount(cells, side * moving).astype(np.float64) for side in (ill, well))
            own = np.log(cell_odds(cases, controls) * (well.sum() / ill.sum()))
            ratios[number] = np.where(moving & (cases + controls > 0)[cells], own[cells], ratios[number - 1])
        return ratios


@dataclass(frozen=True)
class Model:
    """One comparison's search. Cross-validation keeps the first `size` steps of its `path`."""

    comparison: Comparison
    path: list[Step]
    size: int
    held_out: Floats
    fold_loci: Integers  # (folds, steps up to the peak)

    @property
    def steps(self) -> list[Step]:
        return self.path[: self.size]

    def inside_is_riskier(self, at: int) -> bool:
        """At that step of the path, among the levels that earlier splits of its locus have not set apart."""
        step, cases, weights = self.path[at], self.comparison.cases, self.comparison.weights
        apart = [earlier.split.level for earlier in self.path[:at] if earlier.locus == step.locus]
        inside, outside = step.sides == 0, (step.sides == 1) & ~np.isin(step.levels, apart)
        ill, well = (weights * cases).astype(np.float64), (weights * ~cases).astype(np.float64)
        return bool((ill @ inside) * (well @ outside) >= (ill @ outside) * (well @ inside))

    def risk_group(self, at: int) -> str:
        return self.path[at].group(self.inside_is_riskier(at))

    def frequency(self, locus: int) -> float:
        """The share of the folds whose model has the locus."""
        return float((self.fold_loci == locus).any(axis=1).mean())


def chosen_models(candidates: Candidates, paths: AucPaths, cases: Mask, weights: Integers) -> list[Model]:
    """A model that predicts the held-out folds no better than chance keeps no step."""
    models = []
    for number, loci in enumerate(candidates.loci(paths.predictors)):
        taken = zip(loci[-1], paths.predictors[number, -1], paths.genotypes[number, -1], strict=True)
        path = [Step(int(locus), *candidates.describe(at, int(level))) for locus, at, level in taken if at != NO_SPLIT]
        peak = int(paths.peak_steps[number])
        size = min(peak, len(path)) if paths.peak_auc[number] > 0.5 else 0
        comparison = Comparison(cases[number], weights[number])
        models.append(Model(comparison, path, size, paths.held_out[number], loci[:-1, :peak]))
    return models


def choosers(models: Sequence[Model]) -> dict[int, list[int]]:
    """The numbers of the models that keep each locus."""
    kept = [[step.locus for step in model.steps] for model in models]
    return {locus: [at for at, others in enumerate(kept) if locus in others] for loci in kept for locus in loci}


def first_steps(models: Sequence[Model]) -> dict[int, Step]:
    """The first kept split of each locus."""
    return {step.locus: step for model in models[::-1] for step in model.steps[::-1]}


def joint_log_ratios(models: Sequence[Model], anyone: Comparison) -> Floats:
    """The shared loci's ratio for any disease, times each disease's ratio for its own loci given the shared ones."""
    shared = {locus for locus, diseases in choosers(models).items() if len(diseases) > 1}
    # Their order decides where a missing call stops a person, so it must not follow the order of the traits.
    ranked = sorted(
        ((at, step) for model in models for at, step in enumerate(model.steps) if step.locus in shared),
        key=lambda pair: (pair[0], pair[1].locus),
    )
    common = [step for _, step in ranked]
    total: Floats = anyone.log_ratios(common)[-1]
    for model in models:
        ratios = model.comparison.log_ratios(common + [step for step in model.steps if step.locus not in shared])
        total += ratios[-1] - ratios[len(common)]
    return total


def as_scores(log_ratios: Floats) -> Floats:
    """Rounded, so that ratios equal but for rounding tie, and the printed scores give the same U."""
    return np.exp(log_ratios.round(8))

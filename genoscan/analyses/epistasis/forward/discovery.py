"""The search on one cohort: its path, the model that cross-validation picks, and the permutation test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.forward.adjustment import AdjustedTrait
from genoscan.analyses.epistasis.forward.tables import (
    ForwardTables,
    group_means,
    group_numbers,
    groups_table,
    steps_table,
)
from genoscan.data.cohort import Cohort
from genoscan.data.forward_model import MAX_STEPS, ForwardModel, sample_digests, split_names
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.methods.forward_candidates import Candidates, sample_folds
from genoscan.methods.forward_predictors import CohortPredictors
from genoscan.methods.forward_search import NO_SPLIT, Paths, forward_search, search_memory
from genoscan.methods.forward_u import UScore
from genoscan.runtime.arrays import Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log
from genoscan.stats.permutation import Replicates, count_at_least, permutation_p, replicate_units

# A unit's replicates share the reading of each block. There are at most this many, with this many members in all.
_UNIT_REPLICATES, _UNIT_MEMBERS = 64, 1 << 21


@dataclass(frozen=True, kw_only=True)
class Settings:
    """With `paper`, the test permutes the chosen model's U, and `max_steps` defaults to 2 in place of 3."""

    permutations: int = 1000
    paper: bool = False
    max_steps: int | None = None
    folds: int = 10
    bins: int = 3
    seed: int = 1

    def __post_init__(self) -> None:
        if not 0 < self.steps <= MAX_STEPS or min(self.folds, self.bins) < 2 or self.permutations < 0:
            raise InputError(f"Give 1 to {MAX_STEPS} steps, 2 or more folds and bins, and 0 or more permutations.")

    @property
    def steps(self) -> int:
        return (2 if self.paper else 3) if self.max_steps is None else self.max_steps


def forward_u_test(
    cohort: Cohort,
    trait: Trait,
    *,
    covariates: Sequence[Covariate] = (),
    exposures: Sequence[Covariate] = (),
    settings: Settings | None = None,
    runtime: Runtime | None = None,
) -> tuple[ForwardTables, ForwardModel]:
    settings, runtime = settings or Settings(), runtime or Runtime()
    target = AdjustedTrait(cohort, trait, covariates)
    folds = sample_folds(target.cohort.samples, settings.folds, settings.seed)
    candidates = Candidates(target.cohort, [exposure.select(target.used) for exposure in exposures], settings.bins)
    paths = forward_search(
        candidates.predictors, target.adjusted[None], UScore(), steps=settings.steps, folds=folds, runtime=runtime
    )
    taken = int((paths.predictors[0, 0] != NO_SPLIT).sum())
    if not taken:
        raise InputError(f"No variant or exposure varies in the samples of {trait.name}.")
    path = zip(paths.predictors[0, 0, :taken], paths.genotypes[0, 0, :taken], strict=True)
    splits, levels = zip(*(candidates.describe(index, int(genotype)) for index, genotype in path), strict=True)
    selected = int(paths.first_peak()[0])
    groups = group_numbers(splits[:selected], levels[:selected])

    in_folds = paths.predictors[0, 1:, :selected]
    steps = steps_table(splits, levels, paths.scores[0, 0, :taken], selected).with_columns(
        U_HELD_OUT=paths.held_out[0, 1:, :taken].mean(axis=0),
        FOLD_CT=np.array([(in_folds == index).any(axis=1).sum() for index in paths.predictors[0, 0, :taken]]),
    )
    p = _p_value(candidates.predictors, target, paths, folds, settings, runtime) if settings.permutations else np.nan
    test = steps[selected - 1].select(
        P=pl.lit(p),
        TEST=pl.lit("FINAL_U" if settings.paper else "MIN_P"),
        PERMUTATIONS=settings.permutations,
        STEPS="STEP",
        U="U",
        OBS_CT="OBS_CT",
        NOTE=pl.lit(None if settings.permutations else "NO_PERMUTATIONS", pl.String),
    )
    names = ", ".join(split_names(splits[:selected]))
    log.info("%s: cross-validation keeps %s (%s).", trait.name, counted(selected, "step"), names)
    if settings.permutations:
        log.info("P = %.4g. It tests any association with these predictors, and is no evidence of interaction.", p)
    model = ForwardModel(
        trait=trait.name,
        covariates=tuple(covariate.name for covariate in covariates),
        splits=splits[:selected],
        means=tuple(pl.Series(group_means(groups, target.adjusted, selected), nan_to_null=True)),
        sample_digests=tuple(sorted(sample_digests(target.cohort.samples))),
    )
    return ForwardTables(steps, test, groups_table(model.splits, groups, target)), model


def _p_value(
    predictors: CohortPredictors,
    target: AdjustedTrait,
    observed: Paths,
    folds: Integers,
    settings: Settings,
    runtime: Runtime,
) -> float:
    null = target.null(settings.seed)

    def statistics(paths: Paths) -> Floats:
        """(traits, steps) of U, or with the paper's test only the chosen step's."""
        u = paths.scores[:, 0]
        return np.take_along_axis(u, paths.first_peak()[:, None] - 1, axis=1) if settings.paper else u

    def permuted(replicates: Replicates) -> Floats:
        traits = target.adjust(null.draw(replicates))
        needed = folds if settings.paper else None
        return statistics(forward_search(predictors, traits, UScore(), steps=settings.steps, folds=needed))

    searches = 1 + settings.folds if settings.paper else 1
    size = min(max(_UNIT_MEMBERS // (searches * len(folds)), 1), _UNIT_REPLICATES)
    found = runtime.map(
        permuted,
        replicate_units(settings.permutations, size),
        label="Permuting",
        total=settings.permutations,
        unit_memory=search_memory(predictors, len(folds), size * searches, settings.steps),
        durable=True,
    )
    return smallest_rank_p(np.concatenate([statistics(observed), *found]))


def smallest_rank_p(statistics: Floats) -> float:
    """The p-value of the first of the (data sets, statistics), by its best rank in any column.

    Each column gives the same best rank to some data set, so the sum of a data set's ranks breaks those ties.
    """
    ranks = np.column_stack([count_at_least(column, column) for column in statistics.T])
    extremity = -(ranks.min(axis=1) * float(ranks.size) + ranks.sum(axis=1))
    return float(permutation_p(extremity[0], extremity[1:], tie=0.0))

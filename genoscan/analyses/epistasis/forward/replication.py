"""Tests a saved model, with its groups and their order frozen, on samples that played no part in its search."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special

from genoscan.analyses.epistasis.forward.adjustment import AdjustedTrait
from genoscan.analyses.epistasis.forward.alignment import aligned_counts
from genoscan.analyses.epistasis.forward.interaction import interaction_test
from genoscan.analyses.epistasis.forward.tables import (
    NO_GROUP,
    ForwardTables,
    group_cells,
    group_numbers,
    groups_table,
    steps_table,
)
from genoscan.data.cohort import Cohort
from genoscan.data.forward_model import ExposureSplit, ForwardModel, VariantSplit, sample_digests
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.methods.forward_exposures import exposure_levels
from genoscan.methods.forward_u import u_weights
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log, log_dropped
from genoscan.stats.permutation import Replicates, permutation_p, replicate_units

_UNIT_REPLICATES = 16


def replicate_model(
    model: ForwardModel,
    cohort: Cohort,
    trait: Trait,
    *,
    covariates: Sequence[Covariate] = (),
    exposures: Sequence[Covariate] = (),
    permutations: int = 1000,
    seed: int = 1,
    ids_reused: bool = False,
    runtime: Runtime | None = None,
) -> ForwardTables:
    """`ids_reused` says that IIDs shared with the first cohort belong to other people."""
    cohort, counts = aligned_counts(cohort, [split for split in model.splits if isinstance(split, VariantSplit)])
    levels = [counts[split] if isinstance(split, VariantSplit) else _levels(split, exposures) for split in model.splits]
    means = np.array(model.means, np.float64)
    groups = group_numbers(model.splits, levels)
    grouped = _in_known_groups(cohort.samples, groups == NO_GROUP, np.isnan(means[groups]))
    _compare_settings(model, trait, covariates)
    target = AdjustedTrait(
        cohort.with_samples(grouped), trait.select(grouped), [covariate.select(grouped) for covariate in covariates]
    )
    if not ids_reused:
        _refuse_overlap(model, target.cohort.samples)
    groups, levels = groups[grouped][target.used], [values[grouped][target.used] for values in levels]

    steps = len(model.splits)
    weights = u_weights(group_cells(groups, target.adjusted, steps).sizes, means)[groups]
    u = float(weights @ (target.adjusted - target.adjusted.mean()))
    z = p = np.nan
    if testable := not target.basis.spans(weights):
        z, p = _frozen_test(target, weights, permutations, seed, runtime or Runtime())
    p_interaction, freedom = interaction_test(target, levels, groups)
    problems = {
        "NO_CONTRAST": not testable,
        "NO_PERMUTATIONS": not permutations,
        "NO_INTERACTION_TEST": np.isnan(p_interaction),
    }
    test = {
        "P": p,
        "TEST": "REPLICATION",
        "PERMUTATIONS": permutations,
        "STEPS": steps,
        "U": u,
        "OBS_CT": len(groups),
        "Z": z,
        "P_NOMINAL": float(special.ndtr(-z)),
        "P_INTERACTION": p_interaction,
        "DF_INTERACTION": freedom,
        "NOTE": ",".join(note for note, applies in problems.items() if applies) or None,
    }
    log.info("%s: P = %.4g for any association, and P_INTERACTION = %.4g.", trait.name, p, p_interaction)
    table = groups_table(model.splits, groups, target)
    return ForwardTables(
        # Only the last step's groups have an order in the model.
        steps_table(model.splits, levels, np.append(np.full(steps - 1, np.nan), u), steps),
        pl.DataFrame([test], schema_overrides={"NOTE": pl.String}),
        table.with_columns(MEAN_MODEL=means[table["GROUP"].to_numpy() - 1]),
    )


def _levels(split: ExposureSplit, exposures: Sequence[Covariate]) -> Floats:
    for exposure in exposures:
        if exposure.name.casefold() == split.name.casefold():
            return exposure_levels(split, exposure)
    raise InputError(f"The model uses the exposure {split.name}. Give a table that has it with --exposure.")


def _in_known_groups(samples: Samples, uncalled: Mask, unseen: Mask) -> Mask:
    reasons = {"no value for a predictor of the model": uncalled, "in a group that the model lacks": unseen & ~uncalled}
    for reason, dropped in reasons.items():
        log_dropped(int(dropped.sum()), "sample", reason, samples.labels(dropped))
    if (uncalled | unseen).all():
        raise InputError("No sample falls in any of the model's groups. Check the calls of its predictors.")
    return ~(uncalled | unseen)


def _compare_settings(model: ForwardModel, trait: Trait, covariates: Sequence[Covariate]) -> None:
    if trait.name.casefold() != model.trait.casefold():
        log.warning("The model was found for %s, and is tested on %s.", model.trait, trait.name)
    given = {covariate.name.casefold() for covariate in covariates}
    if lacking := [name for name in model.covariates if name.casefold() not in given]:
        log.warning("The search was adjusted for %s, and this test is not.", ", ".join(lacking))


def _refuse_overlap(model: ForwardModel, samples: Samples) -> None:
    searched = set(model.sample_digests)
    shared = np.array([digest in searched for digest in sample_digests(samples)])
    if shared.any():
        raise InputError(
            f"The model's search used {counted(int(shared.sum()), 'IID')} of this cohort, such as "
            f"{next(samples.labels(shared))!r}, which would make the p-values false. Leave them out with --remove, "
            "or give --ids-reused if they are other people."
        )


def _frozen_test(
    target: AdjustedTrait, weights: Floats, permutations: int, seed: int, runtime: Runtime
) -> tuple[float, float]:
    """U over its standard error, and the one-sided permutation p-value of that."""
    direction = target.basis.residuals(weights)
    direction *= np.sqrt(len(weights) - len(target.basis.vectors)) / np.linalg.norm(direction)
    null = target.null(seed)

    def z(traits: Floats) -> Floats:
        residuals = target.adjust(traits)
        residuals = residuals - residuals.mean(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return np.asarray((residuals * direction).sum(axis=1) / np.linalg.norm(residuals, axis=1))

    def permuted(replicates: Replicates) -> Floats:
        return z(null.draw(replicates))

    observed = float(z(target.values[None])[0])
    if not permutations:
        return observed, np.nan
    units, memory = replicate_units(permutations, _UNIT_REPLICATES), 40 * _UNIT_REPLICATES * len(weights)
    found = runtime.map(permuted, units, label="Permuting", total=permutations, unit_memory=memory, durable=True)
    return observed, float(permutation_p(observed, np.concatenate(list(found))))

"""The searches on the observed diseases, and the tables that report them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from genoscan.analyses.comorbid.comparisons import Participants
from genoscan.analyses.comorbid.follow_up import follow_up_table
from genoscan.analyses.comorbid.loci import loci_table
from genoscan.analyses.comorbid.models import Comparison, Model, as_scores, chosen_models, joint_log_ratios
from genoscan.analyses.comorbid.permutations import method_statistics, p_values
from genoscan.analyses.comorbid.settings import Settings
from genoscan.data.cohort import Cohort
from genoscan.data.forward_model import split_names
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.methods.forward_auc import auc_search
from genoscan.methods.forward_candidates import Candidates
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log
from genoscan.stats.mann_whitney import mann_whitney

MANN_WHITNEY, COMPOSITE = "MMW", "COMPOSITE"
_RANK_COLUMNS = dict.fromkeys(["U", "Z", "AUC", "P_NOMINAL"], float)


@dataclass(frozen=True)
class ComorbidTables:
    loci: pl.DataFrame
    test: pl.DataFrame
    steps: pl.DataFrame
    scores: pl.DataFrame
    follow_up: pl.DataFrame


class Searches:
    """The `models` of the diseases and then of the composite, and each method's statistic and p-value."""

    def __init__(self, people: Participants, candidates: Candidates, settings: Settings, runtime: Runtime) -> None:
        predictors = candidates.predictors
        cases, weights = people.comparisons.weigh(people.classes)
        paths = auc_search(predictors, cases, weights, people.folds, steps=settings.max_steps, runtime=runtime)
        self.models = chosen_models(candidates, paths, cases, weights)
        if not any(model.path for model in self.models):
            raise InputError("No variant or exposure varies among the cases and controls.")
        self.statistics = method_statistics(paths, people.comparisons)[0]
        self.p_values = p_values(predictors, people, self.statistics, settings, runtime)


def find_shared_loci(
    cohort: Cohort,
    traits: Sequence[Trait],
    *,
    covariates: Sequence[Covariate] = (),
    exposures: Sequence[Covariate] = (),
    settings: Settings | None = None,
    runtime: Runtime | None = None,
) -> ComorbidTables:
    """Controls are 0 in every trait. A case is 1 in any, and may be NaN in the others."""
    settings = settings or Settings()
    people = Participants(cohort, traits, covariates, settings)
    candidates = Candidates(people.cohort, [exposure.select(people.used) for exposure in exposures], settings.bins)
    searches = Searches(people, candidates, settings, runtime or Runtime())
    diseases, composite = searches.models[: len(traits)], searches.models[len(traits) :]
    steps = [step for model in searches.models for step in model.path]
    names = dict(zip((step.locus for step in steps), split_names([step.split for step in steps]), strict=True))
    for trait, model in zip(people.names, diseases, strict=True):
        kept = ", ".join(names[step.locus] for step in model.steps) or "none beats chance"
        log.info("%s: cross-validation keeps %s (%s).", trait, counted(model.size, "step"), kept)
    if settings.permutations:
        log.info("P = %.4g. It tests any association, and is no evidence of sharing.", searches.p_values[0])

    affected, searched = ~people.controls, people.searched
    anyone = Comparison(affected, people.comparisons.weights(affected[searched], people.controls[searched]))
    scores = {"SCORE": as_scores(joint_log_ratios(diseases, anyone))}
    for model in composite:
        scores["SCORE_COMPOSITE"] = as_scores(model.comparison.log_ratios(model.steps)[-1])
    return ComorbidTables(
        loci_table(people, diseases, names),
        _test_table(people, searches, list(scores.values()), settings.permutations),
        _steps_table(people, searches.models, names),
        _scores_table(people, scores),
        follow_up_table(people, diseases, names),
    )


def _rank_statistics(people: Participants, scores: Floats, cases: Mask) -> tuple[float, ...]:
    rows = people.searched & (cases | people.controls)
    result = mann_whitney(scores[rows], cases[rows])
    return *result, float(special.ndtr(-result.z))


def _test_table(people: Participants, searches: Searches, scores: Sequence[Floats], permutations: int) -> pl.DataFrame:
    rows: list[list[object]] = []
    for at, (method, cases) in enumerate({MANN_WHITNEY: ~people.controls, COMPOSITE: people.ill.all(axis=0)}.items()):
        counts = [int(side[people.searched].sum()) for side in (cases, people.controls)]
        if at == len(scores):
            rows.append([method, *[None] * 6, *counts, 0, people.composite_note])
            continue
        ranks = _rank_statistics(people, scores[at], cases)
        applies = {"NO_PERMUTATIONS": not permutations, "NO_VARIANCE": np.isnan(ranks[1])}
        note = ",".join(name for name in applies if applies[name]) or None
        rows.append([method, searches.p_values[at], *ranks, searches.statistics[at], *counts, permutations, note])
    last = {"AUC_HELD_OUT": float, "CASE_CT": int, "CONTROL_CT": int, "PERMUTATIONS": int, "NOTE": str}
    return pl.DataFrame(rows, schema={"METHOD": str, "P": float, **_RANK_COLUMNS, **last}, orient="row")


def _steps_table(people: Participants, models: Sequence[Model], names: dict[int, str]) -> pl.DataFrame:
    rows = []
    labels = [*((MANN_WHITNEY, name) for name in people.names), (COMPOSITE, "&".join(people.names))]
    for label, model in zip(labels, models, strict=False):
        comparison = model.comparison
        scores = as_scores(comparison.log_ratios(model.path)[1:])
        for at, step in enumerate(model.path):
            split = (names[step.locus], step.group(True), model.risk_group(at))
            chosen = (int(at < model.size), model.frequency(step.locus), model.held_out[at])
            rows.append((*label, at + 1, *split, *chosen, *_rank_statistics(people, scores[at], comparison.cases)))
    schema = {"METHOD": str, "TRAIT": str, "STEP": int, "ID": str, "SPLIT": str, "RISK_GROUP": str, "SELECTED": int}
    return pl.DataFrame(rows, schema=schema | {"FREQUENCY": float, "AUC_HELD_OUT": float} | _RANK_COLUMNS, orient="row")


def _scores_table(people: Participants, scores: dict[str, Floats]) -> pl.DataFrame:
    statuses = (
        pl.Series(f"STATUS_{name}", row, nan_to_null=True).cast(pl.Int64)
        for name, row in zip(people.names, people.status, strict=True)
    )
    return people.cohort.samples.table.select("FID", "IID").with_columns(
        *(pl.Series(name, values) for name, values in scores.items()),
        pl.Series("CASE", ~people.controls).cast(pl.Int64),
        *statuses,
        HELD_OUT=pl.Series(~people.searched).cast(pl.Int64),
    )

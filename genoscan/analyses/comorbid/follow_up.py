"""Logistic regression on the chosen loci, in the held-out samples if there are any."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from genoscan.analyses.comorbid.comparisons import Participants
from genoscan.analyses.comorbid.models import Model
from genoscan.runtime.arrays import Floats, Mask
from genoscan.stats.basis import extended
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.tails import chi_square_1_log_p

_HIGHEST_ORDER = 3


class Effect(NamedTuple):
    """`p` is the likelihood ratio's, and is NaN in the samples that chose the term. `p_nominal` is Wald's."""

    samples: int
    beta: float = np.nan
    error: float = np.nan
    p: float = np.nan
    p_nominal: float = np.nan
    note: str | None = None


def fit_effect(
    people: Participants,
    cases: Mask,
    term: Floats,
    others: Sequence[Floats] = (),
    *,
    against: Mask | None = None,
    searched: bool = False,
) -> Effect:
    """The term's log odds ratio for `cases`, by default against the controls, beside the covariates and the `others`.

    It is fitted in the held-out samples, unless there are none or the `searched` ones are asked for.
    """
    independent = not (searched or people.searched.all())
    compared = cases | (people.controls if against is None else against)
    rows = compared & (people.searched != independent) & ~np.isnan([term, *others]).any(axis=0)
    count = int(rows.sum())
    if cases[rows].all() or not cases[rows].any() or count < len(people.basis.vectors) + len(others) + 2:
        return Effect(count, note="TOO_FEW_SAMPLES")
    basis = extended(people.basis.restricted(rows), [other[rows] for other in others])
    if np.ptp(term[rows]) == 0 or basis.spans(term[rows]):
        return Effect(count, note="COLLINEAR")
    model = LogisticModel(basis, cases[rows].astype(np.float64))
    column = np.full((1, 1, model.padded), np.nan, np.float32)
    column[0, 0, :count] = term[rows]
    fit = model.fit(column, firth=np.zeros(1, bool), ratio_above=-1.0)
    beta, variance = float(fit.beta[0, 0]), float(fit.covariance[0, 0, 0])
    if np.isnan(beta):
        return Effect(count, note="NO_FIT")
    p, wald = np.exp(chi_square_1_log_p(np.maximum([fit.likelihood_ratio[0], beta**2 / variance], 0.0)))
    return Effect(count, beta, variance**0.5, p if independent else np.nan, wald, "FIRTH" if fit.firth[0] else None)


def follow_up_table(people: Participants, models: Sequence[Model], names: dict[int, str]) -> pl.DataFrame:
    """Each disease's risk groups together. Then each product of them, beside those and its own lower products."""
    rows = []
    for trait, cases, model in zip(people.names, people.ill, models, strict=True):
        steps = model.steps
        flags = np.array([abs(model.inside_is_riskier(at) - step.sides) for at, step in enumerate(steps)])
        labels = [f"{names[step.locus]}={model.risk_group(at)}" for at, step in enumerate(steps)]
        terms = [
            list(term)
            for order in range(1, _HIGHEST_ORDER + 1)
            for term in combinations(range(len(steps)), order)
            if len({steps[at].locus for at in term}) == order
        ]
        for term in terms:
            lower = [other for other in terms if other != term and (len(other) == 1 or set(other) < set(term))]
            effect = fit_effect(people, cases, flags[term].prod(axis=0), [flags[other].prod(axis=0) for other in lower])
            rows.append((trait, " & ".join(labels[at] for at in term), len(term), *effect))
    numbers = dict.fromkeys(["BETA", "SE", "P", "P_NOMINAL"], float)
    schema = {"TRAIT": str, "TERM": str, "ORDER": int, "OBS_CT": int, **numbers, "NOTE": str}
    return pl.DataFrame(rows, schema=schema, orient="row")

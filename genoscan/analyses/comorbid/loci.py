"""The main table: each chosen locus, its role, and what it does to each disease."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoscan.analyses.comorbid.comparisons import SHARED, Participants
from genoscan.analyses.comorbid.follow_up import fit_effect
from genoscan.analyses.comorbid.models import Model, Step, first_steps
from genoscan.analyses.comorbid.sharing import LINKED_R2, affected_diseases, p_shared, r_squared
from genoscan.data.forward_model import VariantSplit
from genoscan.runtime.log import log

# A chi-square on one degree of freedom with p = 1e-4.
_MISSINGNESS_CHI_SQUARE = 15.1
_COLUMNS = {"ID": str, "ROLE": str, "CHROM": str, "POS": int, "REF": str, "ALT": str, "TRAITS": str, "P_SHARED": float}
_PER_TRAIT = {"GROUPS": str, "RISK_GROUP": str, "FREQUENCY": float, "BETA": float, "SE": float}
_LAST_COLUMNS = {"LINKED_ID": str, "LINKED_R2": float, "NOTE": str}


def loci_table(people: Participants, models: Sequence[Model], names: dict[int, str]) -> pl.DataFrame:
    """The shared loci come first. Effects leave out people with several diseases, who would lend one's to another."""
    diseases, first = affected_diseases(people, models), first_steps(models)
    rows = []
    for locus in sorted(diseases, key=lambda locus: len(diseases[locus]) == 1):
        step, owners = first[locus], diseases[locus]
        split, traits = step.split, [people.names[at] for at in owners]
        site = (split.chrom, split.position, split.ref, split.alt) if isinstance(split, VariantSplit) else (None,) * 4
        effects = [fit_effect(people, cases, step.dose) for cases in people.alone]
        row = [names[locus], SHARED if len(owners) > 1 else traits[0], *site, ",".join(traits), p_shared(people, step)]
        for model, effect in zip(models, effects, strict=True):
            row += [*_grouping(model, locus), model.frequency(locus), effect.beta, effect.error]
        rivals = [other for other in diseases if other != locus and set(diseases[other]) - set(owners)]
        r2, rival = max(((r_squared(step.dose, first[other].dose), other) for other in rivals), default=(0.0, locus))
        row += [names[rival], r2] if r2 >= LINKED_R2 else [None, None]
        notes = [effect.note for effect in effects if effect.note]
        if _missingness_differs(people, step, owners):
            log.warning("%s is missing unequally in cases and controls, which can fake an association.", names[locus])
            notes.append("UNEQUAL_MISSINGNESS")
        rows.append([*row, ",".join(dict.fromkeys(notes)) or None])
    per_trait = {f"{column}_{name}": kind for name in people.names for column, kind in _PER_TRAIT.items()}
    return pl.DataFrame(rows, schema=_COLUMNS | per_trait | _LAST_COLUMNS, orient="row")


def _grouping(model: Model, locus: int) -> tuple[str | None, str | None]:
    """The groups that the model's splits make of the locus's levels, and the riskier side of the first split."""
    steps = [step for step in model.steps if step.locus == locus]
    if not steps:
        return None, None
    singled = {step.split.level for step in steps}
    groups: dict[int | None, list[str]] = {}
    for level, label in enumerate(steps[0].split.levels):
        groups.setdefault(level if level in singled else None, []).append(label)
    return "|".join(map(";".join, groups.values())), model.risk_group([step.locus for step in model.steps].index(locus))


def _missingness_differs(people: Participants, step: Step, diseases: Sequence[int]) -> bool:
    missing = np.isnan(step.levels).astype(np.float64)
    for cases in people.ill[list(diseases)]:
        rows = cases | people.controls
        if rows.sum() * r_squared(missing[rows], cases[rows].astype(np.float64)) > _MISSINGNESS_CHI_SQUARE:
            return True
    return False

"""Which diseases a locus affects, once the ways in which one disease's locus can seem to be another's are ruled out.

Controls have no disease, so a locus of one is depleted in them and seems to affect the others. Against everyone else,
among whom cases are at least as common as in the population, the bias is nil or the other way. An effect that shows in
both comparisons, in one direction, is therefore the disease's own, whatever the prevalences are.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from genoscan.analyses.comorbid.comparisons import Participants
from genoscan.analyses.comorbid.follow_up import Effect, fit_effect
from genoscan.analyses.comorbid.models import Model, Step, choosers, first_steps
from genoscan.data.forward_model import VariantSplit
from genoscan.runtime.arrays import Floats

LINKED_R2 = 0.2
_LEVEL = 0.05
# Screened controls lend a disease about this share of another's effect, if the other has this prevalence.
_BORROWED = 1 / 3


def affected_diseases(people: Participants, models: Sequence[Model]) -> dict[int, list[int]]:
    """The numbers of each chosen locus's diseases, judged in the searched samples alone."""
    first = first_steps(models)
    return {locus: _revised(people, models, first[locus], chosen) for locus, chosen in choosers(models).items()}


def p_shared(people: Participants, step: Step) -> float:
    """The larger of two diseases' held-out p-values. With more, the second smallest times their number less one."""
    if people.searched.all():
        return np.nan
    fits = [list(_contrasts(people, at, step.dose, searched=False)) for at in range(len(people.names))]
    signs = np.sign([[effect.beta for effect in effects] for effects in fits])
    p = np.maximum(np.max([[effect.p for effect in effects] for effects in fits], axis=1), np.ptp(signs, axis=1) > 0)
    lead = np.argsort(p)[0]
    # Where diseases go together, a series that leaves out people with both is depleted of the other's risk allele.
    never_together = ~(people.ill & people.ill[lead]).any(axis=1)
    p[never_together & (signs[:, 0] == -signs[lead, 0])] = 1.0
    return float(np.minimum((len(p) - 1) * np.sort(p)[1], 1.0))


def r_squared(one: Floats, other: Floats) -> float:
    known = ~np.isnan(one + other)
    if not known.any() or not np.ptp(one[known]) or not np.ptp(other[known]):
        return 0.0
    return float(np.corrcoef(one[known], other[known])[0, 1] ** 2)


def _revised(people: Participants, models: Sequence[Model], step: Step, chosen: list[int]) -> list[int]:
    """A search stops early and so misses loci, and in a large sample it takes up other diseases' loci."""
    if not isinstance(step.split, VariantSplit):
        # Each disease may take another level of an exposure, so no one term compares them.
        return chosen
    betas = {at: fit_effect(people, people.alone[at], step.dose, searched=True).beta for at in chosen}
    lead, diseases = max(betas.values(), key=abs), len(people.names)

    def shows(at: int, direction: float) -> bool:
        # Beside the disease's own loci, or a variant would gain it by being linked to one of them.
        own = [term for other in models[at].steps if other.locus != step.locus for term in (other.dose, other.sides)]
        effects = _contrasts(people, at, step.dose, own, searched=True)
        return all(one.beta * direction > 0 and one.p_nominal < _LEVEL / (diseases - 1) for one in effects)

    def missed(at: int) -> bool:
        # Linked loci may tag one variant or two. They are reported as linked, and neither gains a disease.
        return all(r_squared(step.dose, own.dose) < LINKED_R2 for own in models[at].steps) and shows(at, lead)

    def borrowed(at: int) -> bool:
        return abs(betas[at]) < _BORROWED * abs(lead) and not shows(at, betas[at])

    return [at for at in range(diseases) if (not borrowed(at) if at in chosen else missed(at))]


def _contrasts(
    people: Participants, disease: int, dose: Floats, others: Sequence[Floats] = (), *, searched: bool
) -> Iterator[Effect]:
    """Its cases against everyone else and against the controls; then without those who have another disease."""
    cases = people.ill[disease]
    yield fit_effect(people, cases, dose, others, against=~cases, searched=searched)
    yield fit_effect(people, cases, dose, others, searched=searched)
    yield fit_effect(people, people.alone[disease], dose, others, searched=searched)

"""The linear model that every gene shares, and the question asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Mask
from genoscan.runtime.log import counted, log, log_dropped
from genoscan.stats.basis import Basis, orthonormal_basis

# A contrast that the design misses by more than this share of its length cannot be estimated.
UNREACHED = 1e-4


@dataclass(frozen=True, kw_only=True)
class Question:
    """A contrast of a categorical variable's levels, by `weights` that sum to 0.

    Without weights, whether its levels differ at all, or a numeric variable's slope. Samples of levels that a contrast
    does not name are left out, unless `all_levels`.
    """

    variable: Covariate
    weights: Mapping[str, float] | None = None
    all_levels: bool = False

    @property
    def is_joint(self) -> bool:
        return self.weights is None and self.variable.levels is not None


@dataclass(frozen=True)
class Design:
    used: Mask
    basis: Floats  # (rank, used samples), orthonormal; the first row is constant
    contrasts: Floats  # (contrasts, rank), of the coefficients of `basis`
    levels: tuple[str, ...]  # in a joint test, each contrast is one of these against the first level

    def among(self, samples: Mask) -> "Design":
        """For a matrix of only these samples, which include all that are used."""
        return replace(self, used=self.used[samples])


def build_design(samples: Sequence[str], question: Question, covariates: Sequence[Covariate], kept: Mask) -> Design:
    variable = question.variable
    if variable.name in (covariate.name for covariate in covariates):
        raise InputError(f"{variable.name} is both tested and a covariate or block. Remove it from the covariates.")
    used = _choose_samples(np.array(samples), question, covariates, kept)
    count = int(used.sum())
    present = _present_levels(question, used)
    tested = variable.columns(used)
    owners = {name: covariate.name for covariate in covariates for name in covariate.columns(used)}
    columns = tested | {name: values for each in covariates for name, values in each.columns(used).items()}
    basis = orthonormal_basis(columns, count)
    wanted = np.zeros((1 if question.weights else len(tested), len(columns)))
    weights = question.weights
    wanted[:, : len(tested)] = [weights.get(level, 0) for level in present[1:]] if weights else np.eye(len(tested))
    contrasts = _in_basis(wanted, np.array(list(columns.values())), basis)
    if contrasts is None:
        raise _confounded(variable.name, basis, owners)
    for name in dict.fromkeys(owners[name] for name in basis.explained if name in owners):
        log.warning("In the samples used, %s is at least partly constant or explained by the other terms.", name)
    if count <= len(basis.vectors):
        raise InputError(
            f"The model has {counted(len(basis.vectors), 'term')} for {counted(count, 'sample')}, which leaves nothing "
            "to estimate the variance from. It needs replicates, or fewer covariates."
        )
    log.info("Fitting %s, with %d residual degrees of freedom.", counted(count, "sample"), count - len(basis.vectors))
    return Design(used, basis.vectors, contrasts, present[1:] if question.is_joint else ())


def _choose_samples(samples: Array, question: Question, covariates: Sequence[Covariate], kept: Mask) -> Mask:
    variable, used = question.variable, kept.copy()
    reasons = [(np.isnan(variable.values), f"{variable.name} is missing")]
    if question.weights is not None:
        levels = variable.levels or ()
        if unknown := [level for level in question.weights if level not in levels]:
            raise InputError(f"{variable.name} has no level {unknown[0]!r}. It has: {', '.join(levels[:20])}.")
        sizes = np.abs(list(question.weights.values()))
        if not sizes.any() or abs(sum(question.weights.values())) > 1e-9 * sizes.max():
            raise InputError("A contrast's weights must sum to 0, and not all be 0. Write a third as 1/3.")
        if not question.all_levels:
            named = np.isin(variable.values, [levels.index(level) for level in question.weights])
            reasons.append((~named, f"another level of {variable.name} (--all-levels keeps them in the fit)"))
    reasons += [(np.isnan(covariate.values), f"{covariate.name} is missing") for covariate in covariates]
    for dropped, reason in reasons:
        log_dropped(int((used & dropped).sum()), "sample", reason, samples[used & dropped])
        used &= ~dropped
    return used


def _present_levels(question: Question, used: Mask) -> tuple[str, ...]:
    variable = question.variable
    values, counts = np.unique(variable.values[used], return_counts=True)
    present = tuple(variable.levels[int(value)] for value in values) if variable.levels else ()
    if absent := [level for level in question.weights or () if level not in present]:
        raise InputError(f"No sample with {variable.name} {absent[0]!r} is left. The log says why each was dropped.")
    if len(values) < 2:
        raise InputError(f"{variable.name} does not vary among the {counted(int(used.sum()), 'sample')} left.")
    if present:
        sizes = ", ".join(f"{count} {level}" for level, count in zip(present[:20], counts, strict=False))
        log.info("%s: %s.", variable.name, sizes)
    return present


def _in_basis(wanted: Floats, columns: Floats, basis: Basis) -> Floats | None:
    """Contrasts of the columns' coefficients as contrasts of the basis's, or None if the data cannot tell them."""
    centred = columns - columns.mean(axis=1, keepdims=True)
    lengths = np.where(np.ptp(columns, axis=1) > 0, np.linalg.norm(centred, axis=1), np.inf)
    coordinates, scaled = (centred / lengths[:, None]) @ basis.vectors[1:].T, (wanted / lengths).T
    solved = np.linalg.lstsq(coordinates, scaled, rcond=None)[0]
    if (np.linalg.norm(coordinates @ solved - scaled, axis=0) > UNREACHED * np.linalg.norm(scaled, axis=0)).any():
        return None
    return np.column_stack([np.zeros(len(wanted)), solved.T])


def _confounded(tested: str, basis: Basis, owners: dict[str, str]) -> InputError:
    tangled = [[name, *others] for name, others in basis.explained.items() if not owners.keys() >= set(others)]
    names = " and ".join(dict.fromkeys(owners[name] for group in tangled for name in group if name in owners))
    return InputError(
        f"The contrast of {tested} is confounded with {names}: in these samples, no data can tell their effects apart. "
        f"Leave out {names} only if its effect can be ignored."
    )

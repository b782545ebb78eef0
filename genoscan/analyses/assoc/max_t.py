"""Max-T permutation: the score statistic of every variant in every replicate, as one matrix product per block."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genoscan.analyses.assoc.models import Method, TraitGroup, read_genotypes
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.methods.projection import Projection
from genoscan.methods.score_tests import null_deviation, score_projection
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.permutation import NullTraits, Replicates, permutation_p, replicate_units

# Trait values held for one pass over the genotypes, and genotypes in one product.
_HELD_VALUES, _PRODUCT_CALLS = 1 << 25, 1 << 22
_MAX_PER_PASS, _DRAWN_AT_ONCE = 4096, 16
# The products are in single precision, whose rounding must not break a tie.
_TIE, _ROUNDED_ZERO = 1e-4, 1e-8


@dataclass(frozen=True)
class Permuted:
    """One trait's results. The first two run over the source's variants, and the last over replicates."""

    observed: Array
    reached: Array
    maxima: Floats

    def columns(self, indices: Integers, p: Floats) -> dict[str, Floats]:
        observed = np.where(np.isnan(p), np.nan, self.observed[indices])
        own = np.where(np.isnan(observed), np.nan, (1 + self.reached[indices]) / (len(self.maxima) + 1))
        return {"P_PERM": own, "P_MAXT": np.maximum(permutation_p(observed, self.maxima, tie=_TIE), own)}


class _Null:
    """One trait on one kind of contig."""

    def __init__(self, group: TraitGroup, place: int, seed: int) -> None:
        trait, twin, basis = group.traits[place], group.twins[place], group.design.basis
        self.group = group
        self._values = trait.values if twin is None else twin
        self._draws = NullTraits(self._values, binary=trait.binary, seed=seed, basis=basis)
        self._risk = LogisticModel(basis, self._values).risk if trait.binary else None
        if self._risk is None:
            self.projection = Projection(basis.vectors, np.empty((0, len(self._values))), group.terms)
        else:
            self.projection = score_projection(basis, self._values, self._risk, group.terms)[0]

    def residuals(self, replicates: Replicates) -> Array:
        """A row for the real trait, and then one for each replicate."""
        rows = np.empty((1 + replicates.size, len(self._values)), np.float32)
        rows[:1] = self._residuals(self._values[None])
        for part in replicate_units(replicates.size, _DRAWN_AT_ONCE):
            drawn = self._draws.draw(Replicates(replicates.start + part.start, replicates.start + part.stop))
            rows[1 + part.start : 1 + part.stop] = self._residuals(drawn)
        return rows

    def _residuals(self, traits: Floats) -> Floats:
        """Scaled to unit variance. Genotypes are orthogonal to the covariates, so a binary null needs no refit."""
        if self._risk is not None:
            return (traits - self._risk) / null_deviation(self._risk)
        vectors = self.group.design.basis.vectors
        residuals = traits - (traits @ vectors.T) @ vectors
        spread = np.linalg.norm(residuals, axis=1, keepdims=True) / np.sqrt(traits.shape[1] - len(vectors))
        scaled: Floats = residuals / np.maximum(spread, np.finfo(float).tiny)
        return scaled


def permute(cohort: Cohort, groups: list[TraitGroup], name: str, method: Method, runtime: Runtime) -> Permuted:
    nulls = [
        _Null(group, place, method.seed)
        for group in groups
        for place, trait in enumerate(group.traits)
        if trait.name == name
    ]
    variants, samples = len(cohort.variant_mask), len(cohort.samples)
    result = Permuted(np.empty(variants, np.float32), np.zeros(variants, np.int32), np.zeros(method.permutations))
    per_pass = min(max(_HELD_VALUES // samples, _DRAWN_AT_ONCE), _MAX_PER_PASS, method.permutations)
    memory = 32 * _PRODUCT_CALLS + max((null.projection.memory for null in nulls), default=0)
    runtime = replace(runtime, memory=runtime.memory - 4 * per_pass * samples * len(nulls))
    for replicates in replicate_units(method.permutations, per_pass):
        task = partial(_permute_block, cohort, [(null, null.residuals(replicates)) for null in nulls], replicates.size)
        label = f"Permuting {name} ({replicates.stop:,} of {method.permutations:,})"
        maxima = result.maxima[replicates.start : replicates.stop]
        for indices, found in cohort.map_blocks(task, runtime, label, extra_memory=memory):
            result.observed[indices] = found.observed
            result.reached[indices] += found.reached
            np.maximum(maxima, found.maxima, out=maxima)
        del task
    return result


def _permute_block(
    cohort: Cohort, nulls: list[tuple[_Null, Array]], replicates: int, unit: VariantBlock
) -> tuple[Integers, Permuted]:
    genotypes, inheritance = read_genotypes(cohort, unit.indices), cohort.inheritance(unit.indices)
    found = Permuted(np.full(unit.size, np.nan, np.float32), np.zeros(unit.size, np.int32), np.zeros(replicates))
    for null, residuals in nulls:
        if not (rows := inheritance == null.group.inheritance).any():
            continue
        block, dosages = null.group.take(genotypes, rows)
        whitening = null.projection.solve(block, dosages, whole=True)[1].whitening
        fitted, places = np.flatnonzero(~np.isnan(whitening[:, 0, 0])), np.flatnonzero(rows)
        step = max(_PRODUCT_CALLS // (max(residuals.shape) * len(null.group.terms)), 1)
        for start in range(0, len(fitted), step):
            batch = fitted[start : start + step]
            terms = null.projection.whitened(block, dosages, batch, whitening).astype(np.float32)
            scores = (terms.reshape(-1, terms.shape[2]) @ residuals.T).reshape(len(batch), terms.shape[1], -1)
            statistics = np.einsum("vtr,vtr->vr", scores, scores)
            observed, permuted = statistics[:, 0], statistics[:, 1:]
            found.observed[places[batch]] = observed
            found.reached[places[batch]] = (permuted >= observed[:, None] * (1 - _TIE) - _ROUNDED_ZERO).sum(axis=1)
            np.maximum(found.maxima, permuted.max(axis=0), out=found.maxima)
    return unit.indices, found

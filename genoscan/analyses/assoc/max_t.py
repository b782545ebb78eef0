"""Max-T permutation: the score statistic of every variant in every replicate, as a matrix product or by counting."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from genoscan.analyses.assoc.models import Method, TraitGroup, read_genotypes
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.kernels.case_sums import LINE_BYTES, LINE_TRAITS, TILE, Scratch, sum_over_cases
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.methods.projection import Projection
from genoscan.methods.score_tests import null_deviation, score_projection
from genoscan.runtime.arrays import Array, Floats, Integers, Words, aligned_zeros, round_up
from genoscan.runtime.executor import Runtime
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.permutation import NullTraits, Replicates, permutation_p, replicate_units

# Trait values held for one pass over the genotypes, and genotypes in one product.
_HELD_VALUES, _PRODUCT_CALLS = 1 << 25, 1 << 22
_MAX_PER_PASS, _DRAWN_AT_ONCE = 8192, 16
# The products are in single precision, whose rounding must not break a tie.
_TIE, _ROUNDED_ZERO = 1e-4, 1e-5
# Orders of the classes: 0, 1 and 2 ALT alleles, and missing.
_COMMONEST_LAST = np.array([[1, 2, 3, 0], [0, 2, 3, 1], [0, 1, 3, 2]])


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

    def traits(self, replicates: Replicates) -> Array:
        """A row for the real trait, and then one for each replicate."""
        rows = np.empty((1 + replicates.size, len(self._values)), np.float32)
        start = 0
        for drawn in self._drawn(replicates):
            rows[start : start + len(drawn)] = self._residuals(drawn)
            start += len(drawn)
        return rows

    def scores(self, block: Words, dosages: Array | None, rows: Integers, whitening: Floats, traits: Array) -> Array:
        """(rows, terms, traits): standardised scores that are uncorrelated between terms."""
        terms = self.projection.whitened(block, dosages, rows, whitening).astype(np.float32)
        scores: Array = (terms.reshape(-1, terms.shape[2]) @ traits.T).reshape(len(rows), terms.shape[1], -1)
        return scores

    def _drawn(self, replicates: Replicates) -> Iterator[Floats]:
        yield self._values[None]
        for start in range(replicates.start, replicates.stop, _DRAWN_AT_ONCE):
            yield self._draws.draw(Replicates(start, min(start + _DRAWN_AT_ONCE, replicates.stop)))

    def _residuals(self, traits: Floats) -> Floats:
        """Scaled to unit variance. Genotypes are orthogonal to the covariates, so a binary null needs no refit."""
        if self._risk is not None:
            return (traits - self._risk) / null_deviation(self._risk)
        vectors = self.group.design.basis.vectors
        residuals = traits - (traits @ vectors.T) @ vectors
        spread = np.linalg.norm(residuals, axis=1, keepdims=True) / np.sqrt(traits.shape[1] - len(vectors))
        scaled: Floats = residuals / np.maximum(spread, np.finfo(float).tiny)
        return scaled


class _CountedNull(_Null):
    """A binary trait with hard calls and no covariates, whose scores depend only on the cases' genotype counts."""

    def traits(self, replicates: Replicates) -> Array:
        """The real trait and then the replicates, laid out for `sum_over_cases`."""
        samples = len(self._values)
        shape = (replicates.size // LINE_TRAITS + 1, round_up(samples, CALLS_PER_WORD), LINE_BYTES)
        lines = aligned_zeros(shape, np.uint8)
        for number, trait in enumerate(chain.from_iterable(self._drawn(replicates))):
            group, place = divmod(number, LINE_TRAITS)
            lines[group, :samples, place % LINE_BYTES] |= trait.astype(np.uint8) << 4 * (place // LINE_BYTES)
        return lines.view(np.uint64)

    def scores(self, block: Words, dosages: Array | None, rows: Integers, whitening: Floats, traits: Array) -> Array:
        block = block[rows]
        counts = count_genotypes(block, sample_flags(np.ones(len(self._values), bool)))[:, None, :3]
        values = whitening[rows, :, 1:] @ np.array([code(np.arange(3.0)) for code in self.group.terms.codings])
        values -= (values * counts).sum(axis=2, keepdims=True) / counts.sum(axis=2, keepdims=True)
        # Every trait has the same number of cases, so the commonest genotype's follow from the other classes'.
        order = _COMMONEST_LAST[counts.argmax(axis=2)]
        values = np.take_along_axis(np.pad(values, ((0, 0), (0, 0), (0, 1))), order, axis=2)
        values[..., :3] -= values[..., 3:]
        values[..., 3] *= self._values.sum()
        lines = aligned_zeros((LINE_TRAITS,), np.uint8)
        listed, ends = np.empty((TILE, traits.shape[1] + 4), np.int32), np.zeros((TILE, 4), np.int64)
        scratch = Scratch(listed, ends, lines.view(np.uint64), lines, aligned_zeros((3, LINE_TRAITS), np.int32))
        scores = np.empty((*values.shape[:2], len(traits) * LINE_TRAITS), np.float32)
        sum_over_cases(block, np.ascontiguousarray(order[:, 0]), np.ascontiguousarray(values), traits, scratch, scores)
        return scores


def _null_for(group: TraitGroup, place: int, seed: int, dosages: bool) -> _Null:
    counted = group.traits[place].binary and len(group.design.basis.vectors) == 1 and not dosages
    return (_CountedNull if counted else _Null)(group, place, seed)


def permute(cohort: Cohort, groups: list[TraitGroup], name: str, method: Method, runtime: Runtime) -> Permuted:
    nulls = [
        _null_for(group, place, method.seed, cohort.has_dosages)
        for group in groups
        for place, trait in enumerate(group.traits)
        if trait.name == name
    ]
    variants, samples = len(cohort.variant_mask), len(cohort.samples)
    result = Permuted(np.empty(variants, np.float32), np.zeros(variants, np.int32), np.zeros(method.permutations))
    per_pass = min(max(_HELD_VALUES // samples, _DRAWN_AT_ONCE), _MAX_PER_PASS, method.permutations)
    memory = 32 * _PRODUCT_CALLS + max((null.projection.memory for null in nulls), default=0)
    runtime.workers(memory + 4 * per_pass * samples * len(nulls))

    def run_pass(replicates: Replicates) -> None:
        task = partial(_permute_block, cohort, [(null, null.traits(replicates)) for null in nulls], replicates.size)
        label = f"Permuting {name} ({replicates.stop:,} of {method.permutations:,})"
        maxima = result.maxima[replicates.start : replicates.stop]
        for indices, found in cohort.map_blocks(task, runtime, label, extra_memory=memory, durable=True):
            result.observed[indices] = found.observed
            result.reached[indices] += found.reached
            np.maximum(maxima, found.maxima, out=maxima)

    runtime.each(run_pass, replicate_units(method.permutations, per_pass))
    return result


def _permute_block(
    cohort: Cohort, nulls: list[tuple[_Null, Array]], replicates: int, unit: VariantBlock
) -> tuple[Integers, Permuted]:
    genotypes, inheritance = read_genotypes(cohort, unit.indices), cohort.inheritance(unit.indices)
    found = Permuted(np.full(unit.size, np.nan, np.float32), np.zeros(unit.size, np.int32), np.zeros(replicates))
    for null, traits in nulls:
        if not (rows := inheritance == null.group.inheritance).any():
            continue
        block, dosages = null.group.take(genotypes, rows)
        whitening = null.projection.solve(block, dosages, whole=True)[1].whitening
        fitted, places = np.flatnonzero(~np.isnan(whitening[:, 0, 0])), np.flatnonzero(rows)
        step = max(_PRODUCT_CALLS // (max(len(cohort.samples), replicates) * len(null.group.terms)), 1)
        for start in range(0, len(fitted), step):
            batch = fitted[start : start + step]
            scores = null.scores(block, dosages, batch, whitening, traits)
            statistics = np.einsum("vtr,vtr->vr", scores, scores)
            observed, permuted = statistics[:, 0], statistics[:, 1 : 1 + replicates]
            found.observed[places[batch]] = observed
            reached = permuted >= observed[:, None] * (1 - _TIE) - _ROUNDED_ZERO
            found.reached[places[batch]] = reached.view(np.uint8).sum(axis=1, dtype=np.uint16)
            np.maximum(found.maxima, permuted.max(axis=0), out=found.maxima)
    return unit.indices, found

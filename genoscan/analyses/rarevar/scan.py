"""Tests every set against a trait, a batch of sets at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from genoscan.analyses.rarevar.carriers import NO_CARRIERS, Carriers
from genoscan.analyses.rarevar.method import SetMethod
from genoscan.analyses.rarevar.models import TraitModels, with_effects
from genoscan.analyses.rarevar.null_model import MAX_COLUMNS, MIN_KERNEL_CLASS, Scorer
from genoscan.analyses.rarevar.outcome import Outcome
from genoscan.analyses.rarevar.standard import StandardTests, beta_density
from genoscan.analyses.rarevar.tables import Members, SetResults, TestedSet, as_tables
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import autosomal_design, complete_cases, design_for, needs_twin
from genoscan.runtime.arrays import Integers
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_CARRIERS_PER_BATCH = 2 << 20
_VARIANTS_PER_BATCH, _SETS_PER_BATCH = 4096, 2048
_BYTES_PER_CARRIER = 64
# Below this, a weight's square underflows.
_LEAST_WEIGHT = 1e-140


@dataclass(frozen=True)
class SetBatch:
    """A work unit: neighbouring sets that use the same samples."""

    sets: Sequence[VariantSet]
    inheritance: Inheritance

    @property
    def size(self) -> int:
        return len(self.sets)


def associate_sets(
    cohort: Cohort,
    trait: Trait,
    sets: Sequence[VariantSet],
    *,
    covariates: Sequence[Covariate] = (),
    method: SetMethod | None = None,
    runtime: Runtime | None = None,
) -> Iterator[SetResults]:
    """Parts of the table of tests and of the table of their variants, in the order of `sets`."""
    method, runtime = method or SetMethod(), runtime or Runtime()
    if not sets:
        raise InputError("There are no sets to test.")
    # About the share of samples that a variant lists, missing calls included.
    density = 1.0 if cohort.has_dosages else min(2 * method.highest_frequency + 0.02, 0.5)
    carriers = density * len(cohort.samples)
    batch_variants = min(int(_CARRIERS_PER_BATCH / carriers) + 1, _VARIANTS_PER_BATCH)
    batches = list(_batches(cohort, sets, batch_variants // (8 if "aggu" in method.tests else 1)))
    models = _fit_models(cohort, trait, covariates, method, {batch.inheritance for batch in batches})
    largest = max(len(one.variants) for one in sets)
    memory = int(_BYTES_PER_CARRIER * carriers * (batch_variants + largest)) + 56 * min(largest, MAX_COLUMNS) ** 2
    memory += max((model.aggregating.memory for model in models.values() if model.aggregating), default=0)
    family = sum(len(one.variants) > 0 for one in sets) * len(method.max_mafs)
    log.info("%s: testing %s by %s.", trait.name, counted(len(sets), "set"), ", ".join(method.tests))
    task = _BatchTask(cohort, models, method, max(family, 1))
    return runtime.map(task, batches, label="Testing sets", total=len(sets), unit_memory=memory, durable=True)


def _batches(cohort: Cohort, sets: Sequence[VariantSet], variants: int) -> Iterator[SetBatch]:
    sex_linked = bool({Inheritance.X, Inheritance.Y} & set(cohort.inheritances()))
    start, held, current = 0, 0, Inheritance.AUTOSOMAL
    for at, one in enumerate(sets):
        kind = _inheritance(cohort, one.variants) if sex_linked and len(one.variants) else current
        if at > start and (held >= variants or at - start == _SETS_PER_BATCH or kind != current):
            yield SetBatch(sets[start:at], current)
            start, held = at, 0
        held, current = held + len(one.variants), kind
    yield SetBatch(sets[start:], current)


def _inheritance(cohort: Cohort, variants: Integers) -> Inheritance:
    """A set that mixes a sex chromosome with others is treated as X is, with sex as a covariate."""
    kinds = set(cohort.inheritance(variants).tolist())
    if kinds == {Inheritance.Y}:
        return Inheritance.Y
    return Inheritance.X if kinds & {Inheritance.X, Inheritance.Y} else Inheritance.AUTOSOMAL


def _fit_models(
    cohort: Cohort, trait: Trait, covariates: Sequence[Covariate], method: SetMethod, kinds: set[Inheritance]
) -> dict[Inheritance, TraitModels]:
    """A kind of contig is left out if its samples cannot be tested."""
    autosomal = autosomal_design(complete_cases(cohort.samples, trait, covariates), covariates, trait.name)
    twin, models = needs_twin(trait, autosomal), {}
    for kind in sorted(kinds):
        design = design_for(kind, autosomal, cohort.samples, covariates)
        if not design or design.samples.sum() <= len(design.basis.vectors) + 1:
            continue
        if design.basis.leaves_variation(trait.values[design.samples]):
            models[kind] = TraitModels(cohort, trait, design, method, twin=twin)
    if any(model.nulls[0].logistic and model.nulls[0].logistic.separated for model in models.values()):
        log.warning(
            "The covariates separate some or all of %s's cases from controls. Those samples add almost nothing "
            "to the tests, and every BETA is Firth's. See --covar-name.",
            trait.name,
        )
    if any(model.nulls[0].unbalanced for model in models.values()):
        log.info("%s is unbalanced (a class is under 20%%), so P has a saddlepoint correction.", trait.name)
    if any(model.nulls[0].too_few_cases for model in models.values()) and {"skat", "skato"} & set(method.tests):
        log.warning(
            "%s has under %d cases or controls, too few for a P from skat or skato. Use burden or acatv.",
            *(trait.name, MIN_KERNEL_CLASS),
        )
    if pooled := max((model.pool_count for model in models.values()), default=0):
        log.info("%s: SKAT and SKAT-O pool the variants with at most %g minor alleles.", trait.name, pooled)
    return models


@dataclass(frozen=True)
class _BatchTask:
    cohort: Cohort
    models: dict[Inheritance, TraitModels]
    method: SetMethod
    family: int

    def __call__(self, batch: SetBatch) -> SetResults:
        method, models = self.method, self.models.get(batch.inheritance)
        indices = np.unique(np.concatenate([np.empty(0, np.int64), *(one.variants for one in batch.sets)]))
        indices = indices[self.cohort.variant_mask[indices]]
        if models is None:
            tested = [self._untested(one, limit, "TOO_FEW_SAMPLES") for one in batch.sets for limit in method.max_mafs]
            return as_tables(tested, NO_CARRIERS, self.cohort, method, 0, self.family)
        carriers = models.read(indices, max_maf=method.highest_frequency)
        scorers = [Scorer(null) for null in models.nulls]
        tested = [self._test(one, limit, carriers, models, scorers) for one in batch.sets for limit in method.max_mafs]
        if logistic := models.nulls[0].logistic:
            fitted = iter(with_effects([outcome for one in tested for outcome in one.outcomes], logistic))
            tested = [replace(one, outcomes=[next(fitted) for _ in one.outcomes]) for one in tested]
        return as_tables(tested, carriers, self.cohort, method, models.nulls[0].samples, self.family)

    def _untested(self, one: VariantSet, limit: float, note: str) -> TestedSet:
        note = note if len(one.variants) else "NO_VARIANTS"
        return TestedSet(one, limit, [Outcome(note=note)] * len(self.method.tests))

    def _test(
        self, one: VariantSet, limit: float, carriers: Carriers, models: TraitModels, scorers: list[Scorer]
    ) -> TestedSet:
        present = self.cohort.variant_mask[one.variants]
        rows = np.searchsorted(carriers.variants, one.variants[present])
        is_rare = carriers.rare(limit)[rows]
        if not is_rare.any():
            return self._untested(one, limit, "NO_RARE_VARIANTS")
        common_rows = rows[carriers.common(limit)[rows]] if self.method.uses_common else rows[:0]
        rare, common = carriers.take(rows[is_rare]), carriers.take(common_rows) if len(common_rows) else NO_CARRIERS
        weights = (
            beta_density(rare.frequency, self.method.beta) if one.weights is None else one.weights[present][is_rare]
        )
        if not weights.max() > _LEAST_WEIGHT:
            return self._untested(one, limit, "NO_WEIGHT")
        raw, *twins = (StandardTests(scorer, rare, common, weights, models.pool_count) for scorer in scorers)
        outcomes = []
        for test in self.method.tests:
            if models.aggregating and test == "aggu":
                outcome = models.aggregating(rare, common)
            else:
                outcome = raw.run(test)
                for twin in twins:
                    outcome = replace(outcome, log_p=max(outcome.log_p, twin.run(test).log_p))
            outcomes.append(outcome)
        return TestedSet(one, limit, outcomes, Members(rows[is_rare], common_rows, weights, raw.pooled))

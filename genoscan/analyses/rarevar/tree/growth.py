"""Grows the tree. Node n's children are 2n, whose people meet its rule, and 2n + 1."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from genoscan.analyses.rarevar.carriers import CarrierReader
from genoscan.analyses.rarevar.tree.nodes import Response
from genoscan.analyses.rarevar.tree.predictors import Covariates, Sets, covariate_groups, variant_groups
from genoscan.analyses.rarevar.tree.rules import Chooser, effect
from genoscan.analyses.rarevar.tree.search import Candidate, Search
from genoscan.analyses.rarevar.tree.settings import TreeSettings
from genoscan.analyses.rarevar.tree.tables import Split, Tree, describe_tree
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import autosomal_design, complete_cases, plus_sex, refuse_explained
from genoscan.runtime.arrays import Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import log

_CANDIDATES = 25


def grow_tree(
    cohort: Cohort,
    trait: Trait,
    sets: Sequence[VariantSet],
    *,
    covariates: Sequence[Covariate] = (),
    settings: TreeSettings | None = None,
    runtime: Runtime | None = None,
) -> Tree:
    """A classification tree for a binary trait, and a regression tree for a quantitative one."""
    return TreeTrait(cohort, trait, covariates).grow(sets, settings or TreeSettings(), runtime or Runtime())


class TreeTrait:
    """Making one checks the trait and covariates, which is best done before any long search."""

    def __init__(self, cohort: Cohort, trait: Trait, covariates: Sequence[Covariate] = ()) -> None:
        self._cohort, self._covariates = cohort, covariates
        self._used = complete_cases(cohort.samples, trait, covariates)
        self._response = _response(cohort, self._used, trait, covariates)

    def grow(self, sets: Sequence[VariantSet], settings: TreeSettings, runtime: Runtime) -> Tree:
        cohort, used, response = self._cohort, self._used, self._response
        groups = covariate_groups(self._covariates, used, settings.adjust_only)
        groups += variant_groups(cohort, used, sets, settings, runtime)
        search = Search(groups, CarrierReader(cohort, used), response, runtime)
        grower = _Grower(search, settings)
        splits = sorted(grower.grow(1, np.ones(len(response.values), bool), search), key=lambda split: split.node)
        tree = describe_tree(cohort, response, [grower.finished(split) for split in splits], grower.candidates)
        _log_beaten(tree, settings.alpha)
        return tree


def _log_beaten(tree: Tree, alpha: float) -> None:
    significant = tree.candidates.filter(pl.col("P") <= alpha, KIND="set")["PREDICTOR"]
    if unused := [name for name in significant.unique(maintain_order=True) if name not in tree.splits["PREDICTOR"]]:
        log.info(
            "Significant in some node, but beaten to every split: %s. Unless they only repeat a split, "
            "raise --depth or name covariates in --adjust-only.",
            ", ".join(unused),
        )


def _response(cohort: Cohort, used: Mask, trait: Trait, covariates: Sequence[Covariate]) -> Response:
    basis = autosomal_design(used, covariates, trait.name).basis
    if {Inheritance.X, Inheritance.Y} & set(cohort.inheritances()):
        # The sexes differ in their chance of carrying an allele there, so a split could stand for sex.
        wider = plus_sex(basis, cohort.samples.sex[used])
        if len(wider.vectors) > len(basis.vectors):
            log.info("Some variants are on X or Y, so %s is adjusted for sex.", trait.name)
            basis = wider
    response = Response(trait.values[used], trait.binary, basis)
    refuse_explained(basis, response.values, trait.name)
    if not response.can_split(used[used]):
        raise InputError(f"{trait.name} has too few samples for a tree: it needs 10, and two for each covariate term.")
    return response


class _Grower:
    def __init__(self, search: Search, settings: TreeSettings) -> None:
        self._search, self._settings, self._response = search, settings, search.response
        self.candidates: dict[int, list[Candidate]] = {}

    def grow(self, node: int, inside: Mask, search: Search) -> list[Split]:
        """The splits at and below a node."""
        settings = self._settings
        response = self._response.unadjusted() if settings.paper else self._response
        if node.bit_length() >= settings.depth or not response.can_split(inside):
            return []
        if settings.paper:
            scores = search.as_published(node, inside)
        else:
            scores = search.calibrated(node, inside, settings.permutations, settings.seed)
        best = self.candidates[node] = scores.best(_CANDIDATES)
        if not best or (not settings.paper and best[0].p > settings.alpha):
            return []
        if not (rule := self._chooser(best[0]).rule(inside)):
            return []
        split = Split(node, inside, best[0], rule)
        if not settings.paper and isinstance(best[0].predictor, Covariates):
            # One with a smooth effect would win again in every layer, and leave none for the genes.
            search = search.without(best[0].predictor.covariates[0].name)
        below = self.grow(2 * node, inside & rule.met, search) + self.grow(2 * node + 1, inside & ~rule.met, search)
        if settings.paper and not below and split.nominal_p(response) > settings.prune_p:
            return []
        return [split, *below]

    def finished(self, split: Split) -> Split:
        """With its effects, and with a calibrated P if the paper's rule chose it."""
        settings, chosen = self._settings, split.candidate
        if settings.paper and settings.permutations and self._response.can_split(split.inside):
            scores = self._search.calibrated(split.node, split.inside, settings.permutations, settings.seed)
            chosen = replace(scores.candidate(chosen.number), statistic=chosen.statistic)
        response = self._response.unadjusted() if isinstance(chosen.predictor, Covariates) else self._response
        generator = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(split.node, 1)))
        held_out = self._chooser(chosen).held_out(split.inside, generator)
        training, honest = (effect(response, split.inside, met) for met in (split.rule.met, held_out))
        return replace(split, candidate=chosen, training=training, held_out=honest, held_out_count=int(held_out.sum()))

    def _chooser(self, chosen: Candidate) -> Chooser:
        predictor, paper = chosen.predictor, self._settings.paper
        response = self._response.unadjusted() if paper or isinstance(predictor, Covariates) else self._response
        return Chooser(predictor.load(self._search.read), chosen.sign, response, paper and isinstance(predictor, Sets))

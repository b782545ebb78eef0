"""The forward search, against a plain twin that follows the paper's formulas a pair of groups at a time."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.methods.forward_predictors import CohortPredictors
from genoscan.methods.forward_search import NO_SPLIT, Paths, forward_search
from genoscan.methods.forward_u import UScore
from genoscan.runtime.executor import Runtime
from tests.support import random_genotypes


def plain_u(groups):
    """`groups` holds each group's trait values, the highest training mean first."""
    pairs = list(combinations([group for group in groups if len(group)], 2))
    weights = [np.sqrt(len(a) + len(b)) / (len(a) * len(b)) for a, b in pairs]
    between = [np.subtract.outer(a, b).sum() for a, b in pairs]
    return np.average(between, weights=weights) * len(pairs) if pairs else 0.0


def divided(groups, calls, genotype):
    return [group & side for group in groups for side in (calls == genotype, (calls != genotype) & (calls >= 0))]


def plain_search(counts, trait, training, steps):
    """Each step's variant, genotype, U and held-out U."""

    def u_in(samples, groups):
        seen = sorted((g for g in groups if (g & training).any()), key=lambda g: -trait[g & training].mean())
        return plain_u([trait[group & samples] for group in seen])

    groups, path = [np.ones(len(trait), bool)], []
    for _ in range(steps):
        best = None
        for variant, genotype in np.ndindex(len(counts), 3):
            parts = divided(groups, counts[variant], genotype)
            if any((a & training).any() and (b & training).any() for a, b in zip(parts[::2], parts[1::2], strict=True)):
                u = u_in(training, parts)
                if best is None or u > best[2] * (1 + 1e-9):
                    best = (variant, genotype, u, parts)
        if best is None:
            path.append((NO_SPLIT, 0, *(path[-1][2:] if path else (np.nan, 0.0))))
        else:
            groups = best[3]
            path.append((*best[:3], u_in(~training, groups)))
    return np.array(path).T


def predictors_of(counts):
    return CohortPredictors(Cohort(ArrayGenotypes(counts)))


@given(st.integers(0, 10**6), st.integers(4, 70), st.integers(1, 4), st.sampled_from([0.0, 0.2]))
def test_paths_equal_the_plain_search(seed, samples, variants, missing):
    random = np.random.default_rng(seed)
    counts, trait = random_genotypes(random, variants, samples, missing=missing), random.normal(5, 2, samples)
    folds = np.arange(samples) % 2
    paths = forward_search(predictors_of(counts), trait[None], UScore(), steps=3, folds=folds)
    for search, fold in enumerate([-1, 0, 1]):
        found = [values[0, search] for values in (paths.predictors, paths.genotypes, paths.scores, paths.held_out)]
        np.testing.assert_allclose(found, plain_search(counts, trait, folds != fold, 3), rtol=1e-9, atol=1e-9)


def test_blocks_threads_and_other_traits_change_nothing():
    random = np.random.default_rng(1)
    counts = random_genotypes(random, 150, 100, missing=0.02)
    counts[140] = counts[77]
    traits = random.normal(size=(40, 100)) + 2 * (counts[77] == 1)
    together = forward_search(predictors_of(counts), traits, UScore(), steps=2, runtime=Runtime(threads=3))
    alone = forward_search(predictors_of(counts), traits[-1:], UScore(), steps=2)
    np.testing.assert_array_equal(together.scores[-1:], alone.scores)
    assert (together.predictors[:, 0, 0] == 77).all()
    expected = plain_search(counts, traits[-1], np.ones(100, bool), 2)
    np.testing.assert_allclose([alone.predictors[0, 0], alone.genotypes[0, 0], alone.scores[0, 0]], expected[:3])


@pytest.mark.parametrize("samples", [2**18 - 1, 2**18])
def test_counts_and_sums_do_not_overflow(samples):
    trait, counts = np.full(samples, np.nextafter(1.0, 0.0)), np.zeros((1, samples))
    trait[0], counts[0, :2] = 0.0, 1
    paths = forward_search(predictors_of(counts), trait[None], UScore(), steps=1)
    assert paths.scores.item() == pytest.approx(2 * (samples - 2) * 0.5, rel=1e-8)


class CasesInside:
    """Counts cases at the genotype, less those with no call."""

    def of_splits(self, cells):
        return (cells.sums[:, :, 0] - cells.sums[:, :, 2] + 1e-3 * cells.sizes[:, :, 2]).sum(axis=1)

    def held_out(self, training, testing):
        return testing.sums[:, 0]


def test_another_score_sees_exact_counts_on_all_three_sides():
    random = np.random.default_rng(2)
    counts, cases = random_genotypes(random, 20, 90, missing=0.1), random.random(90) < 0.4
    folds = np.arange(90) % 3
    paths = forward_search(predictors_of(counts), 1.0 * cases[None], CasesInside(), steps=1, folds=folds)
    scores = (counts[:, None] == np.arange(3)[:, None])[..., cases].sum(axis=2)
    scores = scores + (np.isnan(counts) @ (1e-3 - cases))[:, None]
    assert (paths.predictors[0, 0, 0], paths.genotypes[0, 0, 0]) == divmod(scores.argmax(), 3)
    assert paths.scores[0, 0, 0] == pytest.approx(scores.max())
    inside = counts[paths.predictors[0, 2, 0]] == paths.genotypes[0, 2, 0]
    assert paths.held_out[0, 2, 0] == (inside & cases & (folds == 1)).sum()


def test_the_model_stops_at_the_first_peak():
    held_out = np.array([[1, 2, 3, 4], [1, 3, 2, 9], [2, 2, 5, 6], [1, 2, 3, 4.0]])[:, None].repeat(2, axis=1)
    predictors = np.zeros(held_out.shape, np.int64)
    predictors[3, 0, 3] = NO_SPLIT
    assert Paths(predictors, predictors, held_out, held_out).first_peak().tolist() == [4, 2, 1, 3]

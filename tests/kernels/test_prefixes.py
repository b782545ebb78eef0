import numba
import numpy as np
import pytest

from genoscan.kernels.prefixes import prefix_space, rank_variants, scan_prefixes


@numba.njit(_nrt=False)
def rank_and_scan(starts, samples, trait, people, mean, descending, space):
    rank_variants(starts, samples, trait, people, mean, space)
    scan_prefixes(starts, samples, trait, descending, space)


@pytest.mark.parametrize("variants", [1, 8, 9, 37, 100])
def test_prefixes_match_dense_flags(variants):
    random = np.random.default_rng(variants)
    carries = random.random((variants, 200)) < 0.015
    trait = (random.random(200) < 0.4).astype(float)
    starts, samples = np.append(0, carries.sum(axis=1).cumsum()), np.nonzero(carries)[1].astype(np.int32)
    space = prefix_space(variants, 200)
    people, mean = len(trait), trait.mean()
    sizes = carries.sum(axis=1)
    scores = (carries @ trait - sizes * mean) / np.sqrt(np.maximum(sizes, 1) * (people - sizes) / people)
    order = np.argsort(-scores, kind="stable")
    for descending in (True, False):
        rank_and_scan(starts, samples, trait, people, mean, descending, space)
        flags = carries[order if descending else order[::-1]].cumsum(axis=0) > 0
        np.testing.assert_allclose(space.scores, scores)
        np.testing.assert_array_equal(space.order, order)
        np.testing.assert_array_equal(space.sizes, flags.sum(axis=1))
        np.testing.assert_array_equal(space.sums, flags @ trait)

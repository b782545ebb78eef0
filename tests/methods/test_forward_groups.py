import numpy as np
import pytest

from genoscan.data.genotypes import pack
from genoscan.methods.forward_groups import Groups, sample_tiles


@pytest.mark.parametrize("searches", [slice(0, 99), slice(4, 13), slice(5, 7), slice(17, 20)])
def test_sums_of_folds_equal_the_tallies_of_their_subsets(searches):
    random = np.random.default_rng(1)
    tiles = sample_tiles(pack(random.choice([-1, 0, 1, 2], (20, 83), p=[0.05, 0.85, 0.08, 0.02])))
    traits, weights = random.integers(2, size=(3, 83)) * 1.0, random.integers(4, size=(3, 83))
    folds = random.permutation(83) % 5
    subsets = [np.flatnonzero(folds != fold) for fold in range(6)]
    found = []
    for groups in (Groups(traits, subsets, weights), Groups(traits, subsets, weights, folds)):
        groups.drop_empty_members()
        found.append(groups.tally(tiles, searches))
    np.testing.assert_equal(*found)

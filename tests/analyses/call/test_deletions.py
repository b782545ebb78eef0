import numpy as np
import pytest

from tests.array_support import as_source, call_all, make_signals

SNPS, ARRAYS, INSIDE = 300, 200, 20


@pytest.mark.parametrize(("held", "frequency"), [(0, 0.3), (0, 0.5), (0, 0.7), (2, 0.15)])
def test_two_copies_are_the_reference_inside_a_common_variant(held, frequency):
    random = np.random.default_rng(1)
    b_frequency = random.uniform(0.05, 0.95, (SNPS, 1))
    b_frequency[: INSIDE // 2] = 0
    haplotypes = random.random((2, SNPS, ARRAYS)) < b_frequency
    copies = np.ones(haplotypes.shape)
    copies[:, :INSIDE] = np.where(random.random((2, 1, ARRAYS)) < frequency, held, 1)
    total = copies.sum(axis=0)
    genotypes = 2 * (copies * haplotypes).sum(axis=0) / np.maximum(total, 1)
    _, calls, _, (lrr, _) = call_all(as_source(make_signals(genotypes, copies=total)))
    normal = np.median(lrr[:INSIDE, total[0] == 2], axis=1)
    carriers = np.median(lrr[:INSIDE, total[0] == 1 + held], axis=1)
    if held:
        # Taking the upper group for two copies would put the normal arrays near -0.5.
        assert normal.min() > -0.25
        assert carriers.min() > 0.2
    else:
        # The clusters alone put these near 0.3 or above. A marker with too little evidence keeps a slight bias.
        assert np.abs(normal).max() < 0.1
        # Background shrinks the faintest probe's step to about 0.5.
        # Where a SNP has one allele, the carriers can be miscalled as its heterozygotes, which hides their loss.
        miscalled = (calls[:INSIDE, total[0] == 1] == 1).mean(axis=1) > 0.5
        assert miscalled.sum() <= 1
        assert carriers[~miscalled].max() < -0.4
    assert np.abs(np.median(lrr[INSIDE:], axis=1)).max() < 0.05

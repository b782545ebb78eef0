import numpy as np
import pytest

from genoscan.analyses.call import train_model
from tests.array_support import as_source, call_all, make_signals

SNPS, ARRAYS, INSIDE = 300, 200, 20


@pytest.mark.parametrize(
    ("held", "frequency", "trained"),
    [(0, 0.3, False), (0, 0.5, False), (0, 0.7, False), (2, 0.15, False), (0, 0.3, True), (0, 0.5, True)],
)
def test_two_copies_are_the_reference_inside_a_common_variant(held, frequency, trained):
    random = np.random.default_rng(1)
    b_frequency = random.uniform(0.05, 0.95, (SNPS, 1))
    b_frequency[: INSIDE // 2] = 0
    haplotypes = random.random((2, SNPS, ARRAYS)) < b_frequency
    copies = np.ones(haplotypes.shape)
    copies[:, :INSIDE] = np.where(random.random((2, 1, ARRAYS)) < frequency, held, 1)
    total = copies.sum(axis=0)
    genotypes = 2 * (copies * haplotypes).sum(axis=0) / np.maximum(total, 1)
    model = None
    if trained:
        truth = np.where(total == 2, genotypes, -1).astype(np.int8)
        model = train_model(as_source(make_signals(genotypes, copies=total, seed=1)), truth)
    _, calls, _, (lrr, _) = call_all(as_source(make_signals(genotypes, copies=total)), model=model)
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
        assert carriers.max() < -0.4
        # Where a SNP has one allele, the deletion must not pass for the other.
        right = np.where(total == 0, -1, genotypes)[:INSIDE]
        assert ((calls[:INSIDE] >= 0) & (calls[:INSIDE] != right)).mean() < 0.005
        assert (calls[:INSIDE][right >= 0] >= 0).mean() > 0.95
    assert np.abs(np.median(lrr[INSIDE:], axis=1)).max() < 0.05

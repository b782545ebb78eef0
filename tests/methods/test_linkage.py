import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import special

from genoscan.data.genotypes import pack, sample_flags
from genoscan.methods.linkage import haplotype_ld, packed_r2


@given(st.lists(st.integers(0, 60), min_size=9, max_size=9))
def test_haplotype_r2_has_the_greatest_likelihood(cells):
    table = np.reshape(cells, (3, 3)).astype(float)
    assume(table.sum() > 0)
    p, q = (table.sum(axis=axis) @ [0, 0.5, 1] / table.sum() for axis in (1, 0))
    assume(0 < p < 1 and 0 < q < 1)

    def likelihood(both):
        haplotypes = np.clip([[1 - p - q + both, q - both], [p - both, both]], 1e-300, 1)
        genotypes = np.zeros((3, 3, len(both)))
        for a, b, c, d in np.ndindex(2, 2, 2, 2):
            genotypes[a + c, b + d] += haplotypes[a, b] * haplotypes[c, d]
        return special.xlogy(table[..., None], genotypes).sum(axis=(0, 1))

    low, high = max(0, p + q - 1), min(p, q)
    r2, d_prime = haplotype_ld(table[None])
    both = np.clip(p * q + np.array([-1, 1]) * np.sqrt(r2[0] * p * (1 - p) * q * (1 - q)), low, high)
    assert likelihood(both).max() >= likelihood(np.linspace(low, high, 2001)).max() - 1e-6
    assert any(
        d_prime[0] == pytest.approx((x - p * q) / (end - p * q), abs=1e-6)
        for x, end in zip(both, (low, high), strict=True)
    )


@pytest.mark.parametrize("samples", [31, 64, 97, 700])
def test_packed_r2_is_the_correlation_in_pairwise_complete_samples(samples):
    rng = np.random.default_rng(samples)
    counts = rng.binomial(2, rng.uniform(0.2, 0.8, (9, 1)), (9, samples)).astype(float)
    counts[0] = 1
    counts[rng.random(counts.shape) < 0.1] = np.nan
    used = rng.random(samples) < 0.8
    r2 = packed_r2(pack(counts[:4]), pack(counts[1:]), sample_flags(used))
    assert np.isnan(r2[0]).all()
    for a, b in np.ndindex(3, 8):
        pair = counts[[a + 1, b + 1]][:, used]
        assert r2[a + 1, b] == pytest.approx(np.corrcoef(pair[:, ~np.isnan(pair).any(axis=0)])[0, 1] ** 2)

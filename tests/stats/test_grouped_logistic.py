import numpy as np
import pytest

from genoscan.stats.grouped_logistic import fit_tables
from tests.oracles import PAIR_DESIGN, table_log_likelihood


@pytest.mark.parametrize("terms", [3, 4])
@pytest.mark.parametrize("largest", [3, 100, 20_000])
def test_reaches_the_supremum_of_wild_tables(terms, largest):
    random = np.random.default_rng(largest)
    totals = np.floor(largest ** random.random((4000, 9)) * (random.random((4000, 9)) < 0.7))
    cases = random.binomial(totals.astype(int), random.beta(0.2, 0.2, totals.shape)).astype(float)
    found = fit_tables(PAIR_DESIGN[:, :terms], cases, totals).log_likelihood
    np.testing.assert_allclose(found, table_log_likelihood(PAIR_DESIGN[:, :terms], cases, totals), rtol=0, atol=5e-7)

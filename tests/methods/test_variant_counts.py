from fractions import Fraction
from math import comb, log

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes, pack
from genoscan.methods.variant_counts import (
    HETEROZYGOUS_CODE,
    CountedBlock,
    GenotypeCounts,
    SampleGroup,
    count_by_sample,
    fisher_log_p,
)
from tests.families import family_cohort


def exact_log_p(ref, het, alt, male_ref, male_alt):
    """Every table with these margins, in whole numbers."""
    females, males, alleles = ref + het + alt, male_ref + male_alt, het + 2 * alt + male_alt
    ways = {
        (carriers, two): comb(males, carriers) * comb(females, two) * comb(females - two, one) * 2**one
        for carriers in range(males + 1)
        for two in range(females + 1)
        if (one := alleles - carriers - 2 * two) >= 0
    }
    p = Fraction(sum(count for count in ways.values() if count <= ways[male_alt, alt]), sum(ways.values()))
    return log(p.numerator) - log(p.denominator)


def log_p(diploid, haploid):
    diploid, haploid = (np.pad(counts, ((0, 0), (0, 1))) for counts in (diploid, haploid))
    return GenotypeCounts(diploid, haploid, diploid).hardy_weinberg_log_p()


@given(st.tuples(*[st.integers(0, 60)] * 3).filter(any), st.just((0, 0)) | st.tuples(*[st.integers(0, 25)] * 2))
@example((1000, 0, 1000), (0, 0))
@example((700, 1010, 290), (0, 0))
@example((500, 1001, 499), (0, 0))
@example((0, 1, 0), (0, 0))
@example((0, 0, 5), (3, 0))
def test_hardy_weinberg_is_exact(females, males):
    own = log_p([females], [[males[0], 0, males[1]]])[0]
    assert own == pytest.approx(exact_log_p(*females, *males), abs=1e-8)


@given(st.lists(st.integers(0, 8) | st.integers(0, 300), min_size=4, max_size=4))
def test_fisher_matches_scipy(cells):
    table = np.reshape(cells, (2, 2))
    assert np.exp(fisher_log_p(table[None])[0]) == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-8, abs=0)


def test_exact_tests_hold_their_level_under_the_null():
    random = np.random.default_rng(1)
    p = random.uniform(0.05, 0.95, 40_000)
    genotypes = random.multinomial(2000, np.column_stack([(1 - p) ** 2, 2 * p * (1 - p), p**2]))
    missing = random.binomial([1500, 2500], 0.1, (len(p), 2))
    tables = np.stack([missing, [1500, 2500] - missing], axis=1)
    for values in (log_p(genotypes, 0 * genotypes), fisher_log_p(tables)):
        for level in (0.05, 0.005):
            assert 0.7 * level < np.mean(values < log(level)) < level + 3 * np.sqrt(level / len(p))


def test_counts_by_sample_do_not_overflow_a_byte():
    counts = np.ones((700, 70))
    counts[::3, 5:] = np.nan
    rows = np.arange(700) != 4
    assert count_by_sample(pack(counts), rows, HETEROZYGOUS_CODE)[:70].tolist() == (counts[rows] == 1).sum(0).tolist()


def test_allele_counts_come_from_dosages():
    counts, description = family_cohort()
    group, indices = SampleGroup(description["samples"], description["samples"].founders), np.arange(len(counts))
    called, dosed = (
        CountedBlock(Cohort(ArrayGenotypes(values, dosages=dosages, **description)), indices).alleles(group)
        for values, dosages in ((counts, False), (counts / 2, True))
    )
    np.testing.assert_array_equal(dosed, [called[0] / 2, called[1]])

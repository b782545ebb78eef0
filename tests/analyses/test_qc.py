import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from genoscan.analyses.qc import Checks, Pruning, Summary, clean, components, kinship, pruning
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import Samples
from genoscan.data.traits import Trait
from genoscan.errors import InputError
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Runtime
from tests.families import family_cohort
from tests.support import random_genotypes, variant_table


def cohort_of(counts, **description):
    return Cohort(ArrayGenotypes(counts, **description))


def kinship_table(counts, runtime):
    return pl.concat(kinship.kinship_pairs(cohort_of(counts), runtime, None))


def populations(random, sizes, variants, spread=0.1):
    base = random.uniform(0.2, 0.8, (variants, 1))
    frequencies = np.clip(base + spread * random.normal(size=(variants, len(sizes))), 0.01, 0.99)
    counts = random.binomial(2, np.repeat(frequencies, sizes, axis=1)).astype(float)
    counts[random.random(counts.shape) < 0.03] = np.nan
    return counts


@pytest.mark.parametrize(("variants", "samples"), [(13_000, 37), (700, 1030), (3, 2)])
def test_kinship_is_the_plain_count(variants, samples, monkeypatch):
    counts = random_genotypes(np.random.default_rng(samples), variants, samples, missing=0.1)
    counts[:, 0] = 2 * (counts[:, 0] > 0)
    monkeypatch.setattr(kinship, "_SQUARE", 2)
    table = kinship_table(counts, Runtime(threads=2))
    assert table.equals(kinship_table(counts, Runtime(threads=1, memory=BASE_MEMORY + 80 * MIB)))
    table, below = table.sort("FIRST", "SECOND"), np.tril_indices(samples, -1)
    assert_array_equal(table.select("FIRST", "SECOND").to_numpy().T, below)
    ref, het, alt = ((counts == genotype).astype(float) for genotype in range(3))
    called = ref + het + alt
    opposite, shared, own = ref.T @ alt + alt.T @ ref, het.T @ het, het.T @ called
    fewer = np.where(np.minimum(own, own.T) > 0, np.minimum(own, own.T), np.nan)
    # Equation 11 of Manichaikul et al.
    expected = (shared - 2 * opposite) / (2 * fewer) + 0.5 - (own + own.T) / (4 * fewer)
    assert_allclose(table["KINSHIP"], expected[below], atol=1e-12)
    assert_array_equal(table["NSNP"], (called.T @ called)[below])
    assert_allclose(table["IBS0"] * table["NSNP"], opposite[below])
    assert_allclose(table["HETHET"] * table["NSNP"], shared[below])


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda pair: pair[0] > pair[1]), max_size=30))
def test_no_related_pair_is_left_and_no_stranger_dropped(edges):
    pairs = np.array(sorted(edges), np.int64).reshape(-1, 2)
    dropped = kinship.relatives_to_drop(pairs, 12)
    assert dropped[pairs].any(axis=1).all()
    assert set(np.flatnonzero(dropped)) <= set(pairs.ravel())
    assert dropped.sum() <= len(pairs)


def test_components_are_the_singular_vectors_on_any_resources(monkeypatch):
    counts = populations(np.random.default_rng(1), [90, 120, 61], 1100)
    counts[5], counts[6] = np.nan, 2
    found = clean(cohort_of(counts), Checks(pca=6), runtime=Runtime(threads=2)).components
    monkeypatch.setattr(components, "_MAX_HELD", 20_000)
    again = clean(cohort_of(counts), Checks(pca=6), runtime=Runtime(threads=1)).components
    assert_array_equal(found.vectors, again.vectors)
    varying = np.delete(counts, [5, 6], axis=0)
    mean = np.nanmean(varying, axis=1, keepdims=True)
    _, singular, vectors = np.linalg.svd(np.nan_to_num((varying - mean) / np.sqrt(mean * (1 - mean / 2))), False)
    assert_allclose(found.values, singular[:6] ** 2 / len(varying), rtol=1e-5)
    assert_allclose(np.abs(found.vectors @ vectors[:6].T), np.eye(6), atol=1e-3)
    order = np.random.default_rng(2).permutation(counts.shape[1])
    flipped = clean(cohort_of(2 - counts[:, order]), Checks(pca=6, seed=5)).components
    assert_allclose(flipped.vectors, found.vectors[:, order], atol=1e-4)


def test_outliers_go_and_components_are_those_of_the_rest():
    counts = populations(np.random.default_rng(3), [3, 300], 2000, spread=0.2)
    cleaned = clean(cohort_of(counts), Checks(pca=2, pca_outlier_sd=6))
    assert np.flatnonzero(~cleaned.cohort.sample_mask).tolist() == [0, 1, 2]
    assert_array_equal(cleaned.components.vectors, clean(cohort_of(counts[:, 3:]), Checks(pca=2)).components.vectors)


@pytest.mark.parametrize("window", [Pruning(60, 7, 0.3), Pruning(5000, 1, 0.3), Pruning(30_000, 1, 0.3, True)])
def test_pruning_does_not_depend_on_reads_or_alleles(window, monkeypatch):
    counts, description = family_cohort()
    expected = clean(cohort_of(counts, **description), Checks(indep_pairwise=window)).independent
    assert 0.2 < expected.mean() < 0.8
    monkeypatch.setattr(pruning, "_MAX_READ", 17)
    again = clean(cohort_of(2 - counts, **description), Checks(indep_pairwise=window), runtime=Runtime(threads=1))
    assert_array_equal(again.independent, expected)


def test_each_check_drops_what_was_planted():
    random = np.random.default_rng(4)
    sex, status = 1 + np.arange(400) % 2, np.repeat([0.0, 1.0], 200)
    counts = random_genotypes(random, 2400, 400, frequency=(0.2, 0.8))
    counts[2000:, sex == 1] = 2 * random.binomial(1, counts[2000:, sex == 1] / 2)
    counts[:2000, 10] = np.where(random.random(2000) < 0.3, 1, counts[:2000, 10])
    counts[:, 22] = counts[:, 20]
    counts[0, :200], counts[1, 200:], counts[2, 200:240] = 1, 1, np.nan
    sex[[30, 31]], sex[32] = sex[[31, 30]], 0
    samples = Samples.from_ids([f"s{number}" for number in range(400)], sex)
    cohort = cohort_of(counts, samples=samples, variants=variant_table(["1"] * 2000 + ["X"] * 400))
    checks = Checks(hwe_controls=1e-7, missing_diff=1e-7, drop_sex_mismatch=True, het_sd=5, king_cutoff=0.177)
    cleaned = clean(cohort, checks, status=Trait("y", status, binary=True))
    assert np.flatnonzero(~cleaned.cohort.variant_mask).tolist() == [0, 2]
    assert np.flatnonzero(~cleaned.cohort.sample_mask).tolist() == [10, 22, 30, 31]
    assert_array_equal(cleaned.status.values, status[cleaned.cohort.sample_mask])


def test_reports_do_not_depend_on_threads_or_sample_order():
    counts, description = family_cohort()

    def tables(order, threads):
        samples = Samples(description["samples"].table[order])
        summary = Summary(cohort_of(counts[:, order], **description | {"samples": samples}))
        return pl.concat(table for _, table, _ in summary.variants(Runtime(threads=threads))), summary.samples()

    order = np.random.default_rng(1).permutation(counts.shape[1])
    (variants, samples), shuffled = tables(np.sort(order), 1), tables(order, 3)
    assert variants.equals(shuffled[0])
    assert samples[order].equals(shuffled[1])


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        (Checks(pca=60), "needs more than 60 samples"),
        (Checks(pca=6), "only 5 principal components"),
        (Checks(hwe_controls=0.1), "needs controls"),
        (Checks(drop_sex_mismatch=True), "needs variants on X"),
        (Checks(indep_pairwise=Pruning(1000, 1, 0.2, True)), "in order of position, and v2 is not"),
    ],
)
def test_impossible_checks_are_refused(checks, message):
    variants = variant_table(["1"] * 5).reverse().with_columns(ID=pl.format("v{}", 6 - pl.col("POS")))
    with pytest.raises(InputError, match=message):
        clean(cohort_of(random_genotypes(np.random.default_rng(1), 5, 60), variants=variants), checks)


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        (Checks(pca=1), "that vary in founders"),
        (Checks(pca=1, indep_pairwise=Pruning(5, 1, 0.2)), "--indep-pairwise leaves no autosomal variant"),
    ],
)
def test_components_say_why_they_have_no_variants(checks, message):
    with pytest.raises(InputError, match=message):
        clean(cohort_of(np.array([[0.0] * 4, [np.nan] * 4])), checks)


def test_samples_without_an_inbreeding_coefficient_say_why():
    summary = Summary(cohort_of(np.array([[np.nan, 0, 0, 0], [np.nan, np.nan, 1, 0]])))
    list(summary.variants(Runtime()))
    assert summary.samples()["NOTE"].to_list() == ["NO_CALLS", "NO_INFORMATIVE_CALLS", None, None]

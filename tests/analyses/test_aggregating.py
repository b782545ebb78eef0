import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from scipy import special

from genoscan.analyses.rarevar.aggregating import AggregatingTest, _Set
from genoscan.analyses.rarevar.carriers import CarrierReader, Sparse
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.partial_null import NullResiduals, PartialNull
from genoscan.stats.permutation import ENOUGH_REACHED, NullTraits, Replicates, adaptive_p
from tests.support import random_genotypes


def carriers_of(counts):
    return CarrierReader(Cohort(ArrayGenotypes(counts)), np.ones(counts.shape[1], bool))(np.arange(len(counts)))


def parts(counts, rare):
    carriers = carriers_of(counts)
    return carriers.take(np.arange(rare)), carriers.take(np.arange(rare, len(counts)))


def make_test(trait, covariates=(), *, binary=False, seed=1, permutations=999):
    basis = orthonormal_basis({str(n): column for n, column in enumerate(covariates)}, len(trait))
    return AggregatingTest(trait, basis, binary=binary, seed=seed, permutations=permutations)


def gene(random, rare, common, samples=400, missing=0.0):
    ranges = [(rare, (0.003, 0.02)), (common, (0.1, 0.35))]
    return np.vstack([random_genotypes(random, n, samples, frequency=f, missing=missing) for n, f in ranges])


def brute_flag(carries, trait):
    def z(flag):
        size = flag.sum()
        return (trait - trait.mean())[flag].sum() / trait.std() / np.sqrt(max(size, 1) * (1 - size / len(trait)))

    order = np.argsort([-z(row) for row in carries], kind="stable")
    prefixes = [(s, order[::s][: k + 1]) for s in (1, -1) for k in reversed(range(len(order)))]
    _, chosen = max(prefixes, key=lambda prefix: prefix[0] * z(carries[prefix[1]].any(axis=0)))
    return z(carries[chosen].any(axis=0)), chosen


def brute_path(counts, trait):
    def z(groups):
        called = trait[~np.isnan(groups)]
        cells = [trait[groups == label] for label in np.unique(groups[~np.isnan(groups)])]
        return np.sqrt(sum(len(cell) * (cell.mean() - called.mean()) ** 2 for cell in cells) / trait.var())

    groups, path = np.zeros(len(trait)), []
    for _ in range(3):
        splits = [2 * groups + (row == genotype) + 0 * row for row in counts for genotype in range(3)]
        groups = max((s for s in splits if len(set(s[s >= 0])) > len(set(groups[s >= 0]))), key=z)
        path.append(z(groups))
    return path


@pytest.mark.parametrize("seed", range(6))
def test_flag_matches_brute_force(seed):
    random = np.random.default_rng(seed)
    counts, covariate = gene(random, 25, 0, missing=0.02), random.normal(size=400)
    trait = covariate + random.normal(size=400)
    z, chosen = brute_flag(counts > 0, trait - np.polyval(np.polyfit(covariate, trait, 1), covariate))
    outcome = make_test(trait, [covariate])(*parts(counts, 25))
    assert outcome.statistic == pytest.approx(abs(z))
    assert outcome.direction == "+-"[int(z < 0)]
    assert set(np.flatnonzero(outcome.chosen)) == {row for row in chosen if (counts[row] > 0).any()}


@pytest.mark.parametrize(("common", "missing"), [(2, 0.0), (5, 0.03), (20, 0.0), (270, 0.01)])
def test_search_matches_brute_force(common, missing):
    random = np.random.default_rng(common)
    counts, trait = gene(random, 8, common, missing=missing), random.normal(size=400)
    rare, others = parts(counts, 8)
    found = _Set(NullResiduals(trait, orthonormal_basis({}, 400), binary=False), rare.carried, others, 1)
    z, _ = found.path([found.null.observed])
    flag = (counts[brute_flag(counts[:8] > 0, trait)[1]] > 0).any(axis=0)
    np.testing.assert_allclose(z[0], brute_path(np.vstack([flag, counts[8:]]), trait), rtol=1e-7)


def test_p_matches_every_permutation():
    counts, trait = np.zeros((3, 14)), (np.arange(14) < 4).astype(float)
    counts[0, [0, 1]] = counts[1, [1, 2]] = counts[2, [7, 8]] = 1
    every = [np.isin(np.arange(14), cases).astype(float) for cases in combinations(range(14), 4)]
    z = np.array([abs(brute_flag(counts > 0, cases)[0]) for cases in every])
    sets = parts(counts, 3)
    counted = sum(make_test(trait, binary=True, seed=n, permutations=10**5)(*sets).permutations for n in range(200))
    assert 200 * ENOUGH_REACHED / counted == pytest.approx(np.mean(z >= z[0] - 1e-9), rel=0.06)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("drawn", [60, 450, 500])
def test_partial_copies_vary_like_whole_ones_fitted_again(binary, drawn):
    random = np.random.default_rng(2)
    covariate = (np.arange(500) < 80) + 0.2 * random.normal(size=500)
    trait = 1.0 * (random.random(500) < special.expit(covariate - 1)) if binary else covariate + random.gamma(2, 1, 500)
    basis = orthonormal_basis({"c": covariate}, 500)
    whole = NullTraits(trait, binary=binary, seed=1, basis=basis).draw(Replicates(0, 1500))
    whole = np.array([row - LogisticModel(basis, row).risk if binary else basis.residuals(row) for row in whole])
    copies = PartialNull(NullResiduals(trait, basis, binary=binary), np.arange(drawn), random).draw(5000)
    for first in (5, 60):
        z = copies.values[:, :first].sum(axis=1) / copies.deviations
        assert z.std() == pytest.approx((whole[:, :first].sum(axis=1) / whole.std(axis=1)).std(), rel=0.07)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("causal", [[0, 1], [12], [0, 1, 12]])
def test_reports_what_acts(causal, sign):
    random = np.random.default_rng(4)
    counts = gene(random, 10, 4, samples=2000)
    effect, sets = sign * np.where(np.array(causal) < 10, 2, 0.4) @ counts[causal], parts(counts, 10)
    outcomes = [make_test(effect + random.normal(size=2000), seed=n, permutations=199)(*sets) for n in range(20)]
    assert sum(list(np.flatnonzero(outcome.chosen)) == causal for outcome in outcomes) >= 15
    assert {outcome.note for outcome in outcomes} == {"PERMUTATION_LIMIT"}
    assert {(one.direction, one.permutations, one.log_p) for one in outcomes} == {("+-"[sign < 0], 199, np.log(0.005))}


@pytest.mark.parametrize("binary", [False, True])
def test_carriers_that_a_covariate_explains_are_no_finding(binary):
    random = np.random.default_rng(8)
    counts = 1.0 * (np.arange(400) < 12)[None]
    for _ in range(10):
        trait = 1.0 * (random.random(400) < 0.5) if binary else random.normal(size=400)
        assert make_test(trait, [counts[0]], binary=binary)(*parts(counts, 1)).log_p == 0


def test_same_result_in_other_units_threads_and_processes():
    random = np.random.default_rng(5)
    sets = [parts(gene(random, 10, n % 3), 10) for n in range(8)]
    trait, covariate = random.normal(size=(2, 400))
    expected = [make_test(trait, [covariate])(*pair) for pair in sets]
    test = pickle.loads(pickle.dumps(make_test(1e6 * trait + 1e8, [covariate / 50 + 3])))
    with ThreadPoolExecutor(3) as pool:
        for outcome, other in zip(pool.map(lambda pair: test(*pair), sets[::-1]), expected[::-1], strict=True):
            assert outcome.statistic == pytest.approx(other.statistic)
            assert (outcome.log_p, list(outcome.chosen)) == (other.log_p, list(other.chosen))


def test_small_dosages_are_not_carriers():
    random = np.random.default_rng(6)
    counts, test = gene(random, 6, 0), make_test(random.normal(size=400))
    rare, common = parts(counts, 6)

    def imputed(dosages):
        carried = Sparse.of(np.full(6, 400), np.tile(np.arange(400, dtype=np.int32), 6), dosages.ravel())
        return type(rare)(rare.variants, rare.flipped, rare.frequency, rare.count, carried, rare.missing)

    assert test(imputed(0.8 * counts + 0.01), common).log_p == test(rare, common).log_p
    assert test(imputed(0 * counts + 0.01), common).note == "NO_CARRIERS"


@pytest.mark.parametrize("batch", [7, 1000])
@pytest.mark.parametrize("observed", [0.0, 0.6, 0.97, 0.99, 2.0])
def test_adaptive_p_stops_at_the_same_replicate_in_any_batches(observed, batch):
    reached = np.flatnonzero(np.random.default_rng(7).random(999) >= observed) + 1
    enough = len(reached) >= ENOUGH_REACHED
    stop = reached[ENOUGH_REACHED - 1] if enough else 999
    expected = ENOUGH_REACHED / stop if enough else (len(reached) + 1) / 1000
    assert adaptive_p(observed, np.random.default_rng(7).random, most=999, batch=batch) == (expected, stop)

"""Size, power and misclassification of `genoscan comorbid`, beside Wen's (2012) Tables 3.2 and 3.5.

The paper states neither prevalence nor coding. Here each disease has a prevalence of 0.05, and its log odds are linear
in allele counts and their products. Given the genotypes, the diseases are independent.
"""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, special

from genoscan.analyses.comorbid import Settings, find_shared_loci
from genoscan.analyses.comorbid.analysis import Searches
from genoscan.analyses.comorbid.comparisons import Participants
from genoscan.analyses.comorbid.models import choosers
from genoscan.analyses.comorbid.sharing import affected_diseases
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Covariate, Trait
from genoscan.methods.forward_candidates import Candidates
from genoscan.runtime.executor import Runtime
from tests.analyses.test_comorbid import case_series

PREVALENCE = 0.05
RUNTIME = Runtime(threads=1)


def inputs(counts, status):
    return Cohort(ArrayGenotypes(counts)), [Trait(name, row, True) for name, row in zip("AB", status, strict=True)]


def search(counts, status, covariates=(), **options):
    settings = Settings(**options)
    people = Participants(*inputs(counts, status), covariates, settings)
    return Searches(people, Candidates(people.cohort, [], settings.bins), settings, RUNTIME)


class Design:
    """1,000 controls and 1,000 people with either disease, at the causal loci and ten others.

    A disease is the odds ratio of each of its terms, such as {"A": 1.45, "BC": 1.45}.
    """

    def __init__(self, *diseases):
        self.loci = sorted({locus for terms in diseases for term in terms for locus in term})
        single = {term for terms in diseases for term in terms if len(term) == 1}
        frequency = np.array([0.4 if locus in single else (0.3, 0.4)[at % 2] for at, locus in enumerate(self.loci)])
        self._genotypes = np.array(list(product(range(3), repeat=len(self.loci))))
        chance = (
            special.comb(2, self._genotypes) * frequency**self._genotypes * (1 - frequency) ** (2 - self._genotypes)
        ).prod(axis=1)
        one, other = (self._risk(terms, chance) for terms in diseases)
        self._well = chance * (1 - one) * (1 - other)
        self._ill = (chance * np.array([one * (1 - other), (1 - one) * other, one * other])).ravel()

    def _risk(self, terms, chance):
        columns = dict(zip(self.loci, self._genotypes.T, strict=True))
        logs = sum(np.log(ratio) * np.prod([columns[locus] for locus in term], axis=0) for term, ratio in terms.items())
        return special.expit(logs + optimize.brentq(lambda x: chance @ special.expit(logs + x) - PREVALENCE, -20, 20))

    def draw(self, random):
        well, ill = (random.choice(len(side), 1000, p=side / side.sum()) for side in (self._well, self._ill))
        kinds, ill = np.divmod(ill, len(self._well))
        noise = random.binomial(2, random.uniform(0.1, 0.5, (10, 1)), (10, 2000))
        counts = np.vstack([self._genotypes[np.concatenate([well, ill])].T, noise])
        return counts, np.hstack([np.zeros((2, 1000)), [kinds != 1, kinds != 0]])


@pytest.mark.parametrize("scenario", ["independent", "correlated", "ancestry"])
def test_size(scenario):
    """With 19 permutations, P reaches 0.05 only where the observed statistic is the largest."""
    random, runs, size = np.random.default_rng(len(scenario)), 1000, 300
    rejected = np.zeros(2)
    for seed in range(runs):
        ancestry = random.uniform(-1, 1, size) * (scenario == "ancestry")
        frequency = special.expit(random.uniform(-1.5, 0, (10, 1)) + random.normal(size=(10, 1)) * ancestry)
        counts = np.where(random.random((10, size)) < 0.02, np.nan, random.binomial(2, frequency))
        common = 1.5 * random.normal(size=size) * (scenario != "independent")
        status = random.logistic(size=(2, size)) < common + 2 * ancestry - 0.8
        covariates = [Covariate("ancestry", ancestry)] if scenario == "ancestry" else []
        rejected += np.array(search(counts, status, covariates, permutations=19, folds=5, seed=seed).p_values) <= 0.05
    print(f"\nSize, {scenario}: Mann-Whitney {rejected[0] / runs:.3f}, composite {rejected[1] / runs:.3f}")
    assert np.abs(rejected / runs - 0.05).max() < 2.58 * np.sqrt(0.05 * 0.95 / runs)


@pytest.mark.parametrize(
    ("second", "paper"), [(("D", "EF"), 0.970), (("A", "DE"), 0.930), (("D", "BC"), 0.969), (("A", "BC"), 0.989)]
)
def test_power(second, paper):
    random, runs = np.random.default_rng(2), 200
    design = Design(dict.fromkeys(("A", "BC"), 1.45), dict.fromkeys(second, 1.45))
    p = np.array([search(*design.draw(random), permutations=19, seed=seed).p_values for seed in range(runs)])
    ours, composite = (p <= 0.05).mean(axis=0)
    print(f"\nPower, A+BC and {'+'.join(second)}: {ours:.3f} (paper {paper}), composite {composite:.3f}")
    assert ours >= paper - 2 * np.sqrt(paper * (1 - paper) / 1000) and ours > composite


TABLE_3_5 = {1.9: 0.115, 1.8: 0.106, 1.7: 0.105, 1.6: 0.089, 1.5: 0.090, 1.4: 0.079, 1.3: 0.075, 1.2: 0.083, 1.1: 0.112}


@pytest.mark.parametrize(("ratio", "paper"), TABLE_3_5.items())
def test_unique_loci_are_seldom_called_shared(ratio, paper):
    random, runs = np.random.default_rng(round(10 * ratio)), 200
    design, shared = Design({"AB": 1.4, "C": ratio}, {"AB": 1.4, "D": ratio}), np.zeros((2, 4))
    for seed in range(runs):
        settings = Settings(permutations=0, seed=seed)
        people = Participants(*inputs(*design.draw(random)), (), settings)
        searches = Searches(people, Candidates(people.cohort, [], settings.bins), settings, RUNTIME)
        rules = affected_diseases(people, searches.models[:2]), choosers(searches.models[:2])
        shared += [[len(diseases.get(locus, ())) == 2 for locus in range(4)] for diseases in rules]
    (truly, falsely), (by_search, _) = shared.reshape(2, 2, 2).mean(axis=2) / runs
    print(f"\nCalled shared at odds ratio {ratio}: unique {falsely:.3f} (paper {paper}), shared {truly:.3f}")
    print(f"By the searches alone: shared {by_search:.3f}")
    assert falsely <= paper and truly > by_search


@pytest.mark.parametrize(("spread", "series"), [(0, False), (2, False), (-2, False), (0, True), (2, True)])
def test_p_shared_holds_for_a_locus_of_one_disease(spread, series):
    """`spread` is that of a cause, not genetic, that the diseases have in common. If negative, it parts them."""
    random, p = np.random.default_rng(3), []
    for seed in range(150):
        counts = random.binomial(2, 0.4, (2, 4000))
        status = random.logistic(size=(2, 4000)) < counts + [[spread], [abs(spread)]] * random.normal(size=4000) - 2.3
        status = case_series(status, random) if series else status
        settings = Settings(permutations=0, max_steps=1, folds=2, hold_out=0.75, seed=seed)
        p += find_shared_loci(*inputs(counts, status), settings=settings, runtime=RUNTIME).loci["P_SHARED"].to_list()
    size = np.mean(np.array(p) < 0.05)
    print(
        f"\nP_SHARED below 0.05, common cause of SD {spread}, case series {series}: {size:.3f} of {len(p)} unique loci"
    )
    assert size < 0.05 + 2.58 * np.sqrt(0.05 * 0.95 / len(p))

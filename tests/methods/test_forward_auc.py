"""The search by AUC, against a plain twin that scores every person under every split."""

import numpy as np
import pytest

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.methods.forward_auc import PERSON, auc_search
from genoscan.methods.forward_predictors import CohortPredictors
from tests.support import random_genotypes


def plain_odds(splits, cases, weights):
    """Each person's odds. `splits` holds (calls, genotype), and only people with weight train the cells."""
    odds = np.empty(len(cases))

    def descend(members, remaining):
        if weights[members].any():
            odds[members] = max(weights @ (members & cases), PERSON / 2) / max(weights @ (members & ~cases), PERSON / 2)
        if remaining and members.any():
            calls, genotype = remaining[0]
            descend(members & (calls == genotype), remaining[1:])
            descend(members & (calls != genotype) & ~np.isnan(calls), remaining[1:])

    descend(np.ones(len(cases), bool), splits)
    return odds


def plain_auc(odds, cases, weights):
    pairs = np.outer(weights[cases], weights[~cases])
    return 0.5 + (np.sign(odds[cases, None] - odds[~cases]) * pairs).sum() / (2 * max(pairs.sum(), 1))


@pytest.mark.parametrize("seed", range(4))
def test_every_fold_takes_the_best_split_and_is_scored_as_trained(seed):
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, 70 if seed == 0 else 6, 150, frequency=(0.2, 0.6), missing=0.1)
    cases = random.logistic(size=(2, 150)) < 2 * np.nan_to_num(counts[:3] > 0).sum(axis=0) - 4
    weights = (random.integers(1, 600, (2, 150)) if seed % 2 else PERSON) * (random.random((2, 150)) < 0.9)
    folds = np.arange(150) % 3
    paths = auc_search(CohortPredictors(Cohort(ArrayGenotypes(counts))), cases, weights, folds, steps=4)
    assert paths.peak_steps.max() > 1
    for at, (ill, weight) in enumerate(zip(cases, weights, strict=True)):
        taken = min(paths.peak_steps[at] + 1, 4)
        held_out = np.zeros((4, taken))
        for fold in range(4):
            training, splits = weight * (folds != fold), []
            for step in range(taken):
                options = [(calls, genotype) for calls in counts for genotype in range(3)]
                aucs = [plain_auc(plain_odds([*splits, one], ill, training), ill, training) for one in options]
                chosen = 3 * paths.predictors[at, fold, step] + paths.genotypes[at, fold, step]
                assert aucs[chosen] == pytest.approx(max(aucs), abs=1e-9)
                splits.append(options[chosen])
                held_out[fold, step] = plain_auc(plain_odds(splits, ill, training), ill, weight - training)
        mean = held_out[:3].mean(axis=0)
        np.testing.assert_allclose(paths.held_out[at, :taken], mean, rtol=1e-12)
        assert paths.peak_auc[at] == pytest.approx(mean.max()) and np.isnan(paths.held_out[at, taken:]).all()

"""Multinomial logistic regression, for its fitted probabilities."""

from itertools import combinations_with_replacement

import numpy as np

from genoscan.runtime.arrays import Floats, Integers

# Keeps the slopes finite where a covariate separates a class. Elsewhere it weighs as much as 1e-4 of a sample.
_RIDGE = 1e-4
_MAX_STEPS = 100
# Newton's method stops when a step would add less than this to twice the log likelihood.
_TOLERANCE = 1e-10


def class_probabilities(vectors: Floats, classes: Integers) -> Floats:
    """(classes, samples). The first of the (terms, samples) `vectors` is constant, and every class must occur."""
    design = vectors / np.sqrt(np.square(vectors).mean(axis=1, keepdims=True))
    counts = np.bincount(classes)
    observed = classes == np.arange(len(counts))[:, None]
    others, terms = len(counts) - 1, len(design)
    ridge = np.tile(_RIDGE * (np.arange(terms) > 0), others)

    def evaluate(beta: Floats) -> tuple[Floats, float]:
        logs = np.zeros(observed.shape)
        logs[1:] = beta.reshape(others, terms) @ design
        logs -= logs.max(axis=0)
        odds = np.exp(logs)
        total = odds.sum(axis=0)
        return odds / total, float(np.vdot(logs, observed) - np.log(total).sum() - ridge @ beta**2 / 2)

    beta = np.zeros(others * terms)
    beta[::terms] = np.log(counts[1:] / counts[0]) / design[0, 0]
    fitted, likelihood = evaluate(beta)
    information = np.empty((others, terms, others, terms))
    for _ in range(_MAX_STEPS):
        for one, other in combinations_with_replacement(range(others), 2):
            weights = fitted[one + 1] * ((one == other) - fitted[other + 1])
            information[one, :, other] = information[other, :, one] = (design * weights) @ design.T
        score = ((observed[1:] - fitted[1:]) @ design.T).ravel() - ridge * beta
        step = np.linalg.solve(information.reshape(len(beta), -1) + np.diag(ridge + 1e-12), score)
        if step @ score < _TOLERANCE:
            break
        while (trial := evaluate(beta + step))[1] < likelihood - 1e-9 * abs(likelihood):
            step /= 2
        beta, (fitted, likelihood) = beta + step, trial
    return fitted

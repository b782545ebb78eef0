"""Brute-force fits of every pair to the individuals, with covariates, and cohorts that are hard to screen."""

import numpy as np
import polars as pl
from scipy import special, stats

from genoscan.analyses.epistasis import PairScan
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Covariate, Trait
from tests.support import random_genotypes


def make_scan(counts, values, covariates=(), *, binary=False, description=None, **options):
    cohort = Cohort(ArrayGenotypes(counts, **(description or {})))
    columns = [Covariate(f"c{n}", column) for n, column in enumerate(covariates)]
    return PairScan(cohort, Trait("y", values, binary), covariates=columns, **options)


def scan(counts, values, covariates, threshold, **options):
    return pl.concat(make_scan(counts, values, covariates, **options).tables(threshold))


def _solve(design, weights, response):
    weighted = design * weights[:, None]
    information = weighted @ design.transpose(0, 2, 1) + 1e-10 * np.eye(design.shape[1])
    return np.linalg.solve(information, design @ response[..., None])[..., 0]


def _deviance(design, called, values, binary):
    """The residual sum of squares, or the logistic deviance, for (pairs, terms, samples)."""
    if not binary:
        fitted = (_solve(design, called, called * values)[:, None] @ design)[:, 0]
        return (called * (values - fitted) ** 2).sum(axis=1)
    predictor, active = np.zeros(called.shape), np.arange(len(called))
    for _ in range(200):
        risk, own, used = special.expit(predictor[active]), design[active], called[active]
        move = (_solve(own, used * risk * (1 - risk), used * (values - risk))[:, None] @ own)[:, 0] * used
        inward = np.abs(move * (move * predictor[active] <= 0)).max(axis=1, keepdims=True)
        predictor[active] += move / np.maximum(inward / 1.5, 1)
        if not len(active := active[(move * (values - risk)).sum(axis=1) > 1e-10]):
            break
    return 2 * (called * np.logaddexp(0, (1 - 2 * values) * predictor)).sum(axis=1)


def brute_force(counts, values, covariates=(), *, binary=False, terms=(2, 3)):
    """{(first, second): (|statistic|, nominal p)} for the pairs that can be tested."""
    fixed, results = np.array([np.ones(len(values)), *covariates]), {}
    for first in range(len(counts) - 1):
        x, y = np.broadcast_arrays(counts[first], counts[first + 1 :])
        called = ~np.isnan(x + y + values + fixed.sum(axis=0)) * 1.0
        design = np.concatenate(
            [np.broadcast_to(fixed, (len(y), *fixed.shape)), np.stack([x, y, x * y], axis=1)], axis=1
        )
        design = np.nan_to_num(design) * called[:, None]
        products = design @ design.transpose(0, 2, 1)
        ranks = [np.linalg.matrix_rank(products[:, :size, :size], 1e-7, hermitian=True) for size in (-1, None)]
        interacts = ranks[1] > ranks[0]
        kept = np.flatnonzero(interacts | (terms[0] == 0) & (ranks[0] == len(fixed) + 2))
        design, called, outcome = design[kept], called[kept], np.nan_to_num(values)
        smaller, larger = (_deviance(design[:, : len(fixed) + size], called, outcome, binary) for size in terms)
        gain, tested = np.maximum(smaller - larger, 0), terms[1] - terms[0]
        freedom = called.sum(axis=1) - ranks[terms[1] - 2][kept]
        statistic = gain if binary else np.sqrt(gain * freedom / larger)
        p = stats.chi2.sf(gain, tested) if binary else stats.f.sf(statistic**2 / tested, tested, freedom)
        results |= {(first, first + 1 + int(n)): pair for n, *pair in zip(kept, statistic, p, strict=True)}
    return results


def compare(found, expected, threshold, *, statistics=True):
    """How many brute-force pairs were found, of how many. Nothing else may be reported, and statistics are exact."""
    wanted = {pair for pair, (_, p) in expected.items() if p <= threshold}
    pairs = [tuple(sorted(pair)) for pair in found.select("INDEX1", "INDEX2").rows()]
    assert wanted
    assert set(pairs) <= wanted
    assert len(set(pairs)) == len(pairs)
    reference = np.array([expected[pair] for pair in pairs])
    if statistics:
        np.testing.assert_allclose(found["STAT"].abs(), reference[:, 0], rtol=1e-7, atol=1e-6)
    np.testing.assert_allclose(found["P_NOMINAL"], reference[:, 1], rtol=1e-5)
    return len(pairs), len(wanted)


KINDS = ["plain", "complete", "missing", "rare", "LD", "main effects", "stratified", "strong covariate", "unbalanced"]


def hard_study(kind, binary, *, seed=0, variants=60, samples=800, covariates=3):
    random = np.random.default_rng([seed, KINDS.index(kind)])
    counts = random_genotypes(random, variants, samples, frequency=(0.01, 0.08) if kind == "rare" else (0.05, 0.95))
    columns = random.standard_normal((covariates, samples))
    predictor = (1.5 if kind == "strong covariate" else 0.3) * columns.sum(axis=0)
    if kind == "LD":
        for row in np.flatnonzero(np.arange(variants) % 10):
            counts[row] = np.where(random.random(samples) < 0.05, counts[row], counts[row - 1])
    if kind == "main effects":
        predictor += np.log(5) * (counts[::15] - counts[::15].mean(axis=1, keepdims=True)).sum(axis=0)
    if kind == "stratified":
        group = random.random(samples) < 0.4
        counts[:, group] = random_genotypes(random, variants, group.sum())
        columns[:1], predictor = group, predictor + 1.5 * group
    counts[random.random(counts.shape) < {"complete": 0, "missing": 0.15}.get(kind, 0.01)] = np.nan
    if binary:
        return counts, (predictor + random.logistic(size=samples) > 2.5 * (kind == "unbalanced")) * 1.0, columns
    noise = random.standard_normal(samples)
    return counts, predictor + (np.exp(noise) if kind == "unbalanced" else noise), columns

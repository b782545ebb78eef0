"""Plain, slow twins of the fast algorithms. They share no code with genoscan."""

import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats

FIRST, SECOND = np.divmod(np.arange(9.0), 3)
PAIR_DESIGN = np.column_stack([np.ones(9), FIRST, SECOND, FIRST * SECOND])


def read_bed(prefix):
    """(variants, samples) ALT counts, with NaN for a missing call."""
    samples = len(Path(f"{prefix}.fam").read_text().splitlines())
    data = np.fromfile(f"{prefix}.bed", np.uint8)[3:].reshape(-1, (samples + 3) // 4)
    bits = np.unpackbits(data, axis=1, bitorder="little")
    return np.array([2, np.nan, 1, 0], np.float32)[bits[:, 0::2] + 2 * bits[:, 1::2]][:, :samples]


def complete_design(counts, values, covariates):
    design = np.column_stack([np.ones(len(values)), *covariates, counts])
    called = ~np.isnan(design).any(axis=1) & ~np.isnan(values)
    design = design[called]
    varies = np.ptp(design, axis=0) > 0
    varies[0] = True
    return design[:, varies], values[called]


def regression(counts, values, covariates=(), *, binary=False):
    """BETA, SE, nominal P and calibrated P of one variant, by statsmodels."""
    design, outcome = complete_design(counts, values, covariates)
    if not binary:
        fit = sm.OLS(outcome, design).fit()
        return fit.params[-1], fit.bse[-1], fit.pvalues[-1], fit.pvalues[-1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit, null = (
            sm.GLM(outcome, x, sm.families.Binomial()).fit(tol=1e-13, maxiter=40) for x in (design, design[:, :-1])
        )
    # GLM's own errors come from the weights of the step before the last.
    error = np.sqrt(np.linalg.inv(design.T * (fit.mu * (1 - fit.mu)) @ design)[-1, -1])
    wald = 2 * stats.norm.sf(abs(fit.params[-1] / error))
    return fit.params[-1], error, wald, stats.chi2.sf(2 * (fit.llf - null.llf), 1) if wald < 0.05 else wald


def firth(counts, values, covariates=()):
    """BETA, SE and the penalised likelihood ratio, by a general optimiser."""
    design, outcome = complete_design(counts, values, covariates)

    def parts(free):
        predictor = design[:, : len(free)] @ free
        risk = special.expit(predictor)
        information = design.T * (risk * (1 - risk)) @ design
        leverage = risk * (1 - risk) * np.einsum("ij,ji->i", design, np.linalg.solve(information, design.T))
        value = outcome @ predictor - np.logaddexp(0, predictor).sum() + np.linalg.slogdet(information)[1] / 2
        score = (outcome - risk + leverage * (0.5 - risk)) @ design[:, : len(free)]
        return -value, -score, risk * (1 - risk)

    def best(terms):
        start = optimize.minimize(lambda free: parts(free)[:2], np.zeros(terms), jac=True).x
        return optimize.root(lambda free: parts(free)[1], start, tol=1e-13).x

    full, null = best(design.shape[1]), best(design.shape[1] - 1)
    error = np.sqrt(np.linalg.inv(design.T * parts(full)[2] @ design)[-1, -1])
    return full[-1], error, 2 * (parts(null)[0] - parts(full)[0])


def table_log_likelihood(design, cases, totals):
    """The supremum for each row of tables, by Newton's method with a ridge and step halving."""

    def likelihood(coefficients, rows):
        predictor = coefficients @ design.T
        lost = cases[rows] * np.logaddexp(0, -predictor) + (totals - cases)[rows] * np.logaddexp(0, predictor)
        return -lost.sum(axis=1)

    coefficients = np.zeros((len(cases), design.shape[1]))
    active = np.arange(len(cases))
    best = likelihood(coefficients, active)
    for _ in range(300):
        risk = special.expit(coefficients[active] @ design.T)
        weights = totals[active] * risk * (1 - risk)
        information = np.einsum("tc,ci,cj->tij", weights, design, design, optimize=True) + 1e-10 * np.eye(
            design.shape[1]
        )
        step = np.linalg.solve(information, ((cases[active] - totals[active] * risk) @ design)[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / 2, 1)
        value = likelihood(coefficients[active] + step, active)
        for _ in range(30):
            if not (worse := value < best[active] - 1e-11).any():
                break
            step[worse] /= 2
            value[worse] = likelihood(coefficients[active[worse]] + step[worse], active[worse])
        gain = value - best[active]
        coefficients[active] += step
        best[active] = value
        if not len(active := active[gain > 1e-11]):
            break
    return best


def pair_tables(counts, status):
    """Every pair's indices, cases and totals, by matrix products of indicator columns."""
    first, second = np.triu_indices(len(counts), 1)
    indicators = [(counts == genotype).astype(np.float32) for genotype in range(3)]
    tables = [
        np.column_stack([(a[:, group] @ b[:, group].T)[first, second] for a in indicators for b in indicators])
        for group in (status == 1, ~np.isnan(status))
    ]
    return first, second, tables[0].astype(float), tables[1].astype(float)


def pair_statistics(counts, status):
    """The interaction likelihood ratio of every pair, with no screen."""
    first, second, cases, totals = pair_tables(counts, status)
    full, additive = (table_log_likelihood(PAIR_DESIGN[:, :terms], cases, totals) for terms in (4, 3))
    return first, second, 2 * (full - additive)


def assert_scan_is_exact(found, counts, status, threshold, ids):
    """`found` has the pairs that brute force puts below the threshold, and no others."""
    first, second, statistic = pair_statistics(counts, status)
    hits = np.flatnonzero(statistic >= stats.chi2.isf(threshold, 1))
    assert len(hits) > 0
    assert found.select("ID1", "ID2").rows() == [(ids[first[hit]], ids[second[hit]]) for hit in hits]
    np.testing.assert_allclose(found["STAT"], statistic[hits], rtol=0, atol=1e-6)

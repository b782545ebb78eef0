"""Tails of quadratic forms in normal variables, and the best of several such tests (Lee, Wu and Lin 2012)."""

import numpy as np
from scipy import linalg, special

from genoscan.kernels.quadratic_form import log_tails
from genoscan.kernels.tridiagonal import LANES, find_eigenvalues
from genoscan.runtime.arrays import Floats

# The share of the burden test in each mixture. At exactly 1 the integral's limits would be infinite.
RHO = np.array([0, 0.01, 0.04, 0.09, 0.25, 0.5, 0.999])
_FINE_STEP, _COARSE_STEP = 0.1, 0.22
# Eigenvalues below this share of the largest are rounding, or add nothing.
_NEGLIGIBLE = 1e-10
_LOG_UNDERFLOW = -650.0
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)


def mixture_log_p(eigenvalues: Floats, values: Floats, step: float = _FINE_STEP) -> Floats:
    """log P(sum of eigenvalue x chi-square > value). The eigenvalues increase, and the last is positive."""
    largest = eigenvalues[-1]
    weights = eigenvalues[eigenvalues > _NEGLIGIBLE * largest] / largest
    tails = np.empty(len(values))
    log_tails(weights, values / largest, step, np.empty_like(weights), tails)
    return tails


def sum_of_squares_log_p(scores: Floats, covariance: Floats) -> float:
    return float(mixture_log_p(np.asarray(np.linalg.eigvalsh(covariance), np.float64), np.array([scores @ scores]))[0])


def best_mixture(scores: Floats, covariance: Floats) -> tuple[float, int]:
    """The log p-value of the most significant of (1 - rho) sum of squares + rho squared sum, and its place in RHO."""
    # The moments below are eighth powers of the weights, which a steep Beta density would underflow.
    unit = covariance.trace()
    scores, covariance = scores / np.sqrt(unit), covariance / unit
    shares = covariance.sum(axis=1)
    if len(scores) == 1 or not shares.sum() > _NEGLIGIBLE:
        return sum_of_squares_log_p(scores, covariance), 0
    spectra, remainder = _spectra(covariance)
    statistics = (1 - RHO) * (scores @ scores) + RHO * scores.sum() ** 2
    log_ps = [float(mixture_log_p(spectrum, statistics[at : at + 1])[0]) for at, spectrum in enumerate(spectra)]
    least = min(log_ps)
    best, bound = log_ps.index(least), min(least + np.log(len(RHO)), 0.0)
    if spectra[0, :-1].sum() < 1e-6 * spectra[0, -1] or least > -1e-12:
        return least, best
    if least < _LOG_UNDERFLOW:
        return bound, best
    log_p = _any_exceeds(_matched_quantiles(spectra, np.exp(least)), remainder, covariance, shares)
    return min(max(log_p, least), bound), best


def _spectra(covariance: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of each mixture's form, and of the covariance given the scores' sum.

    With the sum as the first axis, these matrices differ only there, so one reduction makes them all tridiagonal.
    """
    count = len(covariance)
    # The reduction keeps its first axis, and takes the second from that column.
    bordered = np.ones((count + 1, count + 1))
    bordered[1:, 1:] = covariance
    _, entries, links, _, _ = linalg.lapack.dsytrd(bordered.T, lower=True, lwork=32 * count, overwrite_a=True)
    scales, first_scales = np.ones(LANES), np.zeros(LANES)
    scales[: len(RHO)], first_scales[: len(RHO)] = 1 - RHO, 1 - RHO + count * RHO
    diagonal, squares = entries[1:, None] * scales, np.zeros((count, LANES))
    squares[:-1] = (links[1:, None] * scales) ** 2
    diagonal[0], squares[0] = entries[1] * first_scales, links[1] ** 2 * first_scales * scales
    diagonal[1, -1] -= links[1] ** 2 / entries[1]
    find_eigenvalues(diagonal, squares, np.empty((4, LANES)))
    spectra = np.sort(diagonal.T)
    return spectra[: len(RHO)], spectra[-1]


def _matched_quantiles(spectra: Floats, p: float) -> Floats:
    """Each form's critical value, from the chi-square with its kurtosis, as the method's authors take it."""
    squares = spectra * spectra
    second = squares.sum(axis=1)
    freedom = second**2 / (squares * squares).sum(axis=1)
    quantiles: Floats = (special.chdtri(freedom, p) - freedom) * np.sqrt(second / freedom) + spectra.sum(axis=1)
    return quantiles


def _any_exceeds(quantiles: Floats, spectrum: Floats, covariance: Floats, shares: Floats) -> float:
    """Each form is (1 - rho) times a remainder with this `spectrum`, plus a multiple of z^2. Integrate over z."""
    total = shares.sum()
    rest = covariance - np.outer(shares, shares / total)
    mean, variance = spectrum.sum(), 2 * spectrum @ spectrum
    shrinkage = np.sqrt(variance / (variance + 4 * shares @ rest @ shares / total))
    heights = (quantiles / (1 - RHO) - mean) * shrinkage + mean
    slopes = (RHO / (1 - RHO) * total + shares @ shares / total) * shrinkage
    edges = np.sqrt(_envelope_corners(heights.tolist(), slopes.tolist()))
    halves = (edges[1:] - edges[:-1])[:, None] / 2
    z = (edges[:-1, None] + halves * (1 + _NODES)).ravel()
    limits = (heights[:, None] - slopes[:, None] * z * z).min(axis=0)
    density = np.exp(mixture_log_p(spectrum, limits, _COARSE_STEP) - z * z / 2) / np.sqrt(2 * np.pi)
    return float(np.log(2 * (density @ (halves * _NODE_WEIGHTS).ravel() + special.ndtr(-edges[-1]))))


def _envelope_corners(heights: list[float], slopes: list[float]) -> list[float]:
    """Where the least of the lines height - slope x starts, turns and reaches 0. The slopes increase."""
    end = max(min(height / slope for height, slope in zip(heights, slopes, strict=True)), 0.0)
    corners, line = [0.0], heights.index(min(heights))
    while steeper := range(line + 1, len(slopes)):
        corner, line = min(
            ((heights[other] - heights[line]) / (slopes[other] - slopes[line]), other) for other in steeper
        )
        if corner >= end:
            break
        corners.append(max(corner, corners[-1]))
    return [*corners, end]

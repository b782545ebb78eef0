"""A SNP's three genotype clusters, each a Student's t in contrast and strength: their EM fit, and calls from them.

`points` is (SNPs, 4, arrays): contrast, strength, the contrast's precision (0 where missing), and the known genotype
or -1. `arrays` is (2, arrays): the strength's precision, and 1 for a haploid. Both are float32, padded to LANES.
"""

import math

import numpy as np

from genoscan.kernels.cholesky import factorise, solve
from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.simd import Vector, filled, lane_sum, load, store, where
from genoscan.kernels.vector_math import log_near_one, maximum
from genoscan.runtime.arrays import Array, Floats

LANES = 8
# With these degrees of freedom a density is a whole power, and needs no exponential. Strength has the heavier tail,
# because deletions and variants under the probe move it.
CONTRAST_FREEDOM, STRENGTH_FREEDOM = 7.0, 3.0
# The two standard densities at zero.
_HEIGHT = 0.384991 * 0.367553
# Places in a fit. Six centres come first: three contrasts, then three strengths; variances are three, then one.
VARIANCES, SLOPES, FREQUENCIES, B_FREQUENCY, WEIGHT, CALLING_SIZE = 6, 10, 13, 16, 17, 18
COUNTS, SQUARES, PRECISION, FIT_SIZE = 18, 21, 25, 61
# Places in the settings that all SNPs share.
PRIOR_FREEDOM, INBREEDING, PRIOR_PRECISION = 0, 4, 5
SUMS = 11
# The density of points that belong to no cluster.
_STRAY = 1e-4
_WRONG_LABEL = 1e-3
# No genotype is ruled out for being unseen.
_LEAST_FREQUENCY = 0.002
# Hardy-Weinberg proportions count as this many arrays.
_EQUILIBRIUM_WEIGHT = 100.0
_SLOPE_SPREAD = 0.1
# Neighbours are crowded when they are closer than this share of the usual gap.
_CROWDED, _CROWDING_COST, _CROWDING_ARRAYS = 0.7, 12.0, 40.0
# Once a SNP's noise is allowed for, a cluster's variance is surer by this factor.
_OWN_FREEDOM = 4.0
_STEPS, _TOLERANCE, _HOPELESS = 20, 0.02, 10.0


@inline
def _deviations(points: Array, at: int, fit: Floats, genotype: int) -> tuple[Vector, Vector]:
    strength = load(points[1], at) - fit[3 + genotype]
    return load(points[0], at) - fit[genotype] - strength * fit[SLOPES + genotype], strength


@helper
def _densities(points: Array, arrays: Array, fit: Floats, work: Array) -> None:
    """Rows 0 to 2 of `work` get each genotype's joint density, and rows 3 to 8 the weights of a t's EM on each axis."""
    for genotype in range(3):
        variance, strength_variance = fit[VARIANCES + genotype], fit[VARIANCES + 3]
        height = _HEIGHT / math.sqrt(variance * strength_variance)
        diploid = height * (fit[FREQUENCIES + genotype] + _LEAST_FREQUENCY)
        haploid = 0.0 if genotype == 1 else height * (fit[B_FREQUENCY] if genotype else 1 - fit[B_FREQUENCY])
        wide, long = 1 / (CONTRAST_FREEDOM * variance), 1 / (STRENGTH_FREEDOM * strength_variance)
        for at in range(0, points.shape[1], LANES):
            contrast, strength = _deviations(points, at, fit, genotype)
            across = filled(contrast, 1.0) / (contrast * contrast * load(points[2], at) * wide + 1.0)
            along = filled(contrast, 1.0) / (strength * strength * load(arrays[0], at) * long + 1.0)
            root = across * across * along
            density = where(load(arrays[1], at) > 0.0, filled(root, haploid), diploid) * root * root
            label = load(points[3], at)
            doubted = where(label == float(genotype), density, density * _WRONG_LABEL)
            store(work[genotype], at, where(label < 0.0, density, doubted))
            store(work[3 + genotype], at, across * load(points[2], at) * (1 + 1 / CONTRAST_FREEDOM))
            store(work[6 + genotype], at, along * load(arrays[0], at) * (1 + 1 / STRENGTH_FREEDOM))


@helper
def _expect(points: Array, arrays: Array, fit: Floats, work: Array, sums: Floats) -> float:
    """The log likelihood.

    `sums` gets, by genotype: counts in all and of haploids; three moments of each axis; and, weighted as contrast is,
    the sums of strength, its square and its product with contrast.
    """
    _densities(points, arrays, fit, work)
    zero = likelihood = filled(load(work[0], 0), 0.0)
    for at in range(0, points.shape[1], LANES):
        total = load(work[0], at) + load(work[1], at) + load(work[2], at) + _STRAY
        present = load(points[2], at) > 0.0
        likelihood = likelihood + where(present, log_near_one(total, total - 1.0), 0.0)
        store(work[9], at, where(present, filled(total, 1.0) / total, 0.0))
    for genotype in range(3):
        count = haploids = across0 = across1 = across2 = along0 = along1 = along2 = mixed1 = mixed2 = both = zero
        for at in range(0, points.shape[1], LANES):
            share = load(work[genotype], at) * load(work[9], at)
            count, haploids = count + share, haploids + share * load(arrays[1], at)
            contrast, strength = _deviations(points, at, fit, genotype)
            across, along = share * load(work[3 + genotype], at), share * load(work[6 + genotype], at)
            across0, along0, mixed = across0 + across, along0 + along, across * strength
            across, along = across * contrast, along * strength
            across1, along1, mixed1 = across1 + across, along1 + along, mixed1 + mixed
            across2, along2 = across2 + across * contrast, along2 + along * strength
            mixed2, both = mixed2 + mixed * strength, both + mixed * contrast
        summed = (count, haploids, across0, across1, across2, along0, along1, along2, mixed1, mixed2, both)
        for place in range(SUMS):
            sums[genotype, place] = lane_sum(summed[place])
    return float(lane_sum(likelihood))


@helper
def _move_slopes(fit: Floats, prior: Floats, sums: Floats) -> float:
    """To their posterior modes, and the sums with them. Returns their log prior, with Laplace's allowance."""
    log_prior = 0.0
    for own in range(3):
        mean, stiffness = sums[own, 8] / (sums[own, 2] + 1e-9), fit[VARIANCES + own] / _SLOPE_SPREAD**2
        spread, product = max(sums[own, 9] - mean * sums[own, 8], 0.0), sums[own, 10] - mean * sums[own, 3]
        step = (product + stiffness * (prior[SLOPES + own] - fit[SLOPES + own])) / (spread + stiffness)
        fit[SLOPES + own] += step
        sums[own, 4] += step * (step * sums[own, 9] - 2 * sums[own, 10])
        sums[own, 3] -= step * sums[own, 8]
        log_prior -= 0.5 * (
            ((fit[SLOPES + own] - prior[SLOPES + own]) / _SLOPE_SPREAD) ** 2 + math.log1p(spread / stiffness)
        )
    return log_prior


@helper
def _crowding(fit: Floats, prior: Floats) -> float:
    """A normal prior lets two genotypes share a contrast, and so split one long cluster. This log prior does not.

    What a split gains grows with the number of arrays, so its cost must too.
    """
    arrays = fit[COUNTS] + fit[COUNTS + 1] + fit[COUNTS + 2]
    log_prior, cost = 0.0, _CROWDING_COST * max(arrays / _CROWDING_ARRAYS, 1.0)
    for own in range(2):
        gap = (fit[own] - fit[own + 1]) / (_CROWDED * (prior[own] - prior[own + 1]))
        if gap < 1:
            log_prior -= cost * math.log(max(gap, 0.01)) ** 2
    return log_prior


@helper
def _move_centres(fit: Floats, prior: Floats, settings: Floats, sums: Floats, system: Floats) -> float:
    """To their posterior mode. Returns their log prior, with Laplace's allowance for how closely they are fixed."""
    step = system[6]
    for row in range(6):
        step[row] = 0.0
        for column in range(6):
            system[row, column] = settings[PRIOR_PRECISION + 6 * row + column]
            step[row] += system[row, column] * (prior[column] - fit[column])
    for own in range(3):
        slope, across, along = fit[SLOPES + own], 1 / fit[VARIANCES + own], 1 / fit[VARIANCES + 3]
        system[own, own] += sums[own, 2] * across
        system[own + 3, own] -= slope * sums[own, 2] * across
        system[own, own + 3] = system[own + 3, own]
        system[own + 3, own + 3] += slope * slope * sums[own, 2] * across + sums[own, 5] * along
        step[own] += sums[own, 3] * across
        step[own + 3] += sums[own, 6] * along - slope * sums[own, 3] * across
    for place in range(36):
        fit[PRECISION + place] = system[place // 6, place % 6]
    factorise(system, 6, 0.0, system)
    solve(system, 6, step)
    determinant, distance = 1.0, 0.0
    for row in range(6):
        fit[row] += step[row]
        determinant *= system[row, row]  # factorise leaves reciprocals here
    for place in range(36):
        row, column = place // 6, place % 6
        distance += (fit[row] - prior[row]) * settings[PRIOR_PRECISION + place] * (fit[column] - prior[column])
    return math.log(determinant) - 0.5 * distance


@inline
def _variance_penalty(ratio: float, freedom: float) -> float:
    return 0.5 * freedom * (math.log(ratio) + 1 / ratio - 1)


@helper
def _move_variances(fit: Floats, prior: Floats, settings: Floats, sums: Floats) -> float:
    """Each shrinks to its genotype's prior, times a factor for how noisy the SNP is. Returns their log prior."""
    shared = (settings[PRIOR_FREEDOM] + settings[PRIOR_FREEDOM + 1] + settings[PRIOR_FREEDOM + 2]) / 3
    squares, total, strength_squares = shared, 0.0, 0.0
    for own in range(3):
        # Squares about the points' own mean, on one degree of freedom fewer than there are points.
        fit[COUNTS + own] = sums[own, 0]
        fit[SQUARES + own] = max(sums[own, 4] - sums[own, 3] ** 2 / (sums[own, 2] + 1e-9), 0.0)
        strength_squares += max(sums[own, 7] - sums[own, 6] ** 2 / (sums[own, 5] + 1e-9), 0.0)
        squares += fit[SQUARES + own] / prior[VARIANCES + own]
        total += max(sums[own, 0] - 1, 0.0)
    fit[SQUARES + 3] = strength_squares
    noise = max(squares / (shared + total), 0.5)
    penalty = _variance_penalty(noise, shared)
    for own in range(4):
        freedom, count = settings[PRIOR_FREEDOM + own], total
        expected = prior[VARIANCES + own]
        if own < 3:
            freedom, count, expected = _OWN_FREEDOM * freedom, max(sums[own, 0] - 1, 0.0), expected * noise
        fit[VARIANCES + own] = max((freedom * expected + fit[SQUARES + own]) / (freedom + count), expected / 4)
        penalty += _variance_penalty(fit[VARIANCES + own] / expected, freedom)
    return -penalty


@helper
def _move_frequencies(fit: Floats, prior: Floats, settings: Floats, sums: Floats) -> float:
    """Genotype frequencies shrink to Hardy-Weinberg's. Returns their log prior."""
    diploids = sums[0, 0] + sums[1, 0] + sums[2, 0] - sums[0, 1] - sums[2, 1]
    alleles = 2 * diploids + sums[0, 1] + sums[2, 1]
    b = (sums[1, 0] + 2 * sums[2, 0] - sums[2, 1] + prior[WEIGHT] * prior[B_FREQUENCY]) / (alleles + prior[WEIGHT])
    fit[B_FREQUENCY] = b = min(max(b, 1e-4), 1 - 1e-4)
    carriers, log_prior = b * (1 - b) * (1 - settings[INBREEDING]), 0.0
    for own, expected in enumerate((1 - b - carriers, 2 * carriers, b - carriers)):
        count = max(sums[own, 0] - sums[own, 1], 0.0)
        fit[FREQUENCIES + own] = (count + _EQUILIBRIUM_WEIGHT * expected) / (diploids + _EQUILIBRIUM_WEIGHT)
        log_prior += _EQUILIBRIUM_WEIGHT * expected * math.log(fit[FREQUENCIES + own] / expected)
    return log_prior


@kernel
def fit_clusters(
    points: Array,
    arrays: Array,
    priors: Floats,
    settings: Floats,
    fits: Floats,
    work: Array,
    sums: Floats,
    system: Floats,
) -> None:
    """Improves each of a SNP's starts in `fits`, (SNPs, starts, FIT_SIZE), and leaves its log posterior at WEIGHT.

    A SNP's row of `priors` is laid out as a fit; WEIGHT there is how many alleles its B_FREQUENCY counts as.
    """
    for snp in range(len(points)):
        best, prior = -np.inf, priors[snp]
        for fit in fits[snp]:
            score, log_prior = -np.inf, -np.inf
            for step in range(_STEPS):
                reached = _expect(points[snp], arrays, fit, work, sums) + log_prior
                gain, score = reached - score, reached
                if step > 1 and (gain < _TOLERANCE or score + _HOPELESS * (1 + gain) < best):
                    break
                log_prior = _move_slopes(fit, prior, sums)
                log_prior += _move_variances(fit, prior, settings, sums) + _move_frequencies(fit, prior, settings, sums)
                log_prior += _move_centres(fit, prior, settings, sums, system) + _crowding(fit, prior)
            fit[WEIGHT], best = score, max(best, score)


@kernel
def call_points(points: Array, arrays: Array, fits: Floats, work: Array, calls: Array) -> None:
    """`calls` is (3, SNPs, arrays): the likeliest genotype, its probability and its signed, squared score.

    Probabilities are averaged over a SNP's `fits`, by WEIGHT. Scores are from the first.
    """
    for snp in range(len(points)):
        own = points[snp]
        work[9:] = 0
        for fit in fits[snp]:
            if fit[WEIGHT] > 0:
                _densities(own, arrays, fit, work)
                for at in range(0, own.shape[1], LANES):
                    total = load(work[0], at) + load(work[1], at) + load(work[2], at) + _STRAY
                    share = filled(total, fit[WEIGHT]) / total
                    for genotype in range(3):
                        store(work[9 + genotype], at, load(work[9 + genotype], at) + load(work[genotype], at) * share)
        fit = fits[snp, 0]
        for at in range(0, own.shape[1], LANES):
            called = deviation = variance = filled(load(work[0], at), 0.0)
            best = called - 1.0
            for genotype in range(3):
                probability = load(work[9 + genotype], at)
                called = where(probability > best, float(genotype), called)
                deviation = where(probability > best, _deviations(own, at, fit, genotype)[0], deviation)
                variance = where(probability > best, fit[VARIANCES + genotype], variance)
                best = maximum(best, probability)
            # Wallace's (1959) normal deviate for a t, squared. It keeps the deviation's sign.
            excess = deviation * deviation * load(own[2], at) / (variance * CONTRAST_FREEDOM)
            square = log_near_one(excess + 1.0, excess) * (CONTRAST_FREEDOM - 0.5)
            store(calls[0, snp], at, called)
            store(calls[1, snp], at, where(load(own[2], at) > 0.0, best, 0.0))
            store(calls[2, snp], at, where(deviation < 0.0, 0.0 - square, square))

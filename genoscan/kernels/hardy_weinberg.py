"""Exact tests: Hardy-Weinberg (Wigginton et al. 2005, with Graffelman and Weir's 2016 males for X), and Fisher's.

Both sum terms 1 / (k! (a - k)! (b - k)! (d + k)!). For Hardy-Weinberg, k counts the rarer homozygote, and a and b are
half of the rarer allele's count and half of one less. So `half_factorial[j]` is the log factorial of (j - 1) / 2.
"""

import math

from genoscan.kernels.jit import helper, kernel
from genoscan.runtime.arrays import Floats, Integers

# Terms this far below the observed one add nothing to the sum.
_NEGLIGIBLE = 1e-13
_TIE = 1e-7
# With the largest term less than this far above the observed one, in logs, subtracting loses few digits.
_NEAR_MODE = 3.0


@helper
def _log_term(half_factorial: Floats, twice_a: int, twice_b: int, d: int, k: int) -> float:
    rising = half_factorial[2 * k + 1] + half_factorial[2 * (d + k) + 1]
    return float(-rising - half_factorial[twice_a - 2 * k + 1] - half_factorial[twice_b - 2 * k + 1])


@helper
def _sum_outward(a: float, b: float, d: int, k: int, end: int, step: int, term: float, smallest: float) -> float:
    """From the term at k, short of `end`, while terms are above `smallest`."""
    total = 0.0
    while k != end and term > smallest:
        total += term
        if step < 0:
            term *= k * (d + k) / ((a - k + 1) * (b - k + 1))
        else:
            term *= (a - k) * (b - k) / ((k + 1) * (d + k + 1))
        k += step
    return total


@helper
def _tails(half_factorial: Floats, twice_a: int, twice_b: int, d: int, observed: float) -> float:
    """Sum the terms no larger than `observed`, a logarithm, relative to it."""
    a, b = twice_a / 2, twice_b / 2
    lowest, highest = max(0, -d), min(twice_a, twice_b + 1) // 2
    mode = max(lowest, min(int((a * b - d - 1) / (a + b + d + 2) + 1), highest))
    peak = _log_term(half_factorial, twice_a, twice_b, d, mode) - observed
    if peak < -40.0:
        return 0.0
    if peak < _NEAR_MODE:
        # The larger terms are few, and Vandermonde's identity gives the sum of all.
        whole = (
            half_factorial[twice_a + twice_b + 2 * d + 1] - half_factorial[twice_a + 1] - half_factorial[twice_b + 1]
        )
        whole -= half_factorial[twice_a + 2 * d + 1] + half_factorial[twice_b + 2 * d + 1]
        total, top = math.exp(whole - observed), math.exp(peak)
        if top > 1 + _TIE:
            total += top - _sum_outward(a, b, d, mode, lowest - 1, -1, top, 1 + _TIE)
            total -= _sum_outward(a, b, d, mode, highest + 1, 1, top, 1 + _TIE)
        return max(total, 0.0)
    total = 0.0
    for step in (-1, 1):
        # Terms fall away from the mode, so bisection finds where each tail begins.
        inside = mode
        k = end = lowest - 1 if step < 0 else highest + 1
        while abs(k - inside) > 1:
            middle = (k + inside) // 2
            if _log_term(half_factorial, twice_a, twice_b, d, middle) > observed + _TIE:
                inside = middle
            else:
                k = middle
        if k != end:
            term = math.exp(_log_term(half_factorial, twice_a, twice_b, d, k) - observed)
            total += _sum_outward(a, b, d, k, end, step, term, _NEGLIGIBLE)
    return total


@helper
def _log_choose(half_factorial: Floats, n: int, k: int) -> float:
    return float(half_factorial[2 * n + 1] - half_factorial[2 * k + 1] - half_factorial[2 * (n - k) + 1])


@helper
def _log_p(log_observed: float, tails: float) -> float:
    """A p-value within rounding of 1 is 1, as one that leaves out any term leaves out the largest."""
    log_p = log_observed + math.log(tails)
    return log_p if log_p < -_TIE else 0.0


@kernel
def exact_tests(diploid: Integers, haploid: Integers, half_factorial: Floats, log_p: Floats) -> None:
    """Both count arrays have the samples with 0, 1 and 2 ALT alleles; haploid heterozygotes are ignored."""
    for variant in range(len(log_p)):
        people = diploid[variant, 0] + diploid[variant, 1] + diploid[variant, 2]
        carriers = haploid[variant, 2]
        males = haploid[variant, 0] + carriers
        alleles = diploid[variant, 1] + 2 * diploid[variant, 2] + carriers
        rare = min(alleles - carriers, 2 * people - alleles + carriers)
        observed = _log_term(half_factorial, rare, rare - 1, people - rare, (rare - diploid[variant, 1]) // 2)
        observed += _log_choose(half_factorial, males, carriers)
        total = 0.0
        for count in range(max(0, alleles - 2 * people), min(males, alleles) + 1):
            rare = min(alleles - count, 2 * people - alleles + count)
            rest = observed - _log_choose(half_factorial, males, count)
            total += _tails(half_factorial, rare, rare - 1, people - rare, rest)
        constant = half_factorial[0] + half_factorial[2 * people + 1]
        constant -= _log_choose(half_factorial, 2 * people + males, alleles)
        log_p[variant] = _log_p(constant + observed, total)


@kernel
def fisher_tests(tables: Integers, half_factorial: Floats, log_p: Floats) -> None:
    """Two-sided tests of (tests, 2, 2) tables."""
    for test in range(len(log_p)):
        k, d = tables[test, 0, 0], tables[test, 1, 1] - tables[test, 0, 0]
        row, column = k + tables[test, 0, 1], k + tables[test, 1, 0]
        observed = _log_term(half_factorial, 2 * row, 2 * column, d, k)
        total = _tails(half_factorial, 2 * row, 2 * column, d, observed)
        constant = half_factorial[2 * row + 1] + half_factorial[2 * (column + d) + 1]
        constant -= _log_choose(half_factorial, row + column + d, column)
        log_p[test] = _log_p(constant + observed, total)

"""Exact Hardy-Weinberg tests: Wigginton et al. (2005), with Graffelman and Weir's (2016) males for X."""

import math

from genoscan.kernels.jit import helper, kernel
from genoscan.runtime.arrays import Floats, Integers

# Terms this far below the observed one, in logs, add nothing to the sum.
_NEGLIGIBLE = -36.0
_TIE = 1e-7


@helper
def _log_diploid(log_factorial: Floats, people: int, alleles: int, heterozygotes: int) -> float:
    homozygotes = (alleles - heterozygotes) // 2
    return float(
        heterozygotes * math.log(2.0)
        - log_factorial[heterozygotes]
        - log_factorial[homozygotes]
        - log_factorial[people - heterozygotes - homozygotes]
    )


@helper
def _tail(log_factorial: Floats, people: int, alleles: int, observed: float) -> float:
    """Sum the terms no larger than `observed`, relative to it, over the possible heterozygote counts."""
    rare = min(alleles, 2 * people - alleles)
    middle = rare * (2 * people - rare) // max(2 * people, 1)
    middle += (middle ^ rare) & 1
    total = 0.0
    for direction in (-2, 2):
        heterozygotes = middle if direction < 0 else middle + 2
        while 0 <= heterozygotes <= rare:
            excess = _log_diploid(log_factorial, people, rare, heterozygotes) - observed
            if excess < _NEGLIGIBLE:
                break
            if excess <= _TIE:
                total += math.exp(excess)
            heterozygotes += direction
    return total


@kernel
def exact_tests(diploid: Integers, haploid: Integers, log_factorial: Floats, log_p: Floats) -> None:
    """Both count arrays have the samples with 0, 1 and 2 ALT alleles; haploid heterozygotes are ignored."""
    for variant in range(len(log_p)):
        people = diploid[variant, 0] + diploid[variant, 1] + diploid[variant, 2]
        carriers = haploid[variant, 2]
        males = haploid[variant, 0] + carriers
        alleles = diploid[variant, 1] + 2 * diploid[variant, 2] + carriers
        observed = _log_diploid(log_factorial, people, alleles - carriers, diploid[variant, 1])
        observed -= log_factorial[carriers] + log_factorial[males - carriers]
        total = 0.0
        for count in range(max(0, alleles - 2 * people), min(males, alleles) + 1):
            rest = observed + log_factorial[count] + log_factorial[males - count]
            total += _tail(log_factorial, people, alleles - count, rest)
        copies = 2 * people + males
        constant = log_factorial[alleles] + log_factorial[copies - alleles] - log_factorial[copies]
        constant += log_factorial[people] + log_factorial[males]
        log_p[variant] = min(constant + observed + math.log(total), 0.0)

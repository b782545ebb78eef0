"""Missingness, allele counts and Hardy-Weinberg tests, with each kind of contig counted as PLINK 2 does."""

from functools import cached_property

import numpy as np
from scipy import special

from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.data.samples import MALE, Samples
from genoscan.data.variants import Inheritance
from genoscan.kernels.hardy_weinberg import exact_tests
from genoscan.kernels.packed import MISSING
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words


class VariantCounter:
    """Frequencies and Hardy-Weinberg tests use the `founders`; missingness uses everyone."""

    def __init__(self, samples: Samples, founders: Mask) -> None:
        male = samples.sex == MALE
        self._size = len(samples)
        self._everyone, self._males = sample_flags(np.ones_like(male)), sample_flags(male)
        self._founders, self._male_founders = sample_flags(founders), sample_flags(founders & male)

    def missing_rate(self, block: Words, inheritance: Array) -> Floats:
        counts = count_genotypes(block, self._everyone)
        on_y = inheritance == Inheritance.Y
        counts[on_y] = count_genotypes(block[on_y], self._males)
        rate: Floats = counts[:, MISSING] / np.maximum(counts.sum(axis=1), 1)
        return rate

    def by_ploidy(self, block: Words, inheritance: Array) -> tuple[Integers, Integers]:
        """Genotype counts of the diploid founders and of the haploid ones."""
        diploid = count_genotypes(block, self._founders)
        haploid = np.zeros_like(diploid)
        sex_linked = (inheritance == Inheritance.X) | (inheritance == Inheritance.Y)
        haploid[sex_linked] = count_genotypes(block[sex_linked], self._male_founders)
        haploid[inheritance == Inheritance.MT] = diploid[inheritance == Inheritance.MT]
        diploid -= haploid
        diploid[inheritance == Inheritance.Y] = 0
        return diploid, haploid

    def hardy_weinberg_log_p(self, diploid: Integers, haploid: Integers) -> Floats:
        log_p = np.empty(len(diploid))
        exact_tests(diploid, haploid, self._log_factorial, log_p)
        return log_p

    @cached_property
    def _log_factorial(self) -> Floats:
        return special.gammaln(np.arange(1.0, 2 * self._size + 2))


def allele_counts(diploid: Integers, haploid: Integers) -> tuple[Floats, Floats]:
    """ALT alleles, and all alleles. A heterozygous haploid call is half of each."""
    weighted = diploid + haploid / 2
    return weighted[:, 1] + 2 * weighted[:, 2], 2 * weighted[:, :3].sum(axis=1)

"""Missingness, allele counts and exact tests, with each kind of contig counted as PLINK 2 does."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.data.samples import MALE, UNKNOWN_SEX, Samples
from genoscan.data.variants import Inheritance
from genoscan.kernels.hardy_weinberg import exact_tests, fisher_tests
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING
from genoscan.kernels.sample_counts import RUN, count_code
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words

MISSING_CODE, HETEROZYGOUS_CODE = 1, 2


class SampleGroup:
    """Some of a cohort's samples, in the form that counting needs."""

    def __init__(self, samples: Samples, members: Mask | None = None) -> None:
        self.members = np.ones(len(samples), bool) if members is None else members
        self.males = self.members & (samples.sex == MALE)
        self.flags, self.male_flags = sample_flags(self.members), sample_flags(self.males)
        self.unknown_sex_flags = sample_flags(self.members & (samples.sex == UNKNOWN_SEX))
        self.key = self.flags.tobytes()


@dataclass(frozen=True)
class GenotypeCounts:
    """(variants, 4) counts of a group's diploid samples and of its haploid ones. Y counts males only.

    `tested` is the diploid samples of the Hardy-Weinberg test, which on X leaves out those of unknown sex.
    """

    diploid: Integers
    haploid: Integers
    tested: Integers

    @cached_property
    def total(self) -> Integers:
        return self.diploid + self.haploid

    @property
    def missing_rate(self) -> Floats:
        return ratio(self.total[:, MISSING], self.total.sum(axis=1))

    @property
    def alleles(self) -> tuple[Floats, Floats]:
        """ALT alleles, and all alleles. A heterozygous haploid call is half of each."""
        weighted = self.diploid + self.haploid / 2
        return weighted[:, 1] + 2 * weighted[:, 2], 2 * weighted[:, :3].sum(axis=1)

    def hardy_weinberg_log_p(self) -> Floats:
        """NaN where there is no diploid call."""
        log_p = np.empty(len(self.diploid))
        exact_tests(self.tested, self.haploid, _half_factorials(2 * int(self.total.sum(axis=1).max())), log_p)
        return np.where(self.tested[:, :3].any(axis=1), log_p, np.nan)


class CountedBlock:
    """Some variants of a cohort, which are counted once for each distinct group of samples."""

    def __init__(self, cohort: Cohort, indices: Integers) -> None:
        self.indices, self.words, self.inheritance = indices, cohort.read(indices), cohort.inheritance(indices)
        self._cohort = cohort
        self._counts: dict[bytes, GenotypeCounts] = {}

    def counts(self, group: SampleGroup) -> GenotypeCounts:
        if group.key not in self._counts:
            diploid = count_genotypes(self.words, group.flags)
            haploid = diploid * (self.inheritance == Inheritance.MT)[:, None]
            sex_linked = (self.inheritance == Inheritance.X) | (self.inheritance == Inheritance.Y)
            haploid[sex_linked] = count_genotypes(self.words[sex_linked], group.male_flags)
            diploid -= haploid
            diploid[self.inheritance == Inheritance.Y] = 0
            tested, on_x = diploid.copy(), self.inheritance == Inheritance.X
            tested[on_x] -= count_genotypes(self.words[on_x], group.unknown_sex_flags)
            self._counts[group.key] = GenotypeCounts(diploid, haploid, tested)
        return self._counts[group.key]

    def alleles(self, group: SampleGroup) -> tuple[Floats, Floats]:
        """ALT alleles and all alleles, from dosages where the cohort has them."""
        if not self._cohort.has_dosages:
            return self.counts(group).alleles
        dosages = self._cohort.read_dosages(self.indices)
        called = ~np.isnan(dosages)
        # The copies that males, and others, have of each kind of contig.
        copies = np.array([[2, 1, 1, 1], [2, 2, 0, 1]])[:, self.inheritance]
        sexes = (group.males, group.members & ~group.males)
        alt = copies * [dosages.sum(axis=1, dtype=np.float64, where=called & sex) for sex in sexes]
        total = copies * [np.count_nonzero(called & sex, axis=1) for sex in sexes]
        return alt.sum(axis=0) / 2, total.sum(axis=0, dtype=np.float64)


def ratio(part: Array, whole: Array) -> Floats:
    """NaN where the whole is nothing."""
    return np.where(whole > 0, part, np.nan) / np.where(whole > 0, whole, 1)


def count_by_sample(block: Words, rows: Mask, code: int) -> Integers:
    """How often each sample, padding included, has a two-bit code in the flagged rows."""
    counts = np.zeros((4, block.shape[1] * CALLS_PER_WORD // 4), np.int32)
    listed = np.flatnonzero(rows)
    for start in range(0, len(listed), RUN):
        counters = np.zeros((4, block.shape[1]), np.uint64)
        count_code(block, listed[start : start + RUN], code, counters)
        counts += counters.view(np.uint8)
    return counts.T.astype(np.int64, order="C").ravel()


def missing_by_sample(block: Words, inheritance: Array, male: Mask) -> Integers:
    """(2, samples): the calls that each sample misses, and those it could have. Y counts for males only."""
    on_y = inheritance == Inheritance.Y
    elsewhere, there = (count_by_sample(block, rows, MISSING_CODE)[: len(male)] for rows in (~on_y, on_y))
    return np.array([elsewhere + there * male, len(block) - on_y.sum() * ~male])


def fisher_log_p(tables: Integers) -> Floats:
    """Fisher's two-sided exact test of (tests, 2, 2) tables."""
    log_p = np.empty(len(tables))
    fisher_tests(np.ascontiguousarray(tables), _half_factorials(int(tables.sum(axis=(1, 2)).max())), log_p)
    return log_p


def _half_factorials(largest: int) -> Floats:
    return _log_gamma_of_halves(1 << (2 * largest + 2).bit_length())


@lru_cache(maxsize=4)
def _log_gamma_of_halves(length: int) -> Floats:
    # Importing scipy for this would take longer than a small run.
    return np.fromiter(map(math.lgamma, (np.arange(1, length + 1) / 2).tolist()), np.float64, length)

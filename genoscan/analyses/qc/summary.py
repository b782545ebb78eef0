"""The tables of variants and of samples, from one pass over the genotypes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.qc.mendel import Trios, is_checked
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX
from genoscan.data.traits import Trait
from genoscan.data.variants import Inheritance
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING
from genoscan.kernels.sample_counts import add_where_missing
from genoscan.methods.variant_counts import (
    HETEROZYGOUS_CODE,
    CountedBlock,
    SampleGroup,
    count_by_sample,
    fisher_log_p,
    missing_by_sample,
    ratio,
)
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words
from genoscan.runtime.executor import Runtime

MAX_FEMALE_F, MIN_MALE_F = 0.2, 0.8


@dataclass(frozen=True)
class _Tally:
    """Sums for each sample over some variants."""

    missing: Integers  # (2, samples): missing calls, and possible calls
    heterozygosity: Floats  # (autosomes and X, 3, samples): calls, heterozygous calls, and those expected
    mendel: Integers  # (trios, 3)

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            self.missing + other.missing, self.heterozygosity + other.heterozygosity, self.mendel + other.mendel
        )


class Summary:
    """Read `variants` to its end, and then `samples`. `status` is a case/control trait of the cohort's samples."""

    def __init__(self, cohort: Cohort, *, status: Trait | None = None, nonfounders: bool = False) -> None:
        samples = cohort.samples
        founders = samples.founders | nonfounders
        self._cohort, self.trios = cohort, Trios(samples)
        self._everyone, self._founders = SampleGroup(samples), SampleGroup(samples, founders)
        self._by_status = []
        if status is not None:
            cases, controls = status.values == 1, status.values == 0
            self._by_status = [SampleGroup(samples, members) for members in (cases, controls, controls & founders)]
        self._tally = _Tally(
            np.zeros((2, len(samples)), np.int64), np.zeros((2, 3, len(samples))), np.zeros_like(self.trios.members)
        )

    def variants(self, runtime: Runtime) -> Iterator[tuple[Integers, pl.DataFrame, Words]]:
        """Each block's indices, rows and genotypes."""
        # Finished blocks wait their turn with their genotypes.
        waiting = 2 * next(self._cohort.blocks()).size * self._everyone.flags.nbytes
        for block, table, tally in self._cohort.map_blocks(self._count, runtime, "Counting", extra_memory=waiting):
            self._tally += tally
            yield block.indices, table, block.words

    @property
    def trio_errors(self) -> Integers:
        return self._tally.mendel[:, 0]

    def samples(self, max_female_f: float = MAX_FEMALE_F, min_male_f: float = MIN_MALE_F) -> pl.DataFrame:
        missing, possible = self._tally.missing
        (called, observed, expected), (_, x_observed, x_expected) = self._tally.heterozygosity
        columns = {
            "MISSING_CT": missing,
            "OBS_CT": possible - missing,
            "F_MISS": ratio(missing, possible),
            "O_HET": ratio(observed, called),
            "E_HET": ratio(expected, called),
            "F": 1 - ratio(observed, expected),
        }
        if Inheritance.X in self._cohort.inheritances():
            inbreeding, recorded = 1 - ratio(x_observed, x_expected), self._cohort.samples.sex
            sex = np.select([inbreeding > min_male_f, inbreeding < max_female_f], [MALE, FEMALE], UNKNOWN_SEX)
            unknown = (sex == UNKNOWN_SEX) | (recorded == UNKNOWN_SEX)
            verdict = np.select([unknown, sex == recorded], ["UNKNOWN", "OK"], "MISMATCH")
            columns |= {"X_F": inbreeding, "SNP_SEX": sex, "SEX_CHECK": verdict}
        table = self._cohort.samples.table.select("FID", "IID", "SEX").hstack(pl.DataFrame(columns))
        if len(self.trios):
            members = self.trios.members.ravel()
            errors = np.bincount(members, self._tally.mendel.ravel(), table.height)
            in_trio = np.isin(np.arange(table.height), members)
            table = table.with_columns(_counts_where("MENDEL_ERRORS", errors, in_trio))
        no_calls = pl.when(pl.col("OBS_CT") == 0).then(pl.lit("NO_CALLS"))
        return table.with_columns(NOTE=no_calls.when(pl.col("F").is_nan()).then(pl.lit("NO_INFORMATIVE_CALLS")))

    def _count(self, unit: VariantBlock) -> tuple[CountedBlock, pl.DataFrame, _Tally]:
        block = CountedBlock(self._cohort, unit.indices)
        everyone, founders = block.counts(self._everyone), block.counts(self._founders)
        alt, alleles = block.alleles(self._founders)
        frequency, diploid = ratio(alt, alleles), founders.tested
        called = diploid[:, :3].sum(axis=1)
        diploid_frequency = ratio(diploid[:, 1] + 2 * diploid[:, 2], 2 * called)
        log_p = founders.hardy_weinberg_log_p()
        columns = {
            "ALT_FREQ": frequency,
            "MAF": np.minimum(frequency, ratio(alleles - alt, alleles)),
            "ALLELE_CT": alleles.astype(np.int64),
            "MISSING_CT": everyone.total[:, MISSING],
            "OBS_CT": everyone.total[:, :3].sum(axis=1),
            "F_MISS": everyone.missing_rate,
            "HOM_REF_CT": diploid[:, 0],
            "HET_CT": diploid[:, 1],
            "HOM_ALT_CT": diploid[:, 2],
            "O_HET": ratio(diploid[:, 1], called),
            "E_HET": 2 * diploid_frequency * (1 - diploid_frequency),
            "HWE_P": np.exp(log_p),
            "HWE_NEG_LOG10_P": np.abs(log_p) / np.log(10),
        }
        table = self._cohort.variants(unit.indices).hstack(pl.DataFrame(columns | self._status_columns(block)))
        by_variant, by_trio = self.trios.errors(block)
        if len(self.trios):
            table = table.with_columns(_counts_where("MENDEL_ERRORS", by_variant, is_checked(block.inheritance)))
        note = (
            pl.when(pl.col("OBS_CT") == 0)
            .then(pl.lit("NO_CALLS"))
            .when(pl.col("ALLELE_CT") == 0)
            .then(pl.lit("NO_FOUNDER_CALLS"))
            .when(pl.col("HWE_P").is_nan())
            .then(pl.lit("NO_DIPLOID_CALLS"))
        )
        missing = missing_by_sample(block.words, block.inheritance, self._everyone.males)
        incomplete = everyone.total[:, MISSING] > 0
        sums = [_heterozygosity(block, frequency, incomplete, kind) for kind in (Inheritance.AUTOSOMAL, Inheritance.X)]
        return block, table.with_columns(NOTE=note), _Tally(missing, np.array(sums)[..., : missing.shape[1]], by_trio)

    def _status_columns(self, block: CountedBlock) -> dict[str, Floats]:
        if not self._by_status:
            return {}
        cases, controls, founding_controls = map(block.counts, self._by_status)
        sizes = np.column_stack([counts.total.sum(axis=1) for counts in (cases, controls)])
        # As in PLINK 1.9, a male's heterozygous call on X or Y has failed too.
        sex_linked = block.inheritance != Inheritance.MT
        failed = np.column_stack(
            [counts.total[:, MISSING] + counts.haploid[:, 1] * sex_linked for counts in (cases, controls)]
        )
        log_p = fisher_log_p(np.stack([failed, sizes - failed], axis=1))
        return {
            "HWE_P_CONTROLS": np.exp(founding_controls.hardy_weinberg_log_p()),
            "F_MISS_CASES": ratio(failed[:, 0], sizes[:, 0]),
            "F_MISS_CONTROLS": ratio(failed[:, 1], sizes[:, 1]),
            "MISS_DIFF_P": np.where(sizes.all(axis=1), np.exp(log_p), np.nan),
        }


def _heterozygosity(block: CountedBlock, frequency: Floats, incomplete: Mask, inheritance: Inheritance) -> Floats:
    """(3, samples): calls, heterozygous calls and their expected number, at the variants that vary in founders."""
    rows = (block.inheritance == inheritance) & (frequency > 0) & (frequency < 1)
    expected, words = 2 * frequency * (1 - frequency), block.words.shape[1]
    missing = np.zeros((words * CALLS_PER_WORD, 2))
    add_where_missing(
        block.words, np.flatnonzero(rows & incomplete), expected, np.empty((words, 2), np.uint64), missing
    )
    called = rows.sum() - missing[:, 0]
    observed = count_by_sample(block.words, rows, HETEROZYGOUS_CODE)
    return np.array([called, observed, (expected[rows].sum() - missing[:, 1]) * (called > 0)])


def _counts_where(name: str, counts: Array, known: Mask) -> pl.Series:
    return pl.Series(name, np.where(known, counts, np.nan), nan_to_null=True).cast(pl.Int64)

"""Sample and variant filters, applied in PLINK 2's order."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.samples import MALE
from genoscan.data.variants import contig_name
from genoscan.errors import InputError
from genoscan.methods.variant_counts import CountedBlock, SampleGroup, missing_by_sample
from genoscan.methods.variant_names import FULL_NAME, variant_names
from genoscan.runtime.arrays import Array, Floats, Integers, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log, log_dropped

# A rate that equals its threshold passes, whichever way either was rounded.
_SLACK = 1e-12


@dataclass(frozen=True, kw_only=True)
class Filters:
    """PLINK's options of these names. `keep` and `remove` flag the source's samples."""

    keep: Mask | None = None
    remove: Mask | None = None
    chromosomes: tuple[str, ...] | None = None
    extract: frozenset[str] | None = None
    exclude: frozenset[str] | None = None
    mind: float | None = None
    geno: float | None = None
    hwe: float | None = None
    maf: float | None = None
    max_maf: float | None = None
    mac: float | None = None
    nonfounders: bool = False


def apply_filters(cohort: Cohort, filters: Filters, runtime: Runtime) -> Cohort:
    if filters.chromosomes is not None:
        cohort = _on_chromosomes(cohort, filters.chromosomes)
    if filters.extract is not None:
        named = named_variants(cohort, filters.extract, "--extract")
        cohort = drop_variants(cohort, ~named, "not in --extract", listed=False)
    if filters.exclude is not None:
        cohort = drop_variants(
            cohort, named_variants(cohort, filters.exclude, "--exclude"), "in --exclude", listed=False
        )
    if filters.keep is not None:
        cohort = drop_samples(cohort, ~filters.keep[cohort.sample_mask], "not in --keep")
    if filters.remove is not None:
        cohort = drop_samples(cohort, filters.remove[cohort.sample_mask], "in --remove")
    if filters.mind is not None:
        blocks = cohort.map_blocks(partial(_missing_in_block, cohort), runtime, "Checking samples")
        missing, possible = reduce(np.add, blocks)
        failed = exceeds(missing, possible * filters.mind)
        cohort = drop_samples(cohort, failed, f"missing rate above --mind {filters.mind:g}")
    return _by_statistics(cohort, filters, runtime)


def exceeds(values: Array, limit: Array | float) -> Mask:
    return np.greater(values, limit * (1 + _SLACK))


def is_significant(log_p: Floats, limit: float) -> Mask:
    return log_p < math.log(limit) - 1e-9


def drop_samples(cohort: Cohort, dropped: Mask, reason: str) -> Cohort:
    if dropped.all():
        raise InputError(f"No sample is left after dropping {counted(len(dropped), 'sample')} ({reason}).")
    log_dropped(int(dropped.sum()), "sample", reason, cohort.samples.labels(dropped))
    return cohort.with_samples(~dropped)


def drop_variants(cohort: Cohort, dropped: Mask, reason: str, *, listed: bool = True) -> Cohort:
    """`dropped` runs over the source's variants."""
    dropped = dropped & cohort.variant_mask
    count = int(np.count_nonzero(dropped))
    if count == cohort.variant_count:
        raise InputError(f"No variant is left after dropping {counted(count, 'variant')} ({reason}).")
    log_dropped(count, "variant", reason, variant_names(cohort, dropped) if listed else ())
    return cohort.with_variants(~dropped) if count else cohort


def _missing_in_block(cohort: Cohort, unit: VariantBlock) -> Integers:
    return missing_by_sample(cohort.read(unit.indices), cohort.inheritance(unit.indices), cohort.samples.sex == MALE)


def _on_chromosomes(cohort: Cohort, wanted: tuple[str, ...]) -> Cohort:
    contigs = cohort.source.contigs
    present = contigs.names.unique(maintain_order=True).to_list()
    names = set()
    for item in wanted:
        first, dash, last = (contig_name(part) for part in item.partition("-"))
        if dash and first.isdecimal() and last.isdecimal() and item not in present:
            numbers = range(int(first), min(int(last), 999) + 1)
            names |= {contig_name(str(number), contigs.autosomes) for number in numbers}
        else:
            names.add(contig_name(item, contigs.autosomes))
    if names.isdisjoint(present):
        raise InputError(f"--chr {','.join(wanted)} matches no variant. The contigs are {', '.join(present[:30])}.")
    if absent := sorted(names.difference(present)):
        log.warning("--chr names contigs that have no variant: %s.", ", ".join(absent[:30]))
    elsewhere = contigs.expand(~contigs.names.is_in(list(names)).to_numpy())
    return drop_variants(cohort, elsewhere, "not on --chr", listed=False)


def named_variants(cohort: Cohort, ids: frozenset[str], option: str) -> Mask:
    named = np.zeros(len(cohort.variant_mask), bool)
    forms = [pl.col("ID"), FULL_NAME] if any("@" in name for name in ids) else [pl.col("ID")]
    for block, form in product(cohort.blocks(), forms):
        named[block.indices] |= [name in ids for name in cohort.variants(block.indices).select(form).to_series()]
    log.info("%s lists %s, matching %s.", option, counted(len(ids), "ID"), counted(int(named.sum()), "variant"))
    if ids and not named.any():
        own: pl.Series = cohort.variants(next(cohort.blocks()).indices[:3])["ID"]
        problem = f"{option} matches no variant. It has IDs like {sorted(ids)[:3]}; the genotypes have {own.to_list()}."
        if option != "--exclude":
            raise InputError(problem)
        log.warning(problem)
    return named


def _by_statistics(cohort: Cohort, filters: Filters, runtime: Runtime) -> Cohort:
    reasons = {
        "geno": "missing rate above --geno",
        "hwe": "Hardy-Weinberg p below --hwe",
        "maf": "minor allele frequency below --maf",
        "max_maf": "minor allele frequency above --max-maf",
        "mac": "minor allele count below --mac",
    }
    limits = {name: limit for name in reasons if (limit := getattr(filters, name)) is not None}
    if not limits:
        return cohort
    founders = cohort.samples.founders | filters.nonfounders
    if not founders.all() and set(limits) != {"geno"}:
        if not founders.any():
            raise InputError(
                "Frequency and Hardy-Weinberg filters use founders, and there are none. Add --nonfounders."
            )
        log.info("Frequency and Hardy-Weinberg filters use the %s founders.", f"{founders.sum():,}")
    task = partial(_first_failure, cohort, SampleGroup(cohort.samples), SampleGroup(cohort.samples, founders), limits)
    failure = np.zeros(len(cohort.variant_mask), np.int8)
    for indices, first in cohort.map_blocks(task, runtime, "Checking variants"):
        failure[indices] = first
    for number, (name, limit) in enumerate(limits.items(), 1):
        cohort = drop_variants(cohort, failure == number, f"{reasons[name]} {limit:g}")
    return cohort


def _first_failure(
    cohort: Cohort, everyone: SampleGroup, founders: SampleGroup, limits: dict[str, float], unit: VariantBlock
) -> tuple[Integers, Integers]:
    """The number, from 1, of the first limit that each variant fails; else 0."""
    block = CountedBlock(cohort, unit.indices)
    alt, total = block.alleles(founders)
    minor = np.minimum(alt, total - alt)
    # PLINK 2 takes a variant with no calls to have a frequency of one half.
    frequency = np.where(total > 0, minor / np.maximum(total, 1), 0.5)
    fails: dict[str, Callable[[float], Mask]] = {
        "geno": lambda limit: exceeds(block.counts(everyone).missing_rate, limit),
        "hwe": lambda limit: is_significant(block.counts(founders).hardy_weinberg_log_p(), limit),
        "maf": lambda limit: frequency < limit * (1 - _SLACK),
        "max_maf": lambda limit: exceeds(frequency, limit),
        "mac": lambda limit: minor < limit,
    }
    return unit.indices, np.select([fails[name](limit) for name, limit in limits.items()], range(1, len(limits) + 1))

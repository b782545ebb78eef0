"""The exhaustive pair scan."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.case_control import CaseControlScan, marginal_odds
from genoscan.analyses.epistasis.ranking import RATIO_COLUMN, RankBy, ratio_log_p, ratio_threshold
from genoscan.analyses.epistasis.units import PairUnit, plan_units
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import alt_frequency, count_genotypes, sample_flags
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import complete_cases
from genoscan.methods.filters import drop_variants
from genoscan.methods.p_values import p_value_columns
from genoscan.runtime.arrays import Array, Floats, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, duration, log

DEFAULT_THRESHOLD = 1e-4
MAX_NULL_ROWS = 100_000
# The screen holds counts in single precision.
MAX_SAMPLES = 1 << 22
# Flags for pairs whose interaction may be an artefact.
LD_R2, CLOSE_BASES, FEW_CARRIERS = 0.1, 1_000_000, 10


def scan_pairs(
    cohort: Cohort,
    trait: Trait,
    *,
    covariates: Sequence[Covariate] = (),
    rank_by: RankBy = "interaction",
    p_threshold: float | None = None,
    runtime: Runtime | None = None,
) -> Iterator[pl.DataFrame]:
    """Test every pair of variants for interaction, and yield those at or below `p_threshold`, in order.

    The default threshold is 1e-4, or lower where a null scan would report over 100,000 pairs. It applies
    to the test that `rank_by` names, as do the p-value columns. INDEX1 and INDEX2 are places in the cohort's source.
    """
    if not trait.binary:
        raise InputError(f"{trait.name} is quantitative, and the pair scan takes case/control traits.")
    if covariates:
        raise InputError("The pair scan takes no covariates.")
    used = complete_cases(cohort.samples, trait)
    if used.sum() > MAX_SAMPLES:
        raise InputError(f"The pair scan takes at most {MAX_SAMPLES:,} samples.")
    return _scan(cohort.with_samples(used), trait.select(used), rank_by, p_threshold, runtime or Runtime())


def _scan(
    cohort: Cohort, trait: Trait, rank_by: RankBy, p_threshold: float | None, runtime: Runtime
) -> Iterator[pl.DataFrame]:
    contigs = cohort.source.contigs
    not_diploid = contigs.expand(contigs.inheritance != Inheritance.AUTOSOMAL)
    cohort = drop_variants(cohort, not_diploid, "on X, Y or MT", listed=False)
    outcome = trait.values
    summaries = cohort.map_blocks(partial(_summarise, cohort, outcome), runtime, "Reading variants")
    varies, swapped, odds = map(np.concatenate, zip(*summaries, strict=True))
    constant = np.zeros(contigs.variant_count, bool)
    constant[cohort.variant_mask] = ~varies
    cohort = drop_variants(cohort, constant, "monomorphic or never called")
    indices = np.flatnonzero(cohort.variant_mask)
    if len(indices) < 2:
        raise InputError("A pair scan needs two variants that vary, and only one is left.")

    pairs = len(indices) * (len(indices) - 1) // 2
    if p_threshold is None:
        p_threshold = min(DEFAULT_THRESHOLD, MAX_NULL_ROWS / pairs)
    if rank_by != "interaction":
        # From the null model's odds, the screen bounds the full model's ratio, and so the additive one's too.
        odds[:] = outcome.mean() / (1 - outcome.mean())
    task = CaseControlScan(
        cohort, indices, swapped[varies], odds[varies], outcome, ratio_threshold(p_threshold, rank_by), rank_by
    )
    plan = partial(plan_units, len(indices), len(outcome), p_threshold)
    seconds = _seconds_per_pair(task, next(plan())) * pairs / runtime.workers(task.unit_memory)
    log.info(
        "Scanning %s of %s, and reporting P <= %.3g. Expected time: %s.",
        counted(pairs, "pair"),
        counted(len(indices), "variant"),
        p_threshold,
        duration(seconds),
    )
    variants = cohort.variants(indices).with_columns(A1="ALT", INDEX=indices)
    results = runtime.map(task, plan(), label="Scanning pairs", total=pairs, unit_memory=task.unit_memory)
    reported = 0
    for _, stripe in groupby(zip(plan(), results, strict=True), key=lambda done: done[0].rows):
        hits = pl.concat(found for _, found in stripe).sort("first", "second")
        reported += hits.height
        yield _describe(hits, variants, pairs, rank_by)
    expected = f"{pairs * p_threshold:,.1f}"
    log.info("%s: reported %s; about %s are expected by chance.", trait.name, counted(reported, "pair"), expected)


def _summarise(cohort: Cohort, outcome: Floats, unit: VariantBlock) -> tuple[Mask, Mask, Array]:
    """Which variants vary, which have ALT as the major allele, and their odds by minor alleles."""
    block = cohort.read(unit.indices)
    counts = np.array([count_genotypes(block, sample_flags(outcome == status)) for status in (0, 1)])
    pooled = counts.sum(axis=0)
    swapped = alt_frequency(pooled) > 0.5
    odds = marginal_odds(counts)
    odds[swapped] = odds[swapped, ::-1]
    return np.count_nonzero(pooled[:, :3], axis=1) > 1, swapped, odds


def _seconds_per_pair(task: CaseControlScan, first: PairUnit) -> float:
    """Time a slice of the first unit, less a single row's time, which is mostly setting up."""
    times, sizes = [], []
    # The first run loads the kernels.
    for rows, columns in ((1, 2), (1, 1024), (256, 1024)):
        probe = PairUnit(first.rows[:rows], first.columns[-columns:])
        start = time.perf_counter()
        task(probe)
        times.append(time.perf_counter() - start)
        sizes.append(probe.size)
    return max(times[2] - times[1], times[2] / 4) / sizes[2]


def _describe(hits: pl.DataFrame, variants: pl.DataFrame, pairs: int, rank_by: RankBy) -> pl.DataFrame:
    """The result table: the variants' names, p-values and warnings beside the statistics."""
    first, second = variants[hits["first"]], variants[hits["second"]]
    log_p = ratio_log_p(hits[RATIO_COLUMN[rank_by]].to_numpy(), rank_by)
    distance = (pl.col("POS1") - pl.col("POS2")).abs()
    flags = {
        "SEPARATION": pl.col("BETA").is_null(),
        "LD": pl.col("R2") > LD_R2,
        "CLOSE": (pl.col("CHROM1") == pl.col("CHROM2")) & (distance < CLOSE_BASES),
        "FEW_DOUBLE_CARRIERS": pl.col("DOUBLE_CARRIER_CT") < FEW_CARRIERS,
    }
    note = pl.concat_str(
        [pl.when(test).then(pl.lit(name)) for name, test in flags.items()], separator=",", ignore_nulls=True
    )
    leading = ["OBS_CT", "BETA", "SE", "STAT"]
    parts = [
        first.select(CHROM1="CHROM", POS1="POS", ID1="ID"),
        second.select(CHROM2="CHROM", POS2="POS", ID2="ID"),
        hits.select(leading),
        pl.DataFrame(p_value_columns(log_p, log_p, pairs)),
        hits.drop("first", "second", *leading),
        pl.DataFrame({"A1_1": first["A1"], "A1_2": second["A1"], "INDEX1": first["INDEX"], "INDEX2": second["INDEX"]}),
    ]
    return pl.DataFrame([column for part in parts for column in part]).with_columns(NOTE=note.replace("", None))

"""The checks that drop variants or samples, each run on what the one before it left."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.qc.components import Components, principal_components
from genoscan.analyses.qc.kinship import kinship_pairs, relatives_to_drop
from genoscan.analyses.qc.mendel import is_checked
from genoscan.analyses.qc.pruning import Pruning, prune
from genoscan.analyses.qc.summary import MAX_FEMALE_F, MIN_MALE_F, Summary
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.filters import drop_samples, drop_variants, exceeds, is_significant
from genoscan.runtime.arrays import Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

# With fewer, the kinship of unrelated pairs strays past the usual cutoffs.
_FEW_VARIANTS = 5000
_FEW_FOUNDERS = 50


@dataclass(frozen=True, kw_only=True)
class Checks:
    """The options of `genoscan qc` with these names. `me` is the largest error rate of a trio, and of a variant."""

    hwe_controls: float | None = None
    missing_diff: float | None = None
    me: tuple[float, float] | None = None
    drop_sex_mismatch: bool = False
    max_female_xf: float = MAX_FEMALE_F
    min_male_xf: float = MIN_MALE_F
    het_sd: float | None = None
    king_cutoff: float | None = None
    make_king_table: bool = False
    king_table_filter: float | None = None
    indep_pairwise: Pruning | None = None
    pca: int | None = None
    pca_outlier_sd: float | None = None
    pca_outlier_rounds: int = 5
    nonfounders: bool = False
    seed: int = 1


@dataclass(frozen=True)
class Cleaned:
    """What passed. `independent` flags the source's variants that pruning kept."""

    cohort: Cohort
    status: Trait | None
    independent: Mask | None
    components: Components | None


def clean(
    cohort: Cohort,
    checks: Checks,
    *,
    status: Trait | None = None,
    on_pairs: Callable[[pl.DataFrame], None] | None = None,
    runtime: Runtime | None = None,
) -> Cleaned:
    """`status` is a case/control trait of the cohort's samples. `on_pairs` gets the kinship table, part by part."""
    runtime, given = runtime or Runtime(), cohort.sample_mask
    if checks.hwe_controls or checks.missing_diff:
        cohort = _check_by_status(cohort, checks, status, runtime)
    if checks.me:
        cohort = _check_trios(cohort, *checks.me, runtime)
    if checks.drop_sex_mismatch or checks.het_sd:
        cohort = _check_samples(cohort, checks, runtime)
    if checks.king_cutoff is not None or checks.make_king_table:
        cohort = _check_kinship(cohort, checks, on_pairs, runtime)
    independent = components = None
    if checks.indep_pairwise:
        independent = prune(cohort, _founders(cohort, checks, "--indep-pairwise"), checks.indep_pairwise, runtime)
        log.info("Pruning keeps %s of %s.", f"{independent.sum():,}", counted(cohort.variant_count, "variant"))
    if checks.pca:
        cohort, components = _check_components(cohort, checks, checks.pca, independent, runtime)
    return Cleaned(cohort, status and status.select(cohort.sample_mask[given]), independent, components)


def _founders(cohort: Cohort, checks: Checks, option: str) -> Mask:
    founders = cohort.samples.founders | checks.nonfounders
    if not founders.any():
        raise InputError(f"{option} uses founders, and there are none. Add --nonfounders.")
    if founders.sum() < _FEW_FOUNDERS:
        log.warning("%s rests on only %s, so it is imprecise.", option, counted(int(founders.sum()), "founder"))
    return founders


def _autosomal(cohort: Cohort, option: str) -> Cohort:
    contigs = cohort.source.contigs
    cohort = cohort.with_variants(contigs.expand(contigs.inheritance == Inheritance.AUTOSOMAL))
    if not cohort.variant_count:
        raise InputError(f"{option} needs autosomal variants, and there are none.")
    return cohort


def _check_by_status(cohort: Cohort, checks: Checks, status: Trait | None, runtime: Runtime) -> Cohort:
    if status is None or not (status.values == 0).any() or (checks.missing_diff and not (status.values == 1).any()):
        option = "--missing-diff needs cases and controls" if checks.missing_diff else "--hwe-controls needs controls"
        raise InputError(f"{option}. Give a case/control trait in the .fam or with --pheno.")
    if checks.hwe_controls:
        _founders(cohort.with_samples(status.values == 0), checks, "--hwe-controls")
    tests = [
        ("HWE_P_CONTROLS", checks.hwe_controls, "Hardy-Weinberg p in controls below --hwe-controls"),
        ("MISS_DIFF_P", checks.missing_diff, "p for missingness by status below --missing-diff"),
    ]
    failed = np.zeros((len(tests), len(cohort.variant_mask)), bool)
    for indices, table, _ in Summary(cohort, status=status, nonfounders=checks.nonfounders).variants(runtime):
        for flags, (column, limit, _) in zip(failed, tests, strict=True):
            flags[indices] = is_significant(table[column].log().to_numpy(), limit) if limit else False
    for flags, (_, limit, reason) in zip(failed, tests, strict=True):
        cohort = drop_variants(cohort, flags, f"{reason} {limit:g}") if limit else cohort
    return cohort


def _check_trios(cohort: Cohort, trio_rate: float, variant_rate: float, runtime: Runtime) -> Cohort:
    summary = Summary(cohort)
    if not len(summary.trios):
        log.warning("--me has nothing to check: no child has both parents among the samples.")
        return cohort
    failed, checked = np.zeros(len(cohort.variant_mask), bool), 0
    for indices, table, _ in summary.variants(runtime):
        failed[indices] = exceeds(table["MENDEL_ERRORS"].to_numpy(), variant_rate * len(summary.trios))
        checked += int(is_checked(cohort.inheritance(indices)).sum())
    members = summary.trios.members[exceeds(summary.trio_errors, trio_rate * checked)]
    cohort = drop_variants(cohort, failed, f"Mendel error rate above --me's {variant_rate:g}")
    dropped = np.isin(np.arange(len(cohort.samples)), members)
    return drop_samples(cohort, dropped, f"in a trio with a Mendel error rate above --me's {trio_rate:g}")


def _check_samples(cohort: Cohort, checks: Checks, runtime: Runtime) -> Cohort:
    if checks.drop_sex_mismatch and Inheritance.X not in cohort.inheritances():
        raise InputError("--drop-sex-mismatch needs variants on X, and there are none.")
    if checks.het_sd:
        _autosomal(cohort, "--het-sd")
    _founders(cohort, checks, "--het-sd" if checks.het_sd else "--drop-sex-mismatch")
    summary = Summary(cohort, nonfounders=checks.nonfounders)
    for _ in summary.variants(runtime):
        pass
    table = summary.samples(checks.max_female_xf, checks.min_male_xf)
    if checks.drop_sex_mismatch:
        mismatched = table["SEX_CHECK"] == "MISMATCH"
        cohort = drop_samples(cohort, mismatched.to_numpy(), "X contradicts the recorded sex")
        table = table.filter(~mismatched)
    if checks.het_sd:
        inbreeding = pl.col("F").fill_nan(None)
        far = ((inbreeding - inbreeding.mean()).abs() > checks.het_sd * inbreeding.std()).fill_null(False)
        reason = f"heterozygosity beyond --het-sd {checks.het_sd:g}"
        cohort = drop_samples(cohort, table.select(far).to_series().to_numpy(), reason)
    return cohort


def _check_kinship(
    cohort: Cohort, checks: Checks, on_pairs: Callable[[pl.DataFrame], None] | None, runtime: Runtime
) -> Cohort:
    autosomal, cutoff = _autosomal(cohort, "Kinship"), checks.king_cutoff
    if autosomal.variant_count < _FEW_VARIANTS:
        variants = counted(autosomal.variant_count, "variant")
        log.warning("Kinship rests on only %s, so unrelated samples may look related.", variants)
    listed = checks.king_table_filter if checks.make_king_table else cutoff
    minimum = listed if listed is None or cutoff is None else min(listed, cutoff)
    ids, related = cohort.samples.table.select("FID", "IID"), []
    for pairs in kinship_pairs(autosomal, runtime, minimum):
        if cutoff is not None:
            related.append(pairs.filter(pairs["KINSHIP"].to_numpy() > cutoff).select("FIRST", "SECOND").to_numpy())
        pairs = pairs if listed is None else pairs.filter(pl.col("KINSHIP") >= listed)
        first = ids[pairs["FIRST"]].rename({"FID": "FID1", "IID": "IID1"})
        second = ids[pairs["SECOND"]].rename({"FID": "FID2", "IID": "IID2"})
        if on_pairs:
            on_pairs(first.hstack(second).hstack(pairs.drop("FIRST", "SECOND")))
    if cutoff is None:
        return cohort
    log.info("Kinship is above %g in %s.", cutoff, counted(sum(map(len, related)), "pair"))
    dropped = relatives_to_drop(np.concatenate(related), len(ids))
    return drop_samples(cohort, dropped, f"kinship above --king-cutoff {cutoff:g}")


def _check_components(
    cohort: Cohort, checks: Checks, count: int, independent: Mask | None, runtime: Runtime
) -> tuple[Cohort, Components]:
    """The components are always those of the samples that remain."""
    _autosomal(cohort, "--pca")
    if independent is not None and Inheritance.AUTOSOMAL not in cohort.with_variants(independent).inheritances():
        raise InputError(
            "--indep-pairwise leaves no autosomal variant for --pca. It keeps none that is monomorphic in founders, "
            "or on chromosome 0."
        )
    rounds = 0
    while True:
        used = _autosomal(cohort if independent is None else cohort.with_variants(independent), "--pca")
        founders = _founders(cohort, checks, "--pca")
        components = principal_components(used, founders, count, seed=checks.seed, runtime=runtime)
        if not checks.pca_outlier_sd or not (outliers := components.outliers(checks.pca_outlier_sd)).any():
            return cohort, components
        if rounds == checks.pca_outlier_rounds:
            log.warning("--pca-outlier-rounds %d leaves %s.", rounds, counted(int(outliers.sum()), "outlier"))
            return cohort, components
        rounds += 1
        cohort = drop_samples(cohort, outliers, f"beyond --pca-outlier-sd {checks.pca_outlier_sd:g}, round {rounds}")

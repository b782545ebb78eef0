"""The pairs that a scan reports, from their statistics to the rows of the result table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.ranking import RankBy, ratio_log_p
from genoscan.analyses.epistasis.units import PairUnit
from genoscan.methods.linkage import genotype_r2, haplotype_ld
from genoscan.methods.p_values import p_value_columns
from genoscan.runtime.arrays import Array, Floats, Integers, Mask

# Flags for pairs whose interaction may be an artefact.
LD_R2, CLOSE_BASES, FEW_CARRIERS = 0.1, 1_000_000, 10


@dataclass(frozen=True)
class Ratios:
    """Twice the log-likelihood that each model gains over the covariates alone."""

    first: Floats
    second: Floats
    additive: Floats
    full: Floats

    def of(self, test: RankBy) -> Floats:
        ratio = {"interaction": self.full - self.additive, "full": self.full, "additive": self.additive}[test]
        return ratio.clip(0.0)


@dataclass(frozen=True)
class Tests:
    """The interaction's statistic, and logarithms of p-values."""

    statistic: Floats
    ranked: Floats
    nominal: Floats
    interaction: Floats

    @classmethod
    def by_likelihood(cls, ratios: Ratios, rank_by: RankBy) -> "Tests":
        statistic, log_p = ratios.of("interaction"), ratio_log_p(ratios.of(rank_by), rank_by)
        return cls(statistic, log_p, log_p, ratio_log_p(statistic, "interaction"))


def pair_places(unit: PairUnit, pairs: Integers) -> Integers:
    """From rows and columns of a unit to places in the scan."""
    return np.column_stack([unit.rows[pairs[:, 0]], unit.columns[pairs[:, 1]]])


def hit_table(
    pairs: Integers,
    swapped: Mask,
    totals: Floats,
    beta: Floats,
    error: Floats,
    ratios: Ratios,
    tests: Tests,
    inestimable: Mask,
) -> pl.DataFrame:
    """`totals` (pairs, 3, 3) and `beta` count minor alleles. `swapped` says for which variants that is REF."""
    phased_r2, d_prime = haplotype_ld(totals)
    columns: dict[str, Array] = {
        "first": pairs[:, 0],
        "second": pairs[:, 1],
        "log_p": tests.ranked,
        "log_p_nominal": tests.nominal,
        "OBS_CT": totals.sum(axis=(1, 2)).astype(np.int64),
        "BETA": interaction_sign(pairs, swapped) * beta,
        "SE": error,
        "STAT": tests.statistic,
        "P_INTERACTION": np.exp(tests.interaction),
        "LLR_FULL": ratios.of("full"),
        "LLR_ADD": ratios.of("additive"),
        "LLR_COND1": np.maximum(ratios.additive - ratios.second, 0.0),
        "LLR_COND2": np.maximum(ratios.additive - ratios.first, 0.0),
        "R2": genotype_r2(totals),
        "R2_PHASED": phased_r2,
        "DPRIME": d_prime,
        "DOUBLE_CARRIER_CT": totals[:, 1:, 1:].sum(axis=(1, 2)).astype(np.int64),
    }
    for name in ("BETA", "SE", "STAT", "P_INTERACTION"):
        columns[name] = np.where(inestimable, np.nan, columns[name])
    return pl.DataFrame(columns, nan_to_null=True)


def interaction_sign(pairs: Integers, swapped: Mask) -> Floats:
    """What turns an interaction of minor alleles into one of ALT alleles."""
    return np.where(swapped[pairs[:, 0]] == swapped[pairs[:, 1]], 1.0, -1.0)


def describe(hits: pl.DataFrame, variants: pl.DataFrame, pairs: int) -> pl.DataFrame:
    """The result table: the variants' names, p-values and warnings beside the statistics."""
    first, second = variants[hits["first"]], variants[hits["second"]]
    distance = (pl.col("POS1") - pl.col("POS2")).abs()
    flags = {
        "NO_INTERACTION_TEST": pl.col("STAT").is_null(),
        "SEPARATION": pl.col("BETA").is_null() & pl.col("STAT").is_not_null(),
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
        pl.DataFrame(p_value_columns(hits["log_p"].to_numpy(), hits["log_p_nominal"].to_numpy(), pairs)),
        hits.drop("first", "second", "log_p", "log_p_nominal", *leading),
        pl.DataFrame(
            {"A1_1": first["ALT"], "A1_2": second["ALT"], "INDEX1": first["INDEX"], "INDEX2": second["INDEX"]}
        ),
    ]
    return pl.DataFrame([column for part in parts for column in part]).with_columns(NOTE=note.replace("", None))

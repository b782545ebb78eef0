"""The result tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoscan.analyses.cnv.association.region_tests import Tested
from genoscan.data.copy_classes import RegionSignals
from genoscan.data.samples import NO_ID
from genoscan.runtime.arrays import Floats
from genoscan.stats.false_discovery import benjamini_hochberg

_TEST_COLUMNS = pl.Schema(
    {"REGION": pl.String(), "TEST": pl.String(), "OBS_CT": pl.Int64(), "STAT": pl.Float64(), "DF": pl.Int64()}
    | dict.fromkeys(["P", "P_ADJ", "NEG_LOG10_P", "P_NOMINAL", "P_NOMINAL_ADJ"], pl.Float64())
    | dict.fromkeys(["WALD", "WALD_P", "DEVIANCE"], pl.Float64())
    | {"N_CLASSES": pl.Int64()}
)
_EFFECT_COLUMNS = ["REGION", "TEST", "TERM", "REFERENCE", "BETA", "SE", "L95", "U95", "WALD_P", "NOTE"]


def p_columns(log_p: Floats, log_p_nominal: Floats) -> dict[str, Floats]:
    """For one family of tests, from natural logarithms. The adjustment is Benjamini and Hochberg's."""
    return {
        "P": np.exp(log_p),
        "P_ADJ": benjamini_hochberg(np.exp(log_p)),
        "NEG_LOG10_P": np.abs(log_p) / np.log(10),
        "P_NOMINAL": np.exp(log_p_nominal),
        "P_NOMINAL_ADJ": benjamini_hochberg(np.exp(log_p_nominal)),
    }


def finish_tables(regions: pl.DataFrame, parts: Sequence[Tested]) -> Tested:
    """Rows in the order of `regions`, which holds their names and any other description."""
    header = pl.DataFrame(schema=dict(_TEST_COLUMNS) | dict(regions.schema) | {"NOTE": pl.String()})
    if not parts:
        return Tested(header, pl.DataFrame(schema=dict.fromkeys(_EFFECT_COLUMNS, pl.String)))
    families = [
        family.with_columns(**p_columns(family["LOG_P"].to_numpy(), family["LOG_P_NOMINAL"].to_numpy()))
        for family in pl.concat(part.tests for part in parts).partition_by("TEST", maintain_order=True)
    ]
    tests = pl.concat(families).sort("INDEX", maintain_order=True)
    effects = pl.concat(part.effects for part in parts).sort("INDEX", maintain_order=True)
    return Tested(
        tests.hstack(regions[tests["INDEX"]]).select(header.columns).cast(header.schema),
        effects.select(regions["REGION"].gather(effects["INDEX"]), "TEST", pl.exclude("INDEX", "TEST")),
    )


def class_table(signals: RegionSignals, blocks: Sequence[Floats]) -> pl.DataFrame:
    """A row per region and sample, in a layout that can be read back as posteriors."""
    classes, samples = max(block.shape[1] for block in blocks), len(signals.samples)
    weights = np.concatenate([np.pad(block, ((0, 0), (0, classes - block.shape[1]), (0, 0))) for block in blocks])
    known = weights.any(axis=1).ravel()
    people = signals.samples.table.select(pl.col("^(ROW|FID|IID)$"))
    if (people["FID"] == NO_ID).all():
        people = people.drop("FID")
    if signals.batches and signals.batches.levels:
        numbers = pl.Series(signals.batches.values, nan_to_null=True).cast(pl.Int64)
        people = people.with_columns(BATCH=pl.Series(signals.batches.levels).gather(numbers))
    regions, rows = np.divmod(np.arange(len(known)), samples)
    return people[rows].select(
        pl.Series("REGION", signals.names).gather(regions),
        pl.all(),
        SIGNAL=signals.values.ravel(),
        CN=pl.when(pl.Series(known)).then(pl.Series(weights.argmax(axis=1).ravel())),
        **{f"P{copies}": np.where(known, weights[:, copies].ravel(), np.nan) for copies in range(classes)},
    )

"""The groups that a model's splits make, and the tables that describe them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.forward.adjustment import AdjustedTrait
from genoscan.data.forward_model import Split, VariantSplit, split_names
from genoscan.methods.forward_exposures import sides
from genoscan.methods.forward_groups import Cells
from genoscan.runtime.arrays import Floats, Integers

NO_GROUP = -1


@dataclass(frozen=True)
class ForwardTables:
    steps: pl.DataFrame
    test: pl.DataFrame
    groups: pl.DataFrame


def group_numbers(splits: Sequence[Split], levels: Sequence[Floats]) -> Integers:
    """Each sample's group, from its level of each split's predictor. A missing one gives NO_GROUP."""
    numbers = np.zeros(len(levels[0]))
    for split, values in zip(splits, levels, strict=True):
        numbers = 2 * numbers + sides(values, split.level)
    return np.nan_to_num(numbers, nan=NO_GROUP).astype(np.int64)


def group_cells(groups: Integers, values: Floats, steps: int) -> Cells:
    grouped = groups != NO_GROUP
    sizes = np.bincount(groups[grouped], minlength=2**steps).astype(np.float64)
    return Cells(sizes, np.bincount(groups[grouped], values[grouped], 2**steps).astype(np.float64))


def group_means(groups: Integers, values: Floats, steps: int) -> Floats:
    sizes, sums = group_cells(groups, values, steps)
    return sums / np.where(sizes > 0, sizes, np.nan)


def steps_table(splits: Sequence[Split], levels: Sequence[Floats], u: Floats, selected: int) -> pl.DataFrame:
    variants = [split if isinstance(split, VariantSplit) else None for split in splits]
    groups = [group_numbers(splits[: step + 1], levels[: step + 1]) for step in range(len(splits))]
    grouped = [numbers[numbers != NO_GROUP] for numbers in groups]
    return pl.DataFrame(
        {
            "STEP": np.arange(1, len(splits) + 1),
            "ID": [split.name for split in splits],
            "SPLIT": [split.levels[split.level] for split in splits],
            "U": u,
            "SELECTED": (np.arange(len(splits)) < selected).astype(np.int64),
            "CHROM": pl.Series([variant and variant.chrom for variant in variants], dtype=pl.String),
            "POS": pl.Series([variant and variant.position for variant in variants], dtype=pl.Int64),
            "OBS_CT": [len(numbers) for numbers in grouped],
            "GROUPS": [len(np.unique(numbers)) for numbers in grouped],
        }
    )


def groups_table(splits: Sequence[Split], groups: Integers, trait: AdjustedTrait) -> pl.DataFrame:
    """A row for each occupied group."""

    def definition(number: int) -> str:
        signs = ["!=" if digit == "1" else "=" for digit in f"{number:0{len(splits)}b}"]
        terms = zip(split_names(splits), signs, splits, strict=True)
        return " & ".join(f"{name}{sign}{split.levels[split.level]}" for name, sign, split in terms)

    def mean_and_error(column: str) -> tuple[pl.Expr, pl.Expr]:
        return pl.col(column).mean(), (pl.col(column).std() / pl.len().sqrt()).alias(column.replace("MEAN", "SE"))

    table = (
        pl.DataFrame({"GROUP": groups + 1, "MEAN": trait.values, "MEAN_ADJ": trait.adjusted})
        .filter(groups != NO_GROUP)
        .group_by("GROUP")
        .agg(pl.len().alias("OBS_CT"), *mean_and_error("MEAN"), *mean_and_error("MEAN_ADJ"))
        .sort("GROUP")
    )
    return table.insert_column(1, pl.Series("DEFINITION", [definition(n - 1) for n in table["GROUP"]], pl.String))

"""Sets of variants that are tested together."""

from dataclasses import dataclass

import polars as pl

from genoscan.runtime.arrays import Floats, Integers

NO_MASK = "all"


@dataclass(frozen=True)
class VariantSet:
    """`variants` are increasing indices in the genotype source, common ones included. There may be none.

    `mask` names the class of annotation that they share. `weights`, one per variant, replace the Beta weights.
    """

    name: str
    variants: Integers
    mask: str = NO_MASK
    weights: Floats | None = None


@dataclass(frozen=True)
class Listing:
    """Facts about variants that a user names, in a table with the column ID. Messages call it by its `origin`."""

    table: pl.DataFrame
    origin: str


@dataclass(frozen=True)
class Masks:
    """`annotations` has SET, CATEGORY and perhaps DOMAIN. A mask is the union of its `categories`."""

    annotations: Listing
    categories: dict[str, list[str]]

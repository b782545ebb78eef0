"""Names that single out a variant whose ID is missing or shared: ID@CHROM:POS:REF:ALT."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.runtime.arrays import Array, Mask

FULL_NAME = pl.format("{}@{}:{}:{}:{}", "ID", "CHROM", "POS", "REF", "ALT")
_MISSING_ID = "."


def name_hashes(cohort: Cohort, name: pl.Expr) -> Array:
    """A hash of each variant's name, which takes less memory than the name."""
    return np.concatenate([cohort.variants(block.indices).select(name.hash()).to_series() for block in cohort.blocks()])


def shared_ids(cohort: Cohort) -> Mask:
    """Which of the source's variants have another's ID. Those that filters dropped count too."""
    return pl.Series(name_hashes(Cohort(cohort.source), pl.col("ID"))).is_duplicated().to_numpy()


def variant_names(cohort: Cohort, wanted: Mask, shared: Mask | None = None) -> Iterator[str]:
    """The ID, or the full name where that is missing or `shared`. Both masks run over the source's variants."""
    for block in cohort.with_variants(wanted).blocks():
        unclear = (pl.col("ID") == _MISSING_ID) | pl.lit(False if shared is None else pl.Series(shared[block.indices]))
        yield from cohort.variants(block.indices).select(pl.when(unclear).then(FULL_NAME).otherwise("ID")).to_series()

"""Finds a saved model's variants in another cohort, and counts the same alleles there."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.forward_model import VariantSplit
from genoscan.data.genotypes import unpack
from genoscan.errors import InputError
from genoscan.methods.alleles import IS_PALINDROME, RELATIONS, relation_to
from genoscan.methods.forward_predictors import CohortPredictors
from genoscan.runtime.arrays import Floats
from genoscan.runtime.log import log

# A frequency this far from a half shows which allele is which.
_CLEAR_MARGIN = 0.1


def aligned_counts(cohort: Cohort, splits: Sequence[VariantSplit]) -> tuple[Cohort, dict[VariantSplit, Floats]]:
    """The cohort cut down to these variants, and each sample's count of each split's ALT allele."""
    names, positions = [split.name for split in splits if split.name != "."], [split.position for split in splits]
    near = pl.col("ID").is_in(pl.Series(names, dtype=pl.String).implode()) | pl.col("POS").is_in(positions)
    tables = (cohort.variants(block.indices).with_columns(INDEX=block.indices) for block in cohort.blocks())
    nearby = pl.concat(table.filter(near) for table in tables)
    located = {split: _locate(split, nearby) for split in splits}
    kept = np.zeros(len(cohort.variant_mask), bool)
    kept[[index for index, *_ in located.values()]] = True
    cohort = cohort.with_variants(kept)
    predictors, counts = CohortPredictors(cohort), {}
    for split, (index, swapped, palindrome) in located.items():
        own = unpack(predictors.read(np.array([index])))[0, : len(cohort.samples)]
        counts[split] = 2 - own if swapped else own
        _check_frequency(split, counts[split], palindrome)
    return cohort, counts


def _locate(split: VariantSplit, nearby: pl.DataFrame) -> tuple[int, bool, bool]:
    """The variant's index, whether its ALT is the split's REF, and whether it is A/T or C/G. IDs are tried first."""
    label = f"{split.name} ({split.chrom}:{split.position}, {split.ref}/{split.alt})"
    rows = nearby.filter(ID=split.name) if split.name != "." else nearby.clear()
    if len(rows) != 1 and len(placed := nearby.filter(CHROM=split.chrom, POS=split.position)):
        rows = placed
    if not len(rows):
        raise InputError(f"The model's variant {label} is not in this cohort, by ID or position, or was filtered out.")
    rows = rows.with_columns(RELATION=relation_to(pl.lit(split.ref), pl.lit(split.alt)), PALINDROME=IS_PALINDROME)
    # Where one position has several variants, the other strand's alleles may be another of them.
    matches = rows.filter(pl.col("RELATION").is_in(list(RELATIONS) if len(rows) == 1 else ["SAME", "SWAPPED"]))
    if len(matches) > 1:
        raise InputError(f"The model's variant {label} matches {len(matches)} here. Remove the duplicates.")
    if len(matches):
        row = matches.row(0, named=True)
        swapped = RELATIONS[row["RELATION"]] < 0
        changes = ", with REF and ALT exchanged" * swapped + ", on the other strand" * ("STRAND" in row["RELATION"])
        log.info("%s is %s at %s:%d here%s.", label, row["ID"], row["CHROM"], row["POS"], changes)
        return row["INDEX"], swapped, row["PALINDROME"]
    found = ", ".join(rows.select(pl.format("{}/{}", "REF", "ALT")).to_series().head(5))
    raise InputError(f"The model's variant {label} has the alleles {found} here. Recode it as in the first cohort.")


def _check_frequency(split: VariantSplit, counts: Floats, palindrome: bool) -> None:
    if np.isnan(counts).all():
        raise InputError(f"The model's variant {split.full_name} has no call here. On X and Y, calls need a known sex.")
    frequency, before = float(np.nanmean(counts)) / 2, split.alt_frequency
    summary = f"{split.full_name}: {split.alt} has the frequency {frequency:.3f} here and {before:.3f} in the model"
    opposed = min(frequency, before) < 0.5 - _CLEAR_MARGIN and max(frequency, before) > 0.5 + _CLEAR_MARGIN
    if not palindrome:
        (log.warning if opposed else log.info)("%s.", summary)
    elif opposed:
        raise InputError(f"{summary}, so its strand may differ. Put it on the first cohort's, as with plink --flip.")
    else:
        log.warning("%s. Its alleles cannot show the strand, which is taken to be the same.", summary)

"""Matches a second cohort's variants to the first's, and checks that the two can be compared."""

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.select.model import called_mean, read_counts
from genoscan.data.cohort import Cohort
from genoscan.data.samples import NO_ID
from genoscan.errors import InputError
from genoscan.methods.alleles import IS_PALINDROME, RELATIONS, relation_to
from genoscan.runtime.log import counted, log

_COMPARED_VARIANTS, _MIN_COMPARED = 1_000, 20
# One person's genotypes differ by far less than this share of two strangers' difference.
_SAME_PERSON = 0.2


def all_variants(cohort: Cohort) -> pl.DataFrame:
    indices = np.flatnonzero(cohort.variant_mask)
    return cohort.variants(indices).with_columns(index=indices)


def align(screening: Cohort, validation: Cohort) -> pl.DataFrame:
    """The validation variants, with ALIGNMENT, and where they match: the `screened` index and the `sign` of effects.

    A matched variant takes the screening cohort's ALT as A1. An A/T or C/G variant reads the same on both strands, so
    it is matched by its letters only if no other variant is on the opposite strand.
    """
    ours, theirs = all_variants(validation), all_variants(screening)
    _check_build(ours, theirs)
    pairs = ours.join(theirs, on=["CHROM", "POS"], suffix="_screened")
    kind = relation_to(pl.col("REF_screened"), pl.col("ALT_screened"))
    pairs = pairs.with_columns(ALIGNMENT=kind.fill_null("OTHER_ALLELES"), palindrome=IS_PALINDROME)
    order = pl.col("ALIGNMENT").replace_strict(
        {name: rank for rank, name in enumerate(RELATIONS)}, default=len(RELATIONS)
    )
    pairs = pairs.sort(order, "index_screened").unique("index", keep="first")
    if pairs["ALIGNMENT"].str.starts_with("STRAND").any():
        unsure = pl.col("palindrome") & (pl.col("ALIGNMENT") != "OTHER_ALLELES")
        pairs = pairs.with_columns(ALIGNMENT=pl.when(unsure).then(pl.lit("AMBIGUOUS")).otherwise("ALIGNMENT"))
    matched = pl.col("ALIGNMENT").is_in(list(RELATIONS))
    pairs = pairs.select(
        "index",
        "ALIGNMENT",
        screened=pl.when(matched).then("index_screened"),
        A1=pl.when(matched).then("ALT_screened"),
    )
    aligned = ours.join(pairs, on="index", how="left", maintain_order="left").with_columns(
        pl.col("ALIGNMENT").fill_null("NOT_SCREENED"),
        pl.col("A1").fill_null(pl.col("ALT")),
        sign=pl.col("ALIGNMENT").replace_strict(RELATIONS, default=1.0),
    )
    counts = aligned["ALIGNMENT"].value_counts().sort("ALIGNMENT").rows()
    log.info("Validation variants against the screened ones: %s.", ", ".join(f"{n:,} {name}" for name, n in counts))
    return aligned


def shared_samples(screening: Cohort, validation: Cohort) -> pl.DataFrame:
    """IID, `row` and `row_right` of the samples with the same IDs. FID counts where both cohorts have one."""
    people = [cohort.samples.table.select("FID", "IID").with_row_index("row") for cohort in (screening, validation)]
    if any((ids["FID"] == NO_ID).all() for ids in people):
        return people[0].join(people[1].unique("IID", keep="first"), on="IID").sort("row")
    return people[0].join(people[1], on=["FID", "IID"]).sort("row")


def check_independent(screening: Cohort, validation: Cohort, aligned: pl.DataFrame) -> None:
    """Unrelated studies can use the same IDs, so the genotypes decide whether a shared ID is a shared person."""
    if (shared := shared_samples(screening, validation)).is_empty():
        return
    matched = aligned.drop_nulls("screened")
    if matched.height < _MIN_COMPARED:
        log.warning("The cohorts share %s. Validation needs other people.", counted(shared.height, "sample ID"))
        return
    matched = matched.gather_every(-(-matched.height // _COMPARED_VARIANTS))
    differences, expected = np.zeros((2, shared.height))
    for part in matched.iter_slices(_MIN_COMPARED):
        first = read_counts(screening, part["screened"].to_numpy())
        second = read_counts(validation, part["index"].to_numpy())[:, shared["row_right"].to_numpy()]
        second = np.where(part["sign"].to_numpy()[:, None] > 0, second, 2 - second)
        squares, mean = (first[:, shared["row"].to_numpy()] - second) ** 2, called_mean(first)
        differences += np.nansum(squares, axis=0)
        expected += (mean * (2 - mean)) @ ~np.isnan(squares)
    same = differences < _SAME_PERSON * expected
    # Over a few variants or one region, some strangers are alike by chance.
    conclusive = matched.height >= _COMPARED_VARIANTS // 2 and matched["CHROM"].n_unique() > 2
    if same.mean() > (0 if conclusive else 0.5):
        raise InputError(
            f"The cohorts share {counted(int(same.sum()), 'sample')} with the same ID and genotypes, such as "
            f"{shared['IID'][int(same.argmax())]!r}. Validation needs other people: see --validate-remove."
        )
    log.warning(
        "The cohorts share %s. Genotypes differ for %s of them, so they are taken to be other people.",
        counted(shared.height, "sample ID"),
        f"{np.count_nonzero(~same):,}",
    )


def _check_build(ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    """Variants are matched by position, which two genome builds would make meaningless."""
    named = [side.filter(pl.col("ID") != ".").unique("ID", keep="none") for side in (ours, theirs)]
    both = named[0].join(named[1], on="ID")
    moved = both.filter((pl.col("CHROM") != pl.col("CHROM_right")) | (pl.col("POS") != pl.col("POS_right")))
    if moved.height > both.height / 2:
        one = moved.sort("index").row(0, named=True)
        raise InputError(
            f"{moved.height:,} of the {both.height:,} variant IDs in both cohorts are at different places: {one['ID']} "
            f"is at {one['CHROM_right']}:{one['POS_right']}, and at {one['CHROM']}:{one['POS']} in the validation "
            "cohort. Put both on one genome build."
        )
    if not ours["CHROM"].is_in(theirs["CHROM"].unique().implode()).any():
        raise InputError(
            f"The cohorts share no chromosome: one has {theirs['CHROM'][0]}, and the validation cohort "
            f"{ours['CHROM'][0]}. Give both the same chromosome names."
        )

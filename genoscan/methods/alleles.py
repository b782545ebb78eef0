"""How a variant's REF and ALT relate to another cohort's."""

import polars as pl

# In order of preference, each with the sign that it gives an effect.
RELATIONS = {"SAME": 1.0, "SWAPPED": -1.0, "STRAND": 1.0, "STRAND_SWAPPED": -1.0}
_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
_REF, _ALT = pl.col("REF").str.to_uppercase(), pl.col("ALT").str.to_uppercase()
_OTHER_REF, _OTHER_ALT = (allele.replace_strict(_COMPLEMENT, default=None) for allele in (_REF, _ALT))

# A/T and C/G variants read the same on both strands.
IS_PALINDROME = _OTHER_REF.eq_missing(_ALT)


def relation_to(their_ref: pl.Expr, their_alt: pl.Expr) -> pl.Expr:
    """The first of `RELATIONS` that holds between the columns REF and ALT and these alleles; else null."""
    readings = ((_REF, _ALT), (_ALT, _REF), (_OTHER_REF, _OTHER_ALT), (_OTHER_ALT, _OTHER_REF))
    return pl.coalesce(
        pl.when((first == their_ref.str.to_uppercase()) & (second == their_alt.str.to_uppercase())).then(pl.lit(name))
        for name, (first, second) in zip(RELATIONS, readings, strict=True)
    )

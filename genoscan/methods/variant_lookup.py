"""Finds the variants that a list names, by ID or by site. Only hashes are held, so long lists take little memory."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.variants import PARS_AS_X, contig_name
from genoscan.runtime.arrays import spread_ranges

# 1:100:A:G, chr1_100_A_G, 1-100-A-G, 1:100_A/G, and the full name rs1@1:100:A:G.
_ALLELE = r"[A-Za-z*]+|<[^>]+>"
_SITE = rf"^(?:.*@)?(?<CHROM>.+?)[:_-](?<POS>\d+)[:_-](?<REF>{_ALLELE})[:_/-](?<ALT>{_ALLELE})$"
_PLAIN_SITE = r"^[A-Za-z0-9]+:[0-9]+:[ACGT]+:[ACGT]+$"
_BATCH = 1 << 18


def site_table(cohort: Cohort, *columns: str) -> pl.DataFrame:
    """Some columns of all the cohort's variants, after their `index` in the source."""
    return pl.concat(part.select("index", *columns) for part in _parts(cohort))


class VariantLookup:
    """Looks among all of a source's variants, so that one that a filter dropped can be told from an absent one."""

    def __init__(self, cohort: Cohort) -> None:
        self._everything = Cohort(cohort.source)

    def __call__(self, names: pl.Series) -> pl.DataFrame:
        """`row` in `names`, and `index` in the source, for every match. A shared ID matches all that have it.

        An ID wins over a site, unless it is shared and also spells out one of its variants' sites.
        """
        starts = range(0, max(len(names), 1), _BATCH)
        return pl.concat(self._find(names.slice(at, _BATCH)).with_columns(pl.col("row") + at) for at in starts)

    def _find(self, names: pl.Series) -> pl.DataFrame:
        keys = names.hash().to_frame("key").with_row_index("row")
        found = _join(keys, self._ids)
        matches = np.bincount(found["row"].to_numpy(), minlength=len(names))
        if (matches == 1).all():
            return found
        by_site = self._by_site(names, pl.Series("row", np.flatnonzero(matches != 1), pl.UInt32))
        unnamed = pl.lit(pl.Series(matches == 0)).gather(pl.col("row"))
        by_site = pl.concat([by_site.filter(unnamed), by_site.join(found, on=["row", "index"], how="semi")])
        return pl.concat([found.join(by_site, on="row", how="anti"), by_site])

    @cached_property
    def _ids(self) -> pl.DataFrame:
        parts = []
        for variants in _parts(self._everything):
            ids = variants.select("index", "ID").filter(pl.col("ID") != ".")
            # A VCF separates a record's several IDs with semicolons.
            several = ids.filter(pl.col("ID").str.contains(";", literal=True))
            ids = pl.concat([ids, several.with_columns(pl.col("ID").str.split(";")).explode("ID").unique()])
            parts.append(ids.select("index", key=pl.col("ID").hash()))
        return _ordered(parts)

    @cached_property
    def _sites(self) -> pl.DataFrame:
        return _ordered([part.select("index", key=_site_key("REF", "ALT")) for part in _parts(self._everything)])

    def _by_site(self, names: pl.Series, rows: pl.Series) -> pl.DataFrame:
        sites = _parse_sites(rows.to_frame().with_columns(name=names.gather(rows)))
        if sites.is_empty():
            return pl.DataFrame(schema={"row": pl.UInt32, "index": pl.UInt32})
        autosomes = self._everything.source.contigs.autosomes
        contigs = {raw: contig_name(raw, autosomes) for raw in sites["CHROM"].unique()}
        sites = sites.with_columns(pl.col("CHROM").replace(contigs), pl.col("POS").cast(pl.Int64, strict=False))
        found = _join(sites.with_columns(key=_site_key("REF", "ALT")), self._sites)
        # PLINK 1 exchanges the alleles where ALT is commoner. For an indel, that would name another variant.
        substitution = pl.col("REF").str.len_bytes() == pl.col("ALT").str.len_bytes()
        rest = sites.filter(substitution & ~pl.col("row").is_in(found["row"].implode()))
        return pl.concat([found, _join(rest.with_columns(key=_site_key("ALT", "REF")), self._sites)])


def _parts(cohort: Cohort) -> Iterator[pl.DataFrame]:
    for start in range(0, len(cohort.variant_mask), _BATCH):
        indices = start + np.flatnonzero(cohort.variant_mask[start : start + _BATCH])
        yield cohort.variants(indices).with_columns(index=pl.Series(indices, dtype=pl.UInt32))


def _ordered(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).sort("key").rechunk()


def _join(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """`row` and `index` where the keys are equal. Searching the ordered `known` needs no hash table."""
    wanted = wanted.select("row", "key").drop_nulls().sort("key")
    keys, table = wanted["key"].to_numpy(), known["key"].to_numpy()
    owner, place = spread_ranges(np.searchsorted(table, keys), np.searchsorted(table, keys, "right"))
    return pl.DataFrame([wanted["row"].gather(owner), known["index"].gather(place)])


def _parse_sites(names: pl.DataFrame) -> pl.DataFrame:
    """The usual form is split, which is several times quicker than capturing a pattern's groups."""
    name = pl.col("name")
    plain = names.select(name.str.contains(_PLAIN_SITE)).to_series()
    split = name.str.split_exact(":", 3).struct.rename_fields(["CHROM", "POS", "REF", "ALT"])
    parts = names.filter(plain).with_columns(split), names.filter(~plain).with_columns(name.str.extract_groups(_SITE))
    return pl.concat(parts).unnest("name").drop_nulls()


def _site_key(first: str, second: str) -> pl.Expr:
    alleles = pl.col(first).str.to_uppercase(), pl.col(second).str.to_uppercase()
    return pl.concat_str(pl.col("CHROM").replace(PARS_AS_X), "POS", *alleles, separator=":").hash()

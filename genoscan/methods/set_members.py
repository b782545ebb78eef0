"""Builds sets of a cohort's variants from genes or lists, divides them by masks, and weights them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.genes import Genes
from genoscan.data.variant_sets import Listing, Masks, VariantSet
from genoscan.errors import InputError
from genoscan.methods.variant_lookup import VariantLookup, site_table
from genoscan.methods.variant_names import variant_names
from genoscan.runtime.arrays import Array, Integers, Mask
from genoscan.runtime.log import MAX_LISTED, counted, log, log_dropped

# REGENIE's category for the variants that have no annotation.
_UNANNOTATED = "NULL"
# With under this share of both sides matched, the matches are likely to be chance, as with another build.
_POOR_OVERLAP = 0.01


def gene_sets(cohort: Cohort, genes: Genes, *, flank: int = 0) -> list[VariantSet]:
    """A set per gene, in the genes' order. One that holds no variant is empty."""
    sites = site_table(cohort, "CHROM", "POS")
    found = genes.match(sites, flank=flank, autosomes=cohort.source.contigs.autosomes)
    members = found.select(set=pl.col("GENE").to_physical(), index=sites["index"].gather(found["row"]))
    return list(map(VariantSet, genes.names, _split(members, len(genes.names))))


class SetBuilder:
    """Joins a user's lists to one cohort's variants, and logs how well they match."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort, self._lookup = cohort, VariantLookup(cohort)

    def listed(self, listing: Listing) -> list[VariantSet]:
        """A set for each SET, in the list's order."""
        table, found = listing.table, self._match(listing)
        names = table["SET"].unique(maintain_order=True)
        numbers = table["SET"].cast(pl.Enum(names)).to_physical()
        matches = np.bincount(found["row"].to_numpy(), minlength=table.height)
        members = found.select("index", set=numbers.gather(found["row"]))
        passed = self._cohort.variant_mask[members["index"].to_numpy()]
        absent, present = matches == 0, members["set"].unique()
        log.info(
            "%s: %s with %s, of which %s absent from the genotypes and %s removed by filters.",
            *(listing.origin, counted(len(names), "set"), counted(table.height, "listed variant")),
            *(f"{absent.sum():,}", f"{(~absent).sum() - found['row'].filter(passed).n_unique():,}"),
        )
        if absent.any():
            log.info("%s name absent variants.", counted(numbers.filter(absent).n_unique(), "set"))
            log.debug("  Absent: %s", ", ".join(table["ID"].gather(np.flatnonzero(absent)[:MAX_LISTED])))
        if shared := int((matches > 1).sum()):
            log.warning("%s: several variants answer to %s. All are used.", listing.origin, counted(shared, "name"))
        # Sets with no match at all may be on other chromosomes, so they do not count against the list.
        of_list = (~absent).sum() / numbers.is_in(present.implode()).sum()
        if max(of_list, found["index"].n_unique() / len(self._cohort.variant_mask)) < _POOR_OVERLAP:
            raise self._mismatch(listing, f"only {counted(found.height, 'variant')} match")
        if not passed.any():
            raise InputError(f"{listing.origin}: the filters removed every variant that it names.")
        return list(map(VariantSet, names, _split(members.filter(passed), len(names))))

    def masked(self, sets: Sequence[VariantSet], masks: Masks) -> list[VariantSet]:
        """Every set under every mask, and then under MASK.DOMAIN wherever that has a variant."""
        table, origin = masks.annotations.table, masks.annotations.origin
        names = pl.Series([one.name for one in sets])
        found = self._match(masks.annotations)
        labels = table.select(
            pl.col("SET").cast(pl.Enum(names), strict=False).to_physical().cast(pl.UInt32).alias("set"),
            pl.exclude("ID", "SET").cast(pl.Categorical),
        )
        numbers = np.repeat(np.arange(len(sets), dtype=np.uint32), [len(one.variants) for one in sets])
        members = pl.DataFrame({"set": numbers, "index": _indices(sets).astype(np.uint32)})
        members = members.join(labels[found["row"]].with_columns(found["index"]), on=["set", "index"], how="left")
        unannotated = members["CATEGORY"].null_count()
        if unannotated == members.height:
            raise InputError(
                f"{origin}: no variant is annotated for its own set. The file has sets like "
                f"{_examples(table['SET'])}; the sets are {_examples(names)}. Use the same names."
            )
        log.info("%s: %s in sets have no annotation, and are NULL.", origin, counted(unannotated, "variant"))
        known = [*table["CATEGORY"].unique(maintain_order=True), _UNANNOTATED]
        wanted = list(dict.fromkeys(category for listed in masks.categories.values() for category in listed))
        if unknown := [category for category in wanted if category not in known]:
            problem = f"The masks name {unknown[:10]}, which {origin} lacks. Its categories include {known[:10]}."
            if set(wanted) <= {*unknown, _UNANNOTATED}:
                raise InputError(f"{problem} Spell them alike.")
            log.warning("%s", problem)
        divided: list[list[VariantSet]] = [[] for _ in sets]
        for mask, categories in masks.categories.items():
            inside = members.filter(pl.col("CATEGORY").is_in(categories).fill_null(_UNANNOTATED in categories))
            log.info("Mask %s holds %s.", mask, counted(inside["index"].n_unique(), "variant"))
            for parts, one, variants in zip(divided, sets, _split(inside, len(sets)), strict=True):
                parts.append(VariantSet(one.name, variants, mask))
            if "DOMAIN" in inside:
                domains = inside.drop_nulls().group_by("set", "DOMAIN").agg(pl.col("index").unique().sort())
                for number, domain, indices in domains.cast({"DOMAIN": pl.String}).sort("DOMAIN").iter_rows():
                    divided[number].append(VariantSet(sets[number].name, np.array(indices), f"{mask}.{domain}"))
        return [part for parts in divided for part in parts]

    def weighted(self, sets: Sequence[VariantSet], weights: Listing, default: float | None = None) -> list[VariantSet]:
        """Variants that `weights` lacks take the `default`. Those of weight 0 leave their sets."""
        found = self._match(weights)
        given = found.select("index", weights.table["WEIGHT"].gather(found["row"])).unique()
        values, used = np.full(len(self._cohort.variant_mask), np.nan), self._flags(_indices(sets))
        values[given["index"].to_numpy()] = given["WEIGHT"].to_numpy()
        if (twice := used & self._flags(given.filter(pl.col("index").is_duplicated())["index"].to_numpy())).any():
            raise InputError(f"{weights.origin}: {self._name(twice)} has different weights. Give it one.")
        lacking = used & np.isnan(values)
        if count := int(lacking.sum()):
            problem = f"{weights.origin} has no weight for {counted(count, 'variant')} in the sets"
            if default is None:
                raise InputError(
                    f"{problem}, such as {self._name(lacking)}. Add them, or give --default-weight (0 leaves them out)."
                )
            log.info("%s. They get %g.", problem, default)
            values[lacking] = default
        log.info("%s weights %s in the sets.", weights.origin, counted(int(used.sum()) - count, "variant"))
        zero = used & (values == 0)
        log_dropped(int(zero.sum()), "variant", "weight of 0", variant_names(self._cohort, zero))
        kept = (one.variants[~zero[one.variants]] for one in sets)
        return [replace(one, variants=own, weights=values[own]) for one, own in zip(sets, kept, strict=True)]

    def _match(self, listing: Listing) -> pl.DataFrame:
        if (found := self._lookup(listing.table["ID"])).is_empty():
            raise self._mismatch(listing, "no variant matches")
        return found

    def _mismatch(self, listing: Listing, problem: str) -> InputError:
        own = self._cohort.variants(next(self._cohort.blocks()).indices[:3])
        shown = own.select(pl.format("{} ({}:{}:{}:{})", "ID", "CHROM", "POS", "REF", "ALT")).to_series()
        return InputError(
            f"{listing.origin}: {problem}. It names variants like {_examples(listing.table['ID'])}; the genotypes have "
            f"{_examples(shown)}. Use their IDs, or CHROM:POS:REF:ALT on the same build."
        )

    def _flags(self, indices: Array) -> Mask:
        flags = np.zeros(len(self._cohort.variant_mask), bool)
        flags[indices] = True
        return flags

    def _name(self, flags: Mask) -> str:
        return next(variant_names(self._cohort, flags))


def _indices(sets: Sequence[VariantSet]) -> Integers:
    return np.concatenate([one.variants for one in sets])


def _split(members: pl.DataFrame, sets: int) -> list[Integers]:
    """Each `set`'s distinct values of `index`, in order."""
    keys = members["set"].to_numpy().astype(np.int64) << 32 | members["index"].to_numpy()
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    bounds = np.searchsorted(keys, np.arange(sets + 1) << 32).tolist()
    keys &= 0xFFFFFFFF
    return [keys[start:stop] for start, stop in pairwise(bounds)]


def _examples(names: pl.Series) -> str:
    return ", ".join(repr(name[:60]) for name in names.head(10_000).unique(maintain_order=True).head(3))

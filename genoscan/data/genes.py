"""Named ranges of the genome, and the variants in them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.variants import contig_name
from genoscan.errors import InputError
from genoscan.runtime.log import counted, log

# A join is poor when less than this share of either side is on a chromosome that the other has.
_MIN_SHARED = 0.5


@dataclass(frozen=True)
class Genes:
    """`ranges` has GENE, CHROM, START and END, 1-based and inclusive. A gene may have several."""

    ranges: pl.DataFrame
    origin: str = "The genes"

    def locate(self, variants: pl.DataFrame, *, flank: int = 0, autosomes: int | None = None) -> pl.DataFrame:
        """A row of GENE and `row` for each row of `variants` within `flank` bases of a gene, in the genes' order."""
        ranges = self._named(autosomes).with_row_index("range")
        positions = variants.select("CHROM", "POS").with_row_index("row").sort("POS")
        by_contig = positions.partition_by("CHROM", as_dict=True)
        parts = [pl.DataFrame(schema={"range": pl.UInt32, "GENE": pl.String, "row": pl.UInt32})]
        for contig, genes in ranges.partition_by("CHROM", as_dict=True).items():
            if (here := by_contig.get(contig)) is not None:
                first = np.searchsorted(here["POS"].to_numpy(), genes["START"].to_numpy() - flank)
                counts = np.searchsorted(here["POS"].to_numpy(), genes["END"].to_numpy() + flank, "right") - first
                gene = np.repeat(np.arange(genes.height), counts)
                place = np.arange(len(gene)) + (first + counts - np.cumsum(counts))[gene]
                parts.append(genes.select("range", "GENE")[gene].with_columns(here["row"].gather(place)))
        found = pl.concat(parts).sort(pl.col("range").min().over("GENE"), "row")
        return found.select("GENE", pl.col("row").cast(pl.Int64)).unique(maintain_order=True)

    def match(self, variants: pl.DataFrame, *, flank: int = 0, autosomes: int | None = None) -> pl.DataFrame:
        """As `locate`, but logs the overlap and stops when it is poor.

        A few genes against a genome are fine, as is a genome's genes against one region.
        """
        found, ranges = self.locate(variants, flank=flank, autosomes=autosomes), self._named(autosomes)
        log.info(
            "%s: %s of %s hold %s of %s, with flanks of %s bases.",
            self.origin,
            f"{found['GENE'].n_unique():,}",
            counted(ranges["GENE"].n_unique(), "gene"),
            f"{found['row'].n_unique():,}",
            counted(variants.height, "variant"),
            f"{flank:,}",
        )
        sides = ranges["CHROM"], variants["CHROM"]
        shared = max(own.is_in(other.unique().implode()).sum() / len(own) for own, other in (sides, sides[::-1]))
        if found.is_empty() or shared < _MIN_SHARED:
            genes = ", ".join(ranges.head(3).select(pl.format("{}:{}-{}", "CHROM", "START", "END")).to_series())
            sites = ", ".join(variants.head(3).select(pl.format("{}:{}", "CHROM", "POS")).to_series())
            cause = "no variant is in a gene" if found.is_empty() else "most chromosome names match no variant's"
            raise InputError(
                f"{self.origin}: {cause}. The genes are at {genes}; the variants at {sites}. "
                "Use genes of the same build and chromosome names."
            )
        return found

    def _named(self, autosomes: int | None) -> pl.DataFrame:
        names = {raw: contig_name(raw, autosomes) for raw in self.ranges["CHROM"].unique()}
        return self.ranges.with_columns(pl.col("CHROM").replace(names))

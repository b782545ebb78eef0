"""Named ranges of the genome, and the variants in them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.variants import PARS_AS_X, contig_name
from genoscan.errors import InputError
from genoscan.runtime.arrays import spread_ranges
from genoscan.runtime.log import counted, log

# A join is poor when less than this share of either side is on a chromosome that the other has.
_MIN_SHARED = 0.5


@dataclass(frozen=True)
class Genes:
    """`ranges` has GENE, CHROM, START and END, 1-based and inclusive. A gene may have several."""

    ranges: pl.DataFrame
    origin: str = "The genes"

    @property
    def names(self) -> pl.Series:
        return self.ranges["GENE"].unique(maintain_order=True)

    def locate(self, variants: pl.DataFrame, *, flank: int = 0, autosomes: int | None = None) -> pl.DataFrame:
        """A row of GENE and `row` for each row of `variants` within `flank` bases of a gene, in the genes' order."""
        return self._find(variants, flank, autosomes).cast({"GENE": pl.String, "row": pl.Int64})

    def match(self, variants: pl.DataFrame, *, flank: int = 0, autosomes: int | None = None) -> pl.DataFrame:
        """As `locate`, but logs the overlap and stops when it is poor. GENE is an enumeration of `names`.

        A few genes against a genome are fine, as is a genome's genes against one region.
        """
        found, ranges = self._find(variants, flank, autosomes), self._named(autosomes)
        log.info(
            "%s: %s of %s hold %s of %s, with flanks of %s bases.",
            self.origin,
            f"{found['GENE'].n_unique():,}",
            counted(ranges["GENE"].n_unique(), "gene"),
            f"{found['row'].n_unique():,}",
            counted(variants.height, "variant"),
            f"{flank:,}",
        )
        runs = _contig_runs(variants)
        shared = max(
            ranges["CHROM"].is_in(runs["CHROM"].implode()).sum() / ranges.height,
            runs["len"].filter(runs["CHROM"].is_in(ranges["CHROM"].implode())).sum() / variants.height,
        )
        if found.is_empty() or shared < _MIN_SHARED:
            genes = ", ".join(ranges.head(3).select(pl.format("{}:{}-{}", "CHROM", "START", "END")).to_series())
            sites = ", ".join(variants.head(3).select(pl.format("{}:{}", "CHROM", "POS")).to_series())
            cause = "no variant is in a gene" if found.is_empty() else "most chromosome names match no variant's"
            raise InputError(
                f"{self.origin}: {cause}. The genes are at {genes}; the variants at {sites}. "
                "Use genes of the same build and chromosome names."
            )
        return found

    def _find(self, variants: pl.DataFrame, flank: int, autosomes: int | None) -> pl.DataFrame:
        ranges = self._named(autosomes).cast({"GENE": pl.Enum(self.names)})
        runs_of = _contig_runs(variants).partition_by("CHROM", as_dict=True)
        parts = [pl.DataFrame(schema={"GENE": ranges["GENE"].dtype, "row": pl.UInt32})]
        for contig, genes in ranges.partition_by("CHROM", as_dict=True).items():
            if (runs := runs_of.get(contig)) is not None:
                stops = runs["stop"].to_numpy()
                rows = spread_ranges(stops - runs["len"].to_numpy(), stops)[1].astype(np.uint32)
                here = pl.DataFrame({"row": rows, "POS": variants["POS"].gather(rows)}).sort("POS")
                first = np.searchsorted(here["POS"].to_numpy(), genes["START"].to_numpy() - flank)
                stop = np.searchsorted(here["POS"].to_numpy(), genes["END"].to_numpy() + flank, "right")
                gene, place = spread_ranges(first, stop)
                parts.append(genes.select("GENE")[gene].with_columns(here["row"].gather(place)).unique())
        return pl.concat(parts).sort("GENE", "row")

    def _named(self, autosomes: int | None) -> pl.DataFrame:
        names = {raw: contig_name(raw, autosomes) for raw in self.ranges["CHROM"].unique()}
        return self.ranges.with_columns(pl.col("CHROM").replace(names).replace(PARS_AS_X))


def _contig_runs(variants: pl.DataFrame) -> pl.DataFrame:
    """CHROM, `len` and `stop` of each stretch of rows on one contig."""
    runs, length = variants["CHROM"].rle().struct.unnest(), pl.col("len").cast(pl.Int64)
    return runs.select(length, CHROM=pl.col("value").replace(PARS_AS_X), stop=length.cum_sum())

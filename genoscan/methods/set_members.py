"""Builds sets of a cohort's variants from gene ranges."""

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.genes import Genes
from genoscan.data.variant_sets import VariantSet


def gene_sets(cohort: Cohort, genes: Genes, *, flank: int = 0) -> list[VariantSet]:
    """A set per gene, in the genes' order. One that holds no variant is empty."""
    sites = pl.concat(cohort.variants(block.indices).select("CHROM", "POS") for block in cohort.blocks())
    found = genes.match(sites, flank=flank, autosomes=cohort.source.contigs.autosomes)
    rows = dict(found.group_by("GENE").agg("row").iter_rows())
    indices = np.flatnonzero(cohort.variant_mask)
    return [VariantSet(name, indices[rows.get(name, [])]) for name in genes.ranges["GENE"].unique(maintain_order=True)]

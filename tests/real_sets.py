"""Sets of real 1000 Genomes variants, of many sizes."""

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.variant_sets import VariantSet
from genoscan.io.genes import read_genes
from genoscan.io.vcf import VcfFile


def pharmacogenes(genotypes):
    """The autosomal genes. They have no singletons."""
    folder = genotypes / "1kg-pharmacogenes"
    cohort = Cohort(VcfFile(folder / "pgx25.GRCh37.vcf.gz"))
    variants = cohort.variants(np.arange(cohort.variant_count))
    members = read_genes(folder / "pgx25.hg19.refFlat.txt").locate(variants).group_by("GENE", maintain_order=True)
    sets = [VariantSet(gene, np.array(rows)) for gene, rows in members.agg("row").iter_rows()]
    return cohort, [one for one in sets if variants["CHROM"][int(one.variants[0])] != "X"]


def windows(cohort, sizes):
    """Runs of neighbouring autosomal variants, of each size in turn."""
    indices = np.arange(cohort.variant_count)
    indices = indices[cohort.inheritance(indices) == 0]
    ends = np.cumsum(np.resize(sizes, len(indices)))
    return [VariantSet(f"w{n}", part) for n, part in enumerate(np.split(indices, ends[ends < len(indices)]))]


def lct_region(genotypes):
    return Cohort(VcfFile(genotypes / "1kg-lct-region" / "lct.vcf.gz"))


def is_african(genotypes, cohort):
    table = pl.read_csv(genotypes / "1kg-samples" / "phase3_2504.tsv", separator="\t")
    african = table.filter(super_population="AFR")["IID"]
    return cohort.samples.table["IID"].is_in(african.implode()).to_numpy().astype(float)

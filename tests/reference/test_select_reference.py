import gzip

import polars as pl

from genoscan.io.genes import read_genes
from tests.support import genoscan, read_result


def test_the_published_arabidopsis_interaction_is_a_candidate(genotypes, tmp_path):
    folder = genotypes / "arabidopsis-ril"
    inputs = ("--bfile", next(folder.glob("*.bed")).with_suffix(""), "--pheno", folder / "pheno.tsv")
    genoscan("epistasis", "select", *inputs, "--pheno-name", "X3.Hydroxypropyl", "--out", tmp_path / "out")
    terms = set(read_result(tmp_path / "out.X3.Hydroxypropyl.candidates.tsv").select("ID1", "ID2", "SOURCE").rows())
    assert {("GA1", "GH.117C", "interaction"), ("GA1", None, "marginal"), ("GH.117C", None, "marginal")} <= terms
    assert not any(first == "PVV4" and second == "GH.117C" for first, second, _ in terms)


def test_a_real_refflat_file_locates_a_real_vcfs_variants(genotypes):
    path = genotypes / "1kg-pharmacogenes" / "pgx25.hg19.refFlat.txt"
    with gzip.open(path.with_name("pgx25.GRCh37.vcf.gz"), "rt") as file:
        sites = [line.split("\t", 2)[:2] for line in file if line[0] != "#"]
    variants = pl.DataFrame(sites, schema=["CHROM", "POS"], orient="row").cast({"POS": pl.Int64})
    numbered, expected = variants.with_row_index(), set()
    for name, _, contig, _, start, end, *_ in map(str.split, path.read_text().splitlines()):
        inside = numbered.filter(pl.col("POS").is_between(int(start) + 1, int(end)), CHROM=contig.removeprefix("chr"))
        expected |= {(name, row) for row in inside["index"]}
    assert len(expected) > 5000
    assert set(read_genes(path).match(variants).rows()) == expected

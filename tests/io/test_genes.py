import gzip

import numpy as np
import polars as pl
import pytest

from genoscan.data.genes import Genes
from genoscan.errors import InputError
from genoscan.io.genes import read_genes


def gtf(contig, feature, start, end, attributes):
    return f"{contig}\tsource\t{feature}\t{start}\t{end}\t.\t+\t.\t{attributes}\n"


FILES = {
    "list.txt": "chr1 101 200 A\r\n\r\nchr1 150 300 A\r\nchrX  51 51 007\r\n",
    "genes.bed": 'track name="x"\nchr1\t100\t300\tA\t0\t+\nchrX\t50\t51\t007\t0\t-\n',
    "refFlat.txt": "#geneName\tname\n"
    "A\tNM_1\tchr1\t+\t100\t200\t120\t180\t1\t100,\t200,\n"
    "007\tNM_3\tchrX\t-\t50\t51\t50\t51\t1\t50,\t51,\n"
    "A\tNM_2\tchr1\t+\t149\t300\t160\t180\t1\t149,\t300,\n",
    "genes.gtf": "#!genome-build x\n"
    + gtf("chr1", "exon", 101, 120, 'gene_id "E1"; gene_name "A";')
    + gtf("chr1", "exon", 280, 300, 'gene_id "E1"; gene_name "A";')
    + gtf("chrX", "gene", 51, 51, 'gene_id "007";'),
}


def variants(*sites):
    return pl.DataFrame(sites, schema=["CHROM", "POS"], orient="row")


def genes(*ranges):
    return Genes(pl.DataFrame(ranges, schema=["GENE", "CHROM", "START", "END"], orient="row"))


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_genes(tmp_path, name):
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress(FILES[name].encode()))
    found = read_genes(path)
    assert found.ranges.rows() == [("A", "chr1", 101, 300), ("007", "chrX", 51, 51)]
    sites = variants(("1", 100), ("1", 101), ("1", 300), ("1", 301), ("X", 51))
    assert found.match(sites).rows() == [("A", 1), ("A", 2), ("007", 4)]
    assert found.match(sites, flank=1).height == 5


def test_distant_copies_of_a_gene_do_not_cover_what_lies_between(tmp_path):
    (path := tmp_path / "genes").write_text("23 10 20 A\n23 900 950 A\n")
    found = read_genes(path).locate(variants(("X", 15), ("X", 500), ("X", 900)), autosomes=22)
    assert found.rows() == [("A", 0), ("A", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no genes"),
        ("CHR START END GENE\n1 5 9 A\n", "line 1"),
        ("1 5 9 A\n1 9 5 B\n", "line 2"),
        ("1 5 9 A\n\n1 5 9\n", "line 3"),
        ("1 5.5 9 A\n", "line 1"),
        ("1\tx\tgene\t5\t9\t.\t+\t.\tID=gene1\n", "read as GTF"),
    ],
)
def test_bad_files_name_the_line(tmp_path, text, message):
    (path := tmp_path / "genes").write_text(text)
    with pytest.raises(InputError, match=message):
        read_genes(path)


def test_a_poor_overlap_shows_both_sides():
    sites = variants(("1", 5), ("2", 5), ("3", 5))
    with pytest.raises(InputError, match=r"no variant is in a gene.*1:50-60.*1:5,"):
        genes(("A", "chr1", 50, 60)).match(sites)
    with pytest.raises(InputError, match="chromosome names"):
        genes(("A", "1", 1, 9), ("B", "NC_2", 1, 9), ("C", "NC_3", 1, 9)).match(sites)


def test_locating_equals_brute_force():
    random = np.random.default_rng(1)
    sites = [(str(random.integers(1, 4)), int(random.integers(300))) for _ in range(200)]
    starts = random.integers(300, size=40).tolist()
    ranges = [(f"g{n % 30}", str(n % 4 + 1), start, start + n) for n, start in enumerate(starts)]
    expected = {
        (name, row)
        for name, contig, start, end in ranges
        for row, site in enumerate(sites)
        if site[0] == contig and start - 3 <= site[1] <= end + 3
    }
    assert sorted(genes(*ranges).locate(variants(*sites), flank=3).rows()) == sorted(expected)

import polars as pl
import pytest

from genoscan.errors import InputError
from genoscan.io.markers import locate_markers, read_markers

ANNOTATION = """##See the README.
#%chip_type=Toy
"Probe Set ID","dbSNP RS ID","Chromosome","Physical Position","Strand","ChrX pseudo-autosomal region 1","Allele A",\
"Allele B"
"S1","rs1","1","100","-","0","A","G"
"S2","rs2","X","200","+","1","C","T"
"S3","---","---","---","---","0","A","C"
"""


def read(tmp_path, text):
    (path := tmp_path / "markers.txt").write_text(text)
    return read_markers(path)


def test_annotation_gives_forward_alleles_and_the_pseudo_autosomal_region(tmp_path):
    expected = [("S1", "1", 100, "T", "C"), ("S2", "XY", 200, "C", "T"), ("S3", None, None, "A", "C")]
    assert read(tmp_path, ANNOTATION).rows() == expected


@pytest.mark.parametrize(
    "text",
    [
        "ID\tCHROM\tPOS\tALLELE_A\tALLELE_B\nrs1\tchrX\t100000\tA\tG\n",
        "pos;#chr;rsid;alleleA;alleleB\r\n1e+05;23;rs1;a;g\r\n\r\n1e+05;23;rs1;a;g\r\n",
        "Index,Name,Chromosome,Position,SNP\n1,rs1,X,100000,[A/G]\n",
        "rs1 X 100000 A G\n",
    ],
)
def test_layouts_agree(tmp_path, text):
    assert read(tmp_path, text).rows() == [("rs1", "X", 100_000, "A", "G")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID CHROM\nrs1 1\n", "no POS column"),
        ("ID CHROM POS\nrs1 1 1.5\n", "line 2: POS is '1.5'"),
        ("ID CHROM POS\nrs1 1 1\nrs1 1 2\n", "lines 2 and 3"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_markers_are_matched_by_id(tmp_path):
    markers = read(tmp_path, ANNOTATION)
    assert locate_markers(pl.Series(["S2", "new", "S1"]), markers, tmp_path)["POS"].to_list() == [200, None, 100]
    with pytest.raises(InputError, match="another chip"):
        locate_markers(pl.Series(["a", "b", "S1"]), markers, tmp_path)


def test_chromosomes_may_be_written_as_decimals(tmp_path):
    markers = read(tmp_path, "ID,CHROM,POS\na,10.0,5.0\nb,23.0,6.0\nc,,\nd,GL000191.1,7\n")
    assert markers["CHROM"].to_list() == ["10", "X", None, "GL000191.1"]

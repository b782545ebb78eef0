import re

import polars as pl
import pytest

from tests.support import genoscan, read_result

TRIO = {"father": "99HI0698C", "mother": "99HI0697A", "offspring": "99HI0700A"}
RAWCNV = re.compile(
    r"chr(\w+):(\d+)-(\d+) +numsnp=(\d+) +length=\S+ +state\d,cn=(\d) (\S+) startsnp=(\S+) endsnp=(\S+)"
)


def read_rawcnv(path):
    names = ["CHROM", "START", "END", "N_MARKERS", "CN", "IID", "FIRST_ID", "LAST_ID"]
    calls = pl.DataFrame(RAWCNV.findall(path.read_text()), names, orient="row")
    return calls.with_columns(pl.col("START", "END", "N_MARKERS", "CN").cast(pl.Int64))


def matched(calls, others):
    """Which calls have one in `others` with the same copies and 50% reciprocal overlap."""
    pairs = calls.with_row_index().join(others, on=["IID", "CHROM", "CN"])
    shared = pl.min_horizontal("END", "END_right") - pl.max_horizontal("START", "START_right")
    longer = pl.max_horizontal(pl.col("END") - pl.col("START"), pl.col("END_right") - pl.col("START_right"))
    return pl.Series(range(calls.height)).is_in(pairs.filter(2 * shared >= longer)["index"].to_list())


def autosomal(calls):
    return calls.filter(pl.col("CHROM").str.contains(r"^\d+$"))


@pytest.mark.parametrize(("people", "has_pfb"), [(tuple(TRIO), True), (tuple(TRIO), False), (("offspring",), False)])
def test_the_penncnv_trio(reference_data, tmp_path, people, has_pfb):
    folder = reference_data / "arrays/penncnv-trio"
    pfb = ["--pfb", folder / "example.pfb.gz"] * has_pfb
    genoscan("cnv", "--signal", *(folder / f"{one}.txt.gz" for one in people), *pfb, "--out", tmp_path / "out")
    markers = read_result(tmp_path / "out.cnv-markers.tsv")
    documented = read_rawcnv(folder / "expected.rawcnv").with_columns(
        pl.col("IID").str.strip_suffix(".txt").replace_strict({one: TRIO[one] for one in people}, default=None),
        START=pl.col("FIRST_ID").replace_strict(markers["ID"], markers["POS"]),
        END=pl.col("LAST_ID").replace_strict(markers["ID"], markers["POS"]),
    )
    documented = documented.drop_nulls().filter(pl.col("N_MARKERS") >= 7)
    calls = autosomal(read_rawcnv(tmp_path / "out.rawcnv"))
    others = calls.filter(~matched(calls, documented) & (pl.col("N_MARKERS") >= 7))
    print(f"{people}: found {matched(documented, calls).sum()} of {documented.height}, and {others.height} others")
    assert matched(documented, calls).all() and others.height <= 5
    if "offspring" in people:
        de_novo = calls.filter(pl.col("IID") == TRIO["offspring"], pl.col("CHROM") == "3", pl.col("N_MARKERS") > 40)
        assert de_novo.select("FIRST_ID", "LAST_ID", "CN").rows() == [("rs11716390", "rs17039742", 1)]


def test_hapmap_repeats_agree_as_well_as_penncnvs(reference_data, tmp_path):
    folder = reference_data / "arrays/hapmap-illumina1m"
    genoscan("cnv", "--signal", folder / "FinalReport.txt.gz", "--out", tmp_path / "out")
    people = read_result(folder / "samples.tsv")
    sexes = read_result(tmp_path / "out.cnv-samples.tsv").join(people, left_on="IID", right_on="sample")
    assert sexes.height == 77 and (sexes["SEX"] == sexes["sex"].replace_strict({"M": 1, "F": 2})).all()
    twice = people.filter(pl.col("individual").is_duplicated())["sample"].to_list()
    other = pl.when(pl.col("IID").str.ends_with("_2")).then(pl.col("IID").str.strip_suffix("_2"))

    def repeated(path):
        calls = autosomal(read_rawcnv(path)).filter(pl.col("IID").is_in(twice))
        return calls, matched(calls, calls.with_columns(IID=other.otherwise(pl.col("IID") + "_2")))

    (ours, ours_agree), (theirs, theirs_agree) = repeated(tmp_path / "out.rawcnv"), repeated(folder / "penncnv.rawcnv")
    included = matched(theirs.filter(theirs_agree), ours)
    print(f"Repeated: {ours_agree.sum()} of {ours.height}; PennCNV {theirs_agree.sum()} of {theirs.height}, of which")
    print(f"we have {included.sum()}")
    assert ours_agree.mean() >= theirs_agree.mean() and included.mean() >= 0.8


def test_original_reports_need_markers(reference_data, tmp_path):
    folder = reference_data / "arrays/hapmap-illumina1m"
    genoscan("cnv", "--signal", folder / "original", "--markers", folder / "snps.tsv", "--out", tmp_path / "out")
    calls = read_result(tmp_path / "out.cnv.tsv").filter(pl.col("IID").str.contains("06985"), CHROM="22", CN=3)
    assert calls["START"].to_list() == [24085599] * 2


def test_acgh_finds_erbb2_in_the_lines_known_to_amplify_it(reference_data, tmp_path):
    genoscan("cnv", "--signal", reference_data / "arrays/neve-acgh/log2ratio.tsv.gz", "--out", tmp_path / "out")
    calls = read_result(tmp_path / "out.cnv.tsv")
    gains = calls.filter(pl.col("CN") > 2, pl.col("START") < 38.5e6, pl.col("END") > 35e6, CHROM="17")
    assert {"BT474", "AU565", "HCC1954"} <= set(gains["IID"])

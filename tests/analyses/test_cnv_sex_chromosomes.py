from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.cnv.detect import detect_cnvs
from genoscan.data.signals import ArraySignals
from genoscan.simulate.signals import draw_baf
from tests.support import genoscan, read_result

MEANS = np.array([-3.5, -0.58, 0, 0.36, 0.65])
USUAL = ["XY", "XX"] * 5
# The ends of X are pseudo-autosomal in build 37.
PLACES = {
    "1": np.arange(1, 1501) * 20_000,
    "XY": np.r_[100_000 + np.arange(60) * 20_000, 154_940_000 + np.arange(30) * 5_000],
    "X": 5_000_000 + np.arange(600) * 20_000,
    "Y": 3_000_000 + np.arange(200) * 20_000,
}
MARKERS = pl.concat(pl.DataFrame({"CHROM": name, "POS": places}) for name, places in PLACES.items()).with_columns(
    ID=pl.format("m{}", pl.int_range(pl.len()))
)
PAR, X, Y = (np.flatnonzero(MARKERS["CHROM"] == name) for name in ("XY", "X", "Y"))


def arrays(karyotypes, edit=lambda copies: None):
    """As on Illumina's arrays, X is measured against both sexes, and Y against males."""
    random, copies = np.random.default_rng(1), np.full((len(karyotypes), MARKERS.height), 2)
    for own, name in zip(copies, karyotypes, strict=True):
        own[PAR], own[X], own[Y] = len(name), name.count("X"), name.count("Y")
    edit(copies)
    lrr = MEANS[copies] + random.normal(0, np.where(copies, 0.12, 0.9))
    lrr[:, X] += 0.25
    lrr[:, Y] += 0.58
    pfb = random.uniform(0.1, 0.9, MARKERS.height)
    baf = np.array([draw_baf(random, own, pfb, 0.01, 0.03) for own in copies])
    return ArraySignals(MARKERS, [f"S{number}" for number in range(len(copies))], lrr, baf)


def summed(calls):
    """The markers called in each sample, contig and number of copies, to the nearest ten."""
    sums = calls.group_by("IID", "CHROM", "CN", "NORMAL_CN").agg((pl.col("N_MARKERS").sum() + 5) // 10 * 10)
    return sorted(sums.rows())


@pytest.mark.parametrize("center", [True, False])
def test_variants_on_y_are_called_in_males_against_one_copy(center):
    def edit(copies):
        copies[0, Y[20:40]], copies[2, Y[100:130]] = 0, 2

    calls = detect_cnvs(arrays(USUAL, edit), center=center).calls
    assert summed(calls) == [("S0", "Y", 0, 1, 20), ("S2", "Y", 2, 1, 30)]


def test_a_few_markers_on_y_are_no_gain():
    source, kept = arrays(USUAL), Y[20]
    few = ArraySignals(MARKERS[:kept], source.ids, source.lrr[:, :kept], source.baf[:, :kept])
    assert detect_cnvs(few).calls.is_empty()


def test_whole_chromosomes_are_called():
    karyotypes = ["X", "XXY", "XXX", "XYY", *USUAL]
    found = detect_cnvs(arrays(karyotypes))
    assert found.samples["KARYOTYPE"].to_list() == karyotypes
    assert found.samples["SEX"].to_list() == [2 - ("Y" in name) for name in karyotypes]
    expected = [("S0", "X", 1, 2, 600), ("S1", "X", 2, 1, 600), ("S2", "X", 3, 2, 600), ("S3", "Y", 2, 1, 200)]
    assert summed(found.calls.filter(pl.col("CHROM") != "XY")) == expected
    ends = found.calls.filter(CHROM="XY")
    assert ends["CN"].to_list() == [1, 1, *[3] * 6] and (ends["END"] - ends["START"]).max() < 2e6


@pytest.mark.parametrize("has_baf", [True, False])
def test_a_known_sex_says_which_chromosome_is_lost(has_baf):
    source = arrays(["X", "X", *USUAL])
    calls = detect_cnvs(source if has_baf else replace(source, baf=None), sex=np.array([1, 2] * 6)).calls
    assert summed(calls.filter(pl.col("CHROM") != "XY")) == [("S0", "Y", 0, 1, 200), ("S1", "X", 1, 2, 600)]


@pytest.mark.parametrize("karyotype", ["X", "XY", "XX", "XXX"])
def test_a_sample_alone(karyotype):
    assert detect_cnvs(arrays([karyotype])).samples["KARYOTYPE"].to_list() == [karyotype]


def test_an_x_without_heterozygotes_may_have_two_copies():
    source = arrays(USUAL)
    source.baf[1, X] = source.baf[0, X]
    found = detect_cnvs(source)
    assert found.samples["KARYOTYPE"].to_list() == USUAL and found.calls.is_empty()


def test_split_par_makes_the_ends_of_x_diploid(tmp_path):
    def edit(copies):
        copies[0, PAR[10:30]] = 1

    source = arrays(USUAL[:2], edit)
    table = MARKERS.select(Name="ID", Chr=pl.col("CHROM").replace("XY", "X"), Position="POS")
    for name, lrr, baf in zip(source.ids, source.lrr, source.baf, strict=True):
        table = table.with_columns(**{f"{name}.Log R Ratio": lrr, f"{name}.B Allele Freq": baf})
    table.write_csv(tmp_path / "signal.csv")
    genoscan("cnv", "--signal", tmp_path / "signal.csv", "--split-par", "b37", "--out", tmp_path / "out")
    assert summed(read_result(tmp_path / "out.cnv.tsv")) == [("S0", "XY", 1, 2, 20)]
    assert (tmp_path / "out.rawcnv").read_text().startswith("chrXY:300000-680000")

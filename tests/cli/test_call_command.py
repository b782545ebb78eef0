import gzip

import numpy as np
import polars as pl
import pysam
import pytest

from genoscan.data.genotypes import unpack
from genoscan.io.bed import BedFile
from genoscan.io.markers import read_markers
from genoscan.io.vcf import VcfFile
from tests.array_support import agreement
from tests.support import TESTDATA, error_of, genoscan, read_result

SUMMARY, MARKERS, TRUTH = (TESTDATA / f"arrays.{name}" for name in ("summary.txt", "markers.tsv", "truth.tsv"))
INPUT = ("--summary", SUMMARY, "--markers", MARKERS)


def matrix(path):
    return read_result(path)[:, 1:].to_numpy()


def alt_counts(source):
    return np.nan_to_num(unpack(source.read(np.arange(source.contigs.variant_count))), nan=-1)[:, : len(source.samples)]


@pytest.fixture(scope="module")
def called(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("call") / "run"
    genoscan("call", *INPUT, "--samples", TESTDATA / "arrays.samples.tsv", "--out", prefix, "--plot-snps", first_id())
    return prefix


def first_id():
    return read_markers(MARKERS)["ID"][1]


def test_every_output_has_the_same_calls(called):
    calls = matrix(f"{called}.calls.tsv")
    assert min(agreement(calls, matrix(TRUTH))) > 0.995
    np.testing.assert_array_equal(alt_counts(BedFile(called)), calls)
    with pysam.VariantFile(f"{called}.vcf.gz") as vcf:
        records = list(vcf.fetch("X"))
    assert len(records) == 80
    assert all(record.info["PR"] for record in records)
    assert {len(sample["GT"]) for sample in records[0].samples.values()} == {1, 2}
    np.testing.assert_array_equal(alt_counts(VcfFile(called.with_suffix(".vcf.gz"))), calls)
    scores, posteriors = (matrix(f"{called}.{name}.tsv.gz") for name in ("quality", "posterior"))
    assert (np.abs(scores[calls >= 0]) <= 3.56).all()
    assert (posteriors[calls >= 0] >= 0.9).all()
    np.testing.assert_array_equal(read_result(f"{called}.call-snps.tsv")["AB_CT"], (calls == 1).sum(axis=1))
    np.testing.assert_allclose(read_result(f"{called}.call-samples.tsv")["CALL_RATE"], (calls >= 0).mean(axis=0))
    np.testing.assert_array_equal(read_result(f"{called}.call-points.tsv").filter(ID=first_id())["CALL"], calls[1])
    signal = read_result(f"{called}.signal.tsv.gz")
    assert signal.columns[:5] == ["Name", "Chr", "Position", "S01.Log R Ratio", "S01.B Allele Freq"]
    assert np.abs(signal[:, 4::2].to_numpy() - calls / 2)[calls >= 0].mean() < 0.05


def test_a_reference_sets_ref_and_leaves_the_calls_alone(called, tmp_path):
    markers = read_markers(MARKERS).with_columns(POS=pl.int_range(1, pl.len() + 1).over("CHROM"))
    markers.write_csv(tmp_path / "markers.csv")
    markers = markers.with_columns(base=pl.when(pl.col("POS") % 2 == 0).then("ALLELE_A").otherwise("ALLELE_B"))
    contigs = markers.group_by("CHROM").agg(pl.col("base").str.join(""))
    (tmp_path / "genome.fa").write_text("".join(f">chr{name}\n{bases.lower()}\n" for name, bases in contigs.rows()))
    given = ("--summary", SUMMARY, "--markers", tmp_path / "markers.csv", "--fasta", tmp_path / "genome.fa")
    genoscan("call", *given, "--write", "calls,bed,vcf", "--out", tmp_path / "run")
    calls, swapped = matrix(tmp_path / "run.calls.tsv"), markers["POS"].to_numpy()[:, None] % 2 == 1
    np.testing.assert_array_equal(calls, matrix(f"{called}.calls.tsv"))
    for source in (BedFile(tmp_path / "run"), VcfFile(tmp_path / "run.vcf.gz")):
        assert source.variants(np.arange(500))["REF"].to_list() == markers["base"].to_list()
        np.testing.assert_array_equal(alt_counts(source), np.where(swapped & (calls >= 0), 2 - calls, calls))
    assert b"\tPR\t" not in gzip.decompress((tmp_path / "run.vcf.gz").read_bytes())
    assert not (tmp_path / "run.signal.tsv.gz").exists()
    assert not (tmp_path / "run.call-snps.tsv").exists()


def test_a_trained_model_calls_one_array_and_shards_agree(tmp_path):
    genoscan("call", "train", *INPUT, "--truth", TRUTH, "--out", tmp_path / "chip")
    model = ("--model", tmp_path / "chip.model.npz")
    for shard in (1, 2):
        genoscan("call", "--summary", SUMMARY, *model, "--parallel", shard, 2, "--out", tmp_path / "all")
    genoscan("merge", tmp_path / "all")
    rows = [line.split("\t") for line in SUMMARY.read_text().splitlines()[1:]]
    (tmp_path / "one.txt").write_text("".join(f"{row[0]}\t{row[5]}\n" for row in rows))
    alone = genoscan("call", "--summary", tmp_path / "one.txt", *model, "--out", "-").stdout
    np.testing.assert_array_equal(matrix(alone.encode())[:, 0], matrix(tmp_path / "all.calls.tsv")[:, 4])
    (tmp_path / "cut.npz").write_bytes(model[1].read_bytes()[:5000])
    assert "not a model" in error_of("call", *INPUT, "--model", tmp_path / "cut.npz", "--out", tmp_path / "bad")


def test_wrong_usage_is_named(tmp_path):
    assert "in one way" in error_of("call", "--out", tmp_path / "run")
    assert "Put snps in --write" in error_of("call", *INPUT, "--plot-snps", first_id(), "--out", "-")
    assert "no output called 'bam'" in error_of("call", *INPUT, "--write", "bam", "--out", tmp_path / "run")


def test_parents_in_the_sample_sheet_reach_qc(tmp_path):
    sheet = read_result(TESTDATA / "arrays.samples.tsv").select(pl.col("IID") + ".CEL", "SEX")
    father, mother = (sheet[1:].filter(SEX=sex)["IID"][0] for sex in (1, 2))
    others = [None, "NA", *["0"] * (sheet.height - 3)]
    sheet.with_columns(pat=pl.Series([father, *others]), MAT=pl.Series([mother, *others])).write_csv(tmp_path / "s.csv")
    genoscan("call", *INPUT, "--samples", tmp_path / "s.csv", "--write", "bed", "--out", tmp_path / "c")
    parents = BedFile(tmp_path / "c").samples.table["PAT", "MAT"].rows()
    assert parents == [(father.removesuffix(".CEL"), mother.removesuffix(".CEL"))] + [("0", "0")] * (sheet.height - 1)
    genoscan("qc", "--bfile", tmp_path / "c", "--out", tmp_path / "q")
    # The three are not really related.
    assert read_result(tmp_path / "q.samples.tsv")["MENDEL_ERRORS"][0] > 20

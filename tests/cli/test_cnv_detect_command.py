import gzip

import numpy as np
import polars as pl
import pysam
import pytest

from genoscan.errors import InputError
from genoscan.io import large_tables, marker_values
from genoscan.io.copy_numbers import read_copy_numbers
from genoscan.io.marker_values import gc_from_fasta
from genoscan.io.signals import SignalFiles
from tests.cnv_support import dense_calls
from tests.support import TESTDATA, error_of, genoscan, read_result

SIGNAL, MARKERS = TESTDATA / "cnv.signal.tsv.gz", TESTDATA / "cnv.markers.tsv"
WIDE = pl.read_csv(gzip.decompress(SIGNAL.read_bytes()), separator="\t", infer_schema=False)[:, :9]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("cnv") / "out"
    genoscan("cnv", "--signal", SIGNAL, "--threads", 2, "--out", prefix)
    return prefix


def test_the_files_tell_of_the_same_calls(out):
    calls, truth = read_result(f"{out}.cnv.tsv"), read_result(TESTDATA / "cnv.truth.tsv")
    assert " ".join(calls.columns[:9]) == "IID CHROM START END CN N_MARKERS FIRST_ID LAST_ID CONFIDENCE"
    assert len(set(calls.select("IID", "CHROM", "CN").rows()) ^ set(truth.select("IID", "CHROM", "CN").rows())) <= 3
    expected = sorted(calls.select("IID", "CHROM", "START", "END", "CN").rows())
    pysam.tabix_index(f"{out}.cnv.vcf.gz", preset="vcf")
    records = [
        (name, record.chrom, record.pos + 1, record.stop, sample["CN"])
        for record in pysam.VariantFile(f"{out}.cnv.vcf.gz")
        for name, sample in record.samples.items()
        if sample["CN"] is not None
    ]
    assert sorted(records) == expected
    assert sorted(read_result(f"{out}.cnv-tracks.tsv")[:, :5].unique().rows()) == expected
    assert len(out.with_suffix(".rawcnv").read_text().splitlines()) == calls.height
    stored = read_copy_numbers(out.with_suffix(".cnv-posteriors.zip"))
    common = dict(truth.filter(pl.col("START") < 4e5, CHROM="1").select("IID", "CN").rows())
    assert dense_calls(stored)[60].tolist() == [common.get(name, 2) for name in stored.samples["IID"]]


def test_the_model_and_frequencies_can_be_used_again(out):
    again = ["--model", f"{out}.cnv-model.json", "--pfb", f"{out}.cnv-markers.tsv", "--threads", 1]
    assert genoscan("cnv", "--signal", SIGNAL, *again, "--out", "-").stdout == out.with_suffix(".cnv.tsv").read_text()


def test_shards_give_the_same_bytes(out, tmp_path):
    for shard in (1, 2):
        genoscan("cnv", "--signal", SIGNAL, "--parallel", shard, 2, "--out", tmp_path / "out")
    genoscan("merge", tmp_path / "out")
    for suffix in (".cnv.tsv", ".cnv-posteriors.zip", ".cnv-samples.tsv", ".cnv-tracks.tsv"):
        assert (tmp_path / f"out{suffix}").read_bytes() == out.with_suffix(suffix).read_bytes()


def test_every_layout_gives_the_same_signals(tmp_path, monkeypatch):
    monkeypatch.setattr(large_tables, "PIECE_BYTES", 20_000)
    (tmp_path / "split").mkdir()
    WIDE.with_columns(pl.col("Chr") + ".0", pl.col("Name") + " ").write_csv(
        tmp_path / "wide.csv", separator=";", quote_style="always"
    )
    long = []
    for number in (1, 2, 3):
        own = WIDE.select("Name", "Chr", "Position", pl.col(f"^S{number}\\..*$"))
        (own if number == 1 else own.reverse()).write_csv(tmp_path / f"split/{number}.txt", separator="\t")
        own.columns = ["SNP Name", "Chr", "Position", "Log R Ratio", "B Allele Freq"]
        long.append(own.with_columns(pl.lit(f"S{number}").alias("Sample ID")))
    (tmp_path / "report").write_text("[Header]\n[Data]\n" + pl.concat(long).write_csv())
    for name in ("wide.csv", "split", "report"):
        source = SignalFiles([tmp_path / name])
        assert source.ids == ["S1", "S2", "S3"] and source.markers["POS"].equals(WIDE["Position"].cast(int))
        assert source.markers.select("ID", "CHROM").rows() == WIDE.select("Name", "Chr").rows()
        signals = [values for sample in range(3) for values in (source.read(sample).lrr, source.read(sample).baf)]
        np.testing.assert_array_equal(np.transpose(signals), WIDE[:, 3:].cast(pl.Float32))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My arrays\n" + WIDE.write_csv(), "Remove any title"),
        (WIDE.write_csv(separator=";").replace("0.", "0,"), "line 2: .* not a number"),
        (WIDE.drop("S2.Log R Ratio").write_csv(), "no Log R Ratio column"),
        (WIDE.clear().write_csv(), "no rows"),
        (MARKERS.read_text(), "Give only signal files"),
        ("", "no header"),
    ],
    ids=range(6),
)
def test_bad_tables_are_named(tmp_path, text, message):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(InputError, match=message):
        SignalFiles([tmp_path / "bad"])


def test_positions_come_from_another_file_or_are_asked_for(tmp_path):
    WIDE.drop("Chr", "Position").write_csv(path := tmp_path / "bare.csv")
    assert "--markers" in error_of("cnv", "--signal", path, "--out", "-")
    assert "S1\t" in genoscan("cnv", "--signal", path, "--pfb", MARKERS, "--gc", MARKERS, "--out", "-").stdout


@pytest.mark.parametrize(("contig", "rows"), [("1", 1), ("X", 60), ("Y", 30), ("XY", 30)])
def test_a_few_markers_give_empty_results(tmp_path, contig, rows):
    WIDE.tail(rows).with_columns(Chr=pl.lit(contig)).write_csv(tmp_path / "few.csv")
    assert "RuntimeWarning" not in genoscan("cnv", "--signal", tmp_path / "few.csv", "--out", tmp_path / "out").stderr
    assert read_result(tmp_path / "out.cnv.tsv").shape == (0, 13)
    assert len(pysam.VariantFile(tmp_path / "out.cnv.vcf.gz").header.samples) == 3


def test_gc_content_equals_a_plain_count(tmp_path, monkeypatch):
    monkeypatch.setattr(marker_values, "PIECE_BYTES", 333_333)
    bases = "".join(np.random.default_rng(1).choice(list("ACgtN"), 900_500)) + "GC" * 400_000
    lines = "\n".join(bases[start : start + 70] for start in range(0, len(bases), 70))
    (tmp_path / "genome.fa").write_text(f">other\nACGT\n>chr1 human\n{lines}\n>chrX\nGGGA\n")
    markers = pl.DataFrame({"CHROM": ["1", "1", "XY", "9"], "POS": [1000, 1_300_000, 2, 5]})
    windows = bases[:501_000], bases[800_000:]
    expected = [100 * sum(map(one.count, "CGg")) / (len(one) - one.count("N")) for one in windows]
    np.testing.assert_allclose(gc_from_fasta(tmp_path / "genome.fa", markers), [*expected, 75, np.nan], atol=1e-3)

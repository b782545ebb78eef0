import gc
import gzip
import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import cyvcf2
import numpy as np
import pysam.bcftools
import pytest

from genoscan.data.regions import Region, parse_regions
from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io import bgzf, spool, vcf_stream
from genoscan.io.vcf import VcfFile
from genoscan.runtime.executor import Runtime
from tests.vcf_support import calls_of, everything, plain_calls, save_forms, vcf_text

NAN = np.nan
PEOPLE = [f"p{number}" for number in range(37)]
MALE = np.arange(len(PEOPLE)) % 2 == 0


def with_sexes(samples):
    return Samples.from_ids(samples.table["IID"].to_list(), 1 + np.arange(len(samples)) % 2)


def random_records(random, count, people=PEOPLE):
    records = []
    for number, contig in enumerate(np.repeat(["1", "2", "X", "Y", "MT"], count // 5)):
        alts = ["C", "<DEL>", "*", *("A" + "T" * length for length in range(1, 10))][: random.choice([1, 1, 2, 12])]
        alleles = random.choice([*map(str, range(len(alts) + 1)), "."], (len(people), 3)).tolist()
        ploidies = random.choice([1, 2, 2, 3], len(people)) if random.random() < 0.4 else [2] * len(people)
        columns = [random.choice(["/", "|"]).join(own[:size]) for own, size in zip(alleles, ploidies, strict=True)]
        keys = random.choice(["GT", "GT", "GT:DP", "DP"])
        if keys != "GT":
            columns = ["7" if keys == "DP" else column + random.choice(["", ":.", ":31"]) for column in columns]
        records.append((contig, 1 + 4000 * number, ",".join(alts), keys, columns))
    return records


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(vcf_stream, "BATCH_BYTES", 2000)
    monkeypatch.setattr(bgzf, "_UNIT_BYTES", 1500)
    monkeypatch.setattr(bgzf, "_UNIT_BLOCKS", 1)
    monkeypatch.setattr(spool, "_TABLE_ROWS", 100)


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    records = random_records(np.random.default_rng(1), 800)
    return records, save_forms(tmp_path_factory.mktemp("vcf"), vcf_text(records, PEOPLE))


def load(tmp_path, records, people="ab", **options):
    (tmp_path / "in.vcf").write_text(vcf_text(records, people))
    return VcfFile(tmp_path / "in.vcf", describe=with_sexes, **options)


@pytest.mark.parametrize("threads", [1, 3])
def test_every_form_gives_the_plain_reader_s_calls(untidy, small_batches, threads):
    records, paths = untidy
    expected = plain_calls(records, MALE)
    sites = [(one[0], one[1], f"v{one[1]}", "A", alt) for one in records for alt in one[2].split(",")]
    some = np.flatnonzero(np.random.default_rng(2).random(len(sites)) < 0.3)
    for path in paths.values():
        source = VcfFile(path, describe=with_sexes, runtime=Runtime(threads=threads))
        np.testing.assert_array_equal(calls_of(source), expected)
        assert source.variants(everything(source)).rows() == sites
        assert source.variants(some).rows() == [sites[index] for index in some]
        np.testing.assert_array_equal(source.read(some), source.read(everything(source))[some])
        assert source.variants(some[:0]).columns == ["CHROM", "POS", "ID", "REF", "ALT"]


def test_text_is_read_as_cyvcf2_reads_it(untidy):
    path, records = untidy[1]["vcf"], []
    for record in cyvcf2.VCF(str(path)):
        calls = record.genotypes if "GT" in record.FORMAT else [[-1, False]] * len(PEOPLE)
        columns = ["/".join(str(allele) if allele >= 0 else "." for allele in call[:-1]) for call in calls]
        records.append((record.CHROM, record.POS, ",".join(record.ALT), "GT", columns))
    np.testing.assert_array_equal(calls_of(VcfFile(path, describe=with_sexes)), plain_calls(records, MALE))


def test_half_calls_are_haploid_only_where_there_is_one_copy(tmp_path):
    places = [("1", 5), ("X", 2_699_520), ("X", 2_699_521), ("chrX", 154_931_044), ("Y", 5), ("chrM", 5)]
    source = load(tmp_path, [(*place, "C", "GT", ["1/.", ".|1"]) for place in places], build="b37")
    assert source.variants(everything(source))["CHROM"].to_list() == ["1", "PAR1", "X", "PAR2", "Y", "MT"]
    np.testing.assert_array_equal(calls_of(source), [[NAN, NAN], [NAN, NAN], [2, NAN], [NAN, NAN], [2, 2], [2, 2]])


def test_a_record_without_alt(tmp_path):
    np.testing.assert_array_equal(calls_of(load(tmp_path, [("1", 9, ".", "GT", ["0/1", "0/0"])])), [[NAN, 0]])


def test_the_header_shows_the_build(tmp_path):
    (tmp_path / "in.vcf").write_text(vcf_text([("X", 2_700_000, "C", "GT", ["0/1"])], "a", ["X,length=156040895"]))
    found = [VcfFile(tmp_path / "in.vcf", build=build).contigs.names[0] for build in (None, "b37", "none")]
    assert found == ["PAR1", "X", "X"]


def test_dosages(tmp_path):
    records = [
        ("1", 1, "C", "GT:DS", ["0/1:0.8", "0/1"]),
        ("1", 2, "C", "DS", ["1.95", "5e-1"]),
        ("1", 3, "C,G", "GT:DP:DS", ["1/2:4:.9,1.05", "./.:.:."]),
        ("1", 4, "C", "GT:DS", [".:1.5", "./.:2.001"]),
        ("X", 5, "C", "GT:DS", ["1:0.9", "0/1:0.9"]),
        ("X", 6, "C", "GT", ["1", "0/0"]),
    ]
    for path in save_forms(tmp_path, vcf_text(records, "ab")).values():
        source = VcfFile(path, dosages=True, describe=with_sexes)
        dosages = [[0.8, 1], [1.95, 0.5], [0.9, NAN], [1.05, NAN], [1.5, 2], [1.8, 0.9], [2, 0]]
        np.testing.assert_array_equal(source.read_dosages(everything(source)), np.float32(dosages))
        np.testing.assert_array_equal(
            calls_of(source), [[1, 1], [2, NAN], [1, NAN], [1, NAN], [NAN, 2], [2, 1], [2, 0]]
        )


def test_one_dosage_for_several_alts_gives_way_to_the_call(tmp_path):
    records = [("1", 1, "C,G", "GT:DS", ["0/2:0.9", "1/2:1.9"]), ("1", 2, "C,G", "GT:DS", ["0/2:0.9", "1/2:0.5,1"])]
    for path in save_forms(tmp_path, vcf_text(records, "ab")).values():
        assert VcfFile(path, dosages=True).read_dosages(np.arange(4)).tolist() == [[0, 1], [1, 1], [0, 0.5], [1, 1]]


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (("1", 9, "C", "GT", ["0/1"]), "one for each sample"),
        (("1", 9, "C", "GT", ["0/1", "0/1", "0/1"]), "one for each sample"),
        (("1", 9, "C", "GT", ["0/1", "0/1", ""]), "one for each sample"),
        (("1", 9, "C", "GT", ["0/1 0/1"]), "not a genotype"),
        (("1", 9, "C", "GT", ["0/1", "0/"]), "not a genotype"),
        (("1", 9, "C", "GT", ["0/1", "A/C"]), "not a genotype"),
        (("1", 9, "C", "GT", ["0/1", "0/2"]), "not in ALT"),
        (("1", 9, "C", "GT", ["0/1", "0/65537"]), "not in ALT"),
        (("1", "x", "C", "GT", ["0/1", "0/1"]), "POS"),
        (("1", 9, "C,", "GT", ["0/1", "0/1"]), "is empty"),
        (("1", 9, ",".join("C" * 10_001), "GT", ["0/1", "0/1"]), "10,000 ALT"),
        (("1", 9, "C", "GT:DS", ["0/1:1", "0/1:0,9"]), "one number for each"),
        (("1", 9, "C", "GT:DS", ["0/1:1", "0/1:x"]), "one number for each"),
        (("1", 9, "C", "GT:DS", ["0/1:1", "0/1:-"]), "one number for each"),
        (("1", 9, "C", "GT:DS", ["0/1:1", "0/1:1e"]), "one number for each"),
        (("1", 9, "C", "GT:DS", ["0/1:1", "0/1:-1"]), "from 0 to 2"),
        (("X", 9, "C", "GT:DS", ["1:2", "0/1:1"]), "from 0 to 1"),
        (("X", 9, "C", "DS", ["1", "1"]), "runs to 1 or to 2"),
    ],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, small_batches, record, problem):
    good = [("1", 1, "C", "GT:DS", ["0/1:1", "0/0:0"])] * 100
    with pytest.raises(InputError, match=f"line 112: .*{problem}"):
        load(tmp_path, [*good, record, *good], dosages=True)


def test_bad_headers_and_limits(tmp_path, monkeypatch, small_batches):
    record = ("1", 1, "C", "GT", ["0/1", "0/0"])
    with pytest.raises(InputError, match="'a' appears twice"):
        load(tmp_path, [record], "aa")
    with pytest.raises(InputError, match="no record has a DS"):
        load(tmp_path, [record], dosages=True)
    with pytest.raises(InputError, match="no record has a GT"):
        load(tmp_path, [("1", 1, "C", "DS", ["1", "1"])])
    monkeypatch.setattr(vcf_stream, "MAX_HEADER_BYTES", 5000)
    monkeypatch.setattr(vcf_stream, "MAX_RECORD_BYTES", 5000)
    with pytest.raises(InputError, match="headers are limited"):
        load(tmp_path, [record], ["a" * 9000, "b"])
    with pytest.raises(InputError, match="lines are limited"):
        load(tmp_path, [("1", 1, "C" * 9000, "GT", ["0/1", "0/0"])])


def test_windows_line_endings_and_blank_lines(tmp_path, untidy):
    records, paths = untidy
    (tmp_path / "in.vcf").write_bytes(b"\xef\xbb\xbf" + paths["vcf"].read_bytes().replace(b"\n", b"\r\n") + b"\r\n\n")
    np.testing.assert_array_equal(
        calls_of(VcfFile(tmp_path / "in.vcf", describe=with_sexes)), plain_calls(records, MALE)
    )


@pytest.mark.parametrize(("form", "kind"), [("vcf.gz", "--tbi"), ("vcf.gz", "--csi"), ("bcf", "--csi")])
def test_an_index_finds_what_a_scan_finds(tmp_path, untidy, caplog, form, kind):
    records, paths = untidy
    path, random = tmp_path / f"in.{form}", np.random.default_rng(3)
    path.write_bytes(paths[form].read_bytes())
    pysam.bcftools.index(kind, str(path))
    caplog.set_level("INFO", "genoscan")
    for _ in range(12):
        starts = [records[index][:2] for index in random.integers(len(records), size=2)]
        regions = [Region(f"chr{name}", at, at + random.choice([0, 4000, 99_999, 2**40])) for name, at in starts]
        wanted = [
            one for one in records if any(f"chr{one[0]}" == r.contig and r.start <= one[1] <= r.end for r in regions)
        ]
        if any(one[3] != "DP" for one in wanted):
            source = VcfFile(path, regions=regions, describe=with_sexes)
            np.testing.assert_array_equal(calls_of(source), plain_calls(wanted, MALE))
    assert "reading --region through" in caplog.text
    assert VcfFile(path, regions=[Region("7")]).contigs.variant_count == 0
    os.utime(f"{path}.{kind[2:]}", (0, 0))
    assert VcfFile(path, regions=[Region("2")]).contigs.names.to_list() == ["2"]
    assert "is older than its file" in caplog.text


def test_region_syntax():
    assert parse_regions("chr2:1,000-2,000,000,3,X:5") == [
        Region("chr2", 1000, 2_000_000),
        Region("3"),
        Region("X", 5, 5),
    ]
    for text in ("2:9-1", "2:a-b", "", "2:"):
        with pytest.raises(InputError, match="not a region"):
            parse_regions(text)


def test_a_file_that_ends_early_is_an_error(tmp_path, untidy, capfd):
    random, cut = np.random.default_rng(4), tmp_path / "cut"
    for form, path in untidy[1].items():
        data = path.read_bytes()
        ends = [0, 1, 18, len(data) - 1, len(data) - 3, len(data) - 28, *random.integers(len(data), size=15)]
        for end in ends:
            if not (form == "vcf" and data[:end].endswith(b"\n")):
                cut.write_bytes(data[:end])
                with pytest.raises(InputError):
                    VcfFile(cut)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("form", ["vcf", "vcf.gz", "gzip.gz", "bcf", "raw.bcf"])
def test_damage_is_refused_or_harmless_where_there_is_a_checksum_and_never_crashes(tmp_path, capfd, form):
    random = np.random.default_rng(5)
    records = [*random_records(random, 30, PEOPLE[:5]), ("MT", 999_999, "C", "GT:DS", ["0/1:0.25"] * 5)]
    path = save_forms(tmp_path, vcf_text(records, PEOPLE[:5]))[form]
    data, clean, refused = path.read_bytes(), calls_of(VcfFile(path, dosages=True)), 0
    for _ in range(int(os.environ.get("GENOSCAN_DAMAGE_TRIALS", "80"))):
        at, damaged = random.integers(len(data)), bytearray(data)
        damaged[at : at + random.choice([0, 1, 1, 1, 5])] = random.bytes(random.choice([0, 1, 1, 1, 5]))
        path.write_bytes(damaged)
        try:
            calls = calls_of(VcfFile(path, dosages=True))
        except InputError:
            refused += 1
        else:
            if form not in ("vcf", "raw.bcf"):
                np.testing.assert_array_equal(calls, clean)
    assert refused > 20
    assert not capfd.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_spool_has_no_name_and_reaches_another_process(tmp_path, untidy, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    source = VcfFile(untidy[1]["bcf"])
    script = "import pickle, sys, numpy; print(pickle.load(sys.stdin.buffer).read(numpy.arange(9)).tolist())"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(source), capture_output=True, check=True)
    assert done.stdout.decode().strip() == str(source.read(np.arange(9)).tolist())
    assert not list(tmp_path.iterdir())
    source.variants(np.arange(9))
    del source
    gc.collect()
    assert not [link for link in Path("/proc/self/fd").iterdir() if str(tmp_path) in str(link.resolve())]


def test_memory_is_flat_in_the_number_of_variants(tmp_path, monkeypatch):
    monkeypatch.setattr(vcf_stream, "BATCH_BYTES", 1 << 18)
    monkeypatch.setattr(bgzf, "_UNIT_BYTES", 1 << 18)
    people, peaks = [f"p{number}" for number in range(2000)], []
    for count in (1, 400, 1600):
        text = vcf_text([("1", 1, "C", "GT:DS", ["0/1:1"] * len(people))] * count, people)
        (tmp_path / "in.gz").write_bytes(gzip.compress(text.encode(), 1))
        tracemalloc.start()
        VcfFile(tmp_path / "in.gz", dosages=True, runtime=Runtime(threads=1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + (2 << 20)


@pytest.mark.parametrize(("form", "kind"), [("vcf.gz", "--tbi"), ("vcf.gz", "--csi"), ("bcf", "--csi")])
@pytest.mark.parametrize("sizes", [(1, 2), (2, 1)])
def test_an_old_index_with_a_new_date_is_refused(tmp_path, form, kind, sizes):
    texts = [vcf_text([(name, 5, "G", "GT", ["0/1"]) for name in "12"[:size]], ["a"]) for size in sizes]
    path = save_forms(tmp_path, texts[0])[form]
    pysam.bcftools.index(kind, str(path))
    save_forms(tmp_path, texts[1])
    os.utime(f"{path}.{kind[2:]}")
    with pytest.raises(InputError, match="index does not fit"):
        VcfFile(path, regions=[Region("2")])

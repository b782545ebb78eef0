"""Every public genotype file loads with its peer's allele counts, or is refused for a true reason."""

import re

import numpy as np
import pytest

from genoscan.data.regions import Region
from genoscan.errors import InputError
from genoscan.io.bed import BedFile
from genoscan.io.vcf import VcfFile
from tests.support import genoscan, peer, read_result
from tests.vcf_support import calls_of, everything


def bcftools_calls(path, *options):
    """Each ALT's site, and its count in every sample that has two called alleles."""
    sites, counts = [], []
    for line in peer("bcftools", "query", *options, "-f", r"%POS %REF %ALT [%GT ]\n", path).splitlines():
        position, ref, alts, calls = line.split(" ", 3)
        calls = calls.split()
        alleles = {call: re.split("[/|]", call) for call in set(calls)}
        for number, alt in enumerate(alts.split(","), 1):
            value = {call: two.count(str(number)) for call, two in alleles.items() if len(two) == 2 and "." not in two}
            value = {call: count for call, count in value.items() if alt != "." or not count}
            sites.append((int(position), ref, alt))
            counts.append(np.array([value.get(call, -1) for call in calls], np.int8))
    return sites, np.array(counts)


def assert_agrees(source, sites, counts):
    assert source.variants(everything(source)).select("POS", "REF", "ALT").rows() == sites
    assert (calls_of(source) == counts)[counts >= 0].all()


def test_the_specification_s_valid_files(genotypes):
    paths = sorted(genotypes.glob("vcf-spec-passed/*/*.vcf"))
    assert len(paths) == 50
    for path in paths:
        if not peer("bcftools", "query", "-l", path):
            with pytest.raises(InputError, match="no samples"):
                VcfFile(path)
        elif not peer("bcftools", "view", "-H", path):
            assert VcfFile(path).contigs.variant_count == 0
        else:
            assert_agrees(VcfFile(path), *bcftools_calls(path))


def test_real_files(genotypes):
    paths = sorted(genotypes.glob("*/*.vcf.gz"))
    assert len(paths) >= 10
    for path in paths:
        source = VcfFile(path, build="none")
        if source.contigs.variant_count < 2000:
            assert_agrees(source, *bcftools_calls(path))
            continue
        # Allele counts are enough for the large files, in which only X has calls that are not whole.
        counted = peer("sh", "-c", 'bcftools +fill-tags -Ou "$0" -- -t AC | bcftools query -f "%AC\\n"', path)
        expected = np.array(counted.replace(",", " ").replace(".", "0").split(), int)
        autosomal = source.contigs.expand(source.contigs.inheritance == 0)
        found = np.nansum(calls_of(source), axis=1)
        np.testing.assert_array_equal(found[autosomal], expected[autosomal])


def test_bcf_from_bcftools_and_from_plink2(genotypes, tmp_path):
    for name in ("chr21.gatk_raw", "chr21.sv"):
        path = genotypes / f"vcf-real-small/{name}.vcf.gz"
        peer("bcftools", "view", "-Ob", "-o", tmp_path / "bcftools.bcf", path)
        assert_agrees(VcfFile(tmp_path / "bcftools.bcf"), *bcftools_calls(path))
    path = genotypes / "vcf-real-small/CFH.phase1.dosage.vcf.gz"
    peer("plink2", "--vcf", path, "dosage=DS", "--make-pgen", "pvar-cols=qual", "--out", tmp_path / "plink")
    peer("plink2", "--pfile", tmp_path / "plink", "--export", "bcf", "vcf-dosage=DS", "--out", tmp_path / "plink")
    text, binary = VcfFile(path, dosages=True), VcfFile(tmp_path / "plink.bcf", dosages=True)
    np.testing.assert_allclose(*(one.read_dosages(everything(text)) for one in (text, binary)), atol=1e-4)


def test_whole_dosages_equal_the_calls_though_multiallelic_records_have_only_their_sum(genotypes):
    source = VcfFile(genotypes / "vcf-real-small/chr21.imputed.vcf.gz", dosages=True)
    np.testing.assert_array_equal(source.read_dosages(everything(source)), calls_of(source))


def test_every_fileset(genotypes, tmp_path):
    paths = sorted(genotypes.glob("*/*.bed"))
    assert len(paths) >= 17
    for path in paths:
        source, copy = BedFile(path), tmp_path / "copy"
        # PLINK rejects some of the IDs, and would count X by sex.
        copy.with_suffix(".fam").write_text("".join(f"f s{n} 0 0 2 1\n" for n in range(len(source.samples))))
        copy.with_suffix(".bim").write_text("".join(f"1 v{n} 0 {n + 1} A C\n" for n in everything(source)))
        peer("plink2", "--bfile", copy, "--bed", path, "--freq", "counts", "--threads", 1, "--out", copy)
        expected, calls = read_result(f"{copy}.acount"), calls_of(source)
        np.testing.assert_array_equal(np.nansum(calls, axis=1), expected["ALT_CTS"])
        np.testing.assert_array_equal(2 * (calls >= 0).sum(axis=1), expected["OBS_CT"])


def test_a_region_through_tabix_s_index(genotypes, tmp_path, caplog):
    path = tmp_path / "copy.vcf.gz"
    path.write_bytes((genotypes / "1kg-sparse-genome/subset.vcf.gz").read_bytes())
    peer("tabix", path)
    caplog.set_level("INFO", "genoscan")
    source = VcfFile(path, regions=[Region("chr7", 20_000_000, 50_000_000)])
    assert "through copy.vcf.gz.tbi" in caplog.text
    assert_agrees(source, *bcftools_calls(path, "-t", "7:20000000-50000000"))


def test_dosages_give_plink2_s_regression(genotypes, tmp_path):
    path, table = genotypes / "vcf-real-small/CFH.phase1.dosage.vcf.gz", tmp_path / "y.tsv"
    source = VcfFile(path, dosages=True)
    written = np.loadtxt(peer("bcftools", "query", "-f", r"[%DS ]\n", path).splitlines(), np.float32)
    np.testing.assert_array_equal(source.read_dosages(everything(source)), written)
    traits = source.samples.table.select("IID").with_columns(y=np.random.default_rng(1).normal(size=85))
    traits.write_csv(table, separator="\t")
    shared = ["--pheno", table, "--out", tmp_path / "out"]
    peer("plink2", "--vcf", path, "dosage=DS", "--glm", "omit-ref", "allow-no-covars", *shared)
    genoscan("assoc", "--vcf", path, "--dosage", "DS", *shared)
    ours, theirs = read_result(tmp_path / "out.y.assoc.tsv"), read_result(tmp_path / "out.y.glm.linear")
    # PLINK rounds dosages to 1/16384, which shows where they hardly vary.
    varied = written.std(axis=1) > 0.05
    assert varied.sum() > 100
    np.testing.assert_allclose(ours["STAT"].filter(varied), theirs["T_STAT"].filter(varied), atol=3e-3)

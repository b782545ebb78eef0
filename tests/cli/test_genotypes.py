import shlex
import subprocess

import numpy as np
import polars as pl
import pysam.bcftools
import pytest

from genoscan.cli.genotypes import open_genotypes
from genoscan.cli.main import genoscan as commands
from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.support import COMMAND, error_of, genoscan, random_genotypes, save_fileset, variant_table
from tests.vcf_support import calls_of, save_forms, vcf_text

PEOPLE = np.array([f"p{number}" for number in range(203)])
SEX = 1 + np.arange(len(PEOPLE)) % 2
VARIANTS = variant_table(["1"] * 30 + ["2"] * 30 + ["X"] * 10)
COUNTS = random_genotypes(np.random.default_rng(1), 70, len(PEOPLE), missing=0.02)
COUNTS[60:, SEX == 1] = 2 * (COUNTS[60:, SEX == 1] // 2)
STATUS = np.random.default_rng(2).integers(1, 3, len(PEOPLE))
EVERYONE = np.arange(len(PEOPLE))


def save(folder, name, variants=slice(None), people=EVERYONE):
    """Part of the cohort as a fileset and as each form of VCF, where males' X is written 1/."""
    table, counts = VARIANTS[variants], COUNTS[variants][:, people]
    samples = Samples.from_ids(PEOPLE[people].tolist(), SEX[people])
    save_fileset(folder / name, counts, STATUS[people], variants=table, samples=samples)
    calls = np.array([["0/0", "0|1", "1/1", "./."], ["0/.", "", "1", "."]])
    haploid = (table["CHROM"] == "X").to_numpy()[:, None] & (SEX[people] == 1)
    columns = calls[haploid.astype(int), np.nan_to_num(counts, nan=3).astype(int)]
    records = [
        (contig, at, "G", "GT", own, "low" if at == 3 else "")
        for contig, at, own in zip(table["CHROM"], table["POS"], columns, strict=True)
    ]
    return save_forms(folder, vcf_text(records, PEOPLE[people]), name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genotypes")
    save(folder, "all")
    save(folder, "chr1", slice(30))
    save(folder, "chr2", slice(30, 60), np.random.default_rng(3).permutation(EVERYONE))
    save(folder, "chrX", slice(60, 70))
    return folder


def opened(*arguments):
    context = commands.commands["assoc"].make_context("assoc", list(map(str, arguments)))
    return open_genotypes(context.params, Runtime(threads=1))


@pytest.mark.parametrize("command", [["assoc"], ["epistasis", "--epi1", "0.2"]])
def test_bed_vcf_and_bcf_give_the_same_results(folder, command):
    shared = [*command, "--maf", "0.1", "--out", "-"]
    expected = genoscan(*shared, "--bfile", "all", cwd=folder).stdout
    assert expected.count("\n") > 50
    shared += ["--fam", "all.fam"]
    assert genoscan(*shared, "--vcf", "chr1.vcf.gz", "chr2.bcf", "chrX.vcf", cwd=folder).stdout == expected
    with (folder / "all.bcf").open("rb") as file:
        assert genoscan(*shared, "--vcf", "-", stdin=file, cwd=folder).stdout == expected


def test_a_pipe_that_ends_early_leaves_no_result(folder, tmp_path):
    for data in ((folder / "all.vcf.gz").read_bytes()[:-28], (folder / "all.vcf").read_bytes()[:-2]):
        command = [*COMMAND, "assoc", "--vcf", "-", "--fam", folder / "all.fam"]
        done = subprocess.run(command, input=data, capture_output=True, cwd=tmp_path)
        assert done.returncode == 2
        assert b"cut short" in done.stderr.splitlines()[-1]
        assert [path.name for path in tmp_path.iterdir()] == ["genoscan.assoc.failed.log"]


def test_filesets_from_a_wildcard_are_one_cohort(folder):
    files = sorted(path for path in folder.glob("chr*") if path.suffix in (".bed", ".bim", ".fam"))
    cohort, trait = opened(*(part for path in files for part in ("--bfile", path)))
    np.testing.assert_array_equal(calls_of(cohort.source), COUNTS)
    assert cohort.variants(np.arange(70)).equals(VARIANTS)
    assert trait.cells.to_list() == list(map(str, STATUS))


@pytest.mark.parametrize(("option", "suffix"), [("--bfile", ""), ("--vcf", ".vcf")])
def test_samples_that_a_file_lacks_have_no_calls_in_it(folder, tmp_path, option, suffix):
    save(tmp_path, "most", slice(30), EVERYONE[:-3])
    cohort, trait = opened(option, tmp_path / f"most{suffix}", option, folder / f"chr2{suffix}")
    order = [int(name[1:]) for name in cohort.samples.table["IID"]]
    expected = COUNTS[:60].copy()
    expected[:30, -3:] = np.nan
    np.testing.assert_array_equal(calls_of(cohort.source), expected[:, order])
    assert trait.cells.to_list() == [None if suffix else str(STATUS[person]) for person in order]
    save(tmp_path, "others", slice(30), EVERYONE[-4:])
    with pytest.raises(InputError, match="only 1 of its 4 samples"):
        opened(option, tmp_path / f"most{suffix}", option, tmp_path / f"others{suffix}")


def test_sex_comes_from_a_table(folder, tmp_path):
    table = pl.DataFrame({"IID": PEOPLE, "age": 50, "Sex": np.where(SEX == 1, "male", "F")}).reverse()
    table.write_csv(tmp_path / "sex.csv")
    arguments = ["--vcf", folder / "all.vcf", "--update-sex", tmp_path / "sex.csv"]
    cohort, _ = opened(*arguments)
    np.testing.assert_array_equal(cohort.samples.sex, SEX)
    np.testing.assert_array_equal(calls_of(cohort.source), COUNTS)
    for sexes, problem in ((SEX - 1, "are 0 and 1"), (SEX + 1, "line 3")):
        pl.DataFrame({"IID": PEOPLE, "SEX": sexes}).write_csv(tmp_path / "sex.csv")
        with pytest.raises(InputError, match=problem):
            opened(*arguments)


def test_a_fam_gives_sexes_and_traits_by_id(folder, tmp_path):
    save(tmp_path, "some", people=EVERYONE[:2:-1])
    cohort, trait = opened("--vcf", folder / "all.vcf", "--fam", tmp_path / "some.fam")
    assert cohort.samples.sex.tolist() == [0, 0, 0, *SEX[3:]]
    assert trait.cells.to_list() == [None, None, None, *map(str, STATUS[3:])]


def test_filter_policy_regions_and_par(folder, caplog):
    def kept(*arguments):
        cohort, _ = opened(*arguments)
        return cohort.variants(np.flatnonzero(cohort.variant_mask))

    caplog.set_level("INFO", "genoscan")
    vcf = ["--vcf", folder / "all.vcf"]
    assert kept(*vcf).height == 70
    assert "1 variant failed it" in caplog.text
    assert "no sample's sex is known" in caplog.text
    assert kept(*vcf, "--var-filter").equals(VARIANTS.filter(pl.col("POS") != 3))
    for genotypes in (vcf, ["--bfile", folder / "all"]):
        table = kept(*genotypes, "--region", "chr1:29-31,X:70", "--split-par", "b38")
        assert table.select("CHROM", "POS").rows() == [("1", 29), ("1", 30), ("PAR1", 70)]
        with pytest.raises(InputError, match="--region"):
            kept(*genotypes, "--region", "9")


def test_other_formats_get_the_command_that_converts_them(tmp_path):
    prefix = str(tmp_path / "it's $mine")
    for suffix in (".pgen", ".pvar", "2.bgen"):
        (tmp_path / f"it's $mine{suffix}").write_bytes(bytes(30))
    for arguments, start in (
        (["--bfile", prefix], ["--pfile", prefix]),
        (["--pfile", prefix], ["--pfile", prefix]),
        (["--vcf", f"{prefix}.pgen"], ["--pfile", prefix]),
        (["--bfile", f"{prefix}2"], ["--bgen", f"{prefix}2.bgen"]),
        (["--vcf", f"{prefix}2.bgen"], ["--bgen", f"{prefix}2.bgen"]),
    ):
        with pytest.raises(InputError) as error:
            opened(*arguments)
        assert shlex.split(str(error.value).partition("Run: ")[2])[:3] == ["plink2", *start]


def test_genotypes_are_named_once(folder, tmp_path):
    assert "either --bfile" in error_of("assoc", cwd=tmp_path)
    with pytest.raises(InputError, match="--dosage goes with --vcf"):
        opened("--bfile", folder / "all", "--dosage", "DS")


def test_pseudo_autosomal_regions_are_found_under_either_name(tmp_path):
    for contig in ("X", "PAR1"):
        records = [("1", 5, "G", "GT", ["0/1"]), (contig, 7, "G", "GT", ["0/1"]), ("X", 9**7, "G", "GT", ["1"])]
        paths = save_forms(tmp_path, vcf_text(records, ["a"], ("1", "PAR1", "X")), contig)
        pysam.bcftools.index(str(paths["bcf"]))
        for form in ("vcf", "bcf"):
            for region, expected in (("1,PAR1", ["1", "PAR1"]), ("X", ["PAR1", "X"])):
                cohort, _ = opened("--vcf", paths[form], "--region", region, "--split-par", "b38")
                assert cohort.source.contigs.names.to_list() == expected


def test_another_species_autosomes_are_not_taken_for_x_and_y(tmp_path):
    contigs = ["23", "24", "29", "X"]
    records = [(contig, 5, "G", "GT:DS", [".:0.75"]) for contig in contigs]
    (path := tmp_path / "cattle.vcf").write_text(vcf_text(records, ["a"], contigs))
    cohort, _ = opened("--vcf", path, "--dosage", "DS", "--region", "23,24")
    assert cohort.source.contigs.names.to_list() == ["23", "24"]
    assert cohort.read_dosages(np.arange(2)).tolist() == [[0.75], [0.75]]
    path.write_text(vcf_text(records, ["a"], ()))
    with pytest.raises(InputError, match="Give --chr-set"):
        opened("--vcf", path, "--dosage", "DS")
    save_fileset(tmp_path / "cattle", COUNTS[:4], STATUS, variants=variant_table(contigs))
    assert opened("--bfile", tmp_path / "cattle", "--region", "23")[0].variant_count == 1

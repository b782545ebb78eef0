import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genoscan.analyses.qc import Checks, Pruning, clean
from genoscan.data.cohort import Cohort
from genoscan.io.bed import BedFile
from genoscan.methods.filters import Filters, apply_filters
from genoscan.methods.variant_names import variant_names
from genoscan.runtime.executor import Runtime
from tests.families import family_cohort
from tests.support import genoscan, peer, read_result, save_fileset


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    counts, description = family_cohort()
    status = np.random.default_rng(2).choice([1, 2, -9], counts.shape[1], p=[0.55, 0.4, 0.05])
    return save_fileset(tmp_path_factory.mktemp("families") / "families", counts, status, **description)


@pytest.fixture(scope="module", params=["families", "t1d-screen-null-chrx/screen"])
def reports(request, families, genotypes, tmp_path_factory):
    """The fileset, and the folder of our reports (`own`) and PLINK 2's (`peer`)."""
    prefix = families if request.param == "families" else genotypes / request.param
    folder = tmp_path_factory.mktemp("reports")
    genoscan("qc", "--bfile", prefix, "--make-king-table", "--out", folder / "own")
    wanted = ["--freq", "--missing", "--hardy", "--make-king-table"]
    peer("plink2", "--bfile", prefix, *wanted, "--out", folder / "peer")
    return prefix, folder


def read_spaced(path):
    header, *rows = (line.split() for line in path.read_text().splitlines())
    return pl.DataFrame(rows, schema=header, orient="row")


def assert_close(own, theirs, rtol=1e-5, atol=1e-9):
    assert len(own)
    assert_allclose(*(column.cast(pl.Float64, strict=False).to_numpy() for column in (own, theirs)), rtol, atol)


def kept(cohort):
    return cohort.samples.table["IID"].to_list(), list(variant_names(cohort, cohort.variant_mask))


def test_variant_table_matches_plink2(reports):
    _, folder = reports
    own = read_result(folder / "own.variants.tsv")
    frequencies, missing = read_result(folder / "peer.afreq"), read_result(folder / "peer.vmiss")
    assert_close(own["ALT_FREQ"], frequencies["ALT_FREQS"])
    assert_array_equal(own["ALLELE_CT"], frequencies["OBS_CT"])
    assert_array_equal(own["MISSING_CT"], missing["MISSING_CT"])
    assert_close(own["F_MISS"], missing["F_MISS"])
    for suffix in ("hardy", "hardy.x"):
        both = own.join(read_result(folder / f"peer.{suffix}"), on="ID").filter(pl.col("HWE_P").is_not_null())
        assert_close(both["HWE_P"], both["P"], atol=1e-300)
        assert_array_equal(both["HET_CT"], both["HET_A1_CT" if suffix == "hardy" else "FEMALE_HET_A1_CT"])
    assert own.filter(pl.col("HWE_P").is_null())["NOTE"].null_count() == 0


def test_sample_table_matches_plink2(reports):
    prefix, folder = reports
    # Left in, a variant that no founder has a call at would get a frequency of one half from PLINK 2.
    peer("plink2", "--bfile", prefix, "--mac", 1, "--het", "--out", folder / "peer")
    own = read_result(folder / "own.samples.tsv")
    assert_close(own["F_MISS"], read_result(folder / "peer.smiss")["F_MISS"])
    assert_close(own["F"], read_result(folder / "peer.het")["F"], atol=1e-7)


def test_kinship_matches_plink2(reports):
    _, folder = reports
    own, theirs = (
        pl.read_csv(folder / name, separator="\t", infer_schema=False) for name in ("own.kinship.tsv", "peer.kin0")
    )
    assert own.select("IID1", "IID2").equals(theirs.select("IID1", "IID2"))
    assert_close(own["KINSHIP"], theirs["KINSHIP"].replace(["-inf", "inf"], "nan"))
    # PLINK 2.00a3.5 counts a variant too many in a few pairs. The tests of the analysis check ours by brute force.
    same = own["NSNP"] == theirs["NSNP"]
    assert same.mean() > 0.999
    for column in ("HETHET", "IBS0"):
        assert_close(own[column].filter(same), theirs[column].filter(same))


def test_status_and_sex_columns_match_plink1(reports):
    prefix, folder = reports
    shared = ["--bfile", prefix, "--allow-no-sex", "--out", folder / "one"]
    peer("plink1.9", *shared, "--test-missing", "--hardy", "--check-sex")
    variants = read_result(folder / "own.variants.tsv")
    both = variants.join(read_spaced(folder / "one.missing"), left_on="ID", right_on="SNP")
    for own, theirs in (("F_MISS_CASES", "F_MISS_A"), ("F_MISS_CONTROLS", "F_MISS_U"), ("MISS_DIFF_P", "P")):
        assert_close(both[own], both[theirs], 1e-3)
    controls = read_spaced(folder / "one.hwe").filter(TEST="UNAFF")
    both = variants.join(controls, left_on="ID", right_on="SNP").filter(pl.col("CHROM").str.contains(r"\d"))
    assert_close(both["HWE_P_CONTROLS"].fill_null(1), both["P"], 1e-3)
    # PLINK 1.9 leaves males' heterozygous calls out of the frequencies, where PLINK 2 halves them.
    samples, theirs = read_result(folder / "own.samples.tsv"), read_spaced(folder / "one.sexcheck")
    assert_close(samples["X_F"], theirs["F"], atol=0.02)


def test_mendel_errors_match_plink1(families, tmp_path):
    genoscan("qc", "--bfile", families, "--out", tmp_path / "own")
    peer("plink1.9", "--bfile", families, "--mendel", "--out", tmp_path / "peer")
    own = read_result(tmp_path / "own.variants.tsv").drop_nulls("MENDEL_ERRORS")
    assert own["MENDEL_ERRORS"].sum() > 50
    assert_close(own["MENDEL_ERRORS"], read_spaced(tmp_path / "peer.lmendel")["N"])
    own = read_result(tmp_path / "own.samples.tsv").drop_nulls("MENDEL_ERRORS")
    theirs = read_spaced(tmp_path / "peer.imendel")
    assert dict(own.select("IID", "MENDEL_ERRORS").rows()) == {name: int(count) for _, name, count in theirs.rows()}
    peer("plink1.9", "--bfile", families, "--me", 0.004, 0.03, "--make-bed", "--out", tmp_path / "peer")
    cohort = clean(Cohort(BedFile(families)), Checks(me=(0.004, 0.03))).cohort
    assert not cohort.sample_mask.all()
    assert not cohort.variant_mask.all()
    assert kept(cohort) == kept(Cohort(BedFile(tmp_path / "peer")))


@pytest.mark.parametrize("nonfounders", [False, True])
@pytest.mark.parametrize(
    "limits",
    [
        {"mind": 0.05},
        {"geno": 0.04},
        {"hwe": 0.05},
        {"maf": 0.1},
        {"max_maf": 0.2},
        {"mac": 15},
        {"mind": 0.08, "geno": 0.05, "hwe": 0.01, "maf": 0.02, "max_maf": 0.45, "mac": 4},
    ],
    ids="-".join,
)
def test_filters_match_plink2_on_every_kind_of_contig(families, tmp_path, limits, nonfounders):
    arguments = [word for name, limit in limits.items() for word in (f"--{name.replace('_', '-')}", limit)]
    arguments += ["--nonfounders"] * nonfounders
    peer("plink2", "--bfile", families, *arguments, "--make-bed", "--out", tmp_path / "peer")
    cohort = apply_filters(Cohort(BedFile(families)), Filters(**limits, nonfounders=nonfounders), Runtime())
    assert kept(cohort) == kept(Cohort(BedFile(tmp_path / "peer")))


@pytest.mark.parametrize("name", ["families", "1kg-eur-chr17-22/EUR_subset"])
def test_cleaned_fileset_is_plink2s(families, genotypes, tmp_path, name):
    shared = ["--bfile", families if name == "families" else genotypes / name, "--make-bed"]
    shared += ["--mind", 0.1, "--geno", 0.1, "--hwe", 0.001, "--maf", 0.01]
    shared += ["--king-cutoff", 0.07 if name == "families" else 0.02]
    assert "kinship above --king-cutoff" in genoscan("qc", *shared, "--out", tmp_path / "own").stderr
    peer("plink2", *shared, "--out", tmp_path / "peer")
    for suffix in ("fam", "bed"):
        assert (tmp_path / f"own.{suffix}").read_bytes() == (tmp_path / f"peer.{suffix}").read_bytes()
    own, theirs = (
        pl.read_csv(tmp_path / f"{who}.bim", separator="\t", has_header=False, infer_schema=False)
        for who in ("own", "peer")
    )
    assert own.equals(theirs)


def test_make_bed_keeps_genetic_positions(genotypes, tmp_path):
    prefix = genotypes / "arabidopsis-ril/ril"
    genoscan("qc", "--bfile", prefix, "--make-bed", "--out", tmp_path / "own")
    assert (tmp_path / "own.bim").read_text().split() == prefix.with_suffix(".bim").read_text().split()


@pytest.mark.parametrize("name", ["families", "hapgen-chr10-casecontrol"])
@pytest.mark.parametrize(
    ("words", "pruning"),
    [("50 5 0.2", Pruning(50, 5, 0.2)), ("7 7 0.1", Pruning(7, 7, 0.1)), ("100kb 0.5", Pruning(100_000, 1, 0.5, True))],
)
def test_pruning_matches_plink2(families, genotypes, tmp_path, name, words, pruning):
    prefix = families if name == "families" else next((genotypes / name).glob("*.bed")).with_suffix("")
    peer("plink2", "--bfile", prefix, "--indep-pairwise", *words.split(), "--out", tmp_path / "peer")
    cleaned = clean(Cohort(BedFile(prefix)), Checks(indep_pairwise=pruning))
    assert set(variant_names(cleaned.cohort, cleaned.independent)) == set(
        (tmp_path / "peer.prune.in").read_text().split()
    )


def test_components_of_hapmap_match_plink2(genotypes, tmp_path):
    shared = ["--bfile", genotypes / "hapmap3-thinned/hm3", "--pca", 10, "--out", tmp_path / "pca"]
    genoscan("qc", *shared)
    peer("plink2", *shared)
    own, theirs = read_result(tmp_path / "pca.pca.tsv"), read_result(tmp_path / "pca.eigenvec")
    correlations = [abs(np.corrcoef(own[name], theirs[name])[0, 1]) for name in own.columns[2:]]
    assert len(correlations) == 10
    assert min(correlations) > 0.999
    assert_allclose(
        read_result(tmp_path / "pca.eigenvalues.tsv")["EIGENVALUE"], np.loadtxt(tmp_path / "pca.eigenval"), 5e-3
    )


def test_published_asthma_figures(genotypes, tmp_path):
    genoscan("qc", "--bfile", genotypes / "asthma/asthma", "--out", tmp_path / "asthma")
    rows = read_result(tmp_path / "asthma.variants.tsv").rows_by_key("ID", named=True, unique=True)
    assert [rows["rs1422993"][name] for name in ("HOM_REF_CT", "HET_CT", "HOM_ALT_CT")] == [903, 570, 105]
    assert rows["rs1422993"]["HWE_P"] == pytest.approx(0.250093, abs=5e-7)
    assert rows["rs184448"]["HWE_P"] == pytest.approx(0.008446, abs=5e-7)


def test_dosage_frequencies_match_plink2(genotypes, tmp_path):
    path, shared = genotypes / "vcf-real-small/CFH.phase1.dosage.vcf.gz", ["--maf", 0.013, "--out", tmp_path / "f"]
    genoscan("qc", "--vcf", path, "--dosage", "DS", *shared)
    peer("plink2", "--vcf", path, "dosage=DS", *shared, "--make-pgen")
    peer("plink2", "--pfile", tmp_path / "f", *shared, "--freq")
    assert_close(
        read_result(tmp_path / "f.variants.tsv")["ALT_FREQ"], read_result(tmp_path / "f.afreq")["ALT_FREQS"], atol=2e-5
    )

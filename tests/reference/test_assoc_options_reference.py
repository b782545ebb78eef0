"""The options of `assoc` on real data, against PLINK and the published asthma figures."""

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.assoc import Method, associate, genotype_covariates
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.io.bed import BedFile
from tests import oracles
from tests.support import genoscan, peer, read_result

GLM = "--glm omit-ref allow-no-covars cols=+beta,+a1freq"
# Our options, PLINK's, and its name for the row.
OPTIONS = {
    "dominant": ("--model dominant", f"{GLM} dominant", "DOM"),
    "recessive": ("--model recessive", f"{GLM} recessive", "REC"),
    "genotypic": ("--model genotypic", f"{GLM} genotypic", "ADD"),
    "firth": ("--test firth", f"{GLM} firth", "ADD"),
    "condition": ("--condition rs184448", f"{GLM} --condition rs184448", "ADD"),
    "interaction": ("--interaction age", f"{GLM} interaction --parameters 1-4", "ADDxage"),
    "normalised": ("--pheno-quantile-normalize", f"{GLM} --pheno-quantile-normalize", "ADD"),
}


def assert_rows_agree(ours, theirs, tolerance, suffix=""):
    assert ours["OBS_CT"].to_list() == theirs["OBS_CT"].to_list()
    fitted = (theirs["ERRCODE"] == ".") & (theirs["SE"] < 10)
    assert fitted.mean() > 0.5
    for name in ("BETA", "SE"):
        found, expected = ours[name + suffix].filter(fitted), theirs[name].filter(fitted)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 10)
    return fitted


@pytest.mark.parametrize("option", OPTIONS)
def test_agrees_with_plink2(option, genotypes, tmp_path):
    own, plink, term = OPTIONS[option]
    table = pl.read_csv(genotypes / "asthma/pheno_covar.tsv", separator="\t", null_values="NA")
    table = table.with_columns(pl.col("casecontrol") + 1, age=(pl.col("age") - 43) / 7)
    table.write_csv(path := tmp_path / "table.tsv", separator="\t", null_value="NA")
    shared = ["--bfile", genotypes / "asthma/asthma", "--pheno", path, "--pheno-name", "bmi,casecontrol"]
    shared += ["--covar", path, "--covar-name", "age,smoke", "--out", tmp_path / "a"]
    genoscan("assoc", *shared, *own.split())
    peer("plink2", *shared, "--no-psam-pheno", *plink.split())
    for trait, tolerance in (("bmi", 2e-5), ("casecontrol", 3e-3)):
        ours = read_result(tmp_path / f"a.{trait}.assoc.tsv")
        theirs = read_result(next(tmp_path.glob(f"a.{trait}.glm.*")))
        if trait == "casecontrol" and option in ("dominant", "recessive"):
            # PLINK's SE comes from the step before its last. Where that shows, statsmodels must side with us.
            stale = (ours["SE"] / theirs.filter(TEST=term)["SE"] - 1).abs() > tolerance
            counts = oracles.read_bed(genotypes / "asthma/asthma")[stale.to_numpy()]
            status, covariates = table[trait].to_numpy() - 1.0, table["age", "smoke"].to_numpy().T
            for row, found in zip(counts, ours.filter(stale)["BETA", "SE"].rows(), strict=True):
                carrier = np.clip(row - (option == "recessive"), 0, 1)
                assert found == pytest.approx(
                    oracles.regression(carrier, status, covariates, binary=True)[:2], rel=1e-5
                )
            ours, theirs = ours.filter(~stale), theirs.filter(TEST=term).filter(~stale)
        fitted = assert_rows_agree(ours, theirs.filter(TEST=term), tolerance)
        if option == "genotypic":
            assert_rows_agree(ours, theirs.filter(TEST="DOMDEV"), tolerance, "_DOMDEV")
        row = theirs.filter(TEST="GENO_2DF" if option == "genotypic" else term).filter(fitted)
        # PLINK refers a joint logistic test to F, which is slightly wider than chi-square.
        slack = 3 * tolerance
        np.testing.assert_allclose(ours["P_NOMINAL"].filter(fitted).log(), row["P"].log(), rtol=slack, atol=slack)


@pytest.mark.parametrize("model", ["additive", "dominant"])
def test_dosages_agree_with_plink2(model, genotypes, tmp_path):
    vcf = genotypes / "vcf-real-small/CFH.phase1.dosage.vcf.gz"
    random, ids = np.random.default_rng(1), peer("bcftools", "query", "-l", vcf).split()
    table = {"#IID": ids, "q": random.normal(size=85), "b": random.integers(1, 3, 85), "c": random.normal(size=85)}
    pl.DataFrame(table).write_csv(path := tmp_path / "table.tsv", separator="\t")
    shared = ["--pheno", path, "--pheno-name", "q,b", "--covar", path, "--covar-name", "c", "--out", tmp_path / "a"]
    genoscan("assoc", "--vcf", vcf, "--dosage", "DS", *shared, "--model", model)
    peer("plink2", "--vcf", vcf, "dosage=DS", *shared, *GLM.split(), "hide-covar", *[model][: model != "additive"])
    for trait, names in (("q", ("A1_FREQ", "BETA", "SE")), ("b", ("A1_FREQ", "BETA"))):
        ours, theirs = (
            read_result(tmp_path / f"a.{trait}.assoc.tsv"),
            read_result(next(tmp_path.glob(f"a.{trait}.glm*"))),
        )
        assert ours["OBS_CT"].equals(theirs["OBS_CT"])
        # PLINK keeps dosages to 1 / 16,384, which shows where only traces of an allele are left.
        common = theirs["A1_FREQ"].is_between(0.05, 0.8) & (theirs["SE"] < 2).fill_null(False)
        assert common.sum() > 30
        np.testing.assert_allclose(ours.filter(common)[names], theirs.filter(common)[names], rtol=1e-3, atol=2e-4)


def asthma_row(genotypes, covariates=(), **method):
    cohort = Cohort(BedFile(genotypes / "asthma/asthma"))
    table = pl.read_csv(genotypes / "asthma/pheno_covar.tsv", separator="\t", null_values="NA")
    countries, country = np.unique(table["country"].to_list(), return_inverse=True)
    known = {
        "country": Covariate("country", country, tuple(countries)),
        "smoke": Covariate("smoke", table["smoke"].to_numpy()),
        "rs184448": Covariate("rs184448", genotype_covariates(cohort, ["rs184448"])[0].values, ("0", "1", "2")),
    }
    traits = [Trait("y", table["casecontrol"].to_numpy(), True)]
    blocks = associate(cohort, traits, covariates=[known[name] for name in covariates], method=Method(**method))
    return pl.concat(block["y"] for block in blocks).filter(ID="rs1422993").row(0, named=True)


@pytest.mark.parametrize(
    ("options", "odds_ratio", "p", "digits"),
    [
        ({}, 1.22, 0.040151, 6),
        ({"model": "dominant"}, 1.39, 0.007826, 6),
        ({"covariates": ["country", "smoke"]}, 1.19, 0.11191, 5),
        ({"covariates": ["rs184448"], "model": "dominant", "interaction": "rs184448"}, None, 0.24499, 5),
    ],
)
def test_published_asthma_figures(genotypes, options, odds_ratio, p, digits):
    row = asthma_row(genotypes, test="lrt", **options)
    assert round(row["P"], digits) == p
    assert odds_ratio is None or round(row["OR"], 2) == odds_ratio


def test_max_t_and_clumps_are_near_plink_1_9s(genotypes, tmp_path):
    fileset, out = genotypes / "hapgen-chr10-casecontrol/chr10", tmp_path / "a"
    genoscan(
        "assoc", "--bfile", fileset, "--test", "score", "--clump", "--clump-p1", 0.001, "--perm", 1000, "--out", out
    )
    ours, clumps = read_result(f"{out}.PHENO1.assoc.tsv"), read_result(f"{out}.PHENO1.clumps.tsv")
    ours.select(SNP="ID", P="P").write_csv(tmp_path / "p.tsv", separator="\t", null_value="NA")
    shared = ["--bfile", fileset, "--allow-no-sex", "--threads", 1, "--clump-p1", 0.001, "--out", out]
    peer("plink1.9", *shared, "--clump", tmp_path / "p.tsv", "--model", "trend-only", "mperm=1000", "--seed", 1)
    # PLINK's r2 is that of estimated haplotypes, so a few variants near the threshold change sides.
    leads = {line.split()[2] for line in (tmp_path / "a.clumped").read_text().splitlines()[1:] if line}
    assert len(leads & set(clumps["ID"])) > 0.9 * max(len(leads), clumps.height) > 20
    theirs = np.genfromtxt(next(tmp_path.glob("a.model*.mperm")), skip_header=1, usecols=(2, 3))
    assert np.nanmax(np.abs(ours["P_MAXT"].to_numpy() - theirs[:, 1])) < 0.08
    assert np.nanmean(np.abs(ours["P_PERM"].to_numpy() - theirs[:, 0])) < 0.03

"""`assoc` on real data, against PLINK 2 and statsmodels."""

import numpy as np
import polars as pl
import pytest

from tests import oracles
from tests.support import genoscan, peer, read_result

# Fileset, table, trait (None for the .fam's) and covariates.
STUDIES = {
    "asthma": ("asthma/asthma", None, None, ""),
    "asthma adjusted": ("asthma/asthma", "asthma/pheno_covar.tsv", None, "gender,age,bmi,smoke"),
    "asthma separated": ("asthma/asthma", "asthma/pheno_covar.tsv", None, "country,smoke"),
    "asthma bmi": ("asthma/asthma", "asthma/pheno_covar.tsv", "bmi", "country,age"),
    "arthritis": ("rheumatoid-arthritis/ra", None, None, ""),
    "hapgen": ("hapgen-chr10-casecontrol/chr10", "hapgen-chr10-casecontrol/covar.tsv", None, "is_asian"),
    "t1d": ("t1d-screen-null-chrx/screen", None, None, ""),
    "1kg": (
        "1kg-eur-chr17-22/EUR_subset",
        "1kg-eur-chr17-22/EUR_subset.pheno2.covars",
        "PHENO",
        "QCOV1,QCOV2,CAT_COV",
    ),
}


@pytest.fixture(scope="module", params=STUDIES)
def analysed(request, genotypes, tmp_path_factory):
    fileset, table, trait, covariates = STUDIES[request.param]
    out = tmp_path_factory.mktemp("assoc") / "run"
    arguments = ["--bfile", genotypes / fileset, "--out", out]
    arguments += ["--pheno", genotypes / table, "--pheno-name", trait] if trait else []
    arguments += ["--covar", genotypes / table, "--covar-name", covariates] if covariates else []
    genoscan("assoc", *arguments)
    return request.param, arguments, out, read_result(f"{out}.{trait or 'PHENO1'}.assoc.tsv")


def test_agrees_with_plink2(analysed, genotypes, tmp_path):
    name, arguments, out, ours = analysed
    _, table, trait, _ = STUDIES[name]
    if name == "1kg":
        # PLINK 2 refuses NA in a column of categories.
        original = arguments[arguments.index("--covar") + 1]
        cleaned = tmp_path / "table.tsv"
        frame = pl.read_csv(original, separator=" ", infer_schema=False)
        frame.with_columns(pl.col("CAT_COV").replace({"NA": "NONE", "-9": "NONE"})).write_csv(cleaned, separator="\t")
        arguments = [cleaned if argument == original else argument for argument in arguments]
    glm = ["--glm", "omit-ref", "hide-covar", "allow-no-covars", "cols=+beta,+a1freq"]
    peer("plink2", *arguments, *glm, *(["--no-psam-pheno"] if table and trait else []))
    theirs = read_result(next(out.parent.glob("run.*.glm.*")))
    assert ours["ID"].equals(theirs["ID"])
    assert (ours["OBS_CT"] == theirs["OBS_CT"]).all()
    assert (ours["A1"] == theirs["A1"]).all()
    fitted = theirs["ERRCODE"] == "."
    assert fitted.mean() > 0.8
    assert ours.filter(theirs["ERRCODE"].str.starts_with("CONST"))["BETA"].is_null().all()
    if "FIRTH?" in theirs.columns:
        # PLINK sees separation only where all ALT alleles lie in one group; otherwise it stops at a huge estimate.
        unseen = (theirs["FIRTH?"] == "N") & (ours["NOTE"] == "FIRTH").fill_null(False)
        assert (theirs.filter(unseen & fitted)["SE"] > 10).all()
        fitted &= ~unseen
    ours, theirs = ours.with_row_index().filter(fitted), theirs.filter(fitted)
    # PLINK fits logistic models in single precision, with a loose stopping rule.
    tolerance = 1e-5 if trait else 2e-3
    np.testing.assert_allclose(ours["A1_FREQ"], theirs["A1_FREQ"], rtol=1e-5)
    np.testing.assert_allclose(ours["BETA"], theirs["BETA"], rtol=tolerance, atol=tolerance / 10)
    # Its SE comes from the step before its last, which is sometimes far off. There statsmodels must side with us.
    stale = (ours["SE"] / theirs["SE"] - 1).abs() > tolerance
    assert stale.mean() < (1e-9 if trait else 0.06)
    assert_oracles_agree(ours.filter(stale), name, genotypes)
    ours, theirs = ours.filter(~stale), theirs.filter(~stale)
    np.testing.assert_allclose(ours["SE"], theirs["SE"], rtol=tolerance)
    np.testing.assert_allclose(
        ours["STAT"], theirs["T_STAT" if trait else "Z_STAT"], rtol=tolerance, atol=tolerance / 10
    )
    np.testing.assert_allclose(ours["P_NOMINAL"].log(), theirs["P"].log(), rtol=2 * tolerance, atol=tolerance)


def test_agrees_with_statsmodels(analysed, genotypes):
    name, _, _, ours = analysed
    fitted = ours.with_row_index().drop_nulls("BETA")
    chosen = pl.concat([fitted.sample(min(100, fitted.height), seed=0), fitted.sort("P").head(20), fitted.tail(20)])
    assert_oracles_agree(chosen, name, genotypes)


def assert_oracles_agree(chosen, name, genotypes):
    fileset, table, trait, covariates = STUDIES[name]
    counts = oracles.read_bed(genotypes / fileset)
    fam = np.loadtxt(genotypes / f"{fileset}.fam", dtype=str)
    frame = pl.DataFrame({"IID": fam[:, 1]})
    if table:
        separator = "\t" if table.endswith(".tsv") else " "
        read = pl.read_csv(genotypes / table, separator=separator, null_values=["NA", "-9"])
        frame = frame.join(read, on="IID", how="left", maintain_order="left")
    values = frame[trait].to_numpy() if trait else fam[:, 5].astype(float) - 1
    columns = []
    for column in frame.select(covariates.split(",") if covariates else []):
        levels = column.drop_nulls().unique().sort()[1:] if column.dtype == pl.String else []
        columns += [(column == level).cast(pl.Float64).to_numpy() for level in levels] or [column.to_numpy()]
    for row in chosen.iter_rows(named=True):
        adjusted = [*columns, fam[:, 4].astype(float)] if row["CHROM"] == "X" else columns
        if row["NOTE"] == "FIRTH":
            expected = oracles.firth(counts[row["index"]], values, adjusted)[:2]
        else:
            expected = oracles.regression(counts[row["index"]], values, adjusted, binary=not trait)[: 3 if trait else 4]
        found = [row[column] for column in ("BETA", "SE", "P_NOMINAL", "P")][: len(expected)]
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-8), row["ID"]


def test_published_asthma_odds_ratio(genotypes, tmp_path):
    genoscan("assoc", "--bfile", genotypes / "asthma/asthma", "--out", tmp_path / "a")
    row = read_result(tmp_path / "a.PHENO1.assoc.tsv").filter(ID="rs1422993").row(0, named=True)
    assert [round(row[name], 2) for name in ("OR", "L95", "U95")] == [1.22, 1.01, 1.47]
    assert (row["P"], row["P_NOMINAL"]) == pytest.approx((0.040151, 0.03866), rel=1e-4)

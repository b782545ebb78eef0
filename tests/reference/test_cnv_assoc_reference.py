"""Against CNVassoc's results on the data of González et al. (2009)."""

import numpy as np
import polars as pl
import pytest

from tests.support import genoscan, read_result


@pytest.fixture(scope="module")
def mlpa(reference_data):
    return reference_data / "arrays/mlpa-gonzalez2009"


@pytest.mark.parametrize("covariate", ["", "+cov"])
def test_published_posteriors_give_the_published_results(mlpa, tmp_path, covariate):
    inputs = ("--posteriors", mlpa / "expected_posteriors.tsv", "--pheno", mlpa / "mlpa.tsv")
    adjusted = ("--covar-name", "cov") if covariate else ()
    genoscan("cnv", "assoc", *inputs, "--pheno-name", "casco,quanti", *adjusted, "--out", tmp_path / "a")
    expected = read_result(mlpa / "expected_association.tsv").filter(
        pl.col("formula").str.ends_with(f"CNV{covariate}"),
        pl.col("term").str.contains("CNV|trend"),
        pl.col("method") != "pcr_truth",
    )
    assert expected.height == (12 if covariate else 18)
    for row in expected.iter_rows(named=True):
        stem = tmp_path / f"a.{row['formula'].partition('~')[0]}"
        test = "latent" if row["method"] == "latent_class" else "most-probable"
        keys = {"REGION": row["gene"], "TEST": f"{test}-{'class' if row['model'] == 'mul' else 'trend'}"}
        found = read_result(f"{stem}.cnv-assoc.tsv").filter(**keys).select("DEVIANCE", "STAT", "DF", "P").row(0)
        assert found == pytest.approx([row[name] for name in ("deviance", "lrt_chisq", "lrt_df", "lrt_p")], rel=1e-5)
        effect = read_result(f"{stem}.cnv-effects.tsv").filter(**keys, TERM=row["term"].replace("CNV", "CN"))
        found = effect.select(*(("OR", "OR_L95", "OR_U95") if row["scale"] == "OR" else ("BETA", "L95", "U95")), "SE")
        assert found.row(0) == pytest.approx([row[name] for name in ("estimate", "lower95", "upper95", "se")], rel=2e-5)


def test_raw_signals_are_classified_as_by_pcr(mlpa, tmp_path):
    signals = ("--table", mlpa / "mlpa.tsv", "--region-name", "Gene1,Gene2", "--zero-threshold", "0.06,0.01")
    genoscan("cnv", "assoc", *signals, "--pheno-name", "casco", "--out", tmp_path / "a")
    assert read_result(tmp_path / "a.cnv-mixtures.tsv")["CN"].to_list() == [0, 1, 2] * 2
    classes, table = read_result(tmp_path / "a.cnv-classes.tsv"), read_result(mlpa / "mlpa.tsv")
    for gene, least in (("Gene1", 651), ("Gene2", 565)):
        truth = table[f"PCR.{gene}"].replace_strict({"del": 0, "ht": 1, "wt": 2})
        right = (classes.filter(REGION=gene)["CN"] == truth).sum()
        print(f"{gene}: {right} of 651")
        assert right >= least


def test_acgh_regions(reference_data, tmp_path):
    neve = reference_data / "arrays/neve-acgh"
    inputs = ("--posteriors", neve / "region_posteriors.tsv.gz", "--pheno", neve / "pheno.tsv")
    genoscan("cnv", "assoc", *inputs, "--out", tmp_path / "a")
    found = read_result(tmp_path / "a.er_positive.cnv-assoc.tsv").filter(TEST="latent-class")
    expected = read_result(neve / "expected_regions.tsv")
    fitted = expected["lrt_p"].is_not_null()
    np.testing.assert_allclose(found["STAT"], expected["direct_max_chisq"], atol=2e-5)
    np.testing.assert_allclose(found["P_NOMINAL"].filter(fitted), expected["lrt_p"].filter(fitted), rtol=1e-4)
    assert found["NOTE"].is_not_null().to_list() == (expected["on_boundary"] == 1).to_list()
    assert (found["P_NOMINAL_ADJ"] < 0.05).sum() == 41
    assert found.sort("P")["REGION"][0] == 274
    print(f"{(found['P_ADJ'] < 0.05).sum()} regions have P_ADJ < 0.05")

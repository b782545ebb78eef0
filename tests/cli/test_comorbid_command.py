"""`genoscan comorbid` and `genoscan simulate comorbid`."""

import polars as pl
from scipy import stats

from tests.cluster_support import results
from tests.support import COHORT, TESTDATA, error_of, genoscan, read_result

EXAMPLE = ["comorbid", "--bfile", TESTDATA / "comorbid", "--pheno", TESTDATA / "comorbid.pheno.tsv"]


def planted(path):
    return set(read_result(path).select("ID", "ROLE").rows())


def test_the_example_finds_its_loci_and_shards_agree(tmp_path):
    arguments = [*EXAMPLE, "--covar", TESTDATA / "comorbid.covar.tsv", "--perm", 39]
    genoscan(*arguments, "--out", tmp_path / "one")
    assert planted(TESTDATA / "comorbid.truth.tsv") <= planted(tmp_path / "one.comorbid.tsv")
    test, scores = (read_result(tmp_path / f"one.comorbid-{name}.tsv") for name in ("test", "scores"))
    assert test.row(0)[:2] == ("MMW", 0.025)
    assert test["U"][0] == stats.mannwhitneyu(*(scores.filter(CASE=side)["SCORE"] for side in (1, 0))).statistic
    for number in (1, 2):
        genoscan(*arguments, "--parallel", number, 2, "--out", tmp_path / "two")
    genoscan("merge", tmp_path / "two")
    assert results(tmp_path / "two") == results(tmp_path / "one")


def test_case_series_on_existing_genotypes(tmp_path):
    genoscan("simulate", "comorbid", "--bfile", COHORT, "--case-series", "--effect", 1.5, "--out", tmp_path / "s")
    diseases = read_result(tmp_path / "s.pheno.tsv")
    assert set(diseases.select("D1", "D2").rows()) == {(1, 1), (2, None), (None, 2)}
    diseases.with_columns(site=pl.int_range(pl.len()) % 3).write_csv(table := tmp_path / "t.csv")
    traits = ["--pheno", table, "--pheno-name", "D1,D2", "--exposure", table, "--exposure-name", "site"]
    genoscan("comorbid", "--bfile", COHORT, *traits, "--perm", 0, "--out", tmp_path / "o")
    assert planted(tmp_path / "s.truth.tsv") <= planted(tmp_path / "o.comorbid.tsv")
    assert read_result(tmp_path / "o.comorbid-test.tsv")["NOTE"].to_list() == ["NO_PERMUTATIONS", "NOT_APPLICABLE"]


def test_a_quantitative_trait_is_refused(tmp_path):
    message = error_of("comorbid", "--bfile", COHORT, "--pheno", f"{COHORT}.pheno.tsv", "--out", tmp_path / "o")
    assert "QT is not a binary trait" in message and not list(tmp_path.glob("*.tsv"))

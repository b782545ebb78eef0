"""Stage two against limma: stored results on real data, and Debian's build on simulated data."""

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.deg import Moderation, Question, differential_expression
from genoscan.data.traits import Covariate
from tests.expression_support import as_matrix, labelled, random_expression, save_matrix, save_sheet
from tests.support import genoscan, peer, read_result

COLUMNS = {"LOGFC": "logFC", "AVE_EXPR": "AveExpr", "T": "t", "P": "P.Value", "P_ADJ": "adj.P.Val", "B": "B"}
BCRABL = "mol_biol BCR/ABL NEG --where lineage B"


def assert_equal_to_limma(ours, theirs, columns=COLUMNS):
    for own, other in columns.items():
        floor = 0 if own.startswith("P") else 1e-6
        np.testing.assert_allclose(ours[own].to_numpy(), theirs[other].to_numpy(), rtol=1e-6, atol=floor, err_msg=own)


@pytest.mark.parametrize(
    ("folder", "matrix", "contrast", "expected"),
    [
        ("latin-square-u95a", "expected-rma.tsv.gz", "group B A", ""),
        ("latin-square-u133a-summaries", "rma.tsv.gz", "group Expt7 Expt6", ""),
        ("gse9750-cervical", "GSE9750_series_matrix.txt.gz", "group tumour normal", ""),
        ("all-leukemia", "expression.tsv.gz", "lineage T B", "-T-vs-B"),
        ("all-leukemia", "expression.tsv.gz", BCRABL, "-BCRABL-vs-NEG"),
        ("all-leukemia", "expression.tsv.gz", f"{BCRABL} --covar-name sex,age", "-BCRABL-vs-NEG-sex-age"),
    ],
)
def test_real_data(reference_data, tmp_path, folder, matrix, contrast, expected):
    folder = reference_data / "expression" / folder
    inputs = ("--expr", folder / matrix, "--samples", folder / "samples.tsv")
    genoscan("deg", *inputs, "--contrast", *contrast.split(), "--out", tmp_path / "run")
    ours, theirs = read_result(tmp_path / "run.deg.tsv"), read_result(folder / f"expected-limma{expected}.tsv.gz")
    assert ours.columns[:7] == ["ID", *COLUMNS]
    assert ours["ID"].to_list() == theirs["probeset"].to_list()
    assert_equal_to_limma(ours, theirs)


LIMMA = """
suppressMessages(library(limma))
setwd(commandArgs(TRUE))
design <- model.matrix(~ group + age, read.delim("sheet.tsv"))
for (name in c("whole", "gaps", "alike", "alike_gaps", "few")) {
  values <- as.matrix(read.delim(paste0(name, ".tsv"), row.names = 1))
  for (trend in 0:1) for (robust in 0:1) {
    fit <- eBayes(lmFit(values, design), trend = trend == 1, robust = robust == 1)
    joint <- topTable(fit, 2:3, n = Inf, sort.by = "none")
    table <- cbind(topTable(fit, 2, n = Inf, sort.by = "none", confint = TRUE), F = joint$F, F_P = joint$P.Value)
    write.table(table, paste(name, trend, robust, sep = "."), sep = "\\t", quote = FALSE, row.names = FALSE)
  }
}
"""
GROUPS, AGES = "ABC" * 4, [31.0, 45, 52, 28, 60, 39, 47, 55, 33, 41, 58, 36]


@pytest.fixture(scope="module")
def limma(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("limma"), np.random.default_rng(3)
    whole = random_expression(random, 1500, 12)
    whole[:15] += random.normal(0, 3, (15, 12))
    # Residuals of nearly one length give an infinite prior, among which the robust fit finds outliers.
    alike = random.normal(size=(1500, 12))
    alike = random.uniform(4, 12, (1500, 1)) + alike / alike.std(axis=1, keepdims=True) ** 0.5
    alike[:4] += random.normal(0, 4, (4, 12))
    gaps = np.where((random.random((1500, 12)) < 0.25) & (np.arange(12) > 3), np.nan, 0)
    gaps[20, 4:] = np.nan
    studies = {"whole": whole, "gaps": whole + gaps, "alike": alike, "alike_gaps": alike + gaps, "few": whole[5:30]}
    for name, values in studies.items():
        save_matrix(folder / f"{name}.tsv", values)
    save_sheet(folder / "sheet.tsv", group=GROUPS, age=AGES)
    (folder / "limma.R").write_text(LIMMA)
    peer("Rscript", folder / "limma.R", folder)
    return folder, studies


@pytest.mark.parametrize("robust", [0, 1])
@pytest.mark.parametrize("trend", [0, 1])
@pytest.mark.parametrize("name", ["whole", "gaps", "alike", "alike_gaps", "few"])
def test_trend_robust_and_missing_values(limma, name, trend, robust):
    folder, studies = limma
    theirs = read_result(folder / f"{name}.{trend}.{robust}").cast(pl.Float64)
    matrix, group = as_matrix(studies[name]), labelled("group", GROUPS)
    model = {"covariates": [Covariate("age", AGES)], "moderation": Moderation(trend=trend, robust=robust)}
    contrast = Question(variable=group, weights={"B": 1, "A": -1}, all_levels=True)
    ours = differential_expression(matrix, contrast, **model)
    assert_equal_to_limma(ours, theirs, COLUMNS | {"L95": "CI.L", "U95": "CI.R"})
    # With missing values limma's F uses the correlation of the complete design, and is not exact.
    if "gaps" not in name:
        joint = differential_expression(matrix, Question(variable=group), **model)
        assert_equal_to_limma(joint, theirs, {"F": "F", "P": "F_P"})

import os

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.rarevar import associate_sets
from genoscan.data.traits import Covariate, Trait
from tests.real_sets import is_african, pharmacogenes
from tests.support import TESTDATA, genoscan, peer, read_result

SKAT_RSCRIPT = os.environ.get("GENOSCAN_SKAT_RSCRIPT", str(TESTDATA.parent / "build/skat/bin/Rscript"))
SKAT_SCRIPT = """
suppressMessages(library(SKAT))
folder <- commandArgs(TRUE)[1]
people <- read.csv(file.path(folder, "people.csv"))
nulls <- list(SKAT_Null_Model(qt ~ a + b, data = people, out_type = "C"),
              SKAT_Null_Model(cc ~ a + b, data = people, out_type = "D"))
for (null in nulls) for (name in commandArgs(TRUE)[-1]) {
  z <- matrix(readBin(file.path(folder, name), "double", 1e8), nrow(people))
  z <- z[, pmin(colMeans(z), 2 - colMeans(z)) <= 0.02, drop = FALSE]
  for (method in c("Burden", "SKAT", "SKATO")) cat(suppressWarnings(SKAT(z, null, method = method))$p.value, "")
}
"""
PUBLISHED = {
    (): "0.77747880 0.06245208 0.38416582 0.46179268 0.18548863 0.93255760 0.18897220 0.73081683 0.67366458 0.40310682",
    ("X1", "X2"): (
        "0.77771227 0.06157071 0.39818504 0.46548442 0.18981516 0.94073952 0.18779019 0.74559501 0.66573796 0.40204308"
    ),
}


def p_values(tmp_path, prefix, trait, *options):
    genoscan(
        "rarevar", "--bfile", prefix, "--sets", f"{prefix}.SetID", "--max-maf", 0.5, *options, "--out", tmp_path / "o"
    )
    return read_result(tmp_path / f"o.{trait}.rarevar.tsv")["P"].to_list()


def test_the_published_example(genotypes, tmp_path):
    prefix = genotypes / "skat-examples" / "skat_example"
    options = ["--pheno", f"{prefix}.pheno.tsv", "--pheno-name", "y_b,y_c", "--covar-name", "X1,X2"]
    burden, skat, skato = p_values(tmp_path, prefix, "y_b", *options)
    assert (burden, skat) == pytest.approx((0.06095529, 0.1401991), rel=1e-4)
    assert skato == pytest.approx(0.1008976, rel=0.01)
    assert read_result(tmp_path / "o.y_c.rarevar.tsv")["P"][1] == pytest.approx(0.002877041, rel=1e-4)
    flat = p_values(tmp_path, prefix, "y_b", *options, "--test", "skat", "--beta-weights", "0.5,0.5")
    assert flat == pytest.approx([0.4931639], rel=1e-4)


@pytest.mark.parametrize("covariates", PUBLISHED)
def test_the_published_genes(genotypes, tmp_path, covariates):
    prefix = genotypes / "skat-examples" / "Example1"
    options = ["--covar", f"{prefix}.Cov"] if covariates else []
    assert p_values(tmp_path, prefix, "PHENO1", "--test", "skat", *options) == pytest.approx(
        [float(p) for p in PUBLISHED[covariates].split()], rel=1e-4
    )


def compare_with_r_skat(genotypes, tmp_path, genes):
    """The smallest so many genes, with a quantitative and a binary trait."""
    cohort, sets = pharmacogenes(genotypes)
    sets = sorted(sets, key=lambda one: len(one.variants))[:genes]
    random, african = np.random.default_rng(1), is_african(genotypes, cohort)
    other, noise = random.normal(size=(2, len(african)))
    for one in sets:
        cohort.read_dosages(one.variants).astype(np.float64).tofile(tmp_path / one.name)
    planted = cohort.read_dosages(sets[5].variants)
    quantity = 0.3 * (african + other) + noise + 0.25 * (planted[planted.mean(axis=1) < 0.02][::2].sum(axis=0) > 0)
    people = pl.DataFrame({"qt": quantity, "cc": (quantity > 0.3) * 1.0, "a": african, "b": other})
    people.write_csv(tmp_path / "people.csv")
    (tmp_path / "skat.R").write_text(SKAT_SCRIPT)
    printed = peer(SKAT_RSCRIPT, tmp_path / "skat.R", tmp_path, *(one.name for one in sets))
    covariates = [Covariate("a", african), Covariate("b", other)]
    traits = Trait("qt", quantity), Trait("cc", people["cc"].to_numpy(), True)
    found = pl.concat(
        part.tests for trait in traits for part in associate_sets(cohort, trait, sets, covariates=covariates)
    )
    found, expected = found["P"].to_numpy().reshape(-1, 3), np.array(printed.split(), float).reshape(-1, 3)
    # Davies's method in R is accurate to about 1e-6.
    assert found[:, :2] == pytest.approx(expected[:, :2], rel=1e-4, abs=2e-6)
    # R's quadrature returns exactly 1 when its integrand is zero at every node, as it is for the largest p-values.
    missed = expected[:, 2] == 1
    assert found[~missed, 2] == pytest.approx(expected[~missed, 2], rel=0.01)
    assert (found[missed, 2] > 0.9).all()


def test_real_genes_match_r_skat(genotypes, tmp_path):
    compare_with_r_skat(genotypes, tmp_path, 8)

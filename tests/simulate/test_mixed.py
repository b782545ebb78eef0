import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from genoscan.data.genotypes import unpack
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from genoscan.simulate.mixed import MixedDesign, SimulatedMixed


def genotypes_of(cohort, threads=1):
    variants, words = zip(*cohort.blocks(Runtime(threads=threads)), strict=True)
    return pl.concat(variants), unpack(np.vstack(words))[:, : len(cohort.samples)]


def test_logistic_regression_recovers_all_three_effects():
    cohort = SimulatedMixed(MixedDesign(samples=8000, variants=150, genes=3, seed=4))
    variants, counts = genotypes_of(cohort)
    by_id = dict(zip(variants["ID"], counts, strict=True))
    (main, _), (first, second) = cohort.truth.filter(pl.col("GENE").is_null())["ID1", "ID2"].rows()
    first, second = (by_id[name] - np.nanmean(by_id[name]) for name in (first, second))
    burden = sum(by_id[name] for name in cohort.truth.drop_nulls("GENE")["ID1"])
    terms = np.column_stack([by_id[main], first * second, burden, cohort.covariates["COV1", "COV2"].to_numpy()])
    fit = sm.Logit(cohort.phenotypes["CC"].to_numpy() - 1, sm.add_constant(terms), missing="drop").fit(disp=False)
    assert (np.abs(fit.params[1:4] - [1.0, 1.5, 2.0]) < 3.5 * fit.bse[1:4]).all()
    assert (fit.bse[1:4] < 0.2).all()


def test_genes_hold_the_rare_variants_on_a_chromosome_of_their_own():
    cohort = SimulatedMixed(MixedDesign(samples=500, variants=600, x_variants=100, genes=4, seed=1))
    variants, counts = genotypes_of(cohort)
    assert variants["CHROM"].rle().struct.field("value").to_list() == [*"123456", "X"]
    assert variants["ID"].is_unique().all()
    assert cohort.genes["CHROM"].to_list() == ["1"] * 4
    assert np.array_equal(np.nanmean(counts, axis=1) / 2 < 0.015, variants["CHROM"] == "1")
    np.testing.assert_array_equal(counts, genotypes_of(cohort, threads=2)[1])


def test_too_few_variants_are_refused_by_this_verbs_options():
    with pytest.raises(InputError, match="Raise --variants, or lower --x-variants"):
        SimulatedMixed(MixedDesign(samples=50, variants=200, x_variants=100, genes=2, seed=1))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from genoscan.analyses.deg import Question, differential_expression
from genoscan.analyses.deg.design import build_design
from genoscan.analyses.deg.linear_fits import fit_genes
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.expression_support import as_matrix, b_minus_a, labelled, random_expression

RESULTS = ["LOGFC", "AVE_EXPR", "T", "P", "P_ADJ", "B"]


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.1, 0.6]))
def test_fits_equal_least_squares_on_each_genes_own_samples(seed, missing):
    random = np.random.default_rng(seed)
    values, errors, dose = random_expression(random, 8, 12, missing=missing), random.random((8, 12)), random.random(12)
    group, block = labelled("group", "ABC" * 4), labelled("block", "pppqqqrrrsss")
    question = Question(variable=group, weights={"A": 1, "B": -0.25, "C": -0.75})
    matrix = as_matrix(values, errors)
    design = build_design(matrix.samples, question, [Covariate("dose", dose), block], np.ones(12, bool))
    fits = fit_genes(matrix, design, Runtime(threads=1))
    full = np.column_stack([np.eye(3)[group.values.astype(int)], np.eye(4)[block.values.astype(int)], dose])
    contrast = np.r_[1, -0.25, -0.75, np.zeros(5)]
    for gene, seen in enumerate(~np.isnan(values)):
        x, y = full[seen], values[gene, seen]
        inverse, freedom = np.linalg.pinv(x, 1e-10), len(y) - (np.linalg.matrix_rank(x) if len(y) else 0)
        weights = contrast @ inverse
        assert fits.freedom[gene] == freedom
        if freedom:
            assert fits.variance[gene] == pytest.approx(np.sum((y - x @ inverse @ y) ** 2) / freedom, rel=1e-5)
        if not np.allclose(weights @ x, contrast):
            assert np.isnan(fits.effects[gene, 0])
            continue
        found = fits.effects[gene, 0], fits.unscaled[gene, 0, 0], fits.effect_error[gene]
        np.testing.assert_allclose(found, (weights @ y, weights @ weights, weights**2 @ errors[gene, seen]), rtol=1e-5)


def test_results_do_not_depend_on_order_units_or_threads():
    random = np.random.default_rng(2)
    values, age, groups = random_expression(random, 4000, 40, missing=0.01), random.random(40), np.array([*"AB" * 20])
    plain = b_minus_a(values, groups, covariates=[Covariate("age", age)], runtime=Runtime(threads=1))
    assert plain.equals(b_minus_a(values, groups, covariates=[Covariate("age", age)], runtime=Runtime(threads=3)))
    order = random.permutation(40)
    other = b_minus_a(values[::-1, order], groups[order], covariates=[Covariate("age", 1e9 * age[order] + 1e10)])
    np.testing.assert_allclose(other[RESULTS].to_numpy()[::-1], plain[RESULTS].to_numpy(), rtol=1e-7)


def test_an_f_test_of_two_groups_and_a_slope_on_their_codes_are_the_t_test():
    values, group = random_expression(np.random.default_rng(3), 300, 8, missing=0.1), labelled("group", "AB" * 4)
    contrast = b_minus_a(values, "AB" * 4)
    joint = differential_expression(as_matrix(values), Question(variable=group))
    slope = differential_expression(as_matrix(values), Question(variable=Covariate("dose", 2 * group.values)))
    np.testing.assert_allclose(joint["F"], contrast["T"] ** 2)
    np.testing.assert_allclose(joint["LOGFC", "LOGFC_B", "P"], np.c_[abs(contrast["LOGFC"]), contrast["LOGFC", "P"]])
    np.testing.assert_allclose(slope["LOGFC", "P"], contrast["LOGFC", "P"].to_numpy() / [2, 1])


def test_rho_gives_the_papers_statistic():
    random = np.random.default_rng(4)
    values, errors = random_expression(random, 200, 6), random.random((200, 6))
    plain, paper = b_minus_a(values, "AB" * 3), b_minus_a(values, "AB" * 3, variances=errors, rho=0.1)
    variance = plain["SE"].to_numpy() ** 2 + 0.1 * errors.sum(axis=1) / 9
    t, freedom = (
        plain["LOGFC"].to_numpy() / np.sqrt(variance),
        (plain["DF"] * variance**2 / plain["SE"] ** 4).to_numpy(),
    )
    expected = np.c_[t, 2 * special.stdtr(freedom, -abs(t)), 2 * special.ndtr(-abs(t))]
    np.testing.assert_allclose(paper["T", "P", "P_NOMINAL"], expected)


@pytest.mark.parametrize("robust", [False, True])
def test_two_stage_p_values_are_uniform_among_precise_and_noisy_genes(robust):
    random = np.random.default_rng(5)
    errors = np.repeat(np.exp(random.normal(-3, 1.5, (20_000, 1))), 6, axis=1)
    values = 8 + np.sqrt(errors + 0.1 / random.chisquare(5, (20_000, 1))) * random.normal(size=errors.shape)
    p = b_minus_a(values, "AB" * 3, variances=errors, robust=robust)["P"].to_numpy()
    for part in np.split(p[np.argsort(errors[:, 0])], 4):
        assert (part < 0.05).mean() == pytest.approx(0.05, abs=0.012)


def test_genes_that_cannot_be_tested_say_why_and_are_not_counted():
    values = random_expression(np.random.default_rng(6), 50, 6)
    values[0], values[1, ::2], values[2], values[3, 2:] = np.nan, np.nan, 7.1, np.nan
    for options in ({}, {"trend": True, "robust": True}, {"variances": values * 0 + 0.1}):
        table = b_minus_a(values, "AB" * 3, **options)
        assert table["NOTE"][:4].to_list() == ["NO_VALUES", "NOT_ESTIMABLE", None, None]
        assert table["P_ADJ"].count() == table["B"].count() == 48
        assert table["P"][2] == pytest.approx(1)


def test_a_confounded_contrast_is_refused_but_one_within_nested_blocks_is_not():
    values = random_expression(np.random.default_rng(7), 50, 8)
    others = [Covariate("age", np.arange(8.0) ** 2), labelled("batch", "xyxzxyxz")]
    with pytest.raises(InputError, match="contrast of group is confounded with batch:"):
        b_minus_a(values, "AB" * 4, covariates=others)
    arms, patients = labelled("arm", "ababcdcd"), [labelled("patient", "11223344")]
    question = Question(variable=arms, weights={"a": 1, "b": -1, "c": -1, "d": 1})
    table = differential_expression(as_matrix(values), question, covariates=patients)
    np.testing.assert_allclose(table["LOGFC"], values @ [1, -1, 1, -1, -1, 1, -1, 1] / 2)
    with pytest.raises(InputError, match="arm is confounded with patient"):
        differential_expression(as_matrix(values), Question(variable=arms), covariates=patients)


def test_a_study_without_replicates_is_refused():
    values = random_expression(np.random.default_rng(8), 50, 2)
    with pytest.raises(InputError, match="needs replicates"):
        b_minus_a(values, "AB")
    with pytest.raises(InputError, match="copies"):
        b_minus_a(np.hstack([values, values]), "ABAB")

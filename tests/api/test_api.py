"""The API's examples run, its arrays mean what files do, and its mistakes are named."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from genoscan import api
from tests.api.examples import run_examples
from tests.support import COHORT, TESTDATA, genoscan, read_result

RANDOM = np.random.default_rng(3)
GENOTYPES = RANDOM.binomial(2, 0.3, (200, 12))
TRAIT, AGE = RANDOM.normal(size=(2, 200))
SITE = RANDOM.choice(["north", "south", "west"], 200)
COUNTS = api.ExpressionMatrix(ids=pl.Series(["g"]), samples=tuple("abcd"), values=np.array([[5, 900, 70, np.nan]]))
BY_ID = pd.Series(TRAIT, [f"s{number + 1}" for number in range(200)])
SIGNALS = api.ArraySignals(pl.DataFrame({"ID": ["a"], "CHROM": ["1"], "POS": [1]}), ["s1"], np.zeros((1, 1)))


def test_the_examples_run(monkeypatch):
    monkeypatch.chdir(TESTDATA.parent)
    assert run_examples("python")["table"].height == 200


def test_a_matrix_gives_what_the_command_does(tmp_path):
    genoscan("assoc", "--bfile", COHORT, "--chr", "1", "--out", tmp_path / "out")
    written = read_result(tmp_path / "out.PHENO1.assoc.tsv")
    matrix = api.read_bfile(COHORT).read_dosages(np.arange(written.height)).T
    table = api.assoc(matrix, np.loadtxt(f"{COHORT}.fam", usecols=5))
    numbers = ["A1_FREQ", "OBS_CT", "BETA", "P"]
    np.testing.assert_allclose(table.select(numbers), written.select(numbers), rtol=1e-8)


def test_every_form_of_covariates_is_the_same():
    columns = {"age": AGE, "site": [None, *SITE[1:].tolist()]}
    dummies = np.column_stack([AGE, SITE == "south", SITE == "west"])
    expected = api.assoc(GENOTYPES[1:], TRAIT[1:], covariates=dummies[1:])
    numbered = pd.DataFrame({"age": AGE, "site": pd.Categorical([None, *np.unique(SITE, return_inverse=True)[1][1:]])})
    masked = np.ma.masked_where(dummies == AGE[0], dummies)
    for covariates in (columns, pl.DataFrame(columns), pd.DataFrame(columns), numbered, masked):
        assert_frame_equal(api.assoc(GENOTYPES, TRAIT, covariates=covariates), expected)


def test_rows_may_mix_numbers_and_labels():
    rows = [[float(age), str(site)] for age, site in zip(AGE.round(), SITE, strict=True)]
    expected = api.assoc(GENOTYPES, TRAIT, covariates={"age": AGE.round(), "site": SITE})
    assert_frame_equal(api.assoc(GENOTYPES, TRAIT, covariates=rows), expected)


def test_a_masked_label_is_missing():
    assert api.assoc(GENOTYPES, TRAIT, covariates=np.ma.masked_where(AGE > 0, SITE))["OBS_CT"][0] == (AGE <= 0).sum()


def test_the_data_types_keep_a_mask():
    masked = np.ma.masked_where(AGE > 0, TRAIT)
    for values in (api.Trait("y", masked).values, api.Covariate("x", masked).values):
        assert np.array_equal(np.isnan(values), AGE > 0)


def test_sets_by_id_take_numbered_variants_and_may_be_empty():
    variants = pl.DataFrame({"CHROM": 1, "POS": range(1, 13), "ID": range(12), "REF": "A", "ALT": "C"})
    cohort, method = api.from_numpy(GENOTYPES, variants=variants), api.SetMethod(tests=("burden",), max_mafs=(0.5,))
    tests = api.rarevar_test(cohort, TRAIT, {"one": ["0", "5"], "none": []}, method=method).tests
    assert tests.select("SET", "N_VARIANTS").rows() == [("one", 2), ("none", 0)]


@pytest.mark.parametrize("names", [["chr1", "chrX"], [1, 23], [1.0, 23.0]])
def test_signals_in_memory_may_name_contigs_as_files_do(names):
    markers = pl.DataFrame({"ID": ["a", "b"], "CHROM": names, "POS": [1, 1]})
    alleles = api.Intensities(np.ones((2, 1)), np.ones((2, 1)))
    for source in (
        api.ArraySignals(markers, ["s1"], np.zeros((1, 2))),
        api.ArrayIntensities(alleles, markers=markers, sample_ids=["s1"]),
    ):
        assert source.markers["CHROM"].to_list() == ["1", "X"]


def test_declared_categories_may_be_many_numbers():
    plates = (np.arange(200) % 12).astype(str)
    expected = api.assoc(GENOTYPES, TRAIT, covariates=np.char.add("plate", plates))
    for declared in (pl.Series(plates, dtype=pl.Categorical), pd.Series(plates, dtype="category")):
        assert_frame_equal(api.assoc(GENOTYPES, TRAIT, covariates=declared), expected)


def test_indexes_that_agree_may_be_in_any_order():
    table = api.assoc(pd.DataFrame(GENOTYPES)[::-1], pd.Series(TRAIT)[::-1], covariates=AGE[::-1])
    assert_frame_equal(table, api.assoc(GENOTYPES, TRAIT, covariates=AGE))


def test_null_may_name_a_group():
    values = np.column_stack([TRAIT, AGE, TRAIT / 2, AGE / 3])
    table = api.deg(values, ["wild", "wild", "null", "null"], contrast=("null", "wild"))
    assert_frame_equal(table, api.deg(values, list("AABB"), contrast=("B", "A")))


def test_arrays_without_a_batch_form_one():
    signals = api.read_summary(TESTDATA / "arrays.summary.txt", markers=TESTDATA / "arrays.markers.tsv")
    calls = api.call_genotypes(signals, batches=[None, np.nan, "", "NA"] * 5 + ["plate"] * 20)
    assert calls.samples["BATCH"].n_unique() == 2


def test_every_coding_of_cases_is_the_same():
    expected = api.assoc(GENOTYPES, api.Trait("y", TRAIT > 0, binary=True))
    for status in (TRAIT > 0, 1 * (TRAIT > 0), list(1 + (TRAIT > 0)), pd.Series(TRAIT > 0), pl.Series(TRAIT > 0)):
        assert_frame_equal(api.assoc(GENOTYPES, status), expected)


def test_an_untested_variant_passes_no_filter():
    table = api.assoc(np.column_stack([GENOTYPES, np.zeros(200)]), TRAIT)
    assert table.filter(pl.col("NEG_LOG10_P") > 7).is_empty()


def test_sets_by_column_and_by_id_are_the_same_after_filters():
    cohort = api.qc(GENOTYPES, filters=api.Filters(exclude=frozenset(["v2"]))).cohort
    method = api.SetMethod(tests=("burden",), max_mafs=(0.5,))
    by_column = api.rarevar_test(cohort, TRAIT, {"gene": [4, 0, 1]}, method=method)
    by_id = api.rarevar_test(cohort, TRAIT, {"gene": ["v1", "v2", "v5"]}, method=method)
    assert by_column.variants["ID"].to_list() == ["v1", "v5"]
    assert_frame_equal(by_column.tests, by_id.tests)


def test_a_scan_with_no_hits_is_an_empty_table():
    assert api.epistasis_scan(GENOTYPES, TRAIT, p_threshold=1e-30).select("ID1", "P").is_empty()


def test_calls_follow_their_tables():
    signals = api.read_summary(TESTDATA / "arrays.summary.txt", markers=TESTDATA / "arrays.markers.tsv")
    calls = api.call_genotypes(signals)
    truth = calls.snps.select("ID").join(read_result(TESTDATA / "arrays.truth.tsv"), on="ID", maintain_order="left")
    assert (calls.genotypes == truth.select(calls.samples["IID"].to_list()).to_numpy().T).mean() > 0.95
    assert "X" in calls.snps["CHROM"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: api.assoc(GENOTYPES.T, TRAIT), "200 values for 12 samples"),
        (lambda: api.assoc(GENOTYPES / 3, TRAIT), "0, 1 or 2"),
        (lambda: api.assoc(GENOTYPES[0], TRAIT), "a row per sample"),
        (lambda: api.assoc(GENOTYPES, GENOTYPES[:, 0]), "0, 1 and 2"),
        (lambda: api.assoc(GENOTYPES, [-9, *TRAIT[1:]]), "holds -9"),
        (lambda: api.assoc(GENOTYPES, SITE), "is text"),
        (lambda: api.assoc(GENOTYPES, TRAIT, covariates={"IID": SITE}), "not by IID"),
        (lambda: api.assoc(GENOTYPES, TRAIT, covariates={"age": ["?", *AGE[1:]]}), "mixes numbers and text"),
        (lambda: api.assoc(GENOTYPES, TRAIT, covariates=np.column_stack([(9 * AGE).round(), SITE])), "numbers as text"),
        (lambda: api.assoc(GENOTYPES, TRAIT, covariates=["-9", *SITE[1:]]), "holds -9"),
        (lambda: api.assoc(GENOTYPES, TRAIT, covariates=np.array(["NaT", "2020"] * 100, "M8[D]")), "dates"),
        (lambda: api.assoc(GENOTYPES, [-1, *(TRAIT[1:] > 0)]), "holds -1"),
        (lambda: api.assoc(GENOTYPES, [pd.NA, *TRAIT[1:]]), "must hold numbers"),
        (lambda: api.assoc(api.from_numpy(GENOTYPES), BY_ID.sort_values()), "another order"),
        (lambda: api.assoc(pd.DataFrame(GENOTYPES), pd.Series(TRAIT).sort_values()), "another order"),
        (lambda: api.assoc(GENOTYPES, BY_ID, covariates={"age": BY_ID[::-1]}), "another order"),
        (lambda: api.deg(pd.DataFrame(GENOTYPES.T), pd.Series(SITE).sort_values()), "another order"),
        (lambda: api.from_numpy(GENOTYPES, variants=pl.DataFrame({"POS": range(12)})), "CHROM, POS"),
        (lambda: api.comorbid(GENOTYPES, [TRAIT > 0, AGE > 0]), "a dict"),
        (lambda: api.assoc(GENOTYPES, [-999, *TRAIT[1:]]), "holds -999"),
        (lambda: api.assoc(GENOTYPES, [9, *(1 + (TRAIT[1:] > 0))]), "holds 9"),
        (lambda: api.Samples.from_ids(["a", "b"], ["M", "F"]), "1 for a male"),
        (lambda: api.ArraySignals(SIGNALS.markers, ["s1"], np.zeros((2, 1))), "a row per sample"),
        (lambda: api.deg(COUNTS, list("AABB")), "log2 scale"),
        (lambda: api.cnv_assoc([-9, *AGE[1:]], TRAIT), "holds -9"),
        (lambda: api.cnv_detect(SIGNALS, sex=[-9]), "1 for a male"),
        (lambda: api.cnv_detect(SIGNALS, pfb=[50]), "from 0 to 2"),
        (lambda: api.deg(GENOTYPES.T, SITE, contrast=("north", "south", "west")), "its reference"),
        (lambda: api.clump(GENOTYPES, api.assoc(GENOTYPES, TRAIT).sort("P")), "in order"),
        (lambda: api.rarevar_test(GENOTYPES, TRAIT, {"gene": [-1]}), "from 0 to 11"),
        (lambda: api.rarevar_test(GENOTYPES, TRAIT, {}), "no sets"),
        (lambda: api.cnv_assoc(AGE, TRAIT[1:]), "199 values for 200 samples"),
        (lambda: api.deg(GENOTYPES.T, SITE, contrast=("north", "east")), "'east'"),
        (lambda: api.deg(100 * GENOTYPES.T, SITE), "log2 scale"),
        (lambda: api.deg(GENOTYPES.T, SITE, contrast=("north", "north")), "sum to 0"),
        (lambda: api.deg(GENOTYPES, SITE), "200 values for 12 columns"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(api.InputError, match=message):
        mistake()

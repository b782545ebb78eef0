import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from genoscan.analyses.cnv.association import CnvMethod, associate_calls, associate_posteriors, associate_signals
from genoscan.data.copy_classes import RegionPosteriors, RegionSignals
from genoscan.data.copy_numbers import CERTAIN, DEPARTURE, CopyNumbers, normal_copies
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.runtime.executor import Runtime
from tests.cnv_support import dense_posteriors


def names(count):
    return [f"n{number}" for number in range(count)]


def from_weights(weights, trait, covariates=(), threads=1, **method):
    regions, classes, samples = weights.shape
    posteriors = RegionPosteriors(Samples.from_ids(names(samples)), names(regions), np.arange(classes), weights)
    settings = {"covariates": covariates, "method": CnvMethod(**method), "runtime": Runtime(threads=threads)}
    return associate_posteriors(posteriors, [trait], **settings)


def from_signals(values, trait, batches=None, **method):
    if batches is not None:
        batches = Covariate("plate", batches, tuple(names(int(batches.max()) + 1)))
    signals = RegionSignals(Samples.from_ids(names(values.shape[1])), names(len(values)), values, batches)
    return associate_signals(signals, [trait], method=CnvMethod(**method))


def certain(copies, classes=3):
    return np.eye(classes)[copies].transpose(0, 2, 1)


def stored_calls(copies, contigs, sex):
    """Calls (markers, samples) that are certain."""
    contigs = pl.Series(contigs)
    markers, samples = np.nonzero(copies != normal_copies(contigs, sex))
    records = np.zeros(len(markers), DEPARTURE)
    records["marker"], records["sample"], records["copies"] = markers, samples, copies[markers, samples]
    records["posteriors"] = CERTAIN * np.eye(5)[records["copies"]]
    table = pl.DataFrame({"CHROM": contigs, "POS": 100 * np.arange(1, len(contigs) + 1), "ID": names(len(contigs))})
    return CopyNumbers(table, pl.DataFrame({"IID": names(len(sex)), "SEX": sex, "QC_PASS": True}), records)


def planted_calls():
    """120 cases and then 120 controls, of alternating sex."""
    sex, contigs = np.tile(np.array([1, 2], np.int8), 120), ["1"] * 20 + ["2"] * 10 + ["X"] * 10 + ["Y"] * 5
    copies = normal_copies(pl.Series(contigs), sex)
    copies[2:8, :40], copies[4, 200] = 1, 1
    copies[8:10, 110:130], copies[14, 7], copies[18:22, 115:125] = 3, 0, 3
    copies[32:35, 100:140] += 1
    copies[41:43, 110:130:2] = 0
    return stored_calls(copies, contigs, sex), Trait("y", np.arange(240) < 120, True)


def test_certain_classes_give_the_textbook_tests():
    random = np.random.default_rng(1)
    copies = random.integers(0, 3, 90)
    values = copies + 2 * random.normal(size=90)
    tests = from_weights(certain(copies[None]), Trait("y", values)).tests["y"]
    expected = [
        stats.f_oneway(*(values[copies == k] for k in range(3))).pvalue,
        stats.linregress(copies, values).pvalue,
    ]
    assert tests["P"].to_list() == pytest.approx(expected * 2)
    table = stats.contingency.crosstab(copies, values > 1).count
    tests = from_weights(certain(copies[None]), Trait("y", values > 1, True)).tests["y"]
    assert tests["P_NOMINAL"][0] == pytest.approx(stats.chi2_contingency(table, lambda_="log-likelihood").pvalue)


@pytest.mark.parametrize(("carriers", "cases", "exact"), [(6, 1000, 2 * 0.5**6), (2, 100, 0.05**2)])
def test_a_rare_class_of_cases_gets_its_exact_p(carriers, cases, exact):
    copies = np.where(np.arange(2000) < carriers, 1, 2)
    results = from_weights(certain(copies[None]), Trait("y", np.arange(2000) < cases, True), reference="commonest")
    assert results.tests["y"]["P"].to_list() == pytest.approx([exact] * 4, rel=0.05)
    assert (results.tests["y"]["P_NOMINAL"] < exact / 3).all()
    assert results.effects["y"].select("TERM", "REFERENCE", "NOTE").row(0) == (
        "CN1",
        "CN2",
        "the odds ratio is infinite",
    )


def test_regions_that_cannot_be_tested_say_why():
    weights = certain(np.tile([0, 1], (4, 20)))
    weights[0], weights[1], weights[2, :, :20] = 1 / 3, 0, 0
    tests = from_weights(weights, Trait("y", np.arange(40) < 20, True), tests=("latent",), models=("class",)).tests["y"]
    assert tests["NOTE"].to_list() == ["copy number does not vary", "too few samples", "the trait does not vary", None]
    assert tests["P"].is_nan().to_list() == [True, True, True, False]


@pytest.mark.parametrize("binary", [True, False])
def test_order_units_and_threads_do_not_matter(binary):
    random = np.random.default_rng(3)
    weights = random.dirichlet([0.2] * 3, (600, 80)).transpose(0, 2, 1)
    values, age, order = random.normal(size=80), random.normal(size=80), random.permutation(80)
    values = values > 0 if binary else values
    first = from_weights(weights, Trait("y", values, binary), [Covariate("age", age)]).tests["y"]
    again = from_weights(weights, Trait("y", values, binary), [Covariate("age", age)], threads=3).tests["y"]
    assert_frame_equal(first, again, check_exact=True)
    other = Trait("y", ~values[order] if binary else 7 - 1e3 * values[order], binary)
    second = from_weights(weights[:, :, order], other, [Covariate("age", 5 + 1e4 * age[order])]).tests["y"]
    np.testing.assert_allclose(first.select("STAT", "P"), second.select("STAT", "P"), atol=1e-4)


def test_samples_that_a_covariate_separates_add_nothing():
    random = np.random.default_rng(4)
    weights, cases = random.dirichlet([0.3] * 3, (3, 150)).transpose(0, 2, 1), random.random(150) < 0.5
    cases[:50] = True
    whole = from_weights(weights, Trait("y", cases, True), [Covariate("clinic", np.arange(150) < 50)])
    assert_frame_equal(whole.tests["y"], from_weights(weights[:, :, 50:], Trait("y", cases[50:], True)).tests["y"])


def test_bic_finds_the_classes_in_any_units():
    random = np.random.default_rng(5)
    shares = ([0, 1, 0, 0, 0], [0, 0.5, 0.5, 0, 0], [0.1, 0.02, 0.85, 0.03, 0], [0.2] * 5)
    copies = np.array([random.choice(5, 500, p=p) for p in shares])
    values = np.rint(np.where(copies, 10 * copies + random.normal(0, 1.2, copies.shape), 0)) / 20
    values[1, :9] = np.nan
    trait = Trait("y", random.random(500) < 0.5, True)
    results = from_signals(values, trait, zero_thresholds=(0.1,))
    assert results.mixtures.group_by("REGION", maintain_order=True).len()["len"].to_list() == [1, 2, 4, 5]
    assert (results.classes["CN"] == copies.ravel()).mean() > 0.995
    assert results.classes["CN"].null_count() == 9
    scaled = from_signals(1e3 * values + 5, trait, zero_thresholds=(105,))
    np.testing.assert_allclose(results.tests["y"]["STAT"], scaled.tests["y"]["STAT"], atol=1e-2)


def test_a_shift_between_plates_is_not_an_association():
    random = np.random.default_rng(6)
    copies, plate = random.choice([1, 2, 3], (1, 600), p=[0.3, 0.6, 0.1]), np.arange(600) // 150
    values = (copies + random.normal(0, 0.15, 600)) * np.array([1, 1.2, 0.9, 1])[plate] + 0.8 * (plate > 1)
    trait = Trait("y", plate > 1, True)
    assert from_signals(values, trait).tests["y"]["P"][0] < 1e-10
    results = from_signals(values, trait, plate)
    assert results.tests["y"]["P"].min() > 0.05
    assert (results.classes["CN"] == copies[0]).mean() > 0.99


def test_calls_form_regions_and_the_scan_finds_the_deletion():
    calls, trait = planted_calls()
    results = associate_calls(calls, [trait])
    tests, markers = results.tests["y"], results.markers["y"]
    latent = tests.filter(TEST="latent-class")
    expected = ["1:300-800", "1:900-1000", "1:1900-2000", "2:2100-2200", "X:3300-3500", "Y:4200-4300"]
    assert latent["REGION"].to_list() == expected
    # A gain on X is one class in both sexes, and only males count on Y.
    assert latent.select("DF", "OBS_CT").rows() == [(1, 240)] * 5 + [(1, 120)]
    assert latent["P"][0] < 1e-12 < 0.9 < latent["P"][1:].min()
    assert tests.filter(TEST="ks").select("REGION", "STAT").rows() == [("1:300-800", pytest.approx(1 / 3))]
    assert markers["P"][2] == pytest.approx(stats.fisher_exact([[40, 80], [0, 120]]).pvalue)
    assert markers["CARRIER_CT"].gather([0, 4, 14, 30, 32]).to_list() == [0, 41, 1, 0, 40]


def test_calls_carry_their_uncertainty_and_may_be_absent():
    calls, trait = planted_calls()
    unsure = calls.departures.copy()
    unsure["posteriors"][:, 2] += 20_000 * (unsure["copies"] != 2).astype(np.uint16)
    kept = np.arange(240) % 5 > 0
    method = CnvMethod(tests=("latent",), models=("class",))
    found = associate_calls(
        CopyNumbers(calls.markers, calls.samples, unsure), [trait.select(kept)], kept=kept, method=method
    )
    dense = dense_posteriors(CopyNumbers(calls.markers, calls.samples, unsure))[2:8].mean(axis=0).T[None, :, kept]
    assert found.tests["y"]["STAT"][0] == pytest.approx(from_weights(dense, trait.select(kept)).tests["y"]["STAT"][0])
    assert associate_calls(CopyNumbers(calls.markers, calls.samples, unsure[:0]), [trait]).tests["y"].is_empty()


@pytest.mark.parametrize("wild", [8.0, 1e3, -1e6])
def test_one_wild_signal_does_not_hide_the_classes(wild):
    random = np.random.default_rng(7)
    copies = random.choice([1, 2], (1, 300))
    values = copies / 2 + random.normal(0, 0.08, 300)
    values[0, 0] = wild
    called = from_signals(values, Trait("y", np.arange(300) < 150, True)).classes["CN"].to_numpy()[1:]
    assert np.mean(called - called.min() == copies[0, 1:] - 1) > 0.98

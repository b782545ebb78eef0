import numpy as np
import pytest
from scipy import linalg, stats

from genoscan.analyses.call import train_model
from genoscan.analyses.call.clusters import call_points, fit_clusters, predictive
from genoscan.analyses.call.points import as_points
from genoscan.data.intensities import ArrayIntensities, Intensities
from genoscan.data.samples import FEMALE, MALE, Samples
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.array_support import agreement, as_source, call_all, make_signals

SNPS, ARRAYS = 300, 60


def draw(seed, arrays=ARRAYS):
    frequency = np.random.default_rng(0).uniform(0.03, 0.97, (SNPS, 1))
    frequency[:30] = np.arange(30)[:, None] % 2
    return np.random.default_rng(seed).binomial(2, frequency, (SNPS, arrays)).astype(np.int8)


TRUTH = draw(1)
SIGNALS = make_signals(TRUTH)


@pytest.fixture(scope="module")
def model():
    known = draw(2)
    return train_model(as_source(make_signals(known, seed=2)), known)


@pytest.fixture(scope="module")
def untrained():
    return call_all(as_source(SIGNALS))


def test_calls_are_right_and_scores_are_standard_normal(untrained):
    _, calls, (scores, _), _ = untrained
    accuracy, rate = agreement(calls, TRUTH)
    assert accuracy > 0.999
    assert rate > 0.995
    assert ((calls == TRUTH) | (calls < 0))[:30].all()
    assert abs(scores.mean()) < 0.03
    assert 0.85 < scores.std() < 1.1


def test_posteriors_and_scores_match_scipy(model):
    points = as_points(Intensities(*(SIGNALS[..., :11] * np.random.default_rng(0).lognormal(0, 0.2, (2, SNPS, 11)))))
    clusters = predictive(fit_clusters(points, model.prior))
    clusters[:, :, 17] = 1, 0
    fit = clusters[:, 0, :, None].astype(float)
    along = points.strength[:, None] - fit[:, 3:6]
    across = (points.contrast[:, None] - fit[:, :3] - fit[:, 10:13] * along) / np.sqrt(fit[:, 6:9])
    joint = stats.t.pdf(across, 7) / np.sqrt(fit[:, 6:9]) * stats.t.pdf(along, 3, scale=np.sqrt(fit[:, 9:10]))
    joint *= fit[:, 13:16] + 0.002
    calls = call_points(points, clusters)
    np.testing.assert_array_equal(calls.likeliest, joint.argmax(axis=1))
    np.testing.assert_allclose(calls.posterior, joint.max(axis=1) / (joint.sum(axis=1) + 1e-4), rtol=1e-3)
    own = np.take_along_axis(across, calls.likeliest[:, None], axis=1)[:, 0]
    np.testing.assert_allclose(calls.score, stats.norm.ppf(stats.t.cdf(own, 7)), rtol=0.015, atol=1e-3)


def test_copy_numbers_are_standardised_by_the_symmetric_root():
    covariance, copies = np.array([[0.04, -0.01], [-0.01, 0.09]]), np.array([1.7, 0.4])
    z = linalg.solve(linalg.sqrtm(covariance), copies)
    points = as_points(Intensities(*copies[:, None, None], covariance.ravel()[None, None, [0, 1, 3]]))
    assert points.contrast[0, 0] == pytest.approx((z[0] - z[1]) / z.sum())
    assert points.strength[0, 0] == pytest.approx(np.log2(copies.sum() / np.sqrt(covariance.sum())))


def test_swapping_alleles_reordering_and_rescaling_arrays_changes_nothing(untrained):
    order = np.random.default_rng(0).permutation(ARRAYS)
    calls = call_all(as_source(SIGNALS[::-1, :, order] / 1000))[1]
    assert (np.where(calls < 0, -1, 2 - calls) != untrained[1][:, order]).mean() < 5e-4


def test_a_model_calls_an_array_the_same_in_any_company(model):
    _, *together = call_all(as_source(SIGNALS), model=model, runtime=Runtime(threads=2))
    assert min(agreement(together[0], TRUTH)) > 0.995
    for arrays in ([7], [59, 3, 7]):
        _, *alone = call_all(as_source(SIGNALS[..., arrays]), model=model, runtime=Runtime(threads=1))
        for own, whole in zip(alone, together, strict=True):
            np.testing.assert_array_equal(own, whole[..., arrays])


@pytest.mark.parametrize("trained", [False, True])
def test_failures_are_not_called(model, trained):
    random, signals = np.random.default_rng(3), SIGNALS.copy()
    signals[..., 0] = np.nan
    signals[..., 1] = random.lognormal(5, 0.1, (2, SNPS))
    signals[..., 2] = random.uniform(1, 5000, (2, SNPS))
    signals[..., 3] = 500
    signals[..., 4] = signals[:, random.permutation(SNPS), 4]
    signals[..., 5] = signals[..., 6:9].mean(axis=2)
    signals[:, 40], signals[0, 41, 10], signals[:, 42, 10], signals[:, 43, 10] = np.nan, np.inf, -5, 200
    calling, calls, _, _ = call_all(as_source(signals), model=model if trained else None)
    assert calling.sample_table()["NOTE"].is_not_null().to_list() == [True] * 6 + [False] * (ARRAYS - 6)
    assert (calls[:, :6] < 0).all()
    assert (calls[40] < 0).all()
    assert (calls[41:44, 10] < 0).all()
    assert min(agreement(calls[:, 6:], TRUTH[:, 6:])) > 0.99


def test_a_probe_that_cannot_tell_the_alleles_apart_is_not_called():
    genotypes = TRUTH.copy()
    genotypes[50] = 1
    assert (call_all(as_source(make_signals(genotypes)))[1][50] < 0).all()


def test_a_model_for_another_chip_gives_an_error_or_no_calls(model):
    renamed = (as_source(SIGNALS).markers["ID"] + "x").to_frame()
    with pytest.raises(InputError, match="another chip"):
        call_all(ArrayIntensities(Intensities(*SIGNALS[..., :1]), markers=renamed, sample_ids=["a"]), model=model)
    for signals in (SIGNALS[::-1], make_signals(TRUTH[::-1], chip=1)):
        assert (call_all(as_source(signals), model=model)[1] < 0).all()


def test_sex_is_inferred_and_sets_the_ploidy():
    contigs = np.repeat(["1", "X", "Y", "MT"], [170, 100, 15, 15])[:, None]
    male = np.arange(ARRAYS) % 2 == 0
    haploid = (male & np.isin(contigs, ["X", "Y"])) | (contigs == "MT")
    truth = np.where(haploid, 2 * (TRUTH + np.arange(ARRAYS) // 2 % 2 > 1), TRUTH)
    absent = ~male & (contigs == "Y")
    copies = np.where(absent, 0, np.where(haploid & (contigs != "MT"), 1, 2))
    source = as_source(make_signals(truth, copies=copies), contigs[:, 0].tolist())
    recorded = np.zeros(ARRAYS)
    recorded[1] = MALE
    calling, calls, _, (ratios, _) = call_all(source, samples=Samples.from_ids(source.sample_ids, recorded))
    np.testing.assert_array_equal(calling.sample_table()["INFERRED_SEX"], np.where(male, MALE, FEMALE))
    assert calling.samples.sex[1] == MALE
    assert (calls[absent] < 0).all()
    assert (calls[haploid] != 1).all()
    assert min(agreement(calls[170:], np.where(absent, -1, truth)[170:])) > 0.99
    assert abs(np.median(ratios[170:270, ~male])) < 0.05
    assert np.median(ratios[170:270, male]) < -0.5
    assert np.median(ratios[absent]) < -2


def test_the_signal_shows_a_deletion():
    copies = np.full(TRUTH.shape, 2)
    copies[100:130, 0] = 1
    genotypes = np.where(copies == 1, 2 * (TRUTH > 0), TRUTH)
    ratios, shares = call_all(as_source(make_signals(genotypes, copies=copies)))[3]
    assert np.median(ratios[copies == 1]) < -0.5
    assert abs(np.median(ratios[copies == 2])) < 0.02
    assert np.abs(shares - genotypes / 2)[copies == 2].mean() < 0.03


@pytest.mark.parametrize("trained", [False, True])
def test_batch_correction_calls_more_and_no_worse(model, trained):
    truth, batches = draw(4, 160), np.arange(160) % 8
    source = as_source(make_signals(truth, batches=batches, batch_effect=0.17))
    plain, corrected = (
        agreement(call_all(source, model=model if trained else None, batches=labels)[1], truth)
        for labels in (None, batches.astype(str).tolist())
    )
    assert corrected[0] >= max(plain[0], 0.997)
    assert corrected[1] > plain[1]


def test_faults_in_the_truth_do_not_reach_the_model(caplog):
    wrong = TRUTH.copy()
    wrong[:, [0, 1]] = wrong[:, [1, 0]]
    wrong[50:60] = 2 - wrong[50:60]
    model = train_model(as_source(SIGNALS), wrong)
    assert "s0, s1" in caplog.text
    assert "swapped at 10 SNPs" in caplog.text
    assert min(agreement(call_all(as_source(SIGNALS), model=model)[1], TRUTH)) > 0.995
    with pytest.raises(InputError, match="must count B alleles"):
        train_model(as_source(SIGNALS), 2 - TRUTH)

import itertools
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from genoscan.analyses.cnv.detect import CallRules, detect_cnvs
from genoscan.analyses.cnv.detect.chain import Chain, make_stretch
from genoscan.analyses.cnv.detect.preparation import Noise
from genoscan.data.cnv_model import CnvModel
from genoscan.data.signals import ArraySignals
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from genoscan.simulate.signals import SignalDesign, SimulatedSignals, draw_baf

MODEL = CnvModel(variant_length=5e3, normal_length=2e4)


def plain_emission(lrr, baf, pfb, copies, noise, lrr_range):
    density = 1.0
    if not np.isnan(lrr):
        sd = np.hypot(MODEL.lrr_spread[copies], noise.lrr)
        density *= 0.01 / lrr_range + 0.99 * stats.norm.pdf(lrr, MODEL.lrr_mean[copies], sd)
    if not np.isnan(baf):
        mixture = 0.0
        for g in range(copies + 1):
            sd = noise.heterozygous * MODEL.baf_scale[copies - 1] if 0 < g < copies else noise.homozygous
            shape = {"loc": g / copies, "scale": sd} if copies else {"loc": 0.5, "scale": 0.25}
            value = {0: stats.norm.cdf, 1: stats.norm.sf}.get(baf, stats.norm.pdf)(baf, **shape)
            mixture += stats.binom.pmf(g, copies, pfb) * value
        density *= 0.01 * (0.25 if baf in (0, 1) else 0.5) + 0.99 * mixture
    return density


@pytest.mark.parametrize("seed", range(8))
def test_the_chain_equals_enumeration(seed):
    random, size, normal, noise = np.random.default_rng(seed), 6, 1 + seed % 2, Noise(0.25, 0.03, 0.05)
    lrr, pfb = random.integers(-400, 250, size) * 0.004, random.uniform(0.05, 0.95, size)
    baf = draw_baf(random, random.integers(0, 5, size), pfb, 0.03, 0.05).round(3)
    lrr[random.integers(size)] = baf[random.integers(size)] = np.nan
    distances = random.choice([100, 900, 4000, 9000, 30_000, np.inf], size, p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1])
    stretch = make_stretch(lrr, baf, pfb, distances, noise, MODEL, normal)
    chain = Chain(stretch, MODEL)
    emissions = np.array(
        [
            [plain_emission(*one, c, noise, stretch.lrr_range) for c in range(5)]
            for one in zip(lrr, baf, pfb, strict=True)
        ]
    )
    paths = np.array(list(itertools.product(range(5), repeat=size)))
    chances = chain.start[paths[:, 0]] * emissions[np.arange(size), paths].prod(axis=1)
    linked = [marker for marker in range(1, size) if distances[marker] <= 25_000]
    for marker in range(1, size):
        stay = np.exp(-distances[marker] / np.where(np.arange(5) == normal, 2e4, 5e3))
        step = np.diag(stay) + (1 - stay[:, None]) * chain.jumps if marker in linked else np.tile(chain.start, (5, 1))
        np.testing.assert_allclose(step.sum(axis=1), 1)
        chances *= step[paths[:, marker - 1], paths[:, marker]]
    chances /= chances.sum()
    moves = np.zeros((5, 5))
    for marker in linked:
        np.add.at(moves, (paths[:, marker - 1], paths[:, marker]), chances)
    posteriors, found_moves = chain.smoothed()
    np.testing.assert_allclose(posteriors, [np.bincount(states, chances) for states in paths.T], rtol=1e-9)
    np.testing.assert_allclose(found_moves, moves * (1 - np.eye(5)), rtol=1e-9)
    assert chain.path().tolist() == paths[chances.argmax()].tolist()


def as_arrays(simulated):
    signals = [simulated.read(sample) for sample in range(len(simulated.ids))]
    lrr, baf = np.array([one.lrr for one in signals]), np.array([one.baf for one in signals])
    return ArraySignals(simulated.markers, simulated.ids, lrr, baf)


def recovered(truth, calls):
    pairs = truth.join(calls, on=["IID", "CHROM", "CN"])
    return pairs.filter(pl.col("START") < pl.col("END_right"), pl.col("START_right") < pl.col("END")).height


@pytest.fixture(scope="module")
def simulated():
    return SimulatedSignals(SignalDesign(samples=12, markers=8_400, x_markers=400))


@pytest.mark.parametrize("has_baf", [True, False])
def test_planted_variants_are_found_and_little_else(simulated, has_baf):
    source = as_arrays(simulated)
    found = detect_cnvs(source if has_baf else replace(source, baf=None), sex=simulated.phenotypes["SEX"].to_numpy())
    assert recovered(simulated.truth, found.calls) >= simulated.truth.height - 1
    assert found.calls.height <= simulated.truth.height + 1 and found.samples["QC_PASS"].all()
    assert found.model.lrr_mean[1] == pytest.approx(-0.62, abs=0.04)


def test_order_threads_and_level_do_not_matter(simulated):
    source = as_arrays(simulated)
    order = np.random.default_rng(1).permutation(source.markers.height)
    other = ArraySignals(source.markers[order], source.ids[::-1], source.lrr[::-1, order], source.baf[::-1, order])
    first = detect_cnvs(source, runtime=Runtime(threads=1))
    second = detect_cnvs(pickle.loads(pickle.dumps(other)), runtime=Runtime(threads=3))
    assert first.model == second.model and sorted(first.calls.rows()) == sorted(second.calls.rows())
    shifted = detect_cnvs(replace(source, lrr=source.lrr + 0.5, baf=1 - source.baf))
    assert shifted.calls[:, :8].equals(first.calls[:, :8])


def test_a_males_x_is_called_against_one_copy(simulated):
    source, sex = as_arrays(simulated), simulated.phenotypes["SEX"].to_numpy()
    male = int(np.argmin(sex))
    source.lrr[:, 8000:] += 0.25
    source.lrr[male, 8100:8130] += 0.62
    source.lrr[male, 8300:8310], source.baf[male, 8300:8310] = -4, np.linspace(0.1, 0.9, 10)
    found = detect_cnvs(source)
    assert found.samples["SEX"].to_list() == sex.tolist()
    on_x = found.calls.filter(CHROM="X").select("IID", "CN", "NORMAL_CN")
    assert on_x.rows() == [(source.ids[male], 2, 1), (source.ids[male], 0, 1)]
    assert detect_cnvs(source, sex=3 - sex).samples["NOTE"].to_list() == ["SEX"] * 12


def test_gc_correction_removes_waves():
    wavy = SimulatedSignals(SignalDesign(samples=8, markers=30_000, waves=0.2))
    before, after = detect_cnvs(wavy), detect_cnvs(wavy, gc=wavy.markers["GC"].to_numpy())
    assert before.samples["NOTE"].str.contains("WAVINESS").any() and after.samples["QC_PASS"].all()
    assert after.calls.height == recovered(wavy.truth, after.calls) == wavy.truth.height


def one_sample(edit):
    source = as_arrays(SimulatedSignals(SignalDesign(samples=1, markers=4000, chromosomes=2, variants=0, noise=0.1)))
    edit(source.lrr[0], source.baf[0])
    return source


def test_fragments_are_joined_but_not_across_contigs():
    def edit(lrr, baf):
        for start, stop in ((500, 560), (570, 630), (1950, 2050)):
            lrr[start:stop] -= 0.6
            baf[start:stop] = baf[start:stop].round()
        baf[560:570] = 0.5

    for gap, sizes in ((0.2, [130, 50, 50]), (0, [60, 60, 50, 50])):
        calls = detect_cnvs(one_sample(edit), rules=CallRules(join_gap=gap)).calls
        assert (
            calls.filter(pl.col("START") > 1e6, CHROM="1").vstack(calls.filter(CHROM="2"))["N_MARKERS"].to_list()
            == sizes
        )


def test_a_long_and_clearly_normal_gap_is_not_bridged():
    def edit(lrr, baf):
        for start, stop in ((500, 560), (576, 636)):
            lrr[start:stop] -= 0.6
            baf[start:stop] = baf[start:stop].round()
        baf[560:576] = 0.5

    calls = detect_cnvs(one_sample(edit)).calls
    assert calls.filter(pl.col("START") > 1e6, CHROM="1")["N_MARKERS"].to_list() == [60, 60]


def test_homozygosity_is_no_deletion_and_a_high_amplification_is_no_outlier():
    def edit(lrr, baf):
        baf[2300:3200] = baf[2300:3200].round()
        lrr[3500:3505] = 3.5

    assert detect_cnvs(one_sample(edit)).calls.filter(CHROM="2").select("CN", "N_MARKERS").rows() == [(4, 5)]


def test_bad_samples_are_flagged_or_refused(simulated):
    source, random = as_arrays(simulated), np.random.default_rng(2)
    source.lrr[0] += random.normal(0, 0.4, 8400)
    source.baf[1, ::3] = random.random(2800)
    source.lrr[2] = np.nan
    source.lrr[3] = 0
    assert detect_cnvs(source).samples["NOTE"][:4].to_list() == ["LRR_SD", "BAF_DRIFT", "MISSING_RATE", None]
    with pytest.raises(InputError, match="log2 ratios near 0"):
        detect_cnvs(replace(source, lrr=source.lrr + 10))

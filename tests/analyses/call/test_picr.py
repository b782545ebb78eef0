import pickle
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.call.picr import arrange_probes, estimate_copy_numbers, match_model, train_affinities
from genoscan.analyses.call.picr.regression import fit, usual_affinities
from genoscan.analyses.call.picr.sequences import Duplexes, train_energy
from genoscan.data.probes import Energy, ProbeTable
from genoscan.data.snp_probes import AffinityModel, SnpProbes
from genoscan.errors import InputError
from genoscan.io import probe_sources
from genoscan.io.probe_sources import SpooledColumns, SpooledCopyNumbers
from genoscan.methods import binding
from genoscan.runtime.executor import Runtime
from genoscan.simulate.arrays import ArrayDesign, SimulatedArrays


@cache
def study(**settings):
    """A probe table, its true genotypes, and which arrays failed."""
    design = {"samples": 30, "variants": 300, "seed": 1, "rare_cnvs": 0, "common_cnvs": 0} | settings
    simulated = SimulatedArrays(ArrayDesign(**design))
    blocks = list(simulated.blocks(Runtime(threads=1), probe_level=True))
    probes = pl.concat(block.rows for block in blocks).rename({"ID": "SET", "OFFSET": "POSITION"})
    table = ProbeTable(probes, simulated.samples["IID"].to_list(), np.vstack([block.signals for block in blocks]).T)
    return table, np.vstack([block.calls for block in blocks]), simulated.samples["FAILED"].to_numpy() == 1


def rows_of(table, rows):
    return ProbeTable(table.probes[rows], table.arrays, table.values[:, rows])


def arrays_of(table, arrays):
    return ProbeTable(table.probes, [table.arrays[array] for array in arrays], table.values[arrays])


def source_of(table, rows):
    return SimpleNamespace(sample_ids=table.arrays, read=lambda array: table.values[array, rows])


def train(table, *, sequences=False, threads=1):
    arranged = arrange_probes(table.probes, origin="table")
    return train_affinities(
        source_of(table, arranged.rows),
        arranged.probes,
        store=SpooledColumns(),
        sequences=arranged.sequences if sequences else None,
        runtime=Runtime(threads=threads),
    )


def copies(table, model):
    """(2, SNPs, arrays)."""
    model, rows = match_model(model, arrange_probes(table.probes, origin="table"), origin="table")
    return np.stack(list(estimate_copy_numbers(source_of(table, rows), model)), axis=2)


def b_dosage(table, model):
    a, b = copies(table, model)
    return 2 * b / (a + b)


def spread(dosage, truth):
    """Of a heterozygote about its SNP's others."""
    return np.ma.median(np.ma.array(dosage, mask=truth != 1).std(axis=1))


def test_copy_numbers_solve_the_weighted_regression():
    random = np.random.default_rng(1)
    probes = SnpProbes(pl.Series(["a", "b"]), np.array([[3, 3, 3, 3], [5, 4, 0, 0]]))
    affinities = usual_affinities(probes) * random.uniform(0.5, 1.5, (21, 2)).astype(np.float32)
    values = (0.3 + affinities @ [1.2, 0.7]) * random.lognormal(0, 0.1, 21)
    values[[2, 15]] = np.nan, 9
    for snp, own in enumerate([np.r_[:2, 3:12], np.r_[12:21]]):
        y, design = values[own], np.column_stack([affinities[own], np.ones(len(own))])
        weights = 1 / ((design @ [1, 1, 0.3]) ** 2 + y**2)
        for _ in range(3):
            roots = np.sqrt([*weights, (0.15 / 0.4 / 0.3) ** 2])
            solution = np.linalg.lstsq(np.vstack([design, [0, 0, 1]]) * roots[:, None], [*y, 0.3] * roots, rcond=None)[
                0
            ]
            weights = 1 / ((design @ solution) ** 2 + (y - design @ solution) ** 2 / 0.09)
        assert fit(values[None], probes, affinities, 0.3)[0, snp, :3] == pytest.approx(solution, rel=1e-5)


def test_mismatches_are_counted_as_the_paper_has_them():
    arranged = arrange_probes(study()[0].probes, origin="table")
    duplexes, kinds = Duplexes.of(arranged.probes, arranged.sequences), arranged.probes.describe()[1]
    offsets = study()[0].probes["POSITION"].to_numpy()[arranged.rows]
    broken = (duplexes.pairs >= 16).sum(axis=2)
    assert duplexes.known.all()
    for kind, apart, central in [(0, [0, 2], [0, 2]), (1, [2, 0], [2, 0]), (2, [2, 4], [2, 2]), (3, [4, 2], [2, 2])]:
        assert (broken[(kinds == kind) & (abs(offsets) > 1)] == apart).all()
        assert (broken[(kinds == kind) & (offsets == 0)] == central).all()


def test_training_recovers_the_affinities_of_its_own_model():
    table, truth, _ = study()
    random, arranged = np.random.default_rng(2), arrange_probes(table.probes, origin="table")
    duplexes, snp = Duplexes.of(arranged.probes, arranged.sequences), arranged.probes.describe()[0]
    start = binding.starting_energy(2.0)
    stacks = np.r_[start.stacks + random.normal(0, 0.05, 16), random.normal(0.55, 0.08, 16)]
    planted = duplexes.affinities(Energy(stacks, start.weights))
    signal = (planted * np.column_stack([2 - truth[snp, 0], truth[snp, 0]])).sum(axis=1)
    values = 0.3 + signal / np.median(signal) * random.lognormal(0, 0.05, len(snp))
    errors = np.log(duplexes.affinities(train_energy(values, arranged.probes, duplexes, 0.3)) / planted)
    assert errors.reshape(300, -1).std(axis=1).mean() < 0.05


@pytest.mark.parametrize("mismatches", [True, False])
@pytest.mark.parametrize("sequences", [True, False])
def test_new_arrays_get_their_genotypes(mismatches, sequences):
    (old, _, _), (new, truth, _) = study(), study(seed=2)
    rows = np.flatnonzero(old.probes["IS_PM"] | mismatches)
    dosage = b_dosage(rows_of(new, rows), train(rows_of(old, rows), sequences=sequences))
    assert (np.rint(dosage.clip(0, 2)) == truth).mean() > 0.997


def test_sequences_and_more_arrays_both_help():
    (old, _, _), (new, truth, _) = study(), study(seed=2)
    one = arrays_of(old, [0])
    plain, with_sequences, many = (
        b_dosage(new, model) for model in (train(one), train(one, sequences=True), train(old))
    )
    assert with_sequences[truth == 1].std() < 0.95 * plain[truth == 1].std()
    assert spread(many, truth) < 0.97 * spread(plain, truth)


def test_the_covariance_is_that_of_repeated_measurements():
    table, truth, _ = study(seed=2)
    model = train(study()[0])
    a, b = copies(table, model)
    errors = np.ma.array(a - b, mask=truth != 1)
    ratios = errors.var(axis=1, ddof=1) / (model.covariance @ [1, -2, 1])
    assert ratios[errors.count(axis=1) > 8].mean() == pytest.approx(1, abs=0.25)


def test_monomorphic_snps_stay_homozygous():
    table, truth, _ = study(monomorphic=1)
    assert (np.rint(b_dosage(table, train(table)).clip(0, 2)) == truth).mean() > 0.997


def test_units_row_order_array_order_and_threads_change_nothing():
    table = study()[0]
    model, random = train(table), np.random.default_rng(3)
    expected, order = copies(table, model), random.permutation(30)
    assert np.array_equal(train(arrays_of(table, order), threads=3).affinities, model.affinities)
    assert np.array_equal(copies(rows_of(table, random.permutation(table.probes.height)), model), expected)
    assert np.array_equal(copies(arrays_of(table, [7]), model), expected[..., [7]])
    scaled = replace(table, values=table.values * random.uniform(0.01, 100, (30, 1)).astype(np.float32))
    assert copies(scaled, train(scaled)) == pytest.approx(expected, abs=1e-3)


def test_swapping_the_alleles_swaps_the_copy_numbers():
    table = study()[0]
    swapped = replace(table, probes=table.probes.with_columns(pl.col("ALLELE").replace({"A": "B", "B": "A"})))
    assert copies(swapped, train(swapped))[::-1] == pytest.approx(copies(table, train(table)), abs=1e-3)


def test_failed_and_empty_arrays_get_nothing():
    table, _, failed = study(failed_arrays=3)
    values, empty = table.values.copy(), np.flatnonzero(~failed)[:3]
    values[empty] = np.array([[np.nan], [0], [500]])
    table = replace(table, values=values)
    lost = np.isnan(copies(table, train(table))[0])
    assert (lost == (failed | np.isin(np.arange(30), empty))).all()
    with pytest.raises(InputError, match="No array can be used"):
        train(arrays_of(table, np.flatnonzero(failed)))


def test_missing_probes_are_left_out():
    table, truth, _ = study()
    values = np.where(np.random.default_rng(4).random(table.values.shape) < 0.05, np.nan, table.values)
    values[:, :24] = values[0, 24:40] = np.nan
    table = replace(table, values=values)
    dosage = b_dosage(table, train(table, sequences=True))
    assert np.argwhere(np.isnan(dosage)).tolist() == [[0, array] for array in range(30)] + [[1, 0]]
    assert (np.rint(dosage.clip(0, 2)) == truth)[2:].mean() > 0.997


@pytest.mark.parametrize("arrays", [1, 30])
def test_a_model_is_refused_for_another_chip_but_not_for_a_noisy_batch(arrays):
    model = train(arrays_of(study()[0], range(arrays)))
    assert np.isfinite(copies(study(seed=3, noise=2, batches=3, batch_effect=0.2)[0], model)).all()
    with pytest.raises(InputError, match="another chip"):
        copies(study(chip_seed=2, seed=2)[0], model)
    with pytest.raises(InputError, match="with the same probes"):
        copies(study(quartets=5)[0], model)


def test_alleles_come_from_letters_bases_or_blocks():
    table = study()[0].probes.with_columns(BLOCK=2 * (pl.col("STRAND") == "r") + (pl.col("ALLELE") == "B"))
    control = table.head(4).with_columns(SET=pl.lit("AFFX-control"), ALLELE=pl.lit(None, pl.String), BASE=None, BLOCK=0)
    table = pl.concat([table, control], how="vertical_relaxed").drop("POSITION")
    expected = arrange_probes(table.drop("BLOCK"), origin="table")
    assert len(expected.probes.ids) == 300
    for other in (table.drop("ALLELE"), table.drop("BLOCK").with_columns(ALLELE="BASE")):
        assert np.array_equal(arrange_probes(other, origin="table").rows, expected.rows)
    with pytest.raises(InputError, match="which allele"):
        arrange_probes(table.drop("ALLELE", "BLOCK"), origin="table")
    with pytest.raises(InputError, match="Is this a SNP array"):
        arrange_probes(control, origin="table")


def test_stored_affinities_are_read_back_and_checked():
    model = train(study()[0])
    arrays = model.to_arrays()
    assert np.array_equal(copies(study()[0], AffinityModel.from_arrays(arrays, "m")), copies(study()[0], model))
    for name in arrays:
        with pytest.raises(InputError, match="damaged"):
            AffinityModel.from_arrays(arrays | {name: np.zeros(3)}, "m")


def test_spooled_copy_numbers_are_read_by_snp_after_pickling(monkeypatch):
    monkeypatch.setattr(probe_sources, "_TILE_BYTES", 8000)
    table, model = study()[0], train(study()[0])
    expected, snps = copies(table, model), np.array([0, 1, 2, 50, 299])
    source = SpooledCopyNumbers(expected.transpose(2, 0, 1), model, table.arrays)
    block = pickle.loads(pickle.dumps(source)).read(snps)
    assert np.array_equal([block.a, block.b], expected[:, snps])
    assert np.array_equal(block.covariance[:, 0], model.covariance[snps])

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.deg import summarise_pdnn, summarise_rma
from genoscan.analyses.deg.pdnn import Regression
from genoscan.analyses.deg.probe_sets import group_probes
from genoscan.analyses.deg.rma import median_polish
from genoscan.data.probes import PdnnParameters, ProbeTable
from genoscan.errors import InputError
from genoscan.methods.binding import affinity, base_codes, energies, pair_codes, starting_energy
from genoscan.runtime.executor import Runtime
from genoscan.simulate.expression import ExpressionDesign, SimulatedExpression
from tests.affymetrix_files import probe_table_of

STUDY = SimulatedExpression(ExpressionDesign(genes=300, changed_fraction=0.1))
TABLE = probe_table_of(STUDY)
PARAMETERS = PdnnParameters(starting_energy(5), replace(starting_energy(4), weights=np.linspace(0, 2, 24)))


def pdnn(table, **options):
    return summarise_pdnn(table, **options).expression


def affinities(table):
    pairs = pair_codes(base_codes(table.probes["SEQUENCE"]))
    return [affinity(energies(energy, pairs)) for energy in (PARAMETERS.specific, PARAMETERS.nonspecific)]


def test_the_schur_complement_solves_the_whole_regression():
    table = ProbeTable(TABLE.probes[:325], TABLE.arrays, TABLE.values[:, :325])
    sets, (specific, other), observed = group_probes(table), affinities(table), table.values[0].astype(float)
    design = np.column_stack([sets.spread(np.eye(len(sets.ids)), axis=0) * specific[:, None], other, np.ones(325)])
    whole = np.linalg.lstsq(design / observed[:, None], np.ones(325), rcond=None)[0]
    fit = Regression(sets, specific, other).fit(observed, observed**-2)
    np.testing.assert_allclose(fit.amounts, whole[:-2], rtol=1e-7)
    np.testing.assert_allclose(fit.fitted, design @ whole, rtol=1e-7)


def test_variances_are_the_spread_of_repeated_measurements():
    random, (specific, other) = np.random.default_rng(1), affinities(TABLE)
    amounts = np.where(np.arange(300) < 30, 0, 2 ** random.uniform(12, 20, 300))
    clean = np.repeat(amounts, 11) * specific + 3000 * other + 60
    values = (clean * random.lognormal(0, 0.1, (30, len(clean)))).astype(np.float32)
    matrix = pdnn(ProbeTable(TABLE.probes, list(map(str, range(30))), values), parameters=PARAMETERS)
    assert np.isfinite(matrix.values).all()
    ratios = matrix.values.var(axis=1, ddof=1) / matrix.variances.mean(axis=1)
    assert 0.9 < ratios[:30].mean() < 1.35
    assert 0.9 < ratios[30:].mean() < 1.35
    bright = amounts > 2**18
    assert np.std(matrix.values[bright].mean(axis=1) - np.log2(amounts[bright])) < 0.03


@pytest.mark.parametrize("summarise", [pdnn, summarise_rma])
def test_fold_changes_follow_the_truth(summarise):
    values = summarise(TABLE).values
    changes = values[:, 3:].mean(axis=1) - values[:, :3].mean(axis=1)
    assert np.corrcoef(changes, STUDY.truth["LOGFC"])[0, 1] > 0.85


@pytest.mark.parametrize("summarise", [pdnn, summarise_rma])
def test_order_and_threads_do_not_matter(summarise):
    expected = summarise(TABLE, runtime=Runtime(threads=1))
    np.testing.assert_array_equal(summarise(TABLE, runtime=Runtime(threads=3)).values, expected.values)
    order = np.random.default_rng(2).permutation(len(TABLE.probes))
    shuffled = summarise(ProbeTable(TABLE.probes[order], TABLE.arrays[::-1], TABLE.values[::-1, order]))
    assert shuffled.ids.equals(expected.ids)
    np.testing.assert_allclose(shuffled.values[:, ::-1], expected.values, atol=1e-6)


def test_an_arrays_gain_does_not_matter_to_pdnn():
    gains = np.array([[4], [1], [1], [0.5], [1], [1]], np.float32)
    expected, scaled = pdnn(TABLE), pdnn(replace(TABLE, values=TABLE.values * gains))
    np.testing.assert_allclose(scaled.values - 1 / 6, expected.values, atol=1e-5)
    np.testing.assert_allclose(scaled.variances, expected.variances, rtol=1e-4)


def test_one_bright_speck_barely_moves_its_set():
    values, gene = TABLE.values.copy(), STUDY.truth["LEVEL"].arg_sort()[200]
    values[0, 11 * gene] *= 20
    before, after = (pdnn(replace(TABLE, values=each)).values[gene] for each in (TABLE.values, values))
    assert abs((after - before)[0] - (after - before)[1:].mean()) < 0.2


def test_median_polish_ignores_an_outlier():
    table = np.add.outer([0.0, 1, 5, 2, 3], [7.0, 8, 10])
    table[1, 2] += 50
    np.testing.assert_allclose(median_polish(table[None]), [[9, 10, 12]])


@pytest.mark.parametrize("summarise", [pdnn, summarise_rma])
def test_mismatches_and_incomplete_probes_are_left_out(summarise):
    values = TABLE.values.copy()
    values[2, 5] = np.nan
    table = ProbeTable(TABLE.probes.with_columns(IS_PM=pl.int_range(pl.len()) != 20), TABLE.arrays, values)
    kept = np.delete(np.arange(len(TABLE.probes)), [5, 20])
    expected = summarise(ProbeTable(TABLE.probes[kept], TABLE.arrays, TABLE.values[:, kept]))
    np.testing.assert_array_equal(summarise(table).values, expected.values)


@pytest.mark.parametrize("summarise", [pdnn, summarise_rma])
@pytest.mark.parametrize(
    ("change", "message"),
    [(np.log2, "logarithms"), (lambda x: x - 200, "not above 0"), (lambda x: 0 * x + 50, "the value 50")],
)
def test_values_that_are_not_raw_are_refused(summarise, change, message):
    with pytest.raises(InputError, match=message):
        summarise(replace(TABLE, values=change(TABLE.values)))

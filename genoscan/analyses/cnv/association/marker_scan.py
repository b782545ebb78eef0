"""The Kolmogorov-Smirnov scan of called copy numbers, and the regions that it finds (Li 2012, chapter 3)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.cnv.association.departures import NORMAL, Departures
from genoscan.analyses.cnv.association.method import KS, CnvMethod
from genoscan.analyses.cnv.association.outcome import Outcomes
from genoscan.analyses.cnv.association.tables import p_columns
from genoscan.data.copy_numbers import STATES
from genoscan.data.variants import Inheritance
from genoscan.runtime.arrays import Floats, Integers, Mask
from genoscan.runtime.executor import Runtime
from genoscan.stats.smirnov import SmirnovTests, smirnov_tests

_TABLES_PER_UNIT = 512


@dataclass(frozen=True)
class _Tables:
    """Each row counts the samples in each class, and then the cases."""

    counts: Integers

    @property
    def size(self) -> int:
        return len(self.counts)


def _test_tables(unit: _Tables) -> SmirnovTests:
    return smirnov_tests(unit.counts[:, :STATES], unit.counts[:, STATES:])


def scan_markers(
    departures: Departures, outcomes: Outcomes, method: CnvMethod, runtime: Runtime
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row per marker, and a row per run of significant markers."""
    count = departures.markers.height
    found, samples, carriers = np.full((3, count), np.nan), np.zeros(count, np.int64), np.zeros(count, np.int64)
    for kind, outcome in outcomes.items():
        if not outcome or not (here := departures.inheritance == kind).any():
            continue
        is_case = outcome.samples.copy()
        is_case[outcome.samples] = outcome.values > 0
        counts = np.hstack([_class_counts(departures, group) for group in (outcome.samples, is_case)])
        samples[here], carriers[here] = len(outcome.values), len(outcome.values) - counts[here, NORMAL]
        if (varies := here & (counts[:, :STATES].max(axis=1) < len(outcome.values))).any():
            found[:, varies] = _test_distinct(counts[varies], runtime)
    tested = ~np.isnan(found[0])
    markers = departures.markers.with_columns(
        OBS_CT=samples,
        CARRIER_CT=carriers,
        STAT=found[0],
        **p_columns(found[1], found[2]),
        NOTE=pl.when(pl.Series(samples == 0))
        .then(pl.lit("too few samples"))
        .when(pl.Series(~tested))
        .then(pl.lit("copy number does not vary")),
    )
    runs = [run for run in departures.runs(found[1] < np.log(method.ks_p)) if run[1] - run[0] >= method.ks_markers]
    statistic, log_p, nominal = (
        np.array([_test_mean(departures, outcomes, *run) for run in runs]).reshape(-1, 3).T.copy()
    )
    # These regions were chosen for their p-values, so every marker that was tested counts against them.
    adjusted = np.exp(np.minimum(np.array([log_p, nominal]) + np.log(max(tested.sum(), 1)), 0.0))
    columns = p_columns(log_p, nominal) | {"P_ADJ": adjusted[0], "P_NOMINAL_ADJ": adjusted[1]}
    sizes = samples[[start for start, _ in runs]]
    regions = departures.describe(runs).with_columns(TEST=pl.lit(KS), OBS_CT=sizes, STAT=statistic, **columns)
    return markers, regions


def _class_counts(departures: Departures, group: Mask) -> Integers:
    own = group[departures.sample]
    cells = departures.marker[own].astype(np.int64) * STATES + departures.called[own]
    counts = np.bincount(cells, minlength=departures.markers.height * STATES).reshape(-1, STATES)
    counts[:, NORMAL] = group.sum() - counts.sum(axis=1)
    return counts


def _test_distinct(counts: Integers, runtime: Runtime) -> Floats:
    """Neighbouring markers mostly have the same table, which is tested once."""
    is_new = np.append(True, (counts[1:] != counts[:-1]).any(axis=1))
    tables = counts[is_new]
    units = (_Tables(tables[at : at + _TABLES_PER_UNIT]) for at in range(0, len(tables), _TABLES_PER_UNIT))
    memory = 32 * int(counts[0].sum())
    tests = runtime.map(_test_tables, units, label="Testing markers", total=len(tables), unit_memory=memory)
    return np.hstack([np.array(part) for part in tests])[:, is_new.cumsum() - 1]


def _test_mean(departures: Departures, outcomes: Outcomes, start: int, stop: int) -> Floats:
    outcome = outcomes[Inheritance(departures.inheritance[start])]
    assert outcome
    calls = slice(departures.call_starts[start], departures.call_starts[stop])
    sums = np.bincount(departures.sample[calls], departures.called[calls] - NORMAL, departures.sample_count)
    _, groups, sizes = np.unique(sums[outcome.samples], return_inverse=True, return_counts=True)
    return np.ravel(smirnov_tests(sizes[None], np.bincount(groups, outcome.values).astype(np.int64)[None]))

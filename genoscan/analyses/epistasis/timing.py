"""A scan's expected time, from a slice of its work."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from genoscan.analyses.epistasis.units import PairLayout, PairUnit

_PROBED_COLUMNS, _PROBED_ROWS, _ENOUGH_SECONDS = 1024, (16, 64, 256, 1024), 0.04


def expected_seconds(layout: PairLayout, units: Iterator[PairUnit], task: Callable[[PairUnit], object]) -> float:
    """On one thread. Pairs with a variant on X have their own model, and so their own rate."""
    autosomal = PairLayout(layout.first & ~layout.on_x, layout.second & ~layout.on_x, layout.on_x).pairs
    waiting = {on_x: pairs for on_x, pairs in ((False, autosomal), (True, layout.pairs - autosomal)) if pairs}
    seconds = 0.0
    for unit in units:
        if unit.on_x in waiting:
            seconds += waiting.pop(unit.on_x) * _seconds_per_pair(unit, task)
        if not waiting:
            break
    return seconds


def _seconds_per_pair(unit: PairUnit, task: Callable[[PairUnit], object]) -> float:
    def timed(rows: int, columns: int = _PROBED_COLUMNS) -> tuple[float, int]:
        probe = replace(unit, rows=unit.rows[:rows], columns=unit.columns[-columns:])
        start = time.perf_counter()
        task(probe)
        return time.perf_counter() - start, probe.size

    # The first run loads the kernels, and a single row's time is mostly setting up.
    timed(1, 1)
    setting_up = timed(1)[0]
    for rows in _PROBED_ROWS:
        seconds, pairs = timed(rows)
        if seconds - setting_up > _ENOUGH_SECONDS or 16 * pairs > unit.size:
            break
    return max(seconds - setting_up, seconds / 4) / pairs

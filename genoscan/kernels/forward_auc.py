"""The area under the ROC curve of every candidate split, with cells ranked by their odds of being a case."""

from genoscan.kernels.forward import UNCALLED
from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.simd import filled, lane_count, load_line, store, where
from genoscan.runtime.arrays import Floats

# Candidates that are scored side by side, few enough that their cells stay in cache. An odd number of cache
# lines keeps the cells from competing for a few of its sets.
CHUNK = 200
ODDS, CASES, CONTROLS = range(3)


@helper
def _add_pairs(work: Floats, cells: int, width: int, excesses: Floats, first: int) -> None:
    """Add the cells' rightly ordered pairs of a case and a control, less their wrongly ordered ones."""
    zero = filled(load_line(work, 0), 0.0)
    for at in range(0, width, lane_count(zero)):
        excess = load_line(excesses, first + at)
        for one in range(3 * CHUNK + at, 3 * CHUNK * cells, 3 * CHUNK):
            odds, cases, controls = load_line(work, one), zero, zero
            for other in range(at, one, 3 * CHUNK):
                rival = load_line(work, other)
                sign = where(odds > rival, 1.0, where(odds < rival, -1.0, zero))
                cases += sign * load_line(work, other + CASES * CHUNK)
                controls += sign * load_line(work, other + CONTROLS * CHUNK)
            excess += load_line(work, one + CASES * CHUNK) * controls - load_line(work, one + CONTROLS * CHUNK) * cases
        store(excesses, first + at, excess)


@kernel
def split_excesses(
    sizes: Floats, cases: Floats, odds: Floats, settled: Floats, least: float, work: Floats, excesses: Floats
) -> None:
    """Add 2U - cases * controls to `excesses`, (searches, candidates).

    `sizes` and `cases` are (searches, groups, sides, candidates). The uncalled keep their group's `odds`, and the
    `settled` cells, (searches, 3, cells), are those that no split moves. Odds take a count as at least `least`.
    `work` is (all the cells, 3, CHUNK). The candidates are a multiple of 8.
    """
    for search in range(len(sizes)):
        for start in range(0, sizes.shape[3], CHUNK):
            width, cells = min(CHUNK, sizes.shape[3] - start), 0
            for group in range(sizes.shape[1]):
                for side in range(3):
                    people, ill = sizes[search, group, side][start:], cases[search, group, side][start:]
                    cell, inherited, occupied = work[cells], odds[search, group], False
                    for at in range(width):
                        well = people[at] - ill[at]
                        cell[CASES, at], cell[CONTROLS, at] = ill[at], well
                        own = (ill[at] if ill[at] > least else least) / (well if well > least else least)
                        cell[ODDS, at] = inherited if side == UNCALLED else own
                        occupied |= people[at] > 0
                    cells += occupied
            for place in range(settled.shape[2]):
                if settled[search, CASES, place] + settled[search, CONTROLS, place] > 0:
                    for row in range(3):
                        value = settled[search, row, place]
                        for at in range(width):
                            work[cells, row, at] = value
                    cells += 1
            _add_pairs(work, cells, width, excesses, search * sizes.shape[3] + start)

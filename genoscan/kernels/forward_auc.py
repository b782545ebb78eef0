"""The area under the ROC curve of every candidate split, with cells ranked by their odds of being a case."""

from genoscan.kernels.forward import UNCALLED
from genoscan.kernels.jit import helper, kernel
from genoscan.runtime.arrays import Floats

# Candidates that are scored side by side, few enough that their cells stay in cache.
CHUNK = 192
ODDS, CASES, CONTROLS = range(3)


@helper
def _add_pair(one: Floats, other: Floats, width: int, excess: Floats) -> None:
    """Add two cells' rightly ordered pairs of a case and a control, less their wrongly ordered ones."""
    for at in range(width):
        net = one[CASES, at] * other[CONTROLS, at] - one[CONTROLS, at] * other[CASES, at]
        gap = one[ODDS, at] - other[ODDS, at]
        excess[at] += (net if gap > 0 else 0.0) - (net if gap < 0 else 0.0)


@kernel
def split_excesses(
    sizes: Floats, cases: Floats, odds: Floats, settled: Floats, least: float, work: Floats, excesses: Floats
) -> None:
    """Add 2U - cases * controls to `excesses`, (searches, candidates).

    `sizes` and `cases` are (searches, groups, sides, candidates). The uncalled keep their group's `odds`, and the
    `settled` cells, (searches, 3, cells), are those that no split moves. Odds take a count as at least `least`.
    `work` is (all the cells, 3, CHUNK).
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
            for one in range(cells):
                for other in range(one):
                    _add_pair(work[one], work[other], width, excesses[search][start:])

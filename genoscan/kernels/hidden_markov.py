"""A five-state chain along the genome, and its emissions from tables.

`stay` is (markers, 2): the chance of keeping the state from the marker before, for the state `normal` and for any
other. It is negative where the chain starts afresh. A state that is left is followed as `jumps` says.
"""

from genoscan.kernels.jit import inline, kernel
from genoscan.runtime.arrays import Array

_STATES = 5


@inline
def _powers(x: float) -> tuple[float, float, float, float, float]:
    return 1.0, x, x * x, x * x * x, (x * x) * (x * x)


@kernel
def fill_emissions(lrr: Array, baf: Array, pfb: Array, lrr_table: Array, baf_table: Array, emissions: Array) -> None:
    """`lrr` and `baf` are rows of the tables. `baf_table[row, c, g]` includes the binomial coefficient."""
    for marker in range(len(lrr)):
        b, a = _powers(pfb[marker]), _powers(1 - pfb[marker])
        for copies in range(_STATES):
            mixture = 0.0
            for g in range(copies + 1):
                mixture += baf_table[baf[marker], copies, g] * b[g] * a[copies - g]
            emissions[marker, copies] = mixture * lrr_table[lrr[marker], copies]


@kernel
def count_genotypes(baf: Array, pfb: Array, baf_table: Array, posteriors: Array, counts: Array) -> None:
    """Share each state's posterior among its genotypes, and add it to `counts`, which is shaped as the table."""
    for marker in range(len(baf)):
        b, a, row = _powers(pfb[marker]), _powers(1 - pfb[marker]), baf[marker]
        for copies in range(1, _STATES):
            mixture = 0.0
            for g in range(copies + 1):
                mixture += baf_table[row, copies, g] * b[g] * a[copies - g]
            share = posteriors[marker, copies] / mixture
            for g in range(copies + 1):
                counts[row, copies, g] += share * baf_table[row, copies, g] * b[g] * a[copies - g]


@inline
def _kept(stay: Array, marker: int, state: int, normal: int) -> float:
    kept: float = stay[marker, 0] if state == normal else stay[marker, 1]
    return kept


@kernel
def smooth(
    emissions: Array, stay: Array, normal: int, start: Array, jumps: Array, posteriors: Array, moves: Array, work: Array
) -> None:
    """Scaled forward and backward recursions. Adds the expected jumps to `moves`. `work` is (2, 5)."""
    for marker in range(len(emissions)):
        total = 0.0
        for state in range(_STATES):
            reach = start[state]
            if stay[marker, 0] >= 0:
                reach = posteriors[marker - 1, state] * _kept(stay, marker, state, normal)
                for old in range(_STATES):
                    reach += posteriors[marker - 1, old] * (1 - _kept(stay, marker, old, normal)) * jumps[old, state]
            work[0, state] = reach * emissions[marker, state]
            total += work[0, state]
        for state in range(_STATES):
            posteriors[marker, state] = work[0, state] * (1 / total)
    # work[0] is the backward variable, scaled so that its product with the forward one sums to 1.
    for state in range(_STATES):
        work[0, state] = 1.0
    for marker in range(len(emissions) - 1, 0, -1):
        if stay[marker, 0] < 0:
            for state in range(_STATES):
                work[0, state] = 1.0
            continue
        for state in range(_STATES):
            work[1, state] = work[0, state] * emissions[marker, state]
        total = 0.0
        for old in range(_STATES):
            onward, kept = 0.0, _kept(stay, marker, old, normal)
            for state in range(_STATES):
                onward += jumps[old, state] * work[1, state]
            work[0, old] = kept * work[1, old] + (1 - kept) * onward
            total += work[0, old] * posteriors[marker - 1, old]
        for old in range(_STATES):
            forward = posteriors[marker - 1, old] * (1 / total)
            for state in range(_STATES):
                moves[old, state] += (
                    forward * (1 - _kept(stay, marker, old, normal)) * jumps[old, state] * work[1, state]
                )
            posteriors[marker - 1, old] = forward * work[0, old]
            work[0, old] *= 1 / total


@kernel
def best_path(
    emissions: Array, stay: Array, normal: int, start: Array, jumps: Array, path: Array, origins: Array, work: Array
) -> None:
    """Viterbi's path. Products are rescaled at each marker, which needs no logarithms. `origins` is (markers, 5)."""
    leader = 0
    for marker in range(len(emissions)):
        top, last_leader = 0.0, leader
        for state in range(_STATES):
            best, origin = start[state], last_leader
            if stay[marker, 0] >= 0:
                best, origin = work[0, state] * _kept(stay, marker, state, normal), state
                for old in range(_STATES):
                    reach = work[0, old] * (1 - _kept(stay, marker, old, normal)) * jumps[old, state]
                    if reach > best:
                        best, origin = reach, old
            origins[marker, state] = origin
            work[1, state] = best * emissions[marker, state]
            if work[1, state] > top:
                top, leader = work[1, state], state
        for state in range(_STATES):
            work[0, state] = work[1, state] * (1 / top)
    for marker in range(len(emissions) - 1, -1, -1):
        path[marker] = leader
        leader = origins[marker, leader]

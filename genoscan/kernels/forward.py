"""The forward search's tallies: each group's size and trait sum on either side of every possible split.

A sample's value is one integer, with 1 above bit `shift` and its trait in fixed point below. One addition then
counts it and sums it, exactly and in any order. Many searches share flat arrays of members and their values, in
which group g of search s runs from `bounds[s, g]` up to `bounds[s, g + 1]`.
"""

from typing import Any, NamedTuple

import numpy as np

from genoscan.kernels.jit import helper, inline, kernel
from genoscan.kernels.packed import CALLS_PER_WORD, ONE
from genoscan.kernels.simd import emits, filled, load, operation, store
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words

# Variants that are tallied side by side.
TILE = 16
GENOTYPES = 3
# The two-bit codes of 0, 1 and 2 ALT alleles. No call is 1.
CODES = (3, 2, 0)
# The sides of a split.
INSIDE, OUTSIDE, UNCALLED = range(3)


class Members(NamedTuple):
    samples: Array  # uint32
    values: Words
    shift: np.uint64


class Scratch(NamedTuple):
    histograms: Words  # (TILE / 4, 256), zero between uses
    margins: Words  # (4 variants, 4 codes, 4 lanes)
    tallies: Words  # (4 codes, variants)


@operation
def _plus(_: Any, left: Any, right: Any) -> Any:
    """Add vectors of integers."""
    return emits(left, (left, right), lambda _, builder, first, second: builder.add(first, second))


@kernel
def transpose_calls(words: Words, rows: Words, tiles: Array) -> None:
    """`tiles[tile, sample]` gets that sample's codes at TILE variants, in a uint32. `rows` is work space."""
    for tile in range(len(tiles)):
        for index in range(words.shape[1]):
            for row in range(TILE):
                rows[row] = words[tile * TILE + row, index] if tile * TILE + row < len(words) else np.uint64(0)
            # Each half of the words is a square of codes, transposed by exchanging ever smaller corners.
            mask = np.uint64(0x0000_FFFF_0000_FFFF)
            for stage in range(4):
                span = 8 >> stage
                for pair in range(TILE // 2):
                    row = pair + (pair & -span)
                    change = ((rows[row] >> np.uint64(2 * span)) ^ rows[row + span]) & mask
                    rows[row] ^= change << np.uint64(2 * span)
                    rows[row + span] ^= change
                mask ^= mask << np.uint64(span)
            for row in range(TILE):
                tiles[tile, index * CALLS_PER_WORD + row] = rows[row]
                tiles[tile, index * CALLS_PER_WORD + TILE + row] = rows[row] >> np.uint64(32)


@inline
def _drain(scratch: Scratch, quad: int, first: int) -> None:
    """Sum a histogram over all but one variant's code, for each of its four variants, and zero it."""
    histograms, margins = scratch.histograms, scratch.margins
    zero = filled(load(margins, 0), 0)
    for at in range(32, 48, 4):
        store(margins, at, zero)
    sum0 = sum1 = sum2 = sum3 = zero
    for fourth in range(4):
        outer = zero
        for third in range(4):
            at = 256 * quad + 64 * fourth + 16 * third
            bins0, bins1 = load(histograms, at), load(histograms, at + 4)
            bins2, bins3 = load(histograms, at + 8), load(histograms, at + 12)
            for second in range(4):
                store(histograms, at + 4 * second, zero)
            sum0, sum1, sum2, sum3 = _plus(sum0, bins0), _plus(sum1, bins1), _plus(sum2, bins2), _plus(sum3, bins3)
            inner = _plus(_plus(bins0, bins1), _plus(bins2, bins3))
            store(margins, 32 + 4 * third, _plus(load(margins, 32 + 4 * third), inner))
            outer = _plus(outer, inner)
        store(margins, 48 + 4 * fourth, outer)
    store(margins, 0, _plus(_plus(sum0, sum1), _plus(sum2, sum3)))
    store(margins, 16, sum0)
    store(margins, 20, sum1)
    store(margins, 24, sum2)
    store(margins, 28, sum3)
    for code in range(4):
        scratch.tallies[code, first] = margins[0, 0, code]
        for variant in range(1, 4):
            lanes = margins[variant, code]
            scratch.tallies[code, first + variant] = lanes[0] + lanes[1] + lanes[2] + lanes[3]


@helper
def _tally_group(tiles: Array, members: Members, start: int, stop: int, scratch: Scratch) -> None:
    """A byte of four calls picks a histogram's bin, so one addition serves four variants."""
    histograms, samples, values = scratch.histograms, members.samples, members.values
    for tile in range(len(tiles)):
        calls = tiles[tile]
        for member in range(np.uint64(start), np.uint64(stop)):
            codes, value = np.uint64(calls[samples[member]]), values[member]
            for quad in range(TILE // 4):
                histograms[quad, (codes >> np.uint64(8 * quad)) & np.uint64(255)] += value
        for quad in range(TILE // 4):
            _drain(scratch, quad, tile * TILE + 4 * quad)


@kernel
def tally_splits(
    tiles: Array,
    members: Members,
    bounds: Integers,
    scales: Floats,
    scratch: Scratch,
    sizes: Floats,
    sums: Floats,
    divides: Mask,
) -> None:
    """Fill `sizes` and `sums`, (searches, groups, sides, genotypes, variants), and flag splits that divide a group.

    A search's trait is `scales[search, 0]` plus `scales[search, 1]` times its fixed-point value.
    """
    shift, tallies = members.shift, scratch.tallies
    fraction = (ONE << shift) - ONE
    for search in range(len(bounds)):
        origin, unit = scales[search, 0], scales[search, 1]
        for group in range(bounds.shape[1] - 1):
            _tally_group(tiles, members, bounds[search, group], bounds[search, group + 1], scratch)
            total, uncalled = tallies[0, 0] + tallies[1, 0] + tallies[2, 0] + tallies[3, 0], tallies[1]
            for genotype in range(GENOTYPES):
                own, dividing = tallies[CODES[genotype]], divides[search, genotype]
                for side in range(3):
                    size, summed = sizes[search, group, side, genotype], sums[search, group, side, genotype]
                    for variant in range(len(own)):
                        inside, absent = own[variant], uncalled[variant]
                        tally = inside if side == INSIDE else total - inside - absent if side == OUTSIDE else absent
                        size[variant] = count = np.float64(np.int32(tally >> shift))
                        summed[variant] = origin * count + unit * np.int64(tally & fraction)
                ins, outs = sizes[search, group, INSIDE, genotype], sizes[search, group, OUTSIDE, genotype]
                for variant in range(len(own)):
                    dividing[variant] |= ins[variant] * outs[variant] > 0


@kernel
def divide_groups(
    words: Words,
    genotypes: Integers,
    members: Members,
    bounds: Integers,
    spare: Members,
    divided: Integers,
    totals: Words,
) -> None:
    """Make groups 2g and 2g + 1 of group g: the members whose call in `words[search]` is `genotypes[search]`, and
    the others. Those with no call leave. `divided` gets the new bounds, and `totals` each group's summed values."""
    for search in range(len(bounds)):
        calls, code = words[search], np.uint64(CODES[genotypes[search]])
        end = np.uint64(bounds[search, 0])
        divided[search, 0] = end
        for group in range(bounds.shape[1] - 1):
            waiting = inside_total = outside_total = np.uint64(0)
            # Each member is written to both sides and kept on one, since a branch would be mispredicted.
            for member in range(np.uint64(bounds[search, group]), np.uint64(bounds[search, group + 1])):
                sample, value = members.samples[member], members.values[member]
                call = (calls[np.uint64(sample >> 5)] >> np.uint64(2 * (sample & 31))) & np.uint64(3)
                inside, outside = np.uint64(call == code), np.uint64((call != code) & (call != ONE))
                members.samples[end], members.values[end] = sample, value
                spare.samples[waiting], spare.values[waiting] = sample, value
                end, inside_total = end + inside, inside_total + inside * value
                waiting, outside_total = waiting + outside, outside_total + outside * value
            divided[search, 2 * group + 1], totals[search, 2 * group] = end, inside_total
            for member in range(waiting):
                members.samples[end + np.uint64(member)] = spare.samples[member]
                members.values[end + np.uint64(member)] = spare.values[member]
            end += waiting
            divided[search, 2 * group + 2], totals[search, 2 * group + 1] = end, outside_total

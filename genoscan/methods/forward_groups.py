"""The groups of samples that many forward searches have made so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genoscan.kernels import forward
from genoscan.kernels.forward import GENOTYPES, INSIDE, OUTSIDE, TILE, Members, Scratch
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words


class Cells(NamedTuple):
    """How many samples each cell has, and the sum of their trait values."""

    sizes: Floats
    sums: Floats


def sample_tiles(block: Words) -> Array:
    """A block in the form that `Groups.tally` takes."""
    tiles = np.zeros((-(-len(block) // TILE), block.shape[1] * CALLS_PER_WORD), np.uint32)
    forward.transpose_calls(block, np.empty(TILE, np.uint64), tiles)
    return tiles


class Groups:
    """One search for each of the (traits, samples) in each of the subsets of samples, the subsets varying fastest.

    Traits are rounded to 64 - 2 log2(samples) bits of their range, which leaves whole numbers exact.
    With `sizes`, shaped like the traits, each sample stands for that many people, and its trait is their mean.
    If the subsets are made of whole `folds`, the first step tallies each fold once, for all of them.
    """

    def __init__(
        self, traits: Floats, subsets: Sequence[Integers], sizes: Integers | None = None, folds: Integers | None = None
    ) -> None:
        self.samples = traits.shape[1]
        count_bits = (self.samples if sizes is None else int(sizes.sum(axis=1).max())).bit_length()
        shift = np.uint64(64 - count_bits)
        lowest = traits.min(axis=1)
        unit = np.ldexp(1.0, np.frexp(traits.max(axis=1) - lowest)[1] - min(64 - 2 * count_bits, 52))
        fixed = np.rint((traits - lowest[:, None]) / unit[:, None]).astype(np.int64).view(np.uint64)
        listed = np.concatenate(subsets)
        fixed += np.uint64(1) << shift
        if sizes is not None:
            fixed *= sizes.view(np.uint64)
        values = fixed.take(listed, axis=1).ravel()
        self._members = Members(np.tile(listed.astype(np.uint32), len(traits)), values, shift)
        self._scales = np.column_stack([lowest, unit]).repeat(len(subsets), axis=0)
        lengths = np.tile([len(subset) for subset in subsets], len(traits))
        self._bounds = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
        self._by_fold: Groups | None = None
        if folds is not None:
            ends = np.append(0, np.bincount(folds).cumsum())
            self._by_fold = Groups(traits, [np.argsort(folds, kind="stable")], sizes)
            self._by_fold._bounds = self._by_fold._bounds[:, :1] + ends
            self._has_fold = np.sign([np.bincount(folds[subset], minlength=len(ends) - 1) for subset in subsets]) * 1.0

    @property
    def shape(self) -> tuple[int, int]:
        """Searches, and groups in each, of which some may be empty."""
        return len(self._bounds), self._bounds.shape[1] - 1

    def drop_empty_members(self) -> None:
        """Save the time of tallying samples that stand for nobody."""
        samples, values, shift = self._members
        kept = np.flatnonzero(values != 0)
        self._members, self._bounds = Members(samples[kept], values[kept], shift), np.searchsorted(kept, self._bounds)
        if self._by_fold:
            self._by_fold.drop_empty_members()

    def keep(self, searches: Mask) -> None:
        """End the other searches."""
        self._bounds, self._scales, self._by_fold = self._bounds[searches], self._scales[searches], None

    def tally(self, tiles: Array, searches: slice) -> tuple[Cells, Mask]:
        """The cells of every split, (searches, groups, sides, candidates), and which splits divide some group.

        The candidates are the padded variants three times over: with 0, 1 and then 2 ALT alleles as the inside.
        """
        bounds, variants = self._bounds[searches], len(tiles) * TILE
        # A few searches would not repay the time and memory of every fold's cells.
        if self._by_fold and 4 * len(bounds) > len(self._has_fold):
            return self._sum_folds(self._by_fold, tiles, searches.indices(self.shape[0])[0], len(bounds))
        sizes, sums = np.empty((2, len(bounds), self.shape[1], 3, GENOTYPES, variants))
        divides = np.zeros((len(bounds), GENOTYPES, variants), bool)
        scratch = Scratch(*(np.zeros(shape, np.uint64) for shape in ((TILE // 4, 256), (4, 4, 4), (4, variants))))
        forward.tally_splits(tiles, self._members, bounds, self._scales[searches], scratch, sizes, sums, divides)
        shape = (*sizes.shape[:3], -1)
        return Cells(sizes.reshape(shape), sums.reshape(shape)), divides.reshape(len(bounds), -1)

    def divide(self, calls: Words, genotypes: Integers) -> Cells:
        """Split each search's groups by its own row of calls. Returns the new groups, (searches, groups)."""
        searches, groups = self.shape
        shift = self._members.shift
        spare = Members(np.empty(self.samples, np.uint32), np.empty(self.samples, np.uint64), shift)
        divided, totals = np.empty((searches, 2 * groups + 1), np.int64), np.empty((searches, 2 * groups), np.uint64)
        forward.divide_groups(calls, genotypes, self._members, self._bounds, spare, divided, totals)
        self._bounds, self._by_fold = divided, None
        sizes = (totals >> shift).astype(np.float64)
        fixed = totals - (totals >> shift << shift)
        return Cells(sizes, self._scales[:, :1] * sizes + self._scales[:, 1:] * fixed)

    def _sum_folds(self, by_fold: "Groups", tiles: Array, start: int, count: int) -> tuple[Cells, Mask]:
        subsets, folds = self._has_fold.shape
        first, skipped = divmod(start, subsets)
        parts, _ = by_fold.tally(tiles, slice(first, (start + count - 1) // subsets + 1))
        summed = (self._has_fold @ part.reshape(len(part), folds, -1) for part in parts)
        sizes, sums = (part.reshape(-1, 1, *parts.sizes.shape[2:])[skipped : skipped + count] for part in summed)
        return Cells(sizes, sums), sizes[:, 0, INSIDE] * sizes[:, 0, OUTSIDE] > 0

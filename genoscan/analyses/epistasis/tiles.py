"""Reads a unit's genotypes, and puts them in the forms from which the screens count tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import count_genotypes
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, swap_alleles
from genoscan.kernels.pair_counts import GROUP, LINE_WORDS, PLANES, TILE, SampleLists, build_tile, list_rows
from genoscan.kernels.pair_screen import SPAN, WORK_ROWS, Scratch, Tile
from genoscan.runtime.arrays import HUGE_PAGE, Array, Integers, Mask, Words, aligned_zeros
from genoscan.runtime.executor import Runtime

# A screen hands over its pairs when it has this many.
CANDIDATES = 1 << 15
_SUMMARY_MEMORY = 32 << 20


@dataclass(frozen=True)
class ScanVariants:
    """The cohort's variants, by their places among `indices`, read so that they count their minor alleles."""

    cohort: Cohort
    indices: Integers
    swapped: Mask  # where ALT is the major allele

    def read(self, places: Integers) -> Words:
        words = self.cohort.read(self.indices[places])
        swap_alleles(words, self.swapped[places])
        return words

    def summarise(self, summary: Callable[[Words], Array], runtime: Runtime | None) -> Array:
        """A row per variant. With no `runtime` this runs in the caller's thread, as part of a larger unit."""

        def task(block: VariantBlock) -> Array:
            return summary(self.read(np.searchsorted(self.indices, block.indices)))

        if runtime is None:
            return np.concatenate([task(block) for block in self.cohort.blocks()])
        parts = self.cohort.map_blocks(task, runtime, "Reading variants", extra_memory=_SUMMARY_MEMORY)
        return np.concatenate(list(parts))


def count_by_status(words: Words, statuses: Words) -> Integers:
    """(status, variants, genotype)"""
    return np.array([count_genotypes(words, flags) for flags in statuses])


def make_tiles(words: Words, statuses: Words, odds: Array) -> list[Tile]:
    """`odds` is (variants, genotype), relative to the cohort's."""
    starts = range(0, len(words), TILE)
    shape = (len(starts), PLANES, words.shape[1] * CALLS_PER_WORD + 1, LINE_WORDS)
    tiles = []
    for start, lines in zip(starts, aligned_zeros(shape, np.uint64, HUGE_PAGE), strict=True):
        part = words[start : start + TILE]
        counts, width = count_by_status(part, statuses), len(part)
        build_tile(part, aligned_zeros((64, LINE_WORDS), np.uint64), lines)
        totals, own_odds = aligned_zeros((2, PLANES, TILE), np.float32), aligned_zeros((3, TILE), np.float32)
        totals[..., :width] = counts[..., 1:].transpose(0, 2, 1)
        own_odds[:, :width] = odds[start : start + TILE].T
        planes = PLANES if counts[..., MISSING].any() else PLANES - 1
        tiles.append(Tile(lines, totals, own_odds, planes, start, width))
    return tiles


def list_samples(words: Words, statuses: Words) -> SampleLists:
    counts, rows = count_by_status(words, statuses), len(words)
    listed = int(counts.sum() - counts.max(axis=2).sum())
    offsets = np.empty(listed + 6 * GROUP * rows + 4, np.uint32)
    lists = SampleLists(offsets, np.empty((rows, 2, 4, 2), np.int64), counts, counts.argmax(axis=2))
    list_rows(words, statuses, lists)
    return lists


def counting_scratch() -> Scratch:
    bits = aligned_zeros((8 * LINE_WORDS,), np.uint64)
    counts = aligned_zeros((2, 4, PLANES, TILE), np.float32)
    return Scratch(bits, bits.view(np.uint8), counts, aligned_zeros((WORK_ROWS, SPAN), np.float32))

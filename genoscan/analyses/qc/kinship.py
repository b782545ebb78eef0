"""KING-robust kinship (Manichaikul et al. 2010), and the choice of an unrelated set."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import alt_frequency, count_genotypes, sample_flags
from genoscan.kernels import kinship as kernels
from genoscan.kernels.kinship import HETEROZYGOUS, HOMOZYGOUS, TILE_WORDS, UNCALLED
from genoscan.kernels.packed import swap_alleles
from genoscan.kernels.pair_counts import GROUP, LINE_WORDS, PLANES, TILE, build_tile
from genoscan.runtime.arrays import Array, Integers, Mask, Words, aligned_zeros, round_up
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Runtime, no_progress

# A row sample's genotype and a column sample's. The last two are symmetric, so one order of each pair has them.
_CELLS = ((HOMOZYGOUS, HOMOZYGOUS), (UNCALLED, HETEROZYGOUS), (HETEROZYGOUS, HETEROZYGOUS), (UNCALLED, UNCALLED))
# One plane of this many variants fits the second-level cache.
_VARIANTS = 6144
# A pass over the genotypes counts a square of tiles this wide, if memory allows.
_SQUARE = 12
_PAIR_MEMORY, _TILE_MEMORY, _THREAD_MEMORY = 6 * MIB, 2 * MIB, 20 * MIB
_READ_BYTES = 16 * MIB


@dataclass(frozen=True)
class _Tile:
    """A tile of samples at some variants: as packed words, and as the planes of its columns."""

    number: int
    size: int
    words: Words
    planes: Words


def kinship_pairs(cohort: Cohort, runtime: Runtime, minimum: float | None) -> Iterator[pl.DataFrame]:
    """Pairs of samples, by their indices FIRST > SECOND: all of them, or those with at least this kinship."""
    tiles = -(-len(cohort.samples) // TILE)
    shared = 3 * _READ_BYTES + _PAIR_MEMORY + 2 * _TILE_MEMORY
    spare = runtime.memory - BASE_MEMORY - shared - _THREAD_MEMORY * runtime.workers(shared + _THREAD_MEMORY)
    batch = min(1 + max(spare, 0) // (_PAIR_MEMORY + 2 * _TILE_MEMORY), _SQUARE**2)
    pairs = _tile_pairs(tiles)
    with runtime.progress("Kinship", tiles * (tiles + 1) // 2 * cohort.variant_count) as advance:
        while chosen := list(islice(pairs, batch)):
            counts = _Counts(chosen)
            for indices in _variant_runs(cohort):
                counts.add(_read_tiles(cohort, indices, list(counts.totals)), replace(runtime, progress=no_progress))
                advance(len(chosen) * len(indices))
            for first, second in chosen:
                yield counts.pairs(first, second, cohort, minimum)


def _tile_pairs(tiles: int) -> Iterator[tuple[int, int]]:
    for top in range(0, tiles, _SQUARE):
        for left in range(0, top + 1, _SQUARE):
            for first in range(top, min(top + _SQUARE, tiles)):
                yield from ((first, second) for second in range(left, min(left + _SQUARE, first + 1)))


def _variant_runs(cohort: Cohort) -> Iterator[Integers]:
    held = np.empty(0, np.int64)
    for block in cohort.blocks():
        held = np.concatenate([held, block.indices])
        while len(held) >= _VARIANTS:
            yield held[:_VARIANTS]
            held = held[_VARIANTS:]
    if len(held):
        yield held


def _read_tiles(cohort: Cohort, indices: Integers, numbers: list[int]) -> dict[int, _Tile]:
    samples = len(cohort.samples)
    everyone = sample_flags(np.ones(samples, bool))
    strips = np.full((len(numbers), round_up(len(indices), TILE), TILE_WORDS), ~np.uint64(0))
    step = max(4 * _READ_BYTES // len(cohort.sample_mask), 1)
    for start in range(0, len(indices), step):
        block = cohort.read(indices[start : start + step])
        swap_alleles(block, alt_frequency(count_genotypes(block, everyone)) > 0.5)
        for strip, number in zip(strips, numbers, strict=True):
            words = block[:, number * TILE_WORDS : (number + 1) * TILE_WORDS]
            strip[start : start + len(block), : words.shape[1]] = words
    # The last line is empty, for lists to be padded with.
    planes = aligned_zeros((len(numbers), PLANES, strips.shape[1] + 1, LINE_WORDS), np.uint64)
    tiles = {}
    for number, strip, own in zip(numbers, strips, planes, strict=True):
        kernels.split_columns(strip, own)
        tiles[number] = _Tile(number, min(TILE, samples - number * TILE), strip, own)
    return tiles


class _Counts:
    """Running counts for some pairs of tiles. They are whole numbers, so no order of adding changes them."""

    def __init__(self, pairs: list[tuple[int, int]]) -> None:
        self.cells: dict[int, dict[int, Array]] = defaultdict(dict)
        for first, second in pairs:
            self.cells[second][first] = aligned_zeros((2, TILE, TILE), np.float32)
            self.cells[first][second] = aligned_zeros((len(_CELLS), TILE, TILE), np.float32)
        self.totals = {number: np.zeros((PLANES, TILE), np.int64) for number in self.cells}

    def add(self, tiles: dict[int, _Tile], runtime: Runtime) -> None:
        # Later tiles have more to do, so they start first.
        rows = [tiles[number] for number in sorted(tiles, reverse=True)]
        list(runtime.map(partial(self._add_rows, tiles), rows, label="", total=0, unit_memory=_THREAD_MEMORY))

    def _add_rows(self, tiles: dict[int, _Tile], rows: _Tile) -> None:
        chunks = rows.words.reshape(-1, TILE, TILE_WORDS).take(kernels.VARIANT_ORDER, axis=1)
        transposed = aligned_zeros((len(chunks), PLANES, TILE, LINE_WORDS), np.uint64)
        square = aligned_zeros((64, LINE_WORDS), np.uint64)
        for chunk, target in zip(chunks, transposed, strict=True):
            build_tile(chunk, square, target)
        offsets = np.empty(rows.size * (len(rows.words) + PLANES * GROUP) + 4, np.uint32)
        bounds = np.empty((PLANES, rows.size, 2), np.int64)
        kernels.list_variants(transposed, rows.size, offsets, bounds, self.totals[rows.number])
        bits, line = aligned_zeros((8, LINE_WORDS), np.uint64), aligned_zeros((TILE,), np.float32)
        for number, cells in self.cells[rows.number].items():
            for (listed, plane), counts in zip(_CELLS, cells, strict=False):
                columns = tiles[number].planes[plane]
                kernels.add_counts(columns, offsets, bounds[listed], bits, bits.view(np.uint8), line, counts)

    def pairs(self, first: int, second: int, cohort: Cohort, minimum: float | None) -> pl.DataFrame:
        forward = self.cells[first][second].take(kernels.COLUMN_OF_SAMPLE, axis=2).astype(np.float64)
        backward = self.cells[second][first][:2].take(kernels.COLUMN_OF_SAMPLE, axis=2).transpose(0, 2, 1)
        opposite, shared = forward[0] + backward[0], forward[2]
        # Each sample's heterozygous calls, at the variants where the other is called.
        own = self.totals[first][HETEROZYGOUS][:, None] - backward[1]
        other = self.totals[second][HETEROZYGOUS] - forward[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            kinship = 0.5 - (4 * opposite + own + other - 2 * shared) / (4 * np.minimum(own, other))
            wanted = np.tri(min(TILE, len(cohort.samples) - first * TILE), TILE, (first - second) * TILE - 1, bool)
            at = np.nonzero(wanted if minimum is None else wanted & (kinship[: len(wanted)] >= minimum))
            missing = self.totals[first][UNCALLED, at[0]] + self.totals[second][UNCALLED, at[1]] - forward[3][at]
            called = cohort.variant_count - missing.astype(np.int64)
            return pl.DataFrame(
                {
                    "FIRST": first * TILE + at[0],
                    "SECOND": second * TILE + at[1],
                    "NSNP": called,
                    "HETHET": shared[at] / called,
                    "IBS0": opposite[at] / called,
                    "KINSHIP": np.where(np.isfinite(kinship[at]), kinship[at], np.nan),
                }
            )


def relatives_to_drop(pairs: Integers, samples: int) -> Mask:
    """PLINK 2's greedy rule: the partner of the first sample with one relative left, else the first with the most."""
    partners: dict[int, set[int]] = defaultdict(set)
    for first, second in pairs.tolist():
        partners[first].add(second)
        partners[second].add(first)

    def priority(sample: int) -> tuple[int, int]:
        count = len(partners[sample])
        return -samples if count == 1 else -count, sample

    dropped = np.zeros(samples, bool)
    queue = sorted(map(priority, partners))
    while queue:
        entry = heapq.heappop(queue)
        sample = entry[1]
        if not partners[sample] or entry != priority(sample):
            continue
        if len(partners[sample]) == 1:
            (sample,) = partners[sample]
        dropped[sample] = True
        while partners[sample]:
            partner = partners[sample].pop()
            partners[partner].remove(sample)
            heapq.heappush(queue, priority(partner))
    return dropped

"""One unit of an unadjusted case/control scan: count and screen every pair, and fit the few that pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.ranking import RankBy
from genoscan.analyses.epistasis.table_fits import fit_pairs
from genoscan.analyses.epistasis.units import PairUnit, unit_width
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING, swap_alleles
from genoscan.kernels.pair_counts import (
    GROUP,
    LINE_WORDS,
    PLANES,
    TILE,
    SampleLists,
    build_tile,
    list_rows,
)
from genoscan.kernels.pair_screen import SPAN, WORK_ROWS, Candidates, Scratch, Tile, screen_tile
from genoscan.runtime.arrays import HUGE_PAGE, Array, Floats, Integers, Mask, Words, aligned_zeros
from genoscan.stats.grouped_logistic import fit_tables

_CANDIDATES = 1 << 15
# Sample lists are made for this many calls at a time.
_LISTED_CALLS = 1 << 22


@dataclass(frozen=True)
class _Side:
    """A unit's rows or columns, counting minor alleles."""

    words: Words
    counts: Integers  # (status, variants, genotype)
    odds: Array  # (variants, genotype)
    first: int

    def part(self, start: int, length: int) -> "_Side":
        span = slice(start, start + length)
        return _Side(self.words[span], np.ascontiguousarray(self.counts[:, span]), self.odds[span], self.first + start)


def marginal_odds(counts: Integers) -> Array:
    """Each genotype's odds under the variant's additive model, from (status, variants, genotype) counts.

    A few made-up samples keep rare variants' odds moderate. The screen is safe with any additive odds.
    """
    design = np.column_stack([np.ones(3), np.arange(3.0)])
    risk = counts[1, 0].sum() / counts[:, 0].sum()
    prior = 0.5 / min(risk, 1 - risk)
    fits = fit_tables(design, counts[1, :, :3] + prior * risk, counts[:, :, :3].sum(axis=0) + prior)
    return np.exp(fits.coefficients @ design.T).astype(np.float32)


@dataclass(frozen=True)
class CaseControlScan:
    """Pairs are numbered by their places in `variants`, which holds indices into the cohort's source."""

    cohort: Cohort
    variants: Integers
    swapped: Mask  # where ALT is the major allele
    odds: Array
    outcome: Floats
    threshold: float
    rank_by: RankBy

    @property
    def unit_memory(self) -> int:
        samples = len(self.cohort.source.samples)
        return (48 << 20) + unit_width(len(self.outcome)) * samples + 4 * max(_LISTED_CALLS, 16 * samples)

    def __call__(self, unit: PairUnit) -> pl.DataFrame:
        parts = [fit_pairs(*found, self.swapped, self.threshold, self.rank_by) for found in self._candidates(unit)]
        return pl.concat(parts)

    def _candidates(self, unit: PairUnit) -> Iterator[Candidates]:
        statuses = np.array([sample_flags(self.outcome == status) for status in (0, 1)])
        rows, columns = self._read(unit.rows, statuses), self._read(unit.columns, statuses)
        cohort_odds = self.outcome.mean() / (1 - self.outcome.mean())
        starts = range(0, len(unit.columns), TILE)
        shape = (len(starts), PLANES, columns.words.shape[1] * CALLS_PER_WORD + 1, LINE_WORDS)
        lines = aligned_zeros(shape, np.uint64, HUGE_PAGE)
        tiles = [_make_tile(columns.part(start, TILE), cohort_odds, lines[start // TILE]) for start in starts]
        bits = aligned_zeros((8 * LINE_WORDS,), np.uint64)
        counts = aligned_zeros((2, 4, PLANES, TILE), np.float32)
        scratch = Scratch(bits, bits.view(np.uint8), counts, aligned_zeros((WORK_ROWS, SPAN), np.float32))
        candidates = Candidates(np.empty((_CANDIDATES, 2), np.int64), np.empty((_CANDIDATES, 2, 9), np.float32))
        found, height = 0, max(_LISTED_CALLS // len(self.outcome), 16)
        for start in range(0, len(unit.rows), height):
            batch = rows.part(start, height)
            lists = _list_samples(batch, statuses)
            for tile in tiles:
                counts[:, :, tile.planes :] = 0
                row = 0
                while row < len(batch.words):
                    if found + TILE > _CANDIDATES:
                        yield Candidates(candidates.pairs[:found], candidates.tables[:found])
                        found = 0
                    row, found = screen_tile(
                        tile, lists, batch.odds, batch.first, row, self.threshold, scratch, candidates, found
                    )
        yield Candidates(candidates.pairs[:found], candidates.tables[:found])

    def _read(self, places: range, statuses: Words) -> _Side:
        span = slice(places.start, places.stop)
        words = self.cohort.read(self.variants[span])
        swap_alleles(words, self.swapped[span])
        return _Side(
            words,
            np.array([count_genotypes(words, flags) for flags in statuses]),
            self.odds[span],
            places.start,
        )


def _make_tile(side: _Side, cohort_odds: float, lines: Words) -> Tile:
    width = len(side.words)
    build_tile(side.words, aligned_zeros((64, LINE_WORDS), np.uint64), lines)
    totals, odds = aligned_zeros((2, PLANES, TILE), np.float32), aligned_zeros((3, TILE), np.float32)
    totals[..., :width] = side.counts[..., 1:].transpose(0, 2, 1)
    odds[:, :width] = side.odds.T / cohort_odds
    planes = PLANES if side.counts[..., MISSING].any() else PLANES - 1
    return Tile(lines, totals, odds, planes, side.first, width)


def _list_samples(side: _Side, statuses: Words) -> SampleLists:
    rows = len(side.words)
    listed = int(side.counts.sum() - side.counts.max(axis=2).sum())
    offsets = np.empty(listed + 6 * GROUP * rows + 4, np.uint32)
    lists = SampleLists(offsets, np.empty((rows, 2, 4, 2), np.int64), side.counts, side.counts.argmax(axis=2))
    list_rows(side.words, statuses, lists)
    return lists

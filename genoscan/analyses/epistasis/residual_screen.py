"""Screens every pair of a unit by the regression of a null model's residuals on the pair's terms."""

from collections.abc import Iterator

import numpy as np

from genoscan.analyses.epistasis.ranking import RankBy
from genoscan.analyses.epistasis.tiles import CANDIDATES, ScanVariants, counting_scratch, list_samples, make_tiles
from genoscan.analyses.epistasis.units import PairUnit, unit_width
from genoscan.data.genotypes import ALT_COUNTS, sample_flags, unpack, word_count
from genoscan.kernels.packed import CALLS_PER_WORD, MISSING
from genoscan.kernels.pair_counts import LINE_FLOATS, PLANES, TILE
from genoscan.kernels.pair_products import ENTRIES, TABLES, sum_missing_in_columns, sum_products, sum_variants
from genoscan.kernels.pair_regression import KEEP, SLACK, WORK_ROWS, Rows, Sums, Test, screen_tile
from genoscan.runtime.arrays import Array, Floats, Integers, Words, aligned_zeros, round_up
from genoscan.runtime.executor import Runtime

# With covariates, the screen passes pairs that reach this share of the threshold, less their variants' allowances.
ADJUSTED_SHARE = 0.7
_BATCH_CALLS, _MIN_ROWS, _MAX_ROWS = 1 << 24, 64, 1024
_STRIPS = TILE // LINE_FLOATS

_CALLS_OF_BYTE = unpack(np.arange(256, dtype=np.uint8).view(np.uint64), ALT_COUNTS).reshape(256, 4)
_BASE_3 = (np.nan_to_num(_CALLS_OF_BYTE) @ 3 ** np.arange(4)).astype(np.uint8)
_BASE_4 = (np.nan_to_num(_CALLS_OF_BYTE, nan=MISSING) @ 4 ** np.arange(4)).astype(np.uint8)


class ResidualScreen:
    """Without `allowances`, it keeps every pair whose least-squares test can reach the chi-square `threshold`.

    `allowances` is (variants, 2): a factor and a deduction for the threshold's root.
    """

    def __init__(
        self,
        variants: ScanVariants,
        residual: Floats,
        rank_by: RankBy,
        threshold: float,
        allowances: Floats | None,
        runtime: Runtime | None,
    ) -> None:
        samples = len(residual)
        self._residual = np.zeros(word_count(samples) * CALLS_PER_WORD)
        self._residual[:samples] = (residual - residual.mean()) / residual.std()
        self._statuses = np.array([sample_flags(np.full(samples, status)) for status in (True, False)])
        self._test = Test(threshold**0.5, float(rank_by != "interaction"), float(rank_by != "additive"), float(samples))
        self._summaries = variants.summarise(self._summarise, runtime)
        self._summaries[:, [KEEP, SLACK]] = (1.0, 0.0) if allowances is None else allowances
        self._height = min(max(_BATCH_CALLS // samples, _MIN_ROWS), _MAX_ROWS)
        read = len(variants.cohort.source.samples)
        self.unit_memory = (48 << 20) + unit_width(samples) * (read + 2 * samples) + 6 * self._height * samples

    def _summarise(self, words: Words) -> Floats:
        sums = np.zeros((len(words), SLACK + 1))
        sum_variants(words, self._residual, np.empty(len(self._residual) + 4, np.int64), sums)
        return sums

    def __call__(self, unit: PairUnit, rows: Words, columns: Words) -> Iterator[Integers]:
        """At least one batch of pairs, numbered within the unit. Each is overwritten by the next."""
        tiles = make_tiles(columns, self._statuses, np.ones((len(columns), 3)))
        codes = [_by_sample(columns[tile.first : tile.first + TILE], TILE) for tile in tiles]
        summaries = aligned_zeros((len(tiles) * TILE, SLACK + 1), np.float64)
        summaries[: len(columns)] = self._summaries[unit.columns]
        summaries = np.ascontiguousarray(summaries.reshape(len(tiles), TILE, -1).transpose(0, 2, 1))
        height = round_up(min(self._height, len(rows)), LINE_FLOATS)
        residual, listed = self._residual.astype(np.float32), np.empty(len(self._residual) + 4, np.int64)
        # The odd length keeps a row's strips out of one cache set.
        products, lacking = aligned_zeros((2, _STRIPS, height + 1, LINE_FLOATS), np.float32)
        tables, by_row = aligned_zeros((TABLES, ENTRIES, LINE_FLOATS), np.float32), np.empty((3, height), np.float32)
        work = aligned_zeros((3, TILE), np.float32), listed, aligned_zeros((WORK_ROWS, TILE), np.float64)
        scratch, pairs, found, stale = counting_scratch(), np.empty((CANDIDATES, 2), np.int64), 0, False
        for start in range(0, len(rows), height):
            span = slice(start, start + height)
            words, starts = rows[span], unit.starts[span]
            batch = Rows(words, list_samples(words, self._statuses), self._summaries[unit.rows[span]], starts)
            digits = np.ascontiguousarray(_BASE_3.take(words.view(np.uint8)).view(np.uint64).T)[..., None].view(
                np.uint8
            )
            row_codes = _by_sample(words, height)
            for tile, tile_codes, tile_summaries in zip(tiles, codes, summaries, strict=True):
                if starts[0] >= tile.first + tile.width:
                    continue
                ends = tile.first + np.arange(0, tile.width, LINE_FLOATS) + LINE_FLOATS
                sum_products(digits, tile_codes, residual, np.searchsorted(starts, ends), tables, products)
                if tile.planes == PLANES:
                    calls = columns[tile.first : tile.first + TILE]
                    sum_missing_in_columns(calls, row_codes, residual, listed, by_row, lacking)
                elif stale:
                    lacking[:], scratch.counts[:, :, tile.planes :] = 0, 0
                stale = tile.planes == PLANES
                sums, row = Sums(residual, tile_codes, tile_summaries, products, lacking, *work), 0
                while row < len(words):
                    if found + TILE > CANDIDATES:
                        yield pairs[:found]
                        found = 0
                    before = found
                    row, found = screen_tile(tile, batch, sums, self._test, row, scratch, pairs, found)
                    pairs[before:found, 0] += start
        yield pairs[:found]


def _by_sample(words: Words, width: int) -> Array:
    """(samples, `width`) allele counts, with MISSING for no call. Bytes are transposed before they are unpacked."""
    packed = np.zeros((8 * words.shape[1], 1, width), np.uint8)
    packed[:, 0, : len(words)] = _BASE_4.take(words.view(np.uint8)).T
    codes = aligned_zeros((len(packed), 4, width), np.uint8)
    np.right_shift(packed, np.arange(0, 8, 2, dtype=np.uint8)[:, None], out=codes)
    codes &= 3
    return codes.reshape(-1, width)

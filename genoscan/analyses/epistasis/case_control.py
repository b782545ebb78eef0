"""The unadjusted case/control scan: count and screen every pair, and fit the few that pass."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.hits import pair_places
from genoscan.analyses.epistasis.ranking import RankBy, rough_threshold
from genoscan.analyses.epistasis.table_fits import fit_pairs
from genoscan.analyses.epistasis.tiles import (
    CANDIDATES,
    ScanVariants,
    count_by_status,
    counting_scratch,
    list_samples,
    make_tiles,
)
from genoscan.analyses.epistasis.units import PairUnit, unit_width
from genoscan.data.genotypes import sample_flags
from genoscan.kernels.pair_counts import TILE
from genoscan.kernels.pair_screen import Candidates, screen_tile
from genoscan.runtime.arrays import Array, Floats, Integers, Words
from genoscan.runtime.executor import Runtime
from genoscan.stats.grouped_logistic import fit_tables

# Sample lists are made for this many calls at a time.
_LISTED_CALLS = 1 << 22


def marginal_odds(counts: Integers) -> Array:
    """Each genotype's odds under the variant's additive model, from (status, variants, genotype) counts.

    A few made-up samples keep rare variants' odds moderate. The screen is safe with any additive odds.
    """
    design = np.column_stack([np.ones(3), np.arange(3.0)])
    risk = counts[1, 0].sum() / counts[:, 0].sum()
    prior = 0.5 / min(risk, 1 - risk)
    fits = fit_tables(design, counts[1, :, :3] + prior * risk, counts[:, :, :3].sum(axis=0) + prior)
    return np.exp(fits.coefficients @ design.T).astype(np.float32)


class CaseControlScan:
    """`threshold` is on the likelihood ratio of the test that `rank_by` names."""

    def __init__(
        self, variants: ScanVariants, outcome: Floats, rank_by: RankBy, threshold: float, runtime: Runtime | None
    ) -> None:
        self._variants, self._rank_by, self._threshold = variants, rank_by, threshold
        self._statuses = np.array([sample_flags(outcome == status) for status in (0, 1)])
        self._cohort_odds = outcome.mean() / (1 - outcome.mean())
        self._height = max(_LISTED_CALLS // len(outcome), 16)
        if rank_by == "interaction":
            self._odds = variants.summarise(
                lambda words: marginal_odds(count_by_status(words, self._statuses)), runtime
            )
        else:
            # From the null model's odds, the screen bounds the full model's ratio, and so the additive one's too.
            self._odds = np.full((len(variants.indices), 3), self._cohort_odds, np.float32)
        samples = len(variants.cohort.source.samples)
        self.unit_memory = (48 << 20) + unit_width(len(outcome)) * samples + 4 * max(_LISTED_CALLS, 16 * samples)

    def __call__(self, unit: PairUnit) -> pl.DataFrame:
        found = self.screen(unit, self._variants.read(unit.rows), self._variants.read(unit.columns))
        swapped = self._variants.swapped
        return pl.concat(
            fit_pairs(pair_places(unit, pairs), tables, swapped, self._threshold, self._rank_by)
            for pairs, tables in found
        )

    def screen(self, unit: PairUnit, rows: Words, columns: Words) -> Iterator[Candidates]:
        """At least one batch, numbered within the unit. Each is overwritten by the next."""
        tiles = make_tiles(columns, self._statuses, self._odds[unit.columns] / self._cohort_odds)
        scratch = counting_scratch()
        candidates = Candidates(np.empty((CANDIDATES, 2), np.int64), np.empty((CANDIDATES, 2, 9), np.float32))
        found = 0
        for start in range(0, len(rows), self._height):
            batch = slice(start, start + self._height)
            lists = list_samples(rows[batch], self._statuses)
            odds, starts = self._odds[unit.rows[batch]], unit.starts[batch]
            for tile in tiles:
                scratch.counts[:, :, tile.planes :] = 0
                row = 0
                while row < len(odds):
                    if found + TILE > CANDIDATES:
                        yield Candidates(candidates.pairs[:found], candidates.tables[:found])
                        found = 0
                    before = found
                    row, found = screen_tile(
                        tile,
                        lists,
                        odds,
                        starts,
                        row,
                        rough_threshold(self._threshold),
                        self._rank_by != "interaction",
                        scratch,
                        candidates,
                        found,
                    )
                    candidates.pairs[before:found, 0] += start
        yield Candidates(candidates.pairs[:found], candidates.tables[:found])

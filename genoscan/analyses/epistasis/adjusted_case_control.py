"""The case/control scan with covariates: two screens of every pair, a closer look at those that pass, exact fits."""

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.allowances import Allowances
from genoscan.analyses.epistasis.case_control import CaseControlScan
from genoscan.analyses.epistasis.hits import Ratios, Tests, hit_table, pair_places
from genoscan.analyses.epistasis.least_squares import PairLeastSquares
from genoscan.analyses.epistasis.nested_logistic import NestedLogistic
from genoscan.analyses.epistasis.ranking import CELL_DESIGN, NESTED_TERMS, RankBy, rough_threshold, testable
from genoscan.analyses.epistasis.residual_screen import ADJUSTED_SHARE, ResidualScreen
from genoscan.analyses.epistasis.tiles import CANDIDATES, ScanVariants
from genoscan.analyses.epistasis.units import PairUnit
from genoscan.data.genotypes import ALT_COUNTS, sample_flags, unpack
from genoscan.kernels.pair_offset import LANES, NullModel, Scratch, offset_ratios
from genoscan.runtime.arrays import Array, Floats, Integers, Words
from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import Basis

# The shares of the threshold that a pair must reach without covariates, and with their effects held fixed.
_UNADJUSTED_SHARE, _OFFSET_SHARE = 0.7, 0.95
_FITTED_CALLS = 1 << 19
_SMALLEST_RISK = 1e-6


class AdjustedCaseControlScan:
    """The residual screen finds what only adjustment reveals. The unadjusted one finds pairs with sparse cells or
    strong main effects, whose likelihood ratio can be far above the residuals' statistic."""

    def __init__(
        self,
        variants: ScanVariants,
        basis: Basis,
        outcome: Floats,
        rank_by: RankBy,
        threshold: float,
        runtime: Runtime | None,
    ) -> None:
        self._variants, self._rank_by, self._threshold = variants, rank_by, threshold
        self._model, self._least_squares = NestedLogistic(basis, outcome), PairLeastSquares(basis, [])
        risk = np.clip(self._model.risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
        flags = sample_flags(np.ones(len(outcome), bool)), sample_flags(outcome == 1)
        self._null = NullModel(risk.astype(np.float32), *flags, CELL_DESIGN)
        allowances = variants.summarise(Allowances(basis, outcome - risk, risk * (1 - risk)), runtime)
        self._factor, self._deduction, unweighted = allowances.T
        allowances = np.column_stack([self._factor * unweighted, self._deduction])
        self._screen = ResidualScreen(
            variants, outcome - risk, rank_by, threshold * ADJUSTED_SHARE, allowances, runtime
        )
        self._unadjusted = CaseControlScan(variants, outcome, rank_by, threshold * _UNADJUSTED_SHARE, runtime)
        self.unit_memory = self._screen.unit_memory + self._model.memory(3) + 64 * max(_FITTED_CALLS, len(outcome))

    def __call__(self, unit: PairUnit) -> pl.DataFrame:
        rows, columns = self._variants.read(unit.rows), self._variants.read(unit.columns)
        passed = np.zeros((len(rows), len(columns)), bool)
        for pairs in self._screen(unit, rows, columns):
            passed[pairs[:, 0], pairs[:, 1]] = True
        for pairs, _ in self._unadjusted.screen(unit, rows, columns):
            passed[pairs[:, 0], pairs[:, 1]] = True
        cells, parts = np.flatnonzero(passed), []
        for start in range(0, max(len(cells), 1), CANDIDATES):
            pairs = np.column_stack(np.divmod(cells[start : start + CANDIDATES], len(columns)))
            pairs = pairs[self._promising(rows, columns, pairs, pair_places(unit, pairs))]
            step = max(_FITTED_CALLS // self._model.samples, 1)
            for batch in np.split(pairs, range(step, len(pairs), step)):
                parts.append(self._hits(rows, columns, batch, pair_places(unit, batch)))
        return pl.concat(parts)

    def _promising(self, rows: Words, columns: Words, pairs: Integers, places: Integers) -> Array:
        room = self._model.samples + 10 * LANES
        lists = np.empty(room, np.int64), np.empty(room, np.float32), np.zeros(10, np.int64)
        shapes: list[tuple[int, ...] | int] = [9, 9, 9, (4, 4), (4, 4), 4]
        scratch = Scratch(*lists, *map(np.zeros, shapes))
        ratios = np.empty(len(pairs))
        offset_ratios(rows, columns, pairs, self._null, NESTED_TERMS[self._rank_by], scratch, ratios)
        root = np.sqrt(self._threshold * _OFFSET_SHARE) * self._factor[places].prod(axis=1)
        # A fit that did not settle is NaN, and passes.
        hopeless: Array = ratios + 0.1 < np.maximum(root - self._deduction[places].sum(axis=1), 0.0) ** 2
        return ~hopeless

    def _hits(self, rows: Words, columns: Words, pairs: Integers, places: Integers) -> pl.DataFrame:
        designs = self._least_squares(rows, columns, pairs)
        estimable = np.diagonal(designs.factors, axis1=1, axis2=2) > 0
        kept = np.flatnonzero(testable(estimable[:, 0] & estimable[:, 1], estimable[:, 2], self._rank_by))
        x, y = (
            unpack(words[pairs[kept, side]], ALT_COUNTS.astype(np.float32))
            for side, words in enumerate((rows, columns))
        )
        x[:, self._model.samples :] = np.nan
        # Centring leaves the interaction as it is, and keeps it apart from the main effects. Few bits keep it exact.
        totals = designs.tables[kept]
        means = np.rint(64 * (totals @ CELL_DESIGN[:, 1:3]) / totals.sum(axis=1, keepdims=True)) / 64
        x, y = x - means[:, :1].astype(np.float32), y - means[:, 1:].astype(np.float32)
        # Each term is NaN wherever either call is missing.
        terms, estimable = np.stack([x + 0 * y, y + 0 * x, x * y], axis=1), estimable[kept]
        (larger, full_start), (smaller, additive_start) = self._model.rough(terms), self._model.rough(terms[:, :2])
        close = ~(larger - smaller < rough_threshold(self._threshold)) | (self._rank_by != "interaction")
        kept, terms, estimable = kept[close], terms[close], estimable[close]
        full = self._model.add(terms, estimable, full_start[close], with_null=True)
        additive = self._model.add(terms[:, :2], estimable[:, :2], additive_start[close])
        # A model whose terms the covariates explain gains nothing.
        both = np.where(estimable[:, :2].any(axis=1), additive.gain - full.null_gain, 0.0)
        every = full.gain - full.null_gain
        hit = Ratios(both, both, both, every).of(self._rank_by) >= self._threshold
        null = full.null_gain[hit]
        first, second = (
            np.nan_to_num(
                self._model.add(alone, np.ones((len(alone), 1), bool), self._model.rough(alone)[1]).gain - null
            )
            for alone in (terms[hit, :1], terms[hit, 1:2])
        )
        ratios = Ratios(first, second, both[hit], every[hit])
        totals, tests = designs.tables[kept[hit]].reshape(-1, 3, 3), Tests.by_likelihood(ratios, self._rank_by)
        return hit_table(
            places[kept[hit]],
            self._variants.swapped,
            totals,
            full.beta[hit],
            full.error[hit],
            ratios,
            tests,
            ~estimable[hit, 2],
        )

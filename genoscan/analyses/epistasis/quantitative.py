"""The scan of a quantitative trait: screen every pair on the null residuals, and fit the few that pass."""

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.allowances import Allowances
from genoscan.analyses.epistasis.hits import Ratios, Tests, hit_table, interaction_sign, pair_places
from genoscan.analyses.epistasis.least_squares import PairLeastSquares
from genoscan.analyses.epistasis.ranking import RankBy, ratio_threshold, squares_log_p, testable
from genoscan.analyses.epistasis.residual_screen import ADJUSTED_SHARE, ResidualScreen
from genoscan.analyses.epistasis.tiles import ScanVariants
from genoscan.analyses.epistasis.units import PairUnit
from genoscan.kernels.pair_linear import Fits
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import Basis

# Sums of squares below this share of the whole cohort's are rounding error.
_NOTHING_LEFT = 1e-14


class QuantitativeScan:
    """With a `twin`, P is the larger of the two traits' p-values. `p_threshold` applies to the trait's own."""

    def __init__(
        self,
        variants: ScanVariants,
        basis: Basis,
        values: Floats,
        twin: Floats | None,
        rank_by: RankBy,
        p_threshold: float,
        runtime: Runtime | None,
    ) -> None:
        self._variants, self._rank_by, self._log_p = variants, rank_by, np.log(p_threshold)
        residuals = [basis.residuals(trait) for trait in (values, twin) if trait is not None]
        self._length = np.linalg.norm(residuals[0])
        self._fit = PairLeastSquares(basis, residuals)
        # Above the median, an F test's threshold is never below the chi-square one.
        self._threshold = ratio_threshold(p_threshold, rank_by) if p_threshold < 0.5 else 0.0
        threshold, allowances = self._threshold, None
        if len(basis.vectors) > 1:
            allowances = variants.summarise(Allowances(basis, residuals[0], np.ones(len(values))), runtime)[:, :2]
            threshold *= ADJUSTED_SHARE
        self._screen = ResidualScreen(variants, residuals[0], rank_by, threshold, allowances, runtime)
        self.unit_memory = self._screen.unit_memory

    def __call__(self, unit: PairUnit) -> pl.DataFrame:
        rows, columns = self._variants.read(unit.rows), self._variants.read(unit.columns)
        return pl.concat(
            self._hits(pair_places(unit, pairs), self._fit(rows, columns, pairs))
            for pairs in self._screen(unit, rows, columns)
        )

    def _hits(self, pairs: Integers, fits: Fits) -> pl.DataFrame:
        gain, freedom = _gain(fits, self._rank_by)
        estimable = np.diagonal(fits.factors, axis1=1, axis2=2) > 0
        usable = testable(estimable[:, 0] & estimable[:, 1], estimable[:, 2], self._rank_by)
        usable &= (_freedom(fits) >= 1) & (fits.null_squares[:, 0] > 100 * _NOTHING_LEFT)
        kept = np.flatnonzero(usable & (gain[0] * freedom >= self._threshold))
        log_p = squares_log_p(gain[:, kept], freedom[kept], self._rank_by)
        significant = log_p[0] <= self._log_p
        log_p, pairs, fits = log_p[:, significant], pairs[kept[significant]], _select(fits, kept[significant])

        null, (x, y, product) = fits.null_squares[:, 0], fits.effects[:, 0].T
        # The second variant's own effect is the part of the two orthonormal ones that lies along it.
        shared, inverse = fits.factors[:, 1, 0], fits.factors[:, 1, 1]
        own = np.divide(1, inverse, out=np.zeros(len(pairs)), where=inverse > 0)
        second = (shared * x + own * y) ** 2 / np.maximum(shared**2 + own**2, 1e-12)
        explained = np.array([x**2, second, x**2 + y**2, x**2 + y**2 + product**2])
        left = np.maximum(null - explained, _NOTHING_LEFT)
        deviation, swapped = np.sqrt(left[3] / _freedom(fits)), self._variants.swapped
        interaction = squares_log_p(*_gain(fits, "interaction"), "interaction").max(axis=0)
        tests = Tests(interaction_sign(pairs, swapped) * product / deviation, log_p.max(axis=0), log_p[0], interaction)
        ratios = Ratios(*fits.tables.sum(axis=1) * np.log(null / left))
        scale = fits.factors[:, 2, 2] * self._length
        return hit_table(
            pairs, swapped, fits.tables.reshape(-1, 3, 3), product * scale, deviation * scale, ratios, tests, scale == 0
        )


def _select(fits: Fits, rows: Array) -> Fits:
    return Fits._make(field[rows] for field in fits)


def _freedom(fits: Fits) -> Floats:
    freedom: Floats = fits.tables.sum(axis=1) - fits.rank
    return freedom


def _gain(fits: Fits, test: RankBy) -> tuple[Floats, Floats]:
    """The tested sum of squares over the residual one, as (responses, pairs), and the residual df."""
    squares = fits.effects.T**2
    fitted = squares[: 2 if test == "additive" else 3].sum(axis=0)
    tested = squares[2] if test == "interaction" else fitted
    return tested / np.maximum(fits.null_squares.T - fitted, _NOTHING_LEFT), _freedom(fits) + (test == "additive") * (
        fits.factors[:, 2, 2] > 0
    )

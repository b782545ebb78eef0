"""Logistic and Firth regression: one null model, and many fits that each add a few terms to it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from genoscan.kernels import logistic
from genoscan.kernels.logistic import AT_LIMIT, COLLINEAR, CONVERGED, ESTIMATES, RATIO, Fits, Solver
from genoscan.kernels.logistic_pass import CHUNK, SPARE, TILE_COLUMNS, TILE_ROWS, Model
from genoscan.runtime.arrays import Array, Floats, Mask, aligned_zeros, round_up
from genoscan.stats.basis import Basis
from genoscan.stats.grouped_logistic import SEPARATED_VARIANCE

# Columns are padded to a multiple of this many samples.
SAMPLE_MULTIPLE = 32
# Steps, tolerance and smallest pivot. Single precision is for easy fits, and soon gives up on the rest.
_SETTINGS: dict[type, tuple[int, float, float]] = {np.float32: (18, 4e-7, 1e-3), np.float64: (200, 3e-8, 1e-12)}
# Beyond this, single precision's rounding would reach the sixth digit of a standard error.
_MAX_SINGLE_INFLATION = 10.0
# A separated fit stops with its certain samples' log odds beyond 22.
_CERTAIN = 20.0


@dataclass(frozen=True)
class LogisticFits:
    """The added terms. A fit that failed is NaN throughout."""

    beta: Floats  # (fits, terms)
    covariance: Floats  # (fits, terms, terms)
    likelihood_ratio: Floats  # twice the log ratio, penalised for Firth fits; NaN where it was not wanted
    firth: Mask
    collinear: Mask


class LogisticModel:
    """The null model of a 0/1 outcome. If a covariate separates the outcome, it and all its fits are Firth's."""

    def __init__(self, basis: Basis, outcome: Floats) -> None:
        self.samples = len(outcome)
        self.padded = round_up(self.samples, SAMPLE_MULTIPLE)
        # Unit variance, and the intercept last, beside the added terms, whose information changes most.
        self._design = basis.vectors[::-1] * np.sqrt(self.samples)
        self._outcome = outcome
        self._rebase(np.full(self.samples, special.logit(outcome.mean())))
        no_terms = np.zeros((1, 0, self.padded), np.float32)
        null = self._run(no_terms, np.float64, firth=False)
        self.separated = bool(null.status[0] != CONVERGED)
        # The samples whose outcome the covariates fix. In the limit they add nothing to any plain fit.
        certainty = (2 * outcome - 1) * (self._predictor + null.estimates[0] @ self._design)
        self.determined = self.separated & (certainty > _CERTAIN)
        if self.separated:
            null = self._run(no_terms, np.float64, firth=True)
        self._rebase(self._predictor + null.estimates[0] @ self._design)

    @property
    def risk(self) -> Floats:
        """Each sample's fitted probability."""
        return self._risk

    def memory(self, terms: int) -> int:
        """Bytes of work space that one call of `fit` needs."""
        return 8 * self.padded * (len(self._design) + terms + TILE_COLUMNS + 6)

    def fit(self, columns: Array, *, firth: Mask, ratio_above: float, untested: int = 0) -> LogisticFits:
        """Add `columns[fit]` to the null model, with Firth's penalty where asked or where the fit separates.

        `columns` is float32 (fits, terms, padded). NaN in a fit's first term leaves that sample out, and must
        fill the padding. The likelihood ratio is found where Wald's chi-square exceeds `ratio_above`.
        Both leave the first `untested` terms in the model.
        """
        count, terms = columns.shape[:2]
        firth, collinear = firth | self.separated, np.zeros(count, bool)
        beta, covariance = np.full((count, terms), np.nan), np.full((count, terms, terms), np.nan)
        ratio = np.full(count, np.nan)
        for penalised in (False, True):
            if not len(chosen := np.flatnonzero(firth == penalised)):
                continue
            fits = self._refine(columns if len(chosen) == count else columns[chosen], penalised, ratio_above, untested)
            good = _succeeded(fits)
            beta[chosen[good]] = fits.estimates[good, -terms:]
            covariance[chosen[good]], ratio[chosen[good]] = fits.covariance[good], fits.ratio[good]
            collinear[chosen] = fits.status == COLLINEAR
            firth[chosen] |= ~good & ~collinear[chosen]
        return LogisticFits(beta, covariance, ratio, firth, collinear)

    def _refine(self, columns: Array, firth: bool, ratio_above: float, untested: int) -> Fits:
        """Fit in single precision. Then repeat in double the fits that were hard, and those that need a ratio."""
        fits = self._run(columns, np.float32, firth=firth)

        def repeat(which: Mask, output: int) -> None:
            if which.any():
                again = self._run(columns[which], np.float64, firth, output, fits.estimates[which], untested)
                for whole, part in zip(fits, again, strict=True):
                    whole[which] = part

        hard = needs_double(fits)
        fits.estimates[hard] = 0.0
        repeat(hard, ESTIMATES)
        wanted = _succeeded(fits)
        beta = fits.estimates[wanted, len(self._design) + untested :]
        wanted[wanted] = wald_chi_square(beta, fits.covariance[wanted, untested:, untested:]) > ratio_above
        repeat(wanted, RATIO)
        return fits

    def _rebase(self, predictor: Floats) -> None:
        self._predictor = predictor
        self._risk, self._safety = special.expit(predictor), special.expit(-predictor)
        self._residual = self._pad(np.where(self._outcome > 0, self._safety, -self._risk), np.float64)
        self._score = self._design @ self._residual[: self.samples]
        self._information = (self._design * (self._risk * self._safety)) @ self._design.T
        self._reach = np.abs(self._design).max(axis=1)

    def _pad(self, values: Array, precision: type, padding: float = 0.0) -> Array:
        padded = aligned_zeros((self.padded,), precision)
        padded[: self.samples], padded[self.samples :] = values, padding
        return padded

    def _run(
        self,
        columns: Array,
        precision: type,
        firth: bool,
        wanted: int = ESTIMATES,
        start: Floats | None = None,
        untested: int = 0,
    ) -> Fits:
        count, added = columns.shape[:2]
        fixed = len(self._design)
        terms = fixed + added
        width = round_up(terms, TILE_COLUMNS)
        design = aligned_zeros((width, self.padded), precision)
        design[:fixed, : self.samples] = self._design
        model = Model(
            design=design,
            present=self._pad(np.ones(1), precision),
            base_risk=self._pad(self._risk, precision, 0.5),
            base_safety=self._pad(self._safety, precision, 0.5),
            base_residual=self._pad(self._residual[: self.samples], precision),
            coefficients=np.zeros(terms, precision),
            hat_factor=np.zeros((terms, terms), precision),
            risk=aligned_zeros((self.padded,), precision),
            chunk=aligned_zeros((SPARE + TILE_ROWS, CHUNK), precision),
            sums=np.zeros((terms + 1, width)),
            terms=terms,
        )
        solver = Solver(
            self._residual,
            np.concatenate([self._score, np.zeros(added)]),
            self._information,
            np.concatenate([self._reach, np.zeros(added)]),
            np.zeros(terms),
            np.zeros(terms),
            np.zeros((terms, terms)),
            np.zeros((added, fixed)),
            fixed,
            fixed + untested,
            *_SETTINGS[precision],
        )
        fits = Fits(
            status=np.zeros(count, np.int8),
            estimates=np.zeros((count, terms)) if start is None else start,
            covariance=np.zeros((count, added, added)),
            inflation=np.zeros(count),
            gain=np.full(count, np.nan),
            ratio=np.full(count, np.nan),
        )
        logistic.fit_many(model, solver, columns, firth, wanted, fits)
        return fits


def wald_chi_square(beta: Floats, covariance: Floats) -> Floats:
    """`beta` is (fits, terms)."""
    statistic: Floats = (beta * np.linalg.solve(covariance, beta[..., None])[..., 0]).sum(axis=1)
    return statistic


def needs_double(fits: Fits) -> Mask:
    """Which single-precision fits cannot be trusted."""
    hard: Mask = (fits.status != CONVERGED) | ~(fits.inflation < _MAX_SINGLE_INFLATION)
    return hard


def _succeeded(fits: Fits) -> Mask:
    """A covariate may separate the samples of one fit while the added terms still have a finite limit."""
    good: Mask = (fits.status <= AT_LIMIT) & (fits.covariance.max(axis=(1, 2)) < SEPARATED_VARIANCE)
    return good

"""The LASSO for linear and logistic models, with covariates that are not penalised.

It minimises deviance / 2n + penalty * sum |beta| over columns of unit variance, as glmnet does (Friedman, Hastie
and Tibshirani 2010). Newton steps work on the few columns that can be in the model, so coordinate descent needs only
their cross-products and never visits the samples.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from genoscan.kernels.lasso import descend
from genoscan.runtime.arrays import Floats, Integers
from genoscan.stats.basis import Basis

PATH_LENGTH, PATH_DEPTH = 100, 1e-3
# Scores are settled to this share of the outcome's spread.
_TOLERANCE = 1e-10
_MAX_STEPS, _SWEEPS = 500, 200
# Keeps the steps finite where a covariate separates the outcome, and does not move the solution.
_DAMPING = 1e-12
# A Newton step that moves no linear predictor further than this always lowers the objective.
_SAFE_MOVE = 1.5
_SATURATED = 1e-3


@dataclass(frozen=True)
class LassoDesign:
    """`columns` is (terms, samples), each of mean 0 and variance 1."""

    columns: Floats
    basis: Basis
    binary: bool


def standardise(columns: Floats) -> Floats:
    """Centre and scale the rows in place, and return their standard deviations. A constant row becomes 0."""
    constant = columns.min(axis=1) == columns.max(axis=1)
    columns -= columns.mean(axis=1, keepdims=True)
    columns[constant] = 0.0
    spread: Floats = np.sqrt(np.einsum("ij,ij->i", columns, columns) / columns.shape[1])
    columns /= np.where(constant, 1.0, spread)[:, None]
    return spread


class Lasso:
    """One outcome's fit. It starts as the null model, and `solve` moves it to any penalty."""

    def __init__(self, design: LassoDesign, outcome: Floats) -> None:
        self._design = design
        self._samples = len(outcome)
        self._fixed = len(design.basis.vectors)
        self._outcome = outcome if design.binary else design.basis.residuals(outcome)
        self._tolerance = _TOLERANCE * (1.0 if design.binary else float(self._outcome.std()))
        # The columns at work, and the coefficients of the covariates and then of those.
        self._working: Integers = np.empty(0, np.int64)
        self._coefficients = np.zeros(self._fixed)
        self._move_to(np.zeros(self._samples))
        if design.binary:
            self._converge(0.0)
        self._anchor: tuple[Floats, Floats] | None = None

    @property
    def beta(self) -> Floats:
        beta = np.zeros(len(self._design.columns))
        beta[self._working] = self._coefficients[self._fixed :]
        return beta

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self._coefficients[self._fixed :]))

    @property
    def deviance(self) -> float:
        return self._deviance_at(self._predictor)

    @property
    def bic(self) -> float:
        samples = self._samples
        misfit = self.deviance if self._design.binary else samples * math.log(self.deviance / samples)
        return misfit + self.size * math.log(samples)

    def largest_score(self) -> float:
        """For the null model, the penalty below which the first column enters."""
        return float(self._all_scores()[1].max(initial=0.0))

    def solve(self, penalty: float) -> "Lasso":
        while True:
            self._converge(penalty)
            if not len(entering := self._violators(penalty)):
                return self
            self._working = np.concatenate([self._working, entering])
            self._coefficients = np.concatenate([self._coefficients, np.zeros(len(entering))])

    def _all_scores(self) -> tuple[Floats, Floats]:
        self._anchor = self.residual, np.abs(self._design.columns @ self.residual) / self._samples
        return self._anchor

    def _violators(self, penalty: float) -> Integers:
        """The idle columns whose score exceeds the penalty."""
        columns = self._design.columns
        residual, scores = self._anchor or self._all_scores()
        # No score has moved further than the residuals have since all were last computed (Cauchy-Schwarz).
        drift = np.linalg.norm(self.residual - residual) / math.sqrt(self._samples)
        suspects = np.flatnonzero(scores + drift > penalty)
        if len(suspects) > len(columns) // 4:
            scores = self._all_scores()[1][suspects]
        else:
            scores = np.abs(columns[suspects] @ self.residual) / self._samples
        return np.setdiff1d(suspects[scores > penalty + self._tolerance], self._working, assume_unique=True)

    def _converge(self, penalty: float) -> None:
        fixed = self._fixed
        rows = np.vstack([self._design.basis.vectors * math.sqrt(self._samples), self._design.columns[self._working]])
        for _ in range(_MAX_STEPS):
            score = rows @ self.residual / self._samples
            beta = self._coefficients[fixed:]
            unmet = np.abs(score)
            unmet[fixed:] = np.where(beta, np.abs(score[fixed:] - penalty * np.sign(beta)), unmet[fixed:] - penalty)
            if unmet.max() <= self._tolerance:
                return
            step = self._newton_step(rows, score, penalty)
            move = step @ rows
            while self._design.binary and np.abs(move).max() > _SAFE_MOVE:
                growth = np.abs(beta + step[fixed:]).sum() - np.abs(beta).sum()
                if self._deviance_at(self._predictor + move) + 2 * self._samples * penalty * growth <= self.deviance:
                    break
                step, move = step / 2, move / 2
            self._coefficients = self._coefficients + step
            self._move_to(self._predictor + move)
        raise ArithmeticError(f"The LASSO did not converge at a penalty of {penalty:g}.")

    def _newton_step(self, rows: Floats, score: Floats, penalty: float) -> Floats:
        """The step to the minimum of the penalised quadratic, with the covariates solved out of it."""
        fixed = self._fixed
        if self._design.binary:
            misfit = np.abs(self.residual)
            rows = rows * np.sqrt(misfit * (1 - misfit))
        gram = rows @ rows.T / self._samples
        gram.flat[:: len(gram) + 1] += _DAMPING
        if len(rows) == fixed:
            return np.linalg.solve(gram, score).astype(np.float64)
        solved = np.linalg.solve(gram[:fixed, :fixed], np.column_stack([score[:fixed], gram[:fixed, fixed:]]))
        explained = gram[fixed:, :fixed] @ solved
        beta = self._coefficients[fixed:].copy()
        reduced = gram[fixed:, fixed:] - explained[:, 1:]
        _minimise(reduced, score[fixed:] - explained[:, 0], beta, penalty, self._tolerance / 10)
        change = beta - self._coefficients[fixed:]
        return np.concatenate([solved[:, 0] - solved[:, 1:] @ change, change])

    def _move_to(self, predictor: Floats) -> None:
        self._predictor = predictor
        self.residual: Floats = self._outcome - (special.expit(predictor) if self._design.binary else predictor)

    def _deviance_at(self, predictor: Floats) -> float:
        if self._design.binary:
            return 2 * float(np.logaddexp(0.0, (1 - 2 * self._outcome) * predictor).sum())
        return float(np.square(self._outcome - predictor).sum())


def _minimise(gram: Floats, score: Floats, beta: Floats, penalty: float, tolerance: float) -> None:
    """Coordinate descent, which crawls where columns are nearly equal. There it jumps to the minimum for its signs."""
    for _ in range(_MAX_STEPS):
        if descend(gram, score, beta, penalty, tolerance, _SWEEPS):
            return
        active = np.flatnonzero(beta)
        step = np.linalg.solve(gram[np.ix_(active, active)], score[active] - penalty * np.sign(beta[active]))
        # The jump ends where the first coefficient reaches 0.
        shrinkage = -step / beta[active]
        step /= max(shrinkage.max(initial=0.0), 1.0)
        crossed = shrinkage == max(shrinkage.max(initial=0.0), 1.0)
        step[crossed] = -beta[active[crossed]]
        beta[active] += step
        score -= step @ gram[active]


@dataclass(frozen=True)
class PathPoint:
    penalty: float
    beta: Floats
    bic: float


def lasso_path(design: LassoDesign, outcome: Floats) -> Iterator[PathPoint]:
    """Fits from the empty model down, until they explain nearly everything or are too large for BIC to choose."""
    fit = Lasso(design, outcome)
    null_deviance, samples = fit.deviance, len(outcome)
    # Past this size BIC's penalty alone exceeds any binary null deviance. The same limit keeps a linear model
    # with more columns than samples from winning by interpolation.
    largest = min(samples * math.log(4) / math.log(samples), (samples - len(design.basis.vectors)) / 2)
    for penalty in fit.largest_score() * np.geomspace(1, PATH_DEPTH, PATH_LENGTH):
        if fit.solve(penalty).size > largest:
            return
        yield PathPoint(float(penalty), fit.beta, fit.bic)
        if fit.deviance < _SATURATED * null_deviance:
            return

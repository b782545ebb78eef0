"""Regression on classes that are known only by their probabilities (González et al. 2009).

log L = sum over samples i of log sum over classes c of w_ic f(y_i | beta_c + gamma' z_i)
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from genoscan.kernels.latent_class import LANES, Work, differentiate
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, round_up
from genoscan.stats.basis import Basis
from genoscan.stats.newton import Derivatives, Maxima, maximise, positive_inverse

# A class's risk is fitted between this and 1 less this, which stand for 0 and 1.
_LEAST_RISK = 1e-9
# A class with less weight in all is absent.
LEAST_WEIGHT = 1e-8
# A normal outcome has unit variance here. Its likelihood has no maximum if the classes can fit it exactly.
_LEAST_LOG_SPREAD = -12.0


@dataclass(frozen=True)
class ClassFits:
    """A row per set of weights. `effects` are the classes' own, or the one slope of a trend."""

    effects: Floats  # infinite on the boundary, and NaN for an absent class
    covariance: Floats
    deviance: Floats
    likelihood_ratio: Floats  # twice the log ratio; NaN where the fit failed


class LatentClassModel:
    """An outcome and its covariates, to be fitted with `weights` (sets, classes, samples).

    A sample's weights sum to 1, or are all 0 to leave it out.
    """

    def __init__(self, weights: Array, outcome: Floats, basis: Basis, *, binary: bool) -> None:
        sets, classes, self._samples = weights.shape
        self._binary, self._unit = binary, 1.0 if binary else float(basis.residuals(outcome).std())
        self._weights = self._padded(weights)
        self._outcome = self._padded(outcome if binary else basis.residuals(outcome) / self._unit)
        self._design = self._padded(basis.vectors * np.sqrt(self._samples))
        self._design[0] = 1.0
        self.sizes: Floats = self._weights.sum(axis=2)
        self.present: Mask = self.sizes > LEAST_WEIGHT
        used = (self._weights.sum(axis=1, keepdims=True) > 0).astype(np.float64)
        self.counts: Integers = used.sum(axis=(1, 2)).astype(np.int64)
        # Sets that leave nobody out share one null model.
        whole = self.counts == self._samples
        fitted, shared = np.unique(np.where(whole, whole.argmax(), np.arange(sets)), return_inverse=True)
        start = np.zeros((len(fitted), len(self._design) + (not binary)))
        start[:, 0] = special.logit(outcome.mean()) if binary else 0.0
        used = used[fitted]
        null = maximise(
            lambda rows, theta: self._differentiate(used, rows, theta),
            start,
            np.ones(start.shape, bool),
            *self._bounds(start.shape[1]),
        )
        self._null = Maxima(null.theta[shared], null.value[shared], null.converged[shared])
        self._class_start = np.hstack([self._null.theta[:, :1].repeat(classes, axis=1), self._null.theta[:, 1:]])

    def null_risks(self, row: int) -> Floats:
        risks: Floats = special.expit(self._null.theta[row] @ self._design[:, : self._samples])
        return risks

    def fit_classes(self) -> ClassFits:
        """One effect per class. A binary outcome's are sought as risks, in which the boundary is an ordinary point."""
        classes, start = self.present.shape[1], self._class_start.copy()
        free = np.ones(start.shape, bool)
        free[:, :classes] = self.present
        lower, upper = self._bounds(start.shape[1])
        limits = np.zeros(self.present.shape)
        if self._binary:
            lower[:classes], upper[:classes] = _LEAST_RISK, 1 - _LEAST_RISK
            start[:, :classes] = np.clip(special.expit(start[:, :classes]), _LEAST_RISK, 1 - _LEAST_RISK)
            best = maximise(self._in_risks, start, free, lower, upper)
            risks = best.theta[:, :classes]
            limits[risks < 10 * _LEAST_RISK], limits[risks > 1 - 10 * _LEAST_RISK] = -np.inf, np.inf
            best.theta[:, :classes] = special.logit(risks)
            free[:, :classes] &= limits == 0
        else:
            best = maximise(self._in_effects, start, free, lower, upper)
        covariance = positive_inverse(self._in_effects(np.arange(len(start)), best.theta).information, free)
        effects = np.where(self.present, best.theta[:, :classes] + limits, np.nan)
        return self._result(best, effects, covariance[:, :classes, :classes])

    def fit_trend(self, scores: Floats) -> ClassFits:
        """Effects that are linear in the classes' `scores`."""
        classes, others = len(scores), self._null.theta.shape[1] - 1
        expansion = np.zeros((2 + others, classes + others))
        expansion[0, :classes], expansion[1, :classes], expansion[2:, classes:] = (
            scores - scores.mean(),
            1,
            np.eye(others),
        )

        def evaluate(rows: Integers, theta: Floats) -> Derivatives:
            value, score, information = self._in_effects(rows, theta @ expansion)
            return Derivatives(value, score @ expansion.T, expansion @ information @ expansion.T)

        start = np.hstack([np.zeros((len(self.counts), 1)), self._null.theta])
        free = np.ones(start.shape, bool)
        free[:, 0] = self.present.sum(axis=1) > 1
        best = maximise(evaluate, start, free, *self._bounds(start.shape[1]))
        covariance = positive_inverse(evaluate(np.arange(len(start)), best.theta).information, free)[:, :1, :1]
        slope = best.theta[:, :1]
        # A slope that runs away stops only where the likelihood is flat.
        runs_away = self._binary & (covariance[:, 0] > 1e6) & (np.abs(slope) * np.ptp(scores) > 10)
        return self._result(best, np.where(runs_away, np.copysign(np.inf, slope), slope), covariance)

    def _result(self, best: Maxima, effects: Floats, covariance: Floats) -> ClassFits:
        good, deviance = best.converged & self._null.converged, -2 * best.value
        if not self._binary:
            good &= best.theta[:, -1] > _LEAST_LOG_SPREAD
            deviance += self.counts * np.log(2 * np.pi * self._unit**2)
        ratio = np.where(good, np.maximum(2 * (best.value - self._null.value), 0.0), np.nan)
        return ClassFits(effects * self._unit, covariance * self._unit**2, deviance, ratio)

    def _bounds(self, parameters: int) -> tuple[Floats, Floats]:
        lower = np.full(parameters, -np.inf)
        lower[-1] = -np.inf if self._binary else _LEAST_LOG_SPREAD
        return lower, np.full(parameters, np.inf)

    def _in_effects(self, rows: Integers, theta: Floats) -> Derivatives:
        return self._differentiate(self._weights, rows, theta)

    def _in_risks(self, rows: Integers, theta: Floats) -> Derivatives:
        own = np.arange(self.present.shape[1])
        risks, effects, stretch = theta[:, own], theta.copy(), np.ones_like(theta)
        effects[:, own], stretch[:, own] = special.logit(risks), 1 / (risks * (1 - risks))
        value, score, information = self._in_effects(rows, effects)
        information[:, own, own] += score[:, own] * (1 - 2 * risks)
        return Derivatives(value, score * stretch, information * stretch[:, None] * stretch[:, :, None])

    def _differentiate(self, weights: Floats, rows: Integers, theta: Floats) -> Derivatives:
        classes, size = weights.shape[1:]
        by_class, by_sample = np.empty((3, classes + 1, size)), np.empty((2, size))
        work = Work(by_class[0], by_class[1], by_class[2], by_sample[0], by_sample[1], np.empty((classes, 2)))
        found = Derivatives(np.empty(len(rows)), np.empty(theta.shape), np.empty((*theta.shape, theta.shape[1])))
        differentiate(weights, rows, self._outcome, self._design, np.ascontiguousarray(theta), work, *found)
        return found

    def _padded(self, values: Array) -> Floats:
        padded = np.zeros((*values.shape[:-1], round_up(self._samples, 2 * LANES)))
        padded[..., : self._samples] = values
        return padded

"""The score tests of one set's rare variants. What several tests need is computed once."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from genoscan.analyses.rarevar.carriers import Carriers, Sparse
from genoscan.analyses.rarevar.cmc import joint_test
from genoscan.analyses.rarevar.null_model import Scorer, Scores, TooManyColumns
from genoscan.analyses.rarevar.outcome import EXPLAINED, Outcome
from genoscan.runtime.arrays import Floats
from genoscan.stats.cauchy import cauchy_log_p
from genoscan.stats.quadratic_form import RHO, best_mixture, sum_of_squares_log_p
from genoscan.stats.tails import normal_log_p

# ACAT-V tests variants with no more alleles than this as one burden (Liu et al. 2019).
_ACAT_BURDEN_COUNT = 10


def beta_density(frequency: Floats, shape: tuple[float, float]) -> Floats:
    a, b = shape
    return np.asarray(np.exp((a - 1) * np.log(frequency) + (b - 1) * np.log1p(-frequency) - special.betaln(a, b)))


class StandardTests:
    """SKAT and SKAT-O pool the variants of at most `pool_count` alleles."""

    def __init__(self, scorer: Scorer, rare: Carriers, common: Carriers, weights: Floats, pool_count: float) -> None:
        self._scorer, self._rare, self._common, self._weights = scorer, rare, common, weights
        pooled = rare.count <= pool_count
        self.pooled = pooled & (np.count_nonzero(pooled) > 1)

    def run(self, test: str) -> Outcome:
        try:
            return self._run(test)
        except TooManyColumns:
            return Outcome(note="TOO_MANY_VARIANTS")

    def _run(self, test: str) -> Outcome:
        match test:
            case "burden":
                return self._collapsed(self._scorer.collapse(self._counts, self._weights, add=True))
            case "cast":
                return self._collapsed(self._carrier_flag)
            case "madsen-browning":
                weights = 1 / np.sqrt(self._rare.frequency * (1 - self._rare.frequency))
                return self._collapsed(self._scorer.collapse(self._counts, weights, add=True))
            case "cmc":
                columns = Sparse.stacked([self._carrier_flag, self._common.imputed()])
                return joint_test(self._scorer.scores(columns), self._scorer.model)
            case "skat" | "skato":
                return self._kernel_test(self._weights, optimal=test == "skato")
            case "acatv":
                return self._cauchy_of_variants(self._weights)
            case _:
                return self._cauchy_of_tests()

    @cached_property
    def _counts(self) -> Sparse:
        return self._rare.imputed()

    @cached_property
    def _variant_scores(self) -> Scores:
        return self._scorer.scores(self._counts)

    @cached_property
    def _carrier_flag(self) -> Sparse:
        most = self._scorer.collapse(self._rare.carried, np.ones(len(self._rare)), add=False)
        return replace(most, values=np.minimum(most.values, 1.0))

    def _collapsed(self, column: Sparse) -> Outcome:
        scores, model = self._scorer.scores(column), self._scorer.model
        if not scores.varies[0]:
            return Outcome(note=EXPLAINED)
        z, variance = scores.z[0], scores.covariance[0, 0]
        nominal = normal_log_p(scores.z)[0]
        outcome = Outcome(z, self._scorer.log_p(scores)[0] if model.unbalanced else nominal, nominal)
        if model.logistic:
            return replace(outcome, predictor=column)
        error = model.scale * np.sqrt(max(model.freedom - z * z, 0.0) / (model.freedom - 1) / variance)
        return replace(outcome, beta=model.scale * scores.values[0] / variance, error=error)

    @cached_property
    def _kernel_scores(self) -> Scores:
        """The variants that are not pooled, then the pool as one variant."""
        if not self.pooled.any():
            return self._variant_scores
        pool = self._scorer.collapse(self._rare.carried, self.pooled.astype(np.float64), add=False)
        return self._scorer.scores(Sparse.stacked([self._counts.take(np.flatnonzero(~self.pooled)), pool]))

    @cached_property
    def _kernel_inflation(self) -> Floats:
        return self._scorer.inflation(self._kernel_scores)

    def _kernel_test(self, weights: Floats, *, optimal: bool = False) -> Outcome:
        scores = self._kernel_scores
        if self.pooled.any():
            weights = np.append(weights[~self.pooled], weights[self.pooled].mean())
        weights = weights * scores.varies
        if not weights.any():
            return Outcome(note=EXPLAINED)
        values, covariance = weights * scores.values, scores.covariance * weights * weights[:, None]

        def tail(covariance: Floats) -> tuple[float, int]:
            return best_mixture(values, covariance) if optimal else (sum_of_squares_log_p(values, covariance), 0)

        nominal, best = log_p, _ = tail(covariance)
        note = "ALL_POOLED" if self.pooled.all() else None
        if self._scorer.model.too_few_cases:
            log_p, note = np.nan, "TOO_FEW_CASES"
        elif self._scorer.model.unbalanced:
            corrected = self._corrected(covariance, weights, values)
            if not np.array_equal(corrected, covariance):
                log_p, best = tail(corrected)
        rho = 1.0 if best == len(RHO) - 1 else RHO[best]
        statistic = ((1 - rho) * values @ values + rho * values.sum() ** 2) / 2
        return Outcome(statistic, log_p, nominal, rho=rho if optimal else np.nan, note=note)

    def _corrected(self, covariance: Floats, weights: Floats, values: Floats) -> Floats:
        """Stretch each score to its saddlepoint tail (Zhao et al. 2020), and then all, if their sums need more.

        Variants on one haplotype share their few cases, so the sum in the observed direction is checked too.
        """
        stretch, scorer = np.sqrt(self._kernel_inflation), self._scorer
        corrected, factor = covariance * stretch * stretch[:, None], 1.0
        for direction in (np.ones(len(values)), values):
            total = scorer.scores(scorer.collapse(self._kernel_scores.columns, weights * direction, add=True))
            if total.varies[0]:
                needed = scorer.inflation(total)[0] * total.covariance[0, 0]
                factor = max(factor, needed / (direction @ corrected @ direction))
        return corrected * factor if factor > 1 + 1e-9 else corrected

    @cached_property
    def _frequent_scores(self) -> Scores:
        return self._scorer.scores(self._counts.take(np.flatnonzero(self._rare.count > _ACAT_BURDEN_COUNT)))

    def _cauchy_of_variants(self, weights: Floats) -> Outcome:
        few, frequency = self._rare.count <= _ACAT_BURDEN_COUNT, self._rare.frequency
        parts = [(self._frequent_scores, weights[~few], frequency[~few])]
        if few.any():
            burden = self._scorer.scores(self._scorer.collapse(self._counts, weights * few, add=True))
            parts.append((burden, weights[few].mean(keepdims=True), frequency[few].mean(keepdims=True)))
        shares = np.concatenate([weight**2 * q * (1 - q) * scores.varies for scores, weight, q in parts])
        log_p = np.concatenate([self._scorer.log_p(scores) for scores, *_ in parts])
        return _combined(log_p, normal_log_p(np.concatenate([scores.z for scores, *_ in parts])), shares)

    def _cauchy_of_tests(self) -> Outcome:
        """Burden, SKAT and ACAT-V, each with the set's weights and with equal ones."""
        outcomes = []
        for weights in (self._weights, np.ones(len(self._rare))):
            burden = self._collapsed(self._scorer.collapse(self._counts, weights, add=True))
            outcomes += [burden, self._kernel_test(weights), self._cauchy_of_variants(weights)]
        log_p, nominal = np.array([(outcome.log_p, outcome.log_p_nominal) for outcome in outcomes]).T
        return _combined(log_p, nominal, np.isfinite(log_p) * 1.0)


def _combined(log_p: Floats, nominal: Floats, shares: Floats) -> Outcome:
    """The statistic is the normal deviate of the combined tail, since the Cauchy one overflows."""
    if not (used := shares > 0).any():
        return Outcome(note=EXPLAINED)
    combined, nominal_combined = (cauchy_log_p(each[used], shares[used]) for each in (log_p, nominal))
    return Outcome(-float(special.ndtri_exp(nominal_combined)), combined, nominal_combined)

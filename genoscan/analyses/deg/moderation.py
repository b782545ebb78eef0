"""Stage two: moderated tests of a contrast in every gene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.deg.design import Design, Question, build_design
from genoscan.analyses.deg.linear_fits import GeneFits, fit_genes
from genoscan.analyses.deg.log_odds import log_odds
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log
from genoscan.stats.empirical_bayes import VariancePrior, fit_prior
from genoscan.stats.false_discovery import benjamini_hochberg
from genoscan.stats.gamma import student_log_p, student_quantile

# Beyond these prior degrees of freedom, B treats the variance as known.
_KNOWN_VARIANCE = 1e6
# Differences in log2 values below this are rounding.
_ROUNDING = 1e-12
_ROWS_TO_COMPARE = 50


@dataclass(frozen=True, kw_only=True)
class Moderation:
    """By default the prior variance follows a gene's measurement variance where that is known, and else is constant.

    With `trend` it follows mean expression instead. With `rho`, that share of the measurement variance is added to the
    effect's, as in Wen (2012).
    """

    trend: bool = False
    robust: bool = False
    rho: float | None = None


def differential_expression(
    matrix: ExpressionMatrix,
    question: Question,
    *,
    covariates: Sequence[Covariate] = (),
    kept: Mask | None = None,
    moderation: Moderation | None = None,
    runtime: Runtime | None = None,
) -> pl.DataFrame:
    """A row per gene, in the matrix's order. Only the `kept` samples are considered."""
    kept = np.ones(len(matrix.samples), bool) if kept is None else kept
    design = build_design(matrix.samples, question, covariates, kept)
    return moderated_tests(matrix, design, moderation or Moderation(), runtime or Runtime())


def moderated_tests(matrix: ExpressionMatrix, design: Design, moderation: Moderation, runtime: Runtime) -> pl.DataFrame:
    if moderation.rho is not None and (matrix.variances is None or design.levels):
        raise InputError("--rho needs one contrast, and measurement variances: from PDNN, or from --variances.")
    _warn_of_copies(matrix, design.used)
    fits = fit_genes(matrix, design, runtime)
    tested = ~np.isnan(fits.effects[:, 0])
    if not tested.any() or not (fits.variance > _ROUNDING**2).any():
        raise InputError("No gene has enough values that vary between replicates. Are some samples empty, or copies?")
    prior = _prior(fits, moderation, has_errors=matrix.variances is not None)
    variance = prior.moderate(fits.variance, fits.freedom)
    if design.levels:
        columns, log_p = _joint_test(fits, design, variance, fits.freedom + prior.freedom)
    else:
        columns, log_p = _contrast_test(fits, prior, variance, moderation.rho)
    p = np.exp(log_p)
    adjusted = benjamini_hochberg(p)
    log.info("%s of %s have P_ADJ below 0.05.", f"{(adjusted < 0.05).sum():,}", counted(tested.sum(), "gene"))
    table = pl.DataFrame(
        {"ID": matrix.ids, "AVE_EXPR": fits.mean, "P": p, "P_ADJ": adjusted, "NEG_LOG10_P": 0 - log_p / math.log(10)}
        | columns
        | {"OBS_CT": fits.observed, "NOTE": _notes(fits)},
        nan_to_null=True,
    )
    first = ["ID", "LOGFC", "AVE_EXPR", "T", "P", "P_ADJ", "B"]
    return table[first + [name for name in table.columns if name not in first]]


def _warn_of_copies(matrix: ExpressionMatrix, used: Mask) -> None:
    """An array given twice passes for a perfect replicate."""
    seen: dict[bytes, int] = {}
    some = matrix.values[:: len(matrix.ids) // _ROWS_TO_COMPARE + 1]
    for column in map(int, np.flatnonzero(used)):
        twin = seen.setdefault(some[:, column].tobytes(), column)
        if twin != column and np.array_equal(matrix.values[:, twin], matrix.values[:, column], equal_nan=True):
            names = matrix.samples[twin], matrix.samples[column]
            log.warning("%s and %s have the same values. A copy makes P too small, so remove one.", *names)
            return


def _prior(fits: GeneFits, moderation: Moderation, *, has_errors: bool) -> VariancePrior:
    covariate, follows = None, "is the same for all genes"
    if moderation.trend:
        covariate, follows = fits.mean, "follows mean expression"
    elif has_errors and moderation.rho is None and (positive := fits.mean_error > 0).any():
        covariate = np.log(np.maximum(fits.mean_error, fits.mean_error[positive].min()))
        follows = "follows the measurement variance"
    if covariate is not None:
        covariate = np.nan_to_num(covariate, nan=float(np.nanmedian(covariate)))
    # Rounding leaves a constant gene a variance near 1e-30, which would pass for a real one.
    variances = np.where(fits.variance < _ROUNDING**2, 0, fits.variance)
    if (constant := int((variances == 0).sum())) > len(variances) / 100:
        log.warning("%s do not vary within groups, which distorts the prior. Remove them.", counted(constant, "gene"))
    if moderation.robust:
        # This and the F-test need scipy, which a plain run would spend a third of its time importing.
        from genoscan.stats.robust_prior import fit_robust_prior

        prior = fit_robust_prior(variances, fits.freedom, covariate=covariate)
    else:
        prior = fit_prior(variances, fits.freedom, covariate=covariate)
    log.info(
        "The prior variance %s. Median: %.9g, on %.9g degrees of freedom.",
        *(follows, np.median(prior.scale), np.median(prior.freedom)),
    )
    return prior


def _contrast_test(
    fits: GeneFits, prior: VariancePrior, variance: Floats, rho: float | None
) -> tuple[dict[str, Floats], Floats]:
    effect, unscaled = fits.effects[:, 0], fits.unscaled[:, 0, 0]
    # The prior cannot know more than all the genes together.
    freedom = np.minimum(fits.freedom + prior.freedom, fits.freedom.sum())
    if rho is not None:
        # Satterthwaite's degrees of freedom, with the measurement variance taken as known.
        widening = 1 + rho * fits.effect_error / (unscaled * variance)
        unscaled, freedom = unscaled * widening, freedom * widening**2
    freedom = np.where(np.isnan(effect), np.nan, freedom)
    error = np.where(np.isnan(effect), np.nan, np.sqrt(unscaled * variance))
    t = effect / error
    log_p = student_log_p(t, freedom)
    distinct, which = np.unique(freedom, return_inverse=True)
    margin = error * student_quantile(np.full(len(distinct), math.log(0.05)), distinct)[which]
    odds = log_odds(t, log_p, unscaled, freedom, float(np.median(prior.scale)), prior.freedom > _KNOWN_VARIANCE)
    columns = {"LOGFC": effect, "T": t, "B": odds, "SE": error, "L95": effect - margin, "U95": effect + margin}
    nominal = {} if rho is None else {"P_NOMINAL": np.exp(student_log_p(t, np.full(len(t), np.inf)))}
    return columns | {"DF": freedom} | nominal, log_p


def _joint_test(fits: GeneFits, design: Design, variance: Floats, freedom: Floats) -> tuple[dict[str, Floats], Floats]:
    from genoscan.stats.tails import ratio_log_p

    effects, terms = fits.effects, len(design.levels)
    f = np.einsum("gc,gc->g", effects, np.linalg.solve(fits.unscaled, effects[:, :, None])[:, :, 0]) / terms / variance
    widest = np.maximum(effects.max(axis=1), 0) - np.minimum(effects.min(axis=1), 0)
    columns = {"LOGFC": widest, "T": f * np.nan, "B": f * np.nan, "F": f, "DF": np.where(np.isnan(f), f, freedom)}
    each = {f"LOGFC_{level}": effect for level, effect in zip(design.levels, effects.T, strict=True)}
    return columns | each, ratio_log_p(f, terms, freedom)


def _notes(fits: GeneFits) -> pl.Series:
    notes = pl.when(pl.col("observed") == 0).then(pl.lit("NO_VALUES")).when("unknown").then(pl.lit("NOT_ESTIMABLE"))
    return pl.DataFrame({"observed": fits.observed, "unknown": np.isnan(fits.effects[:, 0])}).select(notes).to_series()

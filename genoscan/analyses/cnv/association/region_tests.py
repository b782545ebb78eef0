"""Tests and effects for a block of regions, from their samples' class probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from genoscan.analyses.cnv.association.calibration import CHECKED_BELOW, binary_log_p, quantitative_log_p
from genoscan.analyses.cnv.association.method import CLASS, CnvMethod
from genoscan.analyses.cnv.association.outcome import Outcome
from genoscan.runtime.arrays import Array, Floats, Integers, Mask
from genoscan.stats.latent_class import ClassFits, LatentClassModel
from genoscan.stats.newton import positive_inverse
from genoscan.stats.tails import chi_square_log_p

_Z_95 = 1.959963984540054
# A standard error of this many log odds, or of the trait's standard deviations, means that the data say nothing.
_UNINFORMED = 1e3


class Tested(NamedTuple):
    """Both tables number the regions from 0, in INDEX."""

    tests: pl.DataFrame
    effects: pl.DataFrame


@dataclass(frozen=True)
class _Contrasts:
    """Effects against the reference class, or the one slope: (regions, terms)."""

    tested: Mask
    beta: Floats
    covariance: Floats
    terms: list[str]
    reference: pl.Series


def fit_regions(test: str, copies: Array, weights: Array, outcome: Outcome, method: CnvMethod) -> list[Tested]:
    """A result per model. `weights` is (regions, classes, samples of the outcome)."""
    model = LatentClassModel(weights, outcome.values, outcome.basis, binary=outcome.binary)
    dimensions, results = _dimensions(weights, model.present), []
    problems = _problems(weights, outcome, model.counts, dimensions)
    for name in dict.fromkeys(method.models):
        if name == CLASS:
            fits, freedom = model.fit_classes(), dimensions
            lowest = model.present.argmax(axis=1)
            reference = model.sizes.argmax(axis=1) if method.reference == "commonest" else lowest
            contrasts = _class_contrasts(fits, model.present, reference, copies)
        else:
            fits, freedom = model.fit_trend(copies.astype(np.float64)), np.minimum(dimensions, 1)
            nothing = pl.Series([None] * len(weights), dtype=pl.String)
            contrasts = _Contrasts(np.ones(fits.effects.shape, bool), fits.effects, fits.covariance, ["trend"], nothing)
        ratio = np.where(problems == "", fits.likelihood_ratio, np.nan)
        nominal = _log_p(ratio, freedom)
        log_p = nominal.copy()
        for row in np.flatnonzero(nominal < CHECKED_BELOW).tolist():
            main, own = model.sizes[row].argmax(), weights[row].astype(np.float64)
            others = model.present[row] & (np.arange(len(copies)) != main)
            columns = own[others] if name == CLASS else ((copies - copies[main]) @ own)[None]
            used = own.sum(axis=0)
            if outcome.binary:
                checked = binary_log_p(ratio[row], freedom[row], columns, used, outcome, model.null_risks(row))
            else:
                checked = quantitative_log_p(columns, used, outcome)
            log_p[row] = max(nominal[row], checked)
        effects, wald = _effects(contrasts, ~np.isnan(ratio), outcome)
        notes = np.select(
            [problems != "", np.isnan(ratio), np.isinf(fits.effects).any(axis=1)],
            [problems, "the fit did not converge", "a risk is fitted as 0 or 1"],
            "",
        )
        tests = {
            "INDEX": np.arange(len(weights)),
            "OBS_CT": model.counts,
            "STAT": ratio,
            "DF": freedom,
            "LOG_P": log_p,
            "LOG_P_NOMINAL": nominal,
            "WALD": wald,
            "WALD_P": np.exp(_log_p(wald, freedom)),
            "DEVIANCE": np.where(np.isnan(ratio), np.nan, fits.deviance),
            "N_CLASSES": model.present.sum(axis=1),
            "NOTE": notes,
        }
        labels = {"TEST": pl.lit(f"{test}-{name}"), "NOTE": pl.col("NOTE").replace("", None)}
        results.append(Tested(pl.DataFrame(tests).with_columns(**labels), effects.with_columns(**labels)))
    return results


def _dimensions(weights: Array, present: Mask) -> Integers:
    """How many class effects can be told apart, which is none if everybody has the same probabilities."""
    products = np.matmul(weights, weights.transpose(0, 2, 1), dtype=np.float64)
    scale = present / np.sqrt(np.maximum(np.diagonal(products, axis1=1, axis2=2), 1e-100))
    ranks = (np.linalg.eigvalsh(products * scale[:, None] * scale[:, :, None]) > 1e-10).sum(axis=1)
    return np.asarray(np.maximum(ranks - 1, 0), np.int64)


def _problems(weights: Array, outcome: Outcome, counts: Integers, dimensions: Integers) -> Array:
    varies = np.ones(len(weights), bool)
    for row in np.flatnonzero((counts > 0) & (counts < len(outcome.values))):
        varies[row] = np.ptp(outcome.values[weights[row].any(axis=0)]) > 0
    return np.select(
        [counts <= len(outcome.basis.vectors) + dimensions, dimensions == 0, ~varies],
        ["too few samples", "copy number does not vary", "the trait does not vary"],
        "",
    )


def _log_p(statistic: Floats, freedom: Integers) -> Floats:
    log_p = np.full(len(statistic), np.nan)
    for count in np.unique(freedom[freedom > 0]):
        log_p[freedom == count] = chi_square_log_p(statistic[freedom == count], count)
    return log_p


def _class_contrasts(fits: ClassFits, present: Mask, reference: Integers, copies: Array) -> _Contrasts:
    identity, terms = np.eye(len(copies)), [f"CN{count}" for count in copies]
    differences = identity - identity[reference][:, None]
    with np.errstate(invalid="ignore"):
        beta = fits.effects - np.take_along_axis(fits.effects, reference[:, None], axis=1)
    covariance = differences @ fits.covariance @ differences.transpose(0, 2, 1)
    return _Contrasts(present & (identity[reference] == 0), beta, covariance, terms, pl.Series(terms).gather(reference))


def _effects(contrasts: _Contrasts, fitted: Mask, outcome: Outcome) -> tuple[pl.DataFrame, Floats]:
    """A row per effect, and each region's Wald statistic for all of them."""
    tested = contrasts.tested & fitted[:, None]
    errors = np.sqrt(np.abs(np.diagonal(contrasts.covariance, axis1=1, axis2=2)))
    finite = np.isfinite(contrasts.beta)
    known = tested & finite & (errors < _UNINFORMED * (1.0 if outcome.binary else outcome.values.std()))
    plain = np.where(known, contrasts.beta, 0.0)
    inverse = positive_inverse(np.where(known[:, None] & known[:, :, None], contrasts.covariance, 0.0), known)
    wald = np.where(fitted & (known == tested).all(axis=1), np.einsum("ri,rij,rj->r", plain, inverse, plain), np.nan)
    rows, terms = np.nonzero(tested)
    beta, error = (np.where(known, values, np.nan)[tested] for values in (contrasts.beta, errors))
    interval = {"": beta, "_L95": beta - _Z_95 * error, "_U95": beta + _Z_95 * error}
    columns = {
        "INDEX": rows,
        "TERM": pl.Series(contrasts.terms).gather(terms),
        "REFERENCE": contrasts.reference.gather(rows),
        "BETA": beta,
        "SE": error,
        "L95": interval["_L95"],
        "U95": interval["_U95"],
        **{f"OR{end}": np.exp(np.minimum(value, 700)) for end, value in interval.items() if outcome.binary},
        "WALD_P": np.exp(chi_square_log_p((beta / error) ** 2, 1)),
        "NOTE": pl.Series(
            np.select(
                [contrasts.beta == np.inf, contrasts.beta == -np.inf, ~finite, ~known],
                ["the odds ratio is infinite", "the odds ratio is 0", "both risks are 0, or both 1", "not identified"],
                "",
            )[tested].tolist(),
            dtype=pl.String,
        ),
    }
    return pl.DataFrame(columns), wald

"""The analyses of array signals, each as one call that returns whole tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from genoscan.analyses.call import Calling
from genoscan.analyses.cnv.association import (
    CnvMethod,
    RegionResults,
    associate_calls,
    associate_posteriors,
    associate_signals,
)
from genoscan.analyses.cnv.detect import CallRules, Detection, detect_cnvs
from genoscan.analyses.deg import Moderation, Question, differential_expression
from genoscan.api.inputs import (
    CovariatesLike,
    TraitLike,
    as_covariate,
    as_covariates,
    as_measurements,
    as_numbers,
    as_trait,
    check_order,
)
from genoscan.api.tables import tidy
from genoscan.data.call_model import CallModel
from genoscan.data.copy_classes import RegionPosteriors, RegionSignals
from genoscan.data.copy_numbers import CopyNumbers
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.intensities import IntensitySource
from genoscan.data.samples import Samples, checked_sexes
from genoscan.data.signals import SignalSource
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.io.columns import MISSING_LABELS, batch_labels
from genoscan.io.expression_scale import LARGEST_LOG
from genoscan.runtime.arrays import Array, Floats
from genoscan.runtime.executor import Runtime


@dataclass(frozen=True, kw_only=True)
class Calls:
    """`genotypes` is (arrays, SNPs): the B alleles, or -1 for no call. The SNPs are in the order of `snps`."""

    genotypes: Array
    snps: pl.DataFrame
    samples: pl.DataFrame


def call_genotypes(
    signals: IntensitySource,
    *,
    samples: Samples | None = None,
    batches: Sequence[str] | None = None,
    model: CallModel | None = None,
    min_posterior: float | None = None,
    runtime: Runtime | None = None,
) -> Calls:
    """MA-SNP. `samples` may give the arrays' sexes. `batches`, a label per array, turns batch correction on."""
    if samples is not None and samples.table["IID"].to_list() != signals.sample_ids:
        raise InputError("samples must have the arrays' IDs, in their order.")
    labels = None if batches is None else batch_labels(batches)
    calling = Calling(signals, samples=samples, batches=labels, model=model)
    blocks = [block for _, block in calling.blocks(min_posterior=min_posterior, runtime=runtime)]
    genotypes, snps = (
        np.concatenate([block.calls for block in blocks]).T,
        pl.concat(block.snps for block in blocks if block.snps is not None),
    )
    return tidy(Calls(genotypes=genotypes, snps=snps, samples=calling.sample_table()))


def cnv_assoc(
    regions: Detection | RegionSignals | RegionPosteriors | ArrayLike,
    trait: TraitLike,
    *,
    covariates: CovariatesLike = None,
    method: CnvMethod | None = None,
    runtime: Runtime | None = None,
) -> RegionResults:
    """Latent-class tests of what `cnv_detect` found, of class probabilities, or of signals shaped (samples, regions).

    The results are keyed by the trait's name, which for a plain array is "trait".
    """
    check_order(regions, trait, covariates)
    traits, columns = [as_trait(trait)], as_covariates(covariates)
    if isinstance(regions, Detection):
        calls = CopyNumbers.from_records(regions.markers, regions.samples, np.concatenate(regions.departures))
        return tidy(associate_calls(calls, traits, covariates=columns, method=method, runtime=runtime))
    if isinstance(regions, RegionPosteriors):
        return tidy(associate_posteriors(regions, traits, covariates=columns, method=method, runtime=runtime))
    if not isinstance(regions, RegionSignals):
        values = np.ascontiguousarray(np.atleast_2d(as_measurements(regions, "regions", "RegionSignals").T))
        samples = Samples.from_ids(_numbered("s", values.shape[1]))
        regions = RegionSignals(samples, _numbered("region", len(values)), values)
    return tidy(associate_signals(regions, traits, covariates=columns, method=method, runtime=runtime))


def cnv_detect(
    signals: SignalSource,
    *,
    pfb: ArrayLike | None = None,
    gc: ArrayLike | None = None,
    sex: ArrayLike | None = None,
    rules: CallRules | None = None,
    seed: int = 1,
    runtime: Runtime | None = None,
) -> Detection:
    """Copy-number calls. `pfb` and `gc` follow the signals' markers. `sex` is 1 for a male and 2 for a female."""
    markers = signals.markers.height
    for name, values, count in (("pfb", pfb, markers), ("gc", gc, markers), ("sex", sex, len(signals.ids))):
        if values is not None and np.shape(values) != (count,):
            raise InputError(f"{name} is shaped {np.shape(values)}, and needs {count:,} values.")
    found = detect_cnvs(
        signals,
        pfb=None if pfb is None else _up_to(2, pfb, "pfb"),
        gc=None if gc is None else _up_to(100, gc, "gc"),
        sex=None if sex is None else checked_sexes(sex),
        rules=rules,
        seed=seed,
        runtime=runtime,
    )
    return tidy(found)


def deg(
    expression: ExpressionMatrix | ArrayLike,
    groups: Covariate | ArrayLike,
    *,
    contrast: tuple[str, str] | Mapping[str, float] | None = None,
    covariates: CovariatesLike = None,
    moderation: Moderation | None = None,
    runtime: Runtime | None = None,
) -> pl.DataFrame:
    """The moderated test of each gene. `expression` is (genes, samples) on the log2 scale, as in limma.

    `groups` has a label for each sample. `contrast` is a level and its reference, or weights by level. Without one,
    labels get the F test, and numbers the test of their slope.
    """
    if not (contrast is None or isinstance(contrast, Mapping) or len(contrast) == 2):
        raise InputError("contrast is a level and its reference, or a dict of weights by level.")
    # A data frame has the samples as its columns.
    check_order(getattr(expression, "T", None), groups, covariates)
    if not isinstance(expression, ExpressionMatrix):
        values = np.ascontiguousarray(np.atleast_2d(as_numbers(expression, "expression")))
        ids, samples = pl.Series("ID", _numbered("gene", len(values))), tuple(_numbered("s", values.shape[1]))
        expression = ExpressionMatrix(ids=ids, samples=samples, values=values)
    least, greatest = (extreme.reduce(expression.values, None, initial=0) for extreme in (np.fmin, np.fmax))
    if max(-least, greatest) > LARGEST_LOG:
        raise InputError(f"Some values are beyond {LARGEST_LOG}. Give them on the log2 scale, with NaN for missing.")
    variable, columns = as_covariate(groups, "groups", MISSING_LABELS), as_covariates(covariates)
    for column in (variable, *columns):
        if len(column.values) != len(expression.samples):
            raise InputError(
                f"{column.name} has {len(column.values):,} values for {len(expression.samples):,} columns."
            )
    weights = contrast if contrast is None or isinstance(contrast, Mapping) else {contrast[0]: 1.0, contrast[1]: -1.0}
    if unknown := set(weights or ()) - set(variable.levels or ()):
        raise InputError(f"{variable.name} has no text label {unknown.pop()!r}.")
    question = Question(variable=variable, weights=weights)
    return tidy(
        differential_expression(expression, question, covariates=columns, moderation=moderation, runtime=runtime)
    )


def _up_to(highest: int, values: ArrayLike, name: str) -> Floats:
    numbers = as_numbers(values, name)
    if ((numbers < 0) | (numbers > highest)).any():
        raise InputError(f"{name} must be from 0 to {highest}, or NaN where unknown.")
    return numbers


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number + 1}" for number in range(count)]

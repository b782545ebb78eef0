"""What must be known of the whole cohort before any block of SNPs is called. It is learnt from a panel of them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genoscan.analyses.call.arrays import ArrayFits, fit_arrays
from genoscan.analyses.call.checks import failures, heterozygotes, infer_sex
from genoscan.analyses.call.clusters import fit_clusters, predictive
from genoscan.analyses.call.layout import Layout, read_points
from genoscan.analyses.call.learning import learn_prior
from genoscan.analyses.call.points import Points, evenly, row_quantiles
from genoscan.data.call_model import ClusterPrior
from genoscan.data.intensities import IntensitySource
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX, Samples
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Integers, Mask
from genoscan.runtime.log import counted, log

PANEL_SNPS, _X_PANEL_SNPS = 2048, 1024
_LEARNING_ARRAYS, _FEW_ARRAYS = 200, 20
_ARRAYS_AT_ONCE = 128


@dataclass(frozen=True)
class Survey:
    """`panel` has places in the layout. `failures` has a reason for each array, or "". `sex` is what calling uses."""

    panel: Integers
    prior: ClusterPrior
    arrays: ArrayFits
    failures: Array
    inferred_sex: Array
    sex: Array

    def prepare(self, points: Points, inheritance: Inheritance) -> Points:
        """Normalised, and with a single copy of X or Y scaled up to two, so that the sexes share their clusters."""
        points = self.arrays.normalise(points, self.prior).without(self.failures != "")
        if inheritance == Inheritance.AUTOSOMAL:
            return points
        if inheritance == Inheritance.MT:
            return replace(points, haploid=np.ones_like(points.haploid))
        return replace(_lifted(points, self.lift(inheritance), self.prior), haploid=self.sex == MALE)

    def lift(self, inheritance: Inheritance) -> Array:
        """What `prepare` adds to each array's strength."""
        single = (self.sex == MALE) & (inheritance in (Inheritance.X, Inheritance.Y))
        return np.asarray(single * self.prior.haploid_drop, np.float32)

    def lacking(self, inheritance: Inheritance) -> Mask:
        """The arrays with no genotype here."""
        return np.asarray((self.sex != MALE) & (inheritance == Inheritance.Y))


def survey_arrays(source: IntensitySource, layout: Layout, samples: Samples, prior: ClusterPrior | None) -> Survey:
    """`prior` is a model's, whose clusters the layout then has."""
    if samples.table["IID"].to_list() != source.sample_ids:
        raise InputError("The samples must be those of the signals, in the same order.")
    places = layout.panel(Inheritance.AUTOSOMAL, PANEL_SNPS)
    places = places if len(places) else layout.panel(None, PANEL_SNPS)
    panel = read_points(source, layout.rows[places])
    prior, clusters = _learn(panel) if prior is None or layout.clusters is None else (prior, layout.clusters[places])
    groups = np.array_split(np.arange(len(samples)), -(-len(samples) // _ARRAYS_AT_ONCE))
    parts = zip(*(_assess(panel.take_arrays(group), clusters, prior) for group in groups), strict=True)
    offset, curves, precision, reasons, autosomal = (np.concatenate(part, axis=-1) for part in parts)
    unknown = np.full(len(samples), UNKNOWN_SEX, np.int8)
    survey = Survey(places, prior, ArrayFits(offset, curves, precision), reasons, unknown, unknown)
    for reason in sorted(set(reasons) - {""}):
        log.warning("Failed, and not called (%s): %s.", reason, _named(samples, reasons == reason))
    if len(on_x := layout.panel(Inheritance.X, _X_PANEL_SNPS)):
        points = survey.prepare(read_points(source, layout.rows[on_x]), Inheritance.AUTOSOMAL)
        survey = _with_inferred_sex(
            survey, points, None if layout.clusters is None else layout.clusters[on_x], autosomal
        )
    return replace(survey, sex=_settle_sex(samples, survey.inferred_sex, layout))


def sample_table(samples: Samples, survey: Survey) -> pl.DataFrame:
    """SEX is the recorded one, where there is one."""
    noise = np.where(survey.failures == "no signal", np.nan, survey.arrays.precision.astype(np.float64) ** -0.5)
    return samples.table.select(
        "IID",
        SEX=pl.Series(np.where(samples.sex == UNKNOWN_SEX, survey.inferred_sex, samples.sex)),
        INFERRED_SEX=pl.Series(survey.inferred_sex),
        CONTRAST_NOISE=pl.Series(noise[0]),
        STRENGTH_NOISE=pl.Series(noise[1]),
        NOTE=pl.Series(survey.failures.tolist()).replace("", None),
    )


def _learn(panel: Points) -> tuple[ClusterPrior, Array]:
    present = np.count_nonzero(~np.isnan(panel.contrast), axis=0)
    if not present.any():
        raise InputError("No array has a positive signal. Check the file, and its --scale.")
    usable = np.flatnonzero(2 * present > present.max())
    if len(usable) < _FEW_ARRAYS:
        log.warning("Clusters learnt from only %s are unsure. Give a --model.", counted(len(usable), "array"))
    return learn_prior(panel.take_arrays(usable[evenly(len(usable), _LEARNING_ARRAYS)]))


def _assess(panel: Points, clusters: Array, prior: ClusterPrior) -> tuple[Array, ...]:
    fits = fit_arrays(panel, clusters, prior)
    points = fits.normalise(panel, prior)
    return fits.offset, fits.curves, fits.precision, failures(points, clusters), heterozygotes(points, clusters)


def _lifted(points: Points, lift: Array, prior: ClusterPrior) -> Points:
    """As if each array's signals were stronger by `lift`, which also draws homozygotes outwards."""
    gain = 1 + lift * np.float32((prior.slopes[0] - prior.slopes[2]) / (prior.centres[0] - prior.centres[2]))
    return replace(points, contrast=points.contrast * gain, strength=points.strength + lift)


def _with_inferred_sex(survey: Survey, on_x: Points, trained: Array | None, autosomal: Floats) -> Survey:
    """X is first brought to one strength on every array, or the males would form clusters of their own."""
    prior = survey.prior
    levels = row_quantiles(on_x.strength, (0.5,))[0] if trained is None else trained[:, 0, 4]
    lift = np.nan_to_num(row_quantiles((levels[:, None] - on_x.strength).T, (0.5,))[0])
    points = _lifted(on_x, lift, prior)
    mixed = replace(prior, inbreeding=max(prior.inbreeding, 0.5))
    clusters = predictive(fit_clusters(points, mixed)) if trained is None else trained
    sex = infer_sex(heterozygotes(points, clusters), autosomal)
    if trained is None and MALE in sex and FEMALE in sex:
        prior = replace(prior, haploid_drop=float(np.median(lift[sex == MALE]) - np.median(lift[sex == FEMALE])))
    return replace(survey, prior=prior, inferred_sex=sex)


def _settle_sex(samples: Samples, inferred: Array, layout: Layout) -> Array:
    """The signals prevail: calling a mislabelled female as a male would turn her heterozygotes into errors."""
    sex = np.where(inferred == UNKNOWN_SEX, samples.sex, inferred)
    if (contradicted := (samples.sex != UNKNOWN_SEX) & (sex != samples.sex)).any():
        log.warning("X contradicts the recorded sex, and is called as it looks: %s.", _named(samples, contradicted))
    if np.isin(layout.inheritance, (Inheritance.X, Inheritance.Y)).any():
        log.info("Males: %d. Females: %d.", *(np.count_nonzero(sex == own) for own in (MALE, FEMALE)))
        if (unknown := sex == UNKNOWN_SEX).any():
            log.warning("Of unknown sex, so diploid on X and not called on Y: %s.", _named(samples, unknown))
    return sex


def _named(samples: Samples, which: Mask) -> str:
    names = samples.table["IID"].filter(which)
    return f"{counted(len(names), 'array')} ({', '.join(names[:5])}{', ...' if len(names) > 5 else ''})"

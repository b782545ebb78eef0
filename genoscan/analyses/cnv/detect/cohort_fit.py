"""What is learnt from a few samples before all are called: allele frequencies, the sexes' levels, the model."""

from dataclasses import replace

import numpy as np

from genoscan.analyses.cnv.detect.calling import BYTES_PER_MARKER, Reader, SampleUnit
from genoscan.analyses.cnv.detect.chain import make_stretch
from genoscan.analyses.cnv.detect.karyotype import SexLevels
from genoscan.analyses.cnv.detect.preparation import MIN_VALUES, Prepared
from genoscan.analyses.cnv.detect.training import train
from genoscan.data.cnv_model import CnvModel
from genoscan.runtime.arrays import Array, Floats
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_FREQUENCY_SAMPLES = 60
_CANDIDATES, _TRAINING_SAMPLES, _TRAINING_MARKERS = 15, 10, 100_000
_LEAST_FREQUENCY = 0.01
# Training expects variants this much less often. Doubtful ones are mostly waves, and would draw their state towards
# the normal one, which would admit yet more.
_WARINESS = 1_000


def with_lengths(model: CnvModel, spacing: float) -> CnvModel:
    """A sparse array sees only long variants, and a chain that expected short ones would leave at every marker."""
    variant = model.variant_length or max(1e5, 10 * spacing)
    return replace(model, variant_length=variant, normal_length=model.normal_length or max(5e7, 50 * variant))


def fit_cohort(
    reader: Reader, given_pfb: Floats, sex: Array, model: CnvModel, *, trains: bool, seed: int, runtime: Runtime
) -> tuple[Floats, SexLevels, CnvModel]:
    """The frequencies (`given_pfb` with its gaps filled), the levels and the model. Sample order does not matter."""
    random, layout, markers = np.random.default_rng(seed), reader.layout, len(given_pfb)
    lacking = np.isnan(given_pfb)
    # A few markers that a file lacks are not worth reading more samples for.
    needs_some = trains or lacking.any() or layout.x.start < markers
    wanted = _FREQUENCY_SAMPLES if lacking.mean() > 0.01 else _CANDIDATES * needs_some
    chosen = random.permutation(np.argsort(reader.source.ids))[:wanted]
    units = [SampleUnit(int(sample)) for sample in chosen]
    totals, counts, heterozygous = np.zeros(markers), np.zeros(markers), 0
    candidates: list[tuple[slice, Prepared]] = []
    memory = BYTES_PER_MARKER * markers
    measured = []
    samples = runtime.map(reader, units, label="Learning from the cohort", total=len(units), unit_memory=memory)
    for sample, unit in zip(samples, units, strict=True):
        measured.append((sample.sex_by_x or int(sex[unit.sample]), sample.measures))
        known = ~np.isnan(sample.baf)
        np.add(totals, np.clip(sample.baf, 0, 1), out=totals, where=known)
        counts += known
        heterozygous += int(np.count_nonzero(np.abs(sample.baf - 0.5) < 0.25))
        if len(candidates) < _CANDIDATES:
            start = int(random.integers(max(layout.autosomes.stop - _TRAINING_MARKERS, 0) + 1))
            part = slice(start, min(start + _TRAINING_MARKERS, layout.autosomes.stop))
            if np.count_nonzero(~np.isnan(sample.lrr[part])) >= MIN_VALUES:
                candidates.append((part, replace(sample, lrr=sample.lrr[part].copy(), baf=sample.baf[part].copy())))
    if counts[lacking].any():
        estimated = counted(int(np.count_nonzero(counts[lacking])), "marker")
        log.info("Estimated the B allele frequency of %s from %s.", estimated, counted(len(units), "sample"))
    elif units and not counts.any():
        log.info("There are no B allele frequencies, so calls rest on log ratios alone.")
    # A symmetric beta prior that gives the heterozygosity seen. It is what lets a single sample do.
    rate = np.clip(heterozygous / max(counts.sum(), 1), 0.05, 0.4)
    prior = rate / (1 - 2 * rate)
    pfb = np.where(lacking, np.round((2 * totals + prior) / (2 * counts + 2 * prior), 4), given_pfb)
    pfb = np.clip(pfb, _LEAST_FREQUENCY, 1 - _LEAST_FREQUENCY)
    if trains and candidates:
        clean = [(part, sample) for part, sample in candidates if not sample.faults] or candidates
        assert model.normal_length
        wary = replace(model, normal_length=model.normal_length * _WARINESS)
        stretches = [
            make_stretch(sample.lrr, sample.baf, pfb[part], layout.distances[part], sample.noise, wary)
            for part, sample in clean[:_TRAINING_SAMPLES]
        ]
        model = replace(train(stretches, wary, runtime), normal_length=model.normal_length)
    return pfb, SexLevels.of(measured), model

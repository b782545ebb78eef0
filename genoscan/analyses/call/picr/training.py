"""Learns each probe's two affinities across arrays, starting from its sequence if that is known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.call.picr.regression import design_covariance, fit, usual_affinities
from genoscan.analyses.call.picr.screening import OneArray, Screen
from genoscan.analyses.call.picr.sequences import Duplexes, train_energy
from genoscan.data.cohort import VariantBlock
from genoscan.data.probes import Energy
from genoscan.data.snp_probes import AffinityModel, ColumnStore, ProbeSource, SnpProbes
from genoscan.errors import InputError
from genoscan.kernels.picr import MISFIT, A, B, fit_affinities
from genoscan.runtime.arrays import Array
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

MAX_TRAINING_ARRAYS = 100
_SAMPLED_SNPS, _FEWEST_SNPS = 1000, 50
_BLOCK = 1000
_ROUNDS = 3
# The background is a little below the dimmest probes.
_DIM, _BELOW_DIM, _LEAST_BACKGROUND = 0.01, 0.8, 0.02
_LEAST_LEVEL = 0.02
# Robust weights leave two thirds of the variance of normal noise.
_ROBUST_LOSS = 1.6


def train_affinities(
    source: ProbeSource,
    probes: SnpProbes,
    *,
    store: ColumnStore,
    sequences: pl.Series | None = None,
    runtime: Runtime | None = None,
) -> AffinityModel:
    """`store` is empty, and holds the training arrays meanwhile. Only perfect matches need `sequences`."""
    runtime = runtime or Runtime()
    count = _store_good_arrays(source, probes, store, runtime)
    sampled, places = probes.take(probes.spread_sample(_SAMPLED_SNPS))
    values = store.read(places)
    background = max(_BELOW_DIM * float(np.nanquantile(values, _DIM)), _LEAST_BACKGROUND)
    energy = None if sequences is None else _sequence_energy(values, sampled, sequences.gather(places), background)
    snps = len(probes.ids)
    units = (VariantBlock(np.arange(start, min(start + _BLOCK, snps))) for start in range(0, snps, _BLOCK))
    memory = _BLOCK * int(np.diff(probes.starts).max()) * (12 * count + 600)
    task = _Learner(store, probes, sequences, energy, background)
    parts = runtime.map(task, units, label="Learning affinities", total=snps, unit_memory=memory)
    affinities, covariance, variances = map(np.concatenate, zip(*parts, strict=True))
    covariance *= max(np.median(variances[variances >= 0]), 1e-4)
    return AffinityModel(
        probes=probes, affinities=affinities, background=background, covariance=covariance.astype(np.float32)
    )


def _store_good_arrays(source: ProbeSource, probes: SnpProbes, store: ColumnStore, runtime: Runtime) -> int:
    """They are chosen by name, so that the order of the files does not matter."""
    by_name = np.argsort(source.sample_ids)
    chosen = by_name[np.linspace(0, len(by_name) - 1, min(len(by_name), MAX_TRAINING_ARRAYS)).astype(int)]
    units, count, fault = [OneArray(int(number)) for number in chosen], 0, None
    read, memory = Screen(source, probes).read, 40 * int(probes.starts[-1])
    for values, fault in runtime.map(read, units, label="Reading arrays", total=len(units), unit_memory=memory):
        if not fault:
            store.append(values)
            count += 1
    if not count:
        raise InputError(
            f"No array can be used: in {source.sample_ids[chosen[-1]]}, {fault}. "
            "Either all have failed, or the probes' description is for another chip."
        )
    store.flush()
    log.info(
        "Learning the affinities of %s from %s.", counted(int(probes.starts[-1]), "probe"), counted(count, "array")
    )
    return count


def _sequence_energy(values: Array, probes: SnpProbes, sequences: pl.Series, background: float) -> Energy | None:
    """Each SNP is taken from one array, and the arrays take turns."""
    duplexes = Duplexes.of(probes, sequences)
    known = duplexes.known[probes.starts[:-1]]
    if known.sum() < _FEWEST_SNPS:
        log.warning("The sequences are not used: under %d SNPs have A and B probes that pair up.", _FEWEST_SNPS)
        return None
    log.info("The sequence model covers %.1f%% of %s.", 100 * known.mean(), counted(len(known), "sampled SNP"))
    chosen = values[np.arange(len(values)), probes.describe()[0] % values.shape[1]]
    return train_energy(chosen, probes, duplexes, background)


@dataclass(frozen=True)
class _Learner:
    store: ColumnStore
    probes: SnpProbes
    sequences: pl.Series | None
    energy: Energy | None
    background: float

    def __call__(self, unit: VariantBlock) -> tuple[Array, Array, Array]:
        """Affinities, the design's covariance, and each SNP's squared relative noise.

        The genotypes stay fractions. Rounding them would stretch a SNP with one cluster into three.
        """
        probes, places = self.probes.take(unit.indices)
        values, sizes = np.ascontiguousarray(self.store.read(places).T), np.diff(probes.starts)
        expected = usual_affinities(probes)
        if self.energy and self.sequences is not None:
            duplexes = Duplexes.of(probes, self.sequences.slice(places[0], len(places)))
            expected[duplexes.known] = duplexes.affinities(self.energy)[duplexes.known]
        # The sequences do not say how well a SNP's fragment amplifies, so the median array is given two copies.
        expected *= (0.5 * sizes / np.add.reduceat(expected.mean(axis=1), probes.starts[:-1])).repeat(sizes)[:, None]
        affinities = expected.copy()
        for turn in range(_ROUNDS + 1):
            fits = fit(values, probes, affinities, self.background)
            level = _half_median(fits[..., A] + fits[..., B])
            fits[..., [A, B]] /= level[:, None]
            affinities *= level.repeat(sizes)[:, None]
            if turn == 0:
                expected = affinities.copy()
            if turn < _ROUNDS:
                fit_affinities(values, probes.starts, fits, expected, self.background, affinities)
        variances = _ROBUST_LOSS * fits[..., MISFIT].mean(axis=0) * sizes / np.maximum(sizes - 2, 1)
        return affinities, design_covariance(probes, affinities, self.background), variances


def _half_median(totals: Array) -> Array:
    """Over the arrays. It is 1 for a SNP that all of them lack."""
    totals[:, np.isnan(totals).all(axis=0)] = 2
    return np.asarray(np.maximum(np.nanmedian(totals, axis=0) / 2, _LEAST_LEVEL))

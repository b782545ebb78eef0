"""Copy numbers from given affinities, and their covariance."""

import numpy as np

from genoscan.data.snp_probes import SnpProbes
from genoscan.kernels.picr import BASELINE_PRECISION, fit_copies
from genoscan.runtime.arrays import Array

# For each kind of probe, its affinities for A and B where nothing more is known: a mismatch costs about 70%.
_USUAL = np.array([[1, 0.3], [0.3, 1], [0.3, 0.15], [0.15, 0.3]], np.float32)


def usual_affinities(probes: SnpProbes) -> Array:
    return np.tile(_USUAL, (len(probes.ids), 1)).repeat(probes.counts.ravel(), axis=0)


def fit(values: Array, probes: SnpProbes, affinities: Array, background: float) -> Array:
    """(arrays, SNPs, 4) from (arrays, probes), as `kernels.picr` has them."""
    fits = np.empty((len(values), len(probes.ids), 4), np.float32)
    fit_copies(np.ascontiguousarray(values, np.float32), probes.starts, affinities, background, fits)
    return fits


def design_covariance(probes: SnpProbes, affinities: Array, background: float) -> Array:
    """(SNPs, 3): var(NA), cov(NA, NB) and var(NB) in a heterozygote, were each probe's noise as large as its mean."""
    design = np.column_stack([affinities.astype(np.float64), np.ones(len(affinities))])
    design /= background + affinities.sum(axis=1, keepdims=True)
    information = np.add.reduceat(design[:, :, None] * design[:, None], probes.starts[:-1])
    information[:, 2, 2] += BASELINE_PRECISION / background**2
    covariance: Array = np.linalg.inv(information)[:, [0, 0, 1], [0, 1, 1]]
    return covariance

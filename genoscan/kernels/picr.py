"""The two regressions on I = b + NA fA + NB fB: for a SNP's copy numbers, and for a probe's affinities.

`values` is (arrays, probes), NaN where missing, and SNP s has the probes from `starts[s]` to `starts[s + 1]`.
`affinities` is (probes, 2). `fits` is (arrays, SNPs, 4): NA, NB, b, and the mean weighted squared residual.
"""

import numpy as np

from genoscan.kernels.jit import inline, kernel
from genoscan.runtime.arrays import Array, Integers

A, B, BASELINE, MISFIT = range(4)
# The noise that weights and priors assume, as a share of the intensity.
NOISE = 0.15
# A SNP's baseline may stray from the chip's by 40%.
BASELINE_PRECISION = (NOISE / 0.4) ** 2
# Weights are those of Student's t on four degrees of freedom.
_TAIL = 1 / (4 * NOISE**2)
_ROUNDS = 3
# Prior variances, in units of the noise's: of a probe's brightness, its taste for one allele, and its background.
_SHARED, _OWN, _STRAY = (0.35 / NOISE) ** 2, (0.2 / NOISE) ** 2, (0.25 / NOISE) ** 2
_LOWEST = 0.02


@inline
def _weight(value: float, fitted: float, background: float) -> float:
    level = max(fitted, background)
    return 1 / (level * level + _TAIL * (value - fitted) ** 2)


@kernel
def fit_copies(values: Array, starts: Integers, affinities: Array, background: float, fits: Array) -> None:
    """Reweighted least squares. A SNP that lacks half of its probes gets NaN."""
    for array in range(len(values)):
        for snp in range(len(starts) - 1):
            a, b, baseline, misfit, used = 1.0, 1.0, background, 0.0, 0
            for turn in range(_ROUNDS):
                w = BASELINE_PRECISION / background**2
                wy = w * background
                wa = wb = waa = wab = wbb = way = wby = misfit = 0.0
                used = 0
                for probe in range(np.uint64(starts[snp]), np.uint64(starts[snp + 1])):
                    y, of_a, of_b = values[array, probe], affinities[probe, 0], affinities[probe, 1]
                    if np.isnan(y):
                        continue
                    fitted = baseline + a * of_a + b * of_b
                    # The first guess is too poor to call any probe an outlier.
                    weight = _weight(y, fitted, background) if turn else 1 / (fitted * fitted + y * y)
                    misfit += weight * (y - fitted) ** 2
                    on_a, on_b = weight * of_a, weight * of_b
                    used, w, wa, wb, wy = used + 1, w + weight, wa + on_a, wb + on_b, wy + weight * y
                    waa, wab, wbb = waa + on_a * of_a, wab + on_a * of_b, wbb + on_b * of_b
                    way, wby = way + on_a * y, wby + on_b * y
                mean_a, mean_b = wa / w, wb / w
                waa, wab, wbb = waa - wa * mean_a, wab - wa * mean_b, wbb - wb * mean_b
                way, wby = way - wy * mean_a, wby - wy * mean_b
                inverse = 1 / (waa * wbb - wab * wab)
                a, b = (wbb * way - wab * wby) * inverse, (waa * wby - wab * way) * inverse
                baseline = wy / w - a * mean_a - b * mean_b
            if 2 * used <= starts[snp + 1] - starts[snp] or not np.isfinite(a + b):
                a = b = np.nan
            fits[array, snp, A], fits[array, snp, B] = a, b
            fits[array, snp, BASELINE], fits[array, snp, MISFIT] = baseline, misfit / max(used, 1)


@kernel
def fit_affinities(
    values: Array, starts: Integers, fits: Array, expected: Array, background: float, affinities: Array
) -> None:
    """Replace each probe's affinities by their posterior mean, under a normal prior about `expected`."""
    for snp in range(len(starts) - 1):
        for probe in range(starts[snp], starts[snp + 1]):
            prior_a, prior_b, stray = float(expected[probe, 0]), float(expected[probe, 1]), _STRAY * background**2
            var_a, var_b = (_SHARED + _OWN) * prior_a**2 + stray, (_SHARED + _OWN) * prior_b**2 + stray
            shared = _SHARED * prior_a * prior_b + stray
            inverse = 1 / (var_a * var_b - shared * shared)
            waa, wab, wbb, way, wby = var_b * inverse, -shared * inverse, var_a * inverse, 0.0, 0.0
            for array in range(len(values)):
                y, a, b = values[array, probe], fits[array, snp, A], fits[array, snp, B]
                if np.isnan(y + a):
                    continue
                baseline = fits[array, snp, BASELINE]
                weight = _weight(y, baseline + a * affinities[probe, 0] + b * affinities[probe, 1], background)
                residual = weight * (y - baseline - a * prior_a - b * prior_b)
                waa, wab, wbb = waa + weight * a * a, wab + weight * a * b, wbb + weight * b * b
                way, wby = way + a * residual, wby + b * residual
            inverse = 1 / (waa * wbb - wab * wab)
            affinities[probe, 0] = max(prior_a + (wbb * way - wab * wby) * inverse, _LOWEST * prior_a)
            affinities[probe, 1] = max(prior_b + (waa * wby - wab * way) * inverse, _LOWEST * prior_b)

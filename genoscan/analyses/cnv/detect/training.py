"""Baum-Welch training, held near the starting model by pseudocounts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from genoscan.analyses.cnv.detect.chain import BAF_GRID, BAF_KINDS, BAF_MEANS, LRR_GRID, Chain, Stretch, baf_noise
from genoscan.data.cnv_model import CnvModel
from genoscan.kernels.hidden_markov import count_genotypes
from genoscan.runtime.arrays import Floats
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_MAX_ROUNDS, _TOLERANCE = 30, 2e-3
_PRIOR_MARKERS, _PRIOR_JUMPS = 30, 20
# A state that comes closer to the normal one than any array shows would model waves instead of variants.
_LOWEST_MEANS = (-6.0, -1.2, -0.1, 0.25, 0.45)
_HIGHEST_MEANS = (-1.5, -0.4, 0.1, 0.7, 1.5)
_LEAST_STEP = 0.2
_BYTES_PER_MARKER = 120


@dataclass(frozen=True)
class _Sums:
    """`lrr` is (3, states): weights times 1, x and x^2. `baf` is (2, kinds): weights times 1 and z^2."""

    lrr: Floats
    baf: Floats
    moves: Floats


def train(stretches: Sequence[Stretch], first: CnvModel, runtime: Runtime) -> CnvModel:
    model, rounds, change = first, 0, np.inf
    memory = _BYTES_PER_MARKER * max(len(stretch.lrr) for stretch in stretches)
    while rounds < _MAX_ROUNDS and change > _TOLERANCE:
        sums = list(runtime.in_threads(partial(_expect, model), stretches, memory))
        last, model = model, _maximise(sums, np.array([one.noise.lrr for one in stretches]), model, first)
        # Zero copies are far from the rest, so their exact place does not matter.
        steps = np.abs(np.subtract(last.lrr_mean + last.lrr_spread, model.lrr_mean + model.lrr_spread))
        rounds, change = rounds + 1, float(np.max(np.reshape(steps, (2, -1))[:, 1:]))
    markers = sum(len(stretch.lrr) for stretch in stretches)
    log.info(
        "Trained on %s of %s, in %s. Mean LRR for 0 to 4 copies: %s.",
        *(counted(markers, "value"), counted(len(stretches), "sample"), counted(rounds, "round")),
        ", ".join(f"{mean:.2f}" for mean in model.lrr_mean),
    )
    return model


def _expect(model: CnvModel, stretch: Stretch) -> _Sums:
    chain = Chain(stretch, model)
    posteriors, moves = chain.smoothed()
    rows = stretch.lrr.astype(np.intp)
    counts = np.array([np.bincount(rows, column, len(LRR_GRID) + 1)[:-1] for column in posteriors.T]).T
    lrr = LRR_GRID ** np.arange(3)[:, None] @ (counts * chain.lrr_inliers)
    genotypes = np.zeros_like(chain.baf_table)
    count_genotypes(stretch.baf, stretch.pfb, chain.baf_table, posteriors, genotypes)
    # A homozygote is censored at its mean, so the values inside have the variance of the whole.
    weights = (genotypes[:-1] * chain.baf_inliers)[1:-1]
    squares = ((BAF_GRID[1:-1, None, None] - BAF_MEANS) / baf_noise(stretch.noise)[BAF_KINDS]) ** 2
    baf = [np.bincount(BAF_KINDS.ravel(), part.sum(axis=0).ravel()) for part in (weights, weights * squares)]
    return _Sums(lrr, np.array(baf), moves)


def _maximise(sums: list[_Sums], noises: Floats, model: CnvModel, first: CnvModel) -> CnvModel:
    # The pseudocounts are one more sample, of the usual noise.
    noise = np.append(noises, np.median(noises))[:, None] ** 2
    prior = np.array(first.lrr_mean)
    pseudo = _PRIOR_MARKERS * np.array([np.ones_like(prior), prior, prior**2 + np.square(first.lrr_spread) + noise[-1]])
    count, total, squares = np.stack([*(one.lrr for one in sums), pseudo], axis=1)
    precision = 1 / (noise + np.square(model.lrr_spread))
    mean = np.clip((precision * total).sum(axis=0) / (precision * count).sum(axis=0), _LOWEST_MEANS, _HIGHEST_MEANS)
    mean[4] = max(mean[4], mean[3] + _LEAST_STEP)
    excess = squares - 2 * mean * total + count * (mean**2 - noise)
    spread = np.sqrt(np.maximum((precision**2 * excess).sum(axis=0) / (precision**2 * count).sum(axis=0), 0))
    weight, deviation = np.sum([one.baf for one in sums], axis=0)
    scale = np.sqrt((deviation + _PRIOR_MARKERS * np.square(first.baf_scale)) / (weight + _PRIOR_MARKERS))
    moves = np.sum([one.moves for one in sums], axis=0) + _PRIOR_JUMPS * np.array(first.jumps)
    return replace(
        model,
        lrr_mean=_rounded(mean),
        lrr_spread=_rounded(spread),
        baf_scale=_rounded(np.clip(scale, 0.5, 3)),
        jumps=tuple(_rounded(row / row.sum()) for row in moves),
    )


def _rounded(values: Floats) -> tuple[float, ...]:
    """Few digits keep the model's file readable."""
    return tuple(float(f"{value:.6g}") for value in values)

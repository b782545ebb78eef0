"""The hidden Markov model over one stretch of one sample.

Values are rounded to a fine grid, so that densities are looked up rather than computed, and training sums histograms.
"""

import math
from dataclasses import dataclass

import numpy as np

from genoscan.analyses.cnv.detect.preparation import Noise
from genoscan.data.cnv_model import CnvModel
from genoscan.data.copy_numbers import STATES
from genoscan.kernels.hidden_markov import best_path, fill_emissions, smooth
from genoscan.runtime.arrays import Array, Floats

OUTLIER_RATE = 0.01
# A missing value takes the row after a grid's last.
LRR_GRID = np.linspace(-8, 4, 3001)
BAF_GRID = np.linspace(0, 1, 1001)
# The chain starts afresh after a gap of this many variant lengths, over which it could only leave a variant.
_RESTART = 5
_COPIES, _B_ALLELES = np.indices((STATES, STATES))
BAF_MEANS = np.where(_COPIES > 0, _B_ALLELES / np.maximum(_COPIES, 1), 0.5)
# The entry of `baf_scale` for each number of copies and of B alleles.
BAF_KINDS = np.where((_B_ALLELES > 0) & (_B_ALLELES < _COPIES), _COPIES - 1, 0)
_WAYS = np.vectorize(math.comb)(_COPIES, _B_ALLELES)


@dataclass(frozen=True)
class Stretch:
    """`lrr` and `baf` are rows of the grids. `stay` is as the kernels take it, and `normal` the expected copies."""

    lrr: Array
    baf: Array
    pfb: Floats
    stay: Floats
    normal: int
    noise: Noise
    lrr_range: float


def make_stretch(
    lrr: Array, baf: Array, pfb: Floats, distances: Floats, noise: Noise, model: CnvModel, normal: int = 2
) -> Stretch:
    assert model.normal_length and model.variant_length
    stay = np.empty((len(lrr), 2))
    for column, length in enumerate((model.normal_length, model.variant_length)):
        # Markers at one position may still differ in state.
        stay[:, column] = np.exp(np.maximum(distances, 1) * (-1 / length))
    stay[distances > _RESTART * model.variant_length] = stay[0] = -1
    baf_rows = _rows(baf, BAF_GRID)
    # Only exactly 0 and 1 have a mass of their own.
    baf_rows += (baf_rows == 0) & (baf > 0)
    baf_rows -= (baf_rows == len(BAF_GRID) - 1) & (baf < 1)
    lrr_range = np.fmax.reduce(lrr, initial=1) - np.fmin.reduce(lrr, initial=-1)
    return Stretch(_rows(lrr, LRR_GRID), baf_rows, pfb, stay, normal, noise, min(float(lrr_range), np.ptp(LRR_GRID)))


def _rows(values: Array, grid: Floats) -> Array:
    low, high = float(grid[0]), float(grid[-1])
    places = (np.clip(values, low, high) - low) * ((len(grid) - 1) / (high - low)) + 0.5
    rows: Array = np.fmin(places, len(grid)).astype(np.uint16)
    return rows


def _density(values: Floats, mean: Floats, sd: Floats) -> Floats:
    density: Floats = np.exp(-0.5 * np.minimum(((values - mean) / sd) ** 2, 200)) / (sd * math.sqrt(2 * math.pi))
    return density


def baf_noise(noise: Noise) -> Floats:
    """By the entries of `baf_scale`."""
    return np.array([noise.homozygous, *[noise.heterozygous] * 3])


class Chain:
    """`lrr_inliers` and `baf_inliers` are the shares of each table's entries that are not due to outliers."""

    def __init__(self, stretch: Stretch, model: CnvModel) -> None:
        assert model.normal_length and model.variant_length
        self._stretch = stretch
        sd = np.hypot(model.lrr_spread, stretch.noise.lrr)
        fitting = (1 - OUTLIER_RATE) * _density(LRR_GRID[:, None], np.array(model.lrr_mean), sd)
        lrr_table = fitting + OUTLIER_RATE / stretch.lrr_range
        self.lrr_inliers = fitting / lrr_table
        # The last state stands for four copies or more, or a high amplification would pass for outliers.
        beyond = np.searchsorted(LRR_GRID, model.lrr_mean[-1] + 2 * sd[-1]) - 1
        lrr_table[beyond:, -1] = lrr_table[beyond, -1]

        sd = np.where(_COPIES > 0, (baf_noise(stretch.noise) * model.baf_scale)[BAF_KINDS], 0.25)
        fitting, uniform = _density(BAF_GRID[:, None, None], BAF_MEANS, sd), np.full((len(BAF_GRID), 1, 1), 0.5)
        fitting[[0, -1]] = np.vectorize(math.erfc)(np.array([BAF_MEANS, 1 - BAF_MEANS]) / (sd * math.sqrt(2))) / 2
        uniform[[0, -1]] = 0.25
        baf_table = (1 - OUTLIER_RATE) * fitting + OUTLIER_RATE * uniform
        self.baf_inliers = (1 - OUTLIER_RATE) * fitting / baf_table
        self.baf_table = np.concatenate([baf_table * _WAYS, [_WAYS]])

        self.emissions = np.empty((len(stretch.lrr), STATES))
        lrr_table = np.concatenate([lrr_table, np.ones((1, STATES))])
        fill_emissions(stretch.lrr, stretch.baf, stretch.pfb, lrr_table, self.baf_table, self.emissions)

        # Where one copy is normal, losing it and gaining one are the common events, as one and three are for two.
        roles = [0, 1, 2, 3, 4] if stretch.normal == 2 else [1, 2, 3, 4, 0]
        self.jumps = np.ascontiguousarray(np.array(model.jumps)[np.ix_(roles, roles)])
        # A chain starts in a state as often as it is found there.
        self.start = self.jumps[stretch.normal] * (model.variant_length / model.normal_length)
        self.start[stretch.normal] = 1
        self.start /= self.start.sum()

    def smoothed(self) -> tuple[Floats, Floats]:
        """The posteriors (markers, 5), and the expected number of jumps from each state to each other."""
        posteriors, moves = np.empty_like(self.emissions), np.zeros((STATES, STATES))
        smooth(*self._arguments(), posteriors, moves, np.empty((2, STATES)))
        return posteriors, moves

    def path(self) -> Array:
        path = np.empty(len(self.emissions), np.uint8)
        best_path(*self._arguments(), path, np.empty(self.emissions.shape, np.uint8), np.empty((2, STATES)))
        return path

    def _arguments(self) -> tuple[Floats, Floats, int, Floats, Floats]:
        return self.emissions, self._stretch.stay, self._stretch.normal, self.start, self.jumps

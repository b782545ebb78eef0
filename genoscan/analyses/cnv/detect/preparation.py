"""One sample's signal made ready for the chain: levelled, freed of GC waves, and measured for noise and sex."""

from dataclasses import astuple, dataclass

import numpy as np

from genoscan.analyses.cnv.detect.layout import Layout
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX
from genoscan.data.signals import Signal
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Mask

# Fewer values than this say too little about a level, a noise or a sex.
MIN_VALUES = 50
LIMITS = {"LRR_SD": 0.3, "BAF_DRIFT": 0.01, "WAVINESS": 0.05, "MISSING_RATE": 0.2}
_MAD_TO_SD = 1.4826
_DIFFERENCES_TO_LIMIT = 1.25 / 2**0.5
_MEASURED = 50_000
_BLOCK, _MAX_INFLATION = 10, 2.0
# A block that is further than this from the rest is taken for a variant.
_LARGEST_WAVE = 0.3
# Heterozygotes this far from a half are nearer to a third or two thirds.
_NEARER_THIRDS = 0.1
_WAVE_BASES, _WAVE_MARKERS = 1e6, 100


@dataclass(frozen=True)
class Noise:
    """Standard deviations of the LRR, and of homozygotes' and heterozygotes' BAF."""

    lrr: float = 0.2
    homozygous: float = 0.02
    heterozygous: float = 0.04


@dataclass(frozen=True)
class Prepared:
    """`measures` are columns of the table of samples, NaN where they cannot be taken."""

    lrr: Array
    baf: Array
    noise: Noise
    is_acgh: bool
    sex_by_x: int
    x_has_thirds: bool
    measures: dict[str, float]

    @property
    def faults(self) -> list[str]:
        return [name for name, limit in LIMITS.items() if self.measures[name] > limit]


def prepare(signal: Signal, name: str, layout: Layout, has_alleles: Mask, *, center: bool) -> Prepared:
    lrr, baf = signal.lrr[layout.order], signal.baf[layout.order]
    lrr[np.isinf(lrr)] = np.nan
    baf[~has_alleles | np.isinf(baf)] = np.nan
    # An array of the sex chromosomes alone is measured on those.
    reference = layout.autosomes if layout.autosomes.stop else layout.x
    level, fractions = _median(lrr[reference]), _some(baf[reference])
    if abs(level) > 2 or (len(fractions) and np.mean(np.abs(fractions - 0.5) > 1) > 0.01):
        raise InputError(
            f"Sample {name[:60]!r} does not hold log2 ratios near 0 and B allele frequencies from 0 to 1. "
            "Check the columns. Raw intensities go through genoscan call first."
        )
    if center and not np.isnan(level):
        lrr -= level
    if layout.gc is not None:
        lrr -= _gc_slope(lrr[layout.autosomes], layout.gc[layout.autosomes]) * layout.gc
    values = _some(lrr[reference])
    middle = fractions[np.abs(fractions - 0.5) < 0.25]
    x_offsets = np.abs(_some(baf[layout.x]) - 0.5)
    edges = 0.5 - np.abs(fractions - 0.5)
    edges = edges[(edges > 0) & (edges < 0.2)]
    measures = {
        "MISSING_RATE": float(np.isnan(lrr[reference]).mean()) if len(lrr[reference]) else np.nan,
        "LRR_MEDIAN": level,
        "LRR_SD": float(np.clip(values, -2, 2).std(dtype=np.float64)) if len(values) >= MIN_VALUES else np.nan,
        "BAF_SD": _spread(middle),
        "BAF_DRIFT": _share(np.abs(np.abs(fractions - 0.5) - 0.275) < 0.025),
        "WAVINESS": _waviness(lrr[layout.autosomes], layout.spacing),
        "X_LRR": _median(lrr[layout.x]),
        "X_HET": _share(x_offsets < 0.25),
        "Y_LRR": _median(lrr[layout.y]),
        "UNUSED_MARKERS": signal.unused,
    }
    if is_acgh := not len(fractions):
        # aCGH is mostly run on tumours, whose changes are not noise, and is judged by neighbours' differences.
        measures |= {"LRR_SD": _spread(np.diff(lrr[reference])) / 2**0.5, "WAVINESS": np.nan}
    noise = lrr_noise(lrr[reference], is_acgh=is_acgh)
    homozygous = np.sqrt(np.mean(edges**2, dtype=np.float64)) if len(edges) >= MIN_VALUES else np.nan
    found = np.array([noise, homozygous, measures["BAF_SD"]])
    usable = np.where(np.isnan(found), astuple(Noise()), np.maximum(found, (0.03, 0.01, 0.02)))
    heterozygosity = len(middle) / len(fractions) if layout.autosomes.stop and len(middle) >= MIN_VALUES else 0.3
    sex = UNKNOWN_SEX if np.isnan(measures["X_HET"]) else MALE if measures["X_HET"] < heterozygosity / 3 else FEMALE
    has_thirds = _median(x_offsets[x_offsets < 0.25]) > _NEARER_THIRDS
    return Prepared(lrr, baf, Noise(*usable.tolist()), is_acgh, sex, has_thirds, measures)


def lrr_noise(lrr: Array, *, is_acgh: bool) -> float:
    """The noise of independent markers whose means over a short call would vary as much as these do.

    Neighbours' errors are correlated, and a chain that took them for independent would call every wave. The long
    changes in a tumour's genome would pass for noise, so neighbours' differences set a limit.
    """
    known = lrr[~np.isnan(lrr)]
    single = min(_spread(known), _DIFFERENCES_TO_LIMIT * _spread(np.diff(known)))
    means = _blocks(known).mean(axis=1) - _median(known)
    blocks = min(_wave_spread(means), _DIFFERENCES_TO_LIMIT * _wave_spread(np.diff(means)) if is_acgh else np.inf)
    return float(np.minimum(np.fmax(blocks * _BLOCK**0.5, single), _MAX_INFLATION * single))


def _wave_spread(means: Array) -> float:
    """Not a median deviation, because false calls come from the tails."""
    waves = means[np.abs(means) < _LARGEST_WAVE]
    return float(waves.std(dtype=np.float64)) if len(waves) * _BLOCK >= MIN_VALUES else np.nan


def moved_to(lrr: Array, level: float) -> Array:
    """The level of X and Y depends on the sexes in the reference, so it is set from the sample's own."""
    known = _some(lrr)
    return lrr + (level - float(np.median(known))) if len(known) else lrr


def _some(values: Array) -> Array:
    """Enough of the known values to measure them by."""
    thinned = values[:: len(values) // _MEASURED + 1]
    known: Array = thinned[~np.isnan(thinned)]
    return known


def _median(values: Array) -> float:
    return float(np.median(known)) if len(known := _some(values)) >= MIN_VALUES else np.nan


def _spread(values: Array) -> float:
    return _MAD_TO_SD * _median(np.abs(values - _median(values)))


def _share(flags: Mask) -> float:
    return float(flags.mean()) if len(flags) >= MIN_VALUES else np.nan


def _gc_slope(lrr: Array, gc: Array) -> float:
    """Huber's regression, so that variants do not tilt it."""
    step = len(lrr) // _MEASURED + 1
    known = ~np.isnan(lrr[::step])
    values, content = lrr[::step][known].astype(np.float64), gc[::step][known].astype(np.float64)
    if len(values) < MIN_VALUES or not np.ptp(content):
        return 0.0
    content -= content.mean()
    slope, limit = 0.0, 2 * _spread(values)
    for _ in range(5):
        residuals = values - slope * content
        slope += float(np.clip(residuals - np.median(residuals), -limit, limit) @ content / (content @ content))
    return slope


def _blocks(values: Array, width: int = _BLOCK) -> Array:
    return values[: len(values) // width * width].reshape(-1, width)


def _waviness(lrr: Array, spacing: float) -> float:
    """The median absolute deviation of the medians of windows of about 1 Mb (Diskin et al. 2008)."""
    width = max(int(_WAVE_BASES / spacing), _WAVE_MARKERS)
    known = lrr[~np.isnan(lrr)]
    if len(known) < 10 * width:
        return np.nan
    medians = np.sort(_blocks(known, width), axis=1)[:, width // 2]
    return float(np.median(np.abs(medians - np.median(medians))))

"""SNP-array signals with copy-number variants: rare ones, and a common deletion that raises a disease's risk."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.copy_numbers import normal_copies
from genoscan.data.signals import Signal
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array

_LRR_MEANS = np.array([-3.5, -0.62, 0.0, 0.38, 0.68])
_NOISE_FACTORS = np.array([7.0, 1.6, 1.0, 1.15, 1.2])
_SPACING, _COMMON_MARKERS, _COMMON_FREQUENCY = 5_000, 20, 0.25
_RARE_COPIES, _RARE_CHANCES = (0, 1, 3, 4), (0.05, 0.55, 0.35, 0.05)
# A variant starts in the first half of its slot, and is shorter than half, so that variants never touch.
_SLOT = 100


@dataclass(frozen=True, kw_only=True)
class SignalDesign:
    samples: int = 40
    markers: int = 10_000
    chromosomes: int = 4
    x_markers: int = 0
    variants: int = 3
    noise: float = 0.15
    waves: float = 0.0
    effect: float = 1.5
    seed: int = 1


class SimulatedSignals:
    """A source of signals. `markers` also has PFB and GC, and `phenotypes` has IID, SEX and CC."""

    def __init__(self, design: SignalDesign) -> None:
        self._design, random = design, np.random.default_rng(design.seed)
        per_contig = (design.markers - design.x_markers) // design.chromosomes
        if per_contig < 2 * _SLOT:
            raise InputError(f"Each autosome needs {2 * _SLOT} markers. Raise --markers, or lower --chromosomes.")
        index = np.arange(design.markers)
        contig = np.minimum(index // per_contig, design.chromosomes - 1) + 1
        contig[design.markers - design.x_markers :] = 0
        steps = pl.Series(random.geometric(1 / _SPACING, design.markers))
        self.markers = pl.DataFrame({"ID": index + 1, "CHROM": contig, "POS": steps}).with_columns(
            pl.col("POS").cum_sum().over("CHROM"),
            ID=pl.format("rs{}", "ID"),
            CHROM=pl.col("CHROM").cast(pl.String).replace("0", "X"),
            PFB=random.beta(0.8, 0.8, design.markers).round(3),
            GC=(41 + 4 * np.sin(index / 90) + 3 * np.sin(index / 260)).round(2),
        )
        self.ids = [f"S{number + 1}" for number in range(design.samples)]
        lost = random.binomial(2, _COMMON_FREQUENCY, design.samples)
        is_case = random.logistic(size=design.samples) < design.effect * (lost - 2 * _COMMON_FREQUENCY)
        sex = random.integers(1, 3, design.samples)
        self.phenotypes = pl.DataFrame({"IID": self.ids, "SEX": sex, "CC": 1 + is_case})
        slots = index[_SLOT:-_SLOT:_SLOT]
        slots = slots[(contig[slots] == contig[slots + _SLOT]) & (contig[slots] > 0)]
        self._variants: list[list[tuple[int, int, int]]] = []
        for copies in 2 - lost:
            starts = np.sort(random.choice(slots, min(design.variants, len(slots)), replace=False))
            starts += random.integers(10, _SLOT // 2, len(starts))
            stops = starts + random.integers(10, _SLOT // 2, len(starts))
            rare = zip(starts, stops, random.choice(_RARE_COPIES, len(starts), p=_RARE_CHANCES), strict=True)
            self._variants.append([(_SLOT // 2, _SLOT // 2 + _COMMON_MARKERS, copies)] * int(copies != 2) + list(rare))

    @property
    def truth(self) -> pl.DataFrame:
        contigs, positions = self.markers["CHROM"], self.markers["POS"]
        rows = [
            (name, contigs[int(start)], positions[int(start)], positions[int(stop) - 1], int(copies), int(stop - start))
            for name, variants in zip(self.ids, self._variants, strict=True)
            for start, stop, copies in variants
        ]
        return pl.DataFrame(rows, ["IID", "CHROM", "START", "END", "CN", "N_MARKERS"], orient="row")

    def read(self, sample: int) -> Signal:
        design, random = self._design, np.random.default_rng([self._design.seed, sample])
        copies = normal_copies(self.markers["CHROM"], self.phenotypes["SEX"].to_numpy()[[sample]])[:, 0]
        for start, stop, count in self._variants[sample]:
            copies[start:stop] = count
        noise = design.noise * random.uniform(0.75, 1.25) * _NOISE_FACTORS[copies]
        waves = design.waves * random.normal() * (self.markers["GC"].to_numpy() - 41) / 3.5
        lrr = _LRR_MEANS[copies] + waves + noise * random.standard_normal(design.markers)
        baf = draw_baf(random, copies, self.markers["PFB"].to_numpy(), 0.015, 0.035)
        return Signal(lrr.astype(np.float32), baf.astype(np.float32))


def draw_baf(random: np.random.Generator, copies: Array, pfb: Array, homozygous: float, heterozygous: float) -> Array:
    """B allele frequencies, given the noise of each kind of genotype."""
    fraction = random.binomial(copies, pfb) / np.maximum(copies, 1)
    spread = np.where(copies == 0, 0.25, np.where(fraction % 1 == 0, homozygous, heterozygous))
    baf: Array = np.clip(np.where(copies == 0, 0.5, fraction) + spread * random.standard_normal(len(copies)), 0, 1)
    return baf

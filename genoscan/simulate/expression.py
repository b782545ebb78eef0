"""Expression arrays of two groups, at the level of probes or as a matrix.

The chemistry is not PDNN's, so that PDNN meets the misfit that real arrays give it: affinity depends on single bases
and on chance, signals saturate, and some probes also bind another gene.
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.probes import PROBE_LENGTH, Chip, Scan
from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats

MAX_PROBES = 10_000_000
# What each of A, C, G and T adds to the log of specific and of stray binding, in the middle of a probe.
_SPECIFIC, _STRAY = np.array([-0.17, 0.18, 0.02, -0.03]), np.array([-0.15, 0.15, 0.1, -0.1])
_HUMP = 1 - np.linspace(-0.9, 0.9, PROBE_LENGTH) ** 2
_SATURATION, _OPTICAL_BACKGROUND, _STRAY_LEVEL = 40_000, 50, 40
_CROSS_BINDING_SHARE, _BLEMISHED_SHARE = 0.02, 0.005


@dataclass(frozen=True, kw_only=True)
class ExpressionDesign:
    genes: int = 1000
    samples: int = 6
    probes_per_gene: int = 11
    changed_fraction: float = 0.05
    effect: float = 1.0
    biological_sd: float = 0.1
    noise: float = 0.12
    seed: int = 1


class SimulatedExpression:
    """Each array has its own random stream, and the chip and the truth do not depend on the number of arrays."""

    def __init__(self, design: ExpressionDesign) -> None:
        genes, count = design.genes, design.genes * design.probes_per_gene
        if count > MAX_PROBES:
            raise InputError(f"A chip is limited to {MAX_PROBES:,} probes. Lower --genes or --probes-per-gene.")
        self._design, random = design, np.random.default_rng([design.seed, 0])
        ids = pl.Series([f"gene{number:0{len(str(genes))}}" for number in range(1, genes + 1)])
        self._levels = np.minimum(4 + random.gamma(3, 1.2, genes), 14)
        self._deviations = design.biological_sd * np.sqrt(6 / random.chisquare(8, genes))
        is_changed = random.permutation(genes) < round(design.changed_fraction * genes)
        self._changes = np.where(is_changed, design.effect * random.choice([-1.0, 1.0], genes), 0.0)
        self.truth = pl.DataFrame({"ID": ids, "LOGFC": self._changes, "LEVEL": self._levels})
        names = [f"array{number:0{len(str(design.samples))}}" for number in range(1, design.samples + 1)]
        groups = ["A" if 2 * number < design.samples else "B" for number in range(design.samples)]
        self.samples = pl.DataFrame({"sample": names, "group": groups})

        side = math.isqrt(count - 1) + 1
        self._chip, self._cells = Chip("Simulated", side, side), random.permutation(side * side)[:count]
        self._owners = np.repeat(np.arange(genes), design.probes_per_gene)
        bases = random.integers(4, size=(count, PROBE_LENGTH), dtype=np.uint8)
        self._affinities = np.exp(_SPECIFIC[bases] @ _HUMP + random.normal(0, 0.35, count))
        self._stray = _STRAY_LEVEL * np.exp(_STRAY[bases] @ _HUMP + random.normal(0, 0.25, count))
        self._partners = random.integers(genes, size=count)
        self._crossing = 0.05 * (random.random(count) < _CROSS_BINDING_SHARE)
        letters = np.frombuffer(b"ACGT", np.uint8)[bases].view(f"S{PROBE_LENGTH}").ravel()
        self.probes = pl.DataFrame(
            {
                "Probe Set Name": ids.gather(self._owners),
                "Probe X": self._cells % side,
                "Probe Y": self._cells // side,
                "Probe Interrogation Position": 13 + 25 * (np.arange(count) % design.probes_per_gene),
                "Probe Sequence": pl.Series(letters).cast(pl.String),
                "Target Strandedness": "Antisense",
            }
        )

    def scan(self, number: int) -> Scan:
        random, levels = self._sample(number)
        amounts, count = 2**levels, len(self._owners)
        bound = self._affinities * (amounts[self._owners] + self._crossing * amounts[self._partners])
        bound += self._stray * random.lognormal(0, 0.1)
        signal = bound / (1 + bound / _SATURATION) + _OPTICAL_BACKGROUND * random.lognormal(0, 0.1)
        spreads = np.where(random.random(count) < _BLEMISHED_SHARE, 6, 1) * self._design.noise
        means = np.full(self._chip.columns * self._chip.rows, _OPTICAL_BACKGROUND, np.float32)
        means[self._cells] = np.round(signal * random.lognormal(0, 0.2) * random.lognormal(0, spreads), 1)
        return Scan(self._chip, means)

    def column(self, number: int) -> Floats:
        """An array's log2 summaries, whose error grows as a gene sinks into the background."""
        random, levels = self._sample(number)
        error = self._design.noise / math.log(2) / math.sqrt(self._design.probes_per_gene)
        return np.asarray(random.normal(levels, error * (1 + _OPTICAL_BACKGROUND / 2**self._levels)))

    def _sample(self, number: int) -> tuple[np.random.Generator, Floats]:
        random = np.random.default_rng([self._design.seed, 1, number])
        side = 0.5 if self.samples["group"][number] == "B" else -0.5
        return random, np.asarray(random.normal(self._levels + side * self._changes, self._deviations))

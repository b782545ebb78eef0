"""Puts people's DNA on arrays, in batches, and scans them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.probes import PROBE_LENGTH, Chip
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.simulate.arrays.chemistry import BASES, Probes, design_probes
from genoscan.simulate.arrays.design import BLOCK, ArrayDesign, Stream
from genoscan.simulate.arrays.genomes import Genomes, make_markers, markers_of
from genoscan.simulate.people import People

# Standard deviations on the natural-log scale, at --noise 1.
_YIELD_NOISE, _ALLELE_NOISE, _PROBE_NOISE, _BLEMISH = 0.09, 0.03, 0.14, 0.8
_BLEMISH_RATE = 0.003
_WAVE_MARKERS = 400


@dataclass(frozen=True)
class RenderedBlock:
    """`calls` is (SNPs, arrays) in the codes of `call`. `signals` has a column per array, and a row for each of `rows`.

    The rows of summaries have ID and ALLELE; those of probes also IS_PM, OFFSET, STRAND, BASE and SEQUENCE.
    """

    ids: pl.Series
    calls: Array
    rows: pl.DataFrame
    signals: Array


class SimulatedArrays:
    """`markers`, `samples` and `cnvs` are tables; `blocks` streams the signals.

    With a `cohort`, the people and genotypes are its own, and `trait` has their values: 2 is a case.
    """

    def __init__(self, design: ArrayDesign, *, cohort: Cohort | None = None, trait: pl.Series | None = None) -> None:
        self.design, random = design, design.random(Stream.PEOPLE)
        if cohort is None:
            people = People(design.samples, 0, random)
            table, trait = people.samples.table, people.phenotypes(people.baseline, design.case_fraction, random)["CC"]
        else:
            table = cohort.samples.table
        if (repeated := table["IID"].is_duplicated()).any():
            raise InputError(
                f"Several samples have the IID {table['IID'].filter(repeated)[0]!r}, which names an array."
            )
        count = table.height
        if design.failed_arrays > count:
            raise InputError(f"--failed-arrays cannot exceed the {count:,} samples.")
        trait = (pl.repeat(None, count, eager=True) if trait is None else trait).cast(pl.String)
        cases = (trait == "2").fill_null(False).to_numpy()
        if design.confounding and (design.batches < 2 or cases.all() or not cases.any()):
            raise InputError("--confounding needs --batches of 2 or more, and both cases (2) and controls (1).")
        sex = table["SEX"].to_numpy()
        sex = np.where(sex == UNKNOWN_SEX, random.choice([MALE, FEMALE], count), sex)
        self.markers = make_markers(design) if cohort is None else markers_of(cohort)
        self._genomes = Genomes(design, self.markers, sex, cases, cohort)
        self.cnvs = self._genomes.cnv_table(table["IID"])

        random = design.random(Stream.ARRAYS)
        order = np.argsort(
            np.where(random.random(count) < design.confounding, cases, random.random(count) < cases.mean())
            + random.random(count)
        )
        self._batch = np.argsort(order) * design.batches // count
        self._gain = np.exp(random.normal(0, 0.15, count) + random.normal(0, 0.15, design.batches)[self._batch])
        failed = random.permutation(count) < design.failed_arrays
        self._dose = np.exp(random.normal(0, 0.1, count)) * ~failed
        self._noise = (design.noise * np.exp(random.normal(0, 0.15, count))).astype(np.float32)
        self._length_bias, self._wave = random.normal(0, 0.03, (2, count))
        self.samples = table.with_columns(
            SEX=sex,
            BATCH=pl.Series([f"plate{batch + 1}" for batch in self._batch]),
            CC=trait,
            FAILED=failed.astype(int),
        )

    def lay_out_chip(self) -> tuple[Chip, Integers]:
        """The chip, and the cell of each row of the blocks. Pairs are scattered, each mismatch under its match."""
        pairs = 2 * self.design.quartets * self.markers.height
        side = math.isqrt(pairs // 2) + 1
        row, column = np.divmod(self.design.chip_random(Stream.CELLS).permutation(2 * side * side)[:pairs], 2 * side)
        cells = (2 * row[:, None] + np.arange(2)) * 2 * side + column[:, None]
        return Chip(f"SimulatedMapping{self.design.chip_seed}", 2 * side, 2 * side), cells.ravel()

    def blocks(self, runtime: Runtime, *, probe_level: bool) -> Iterator[RenderedBlock]:
        count = self.markers.height
        units = (VariantBlock(np.arange(start, min(start + BLOCK, count))) for start in range(0, count, BLOCK))
        memory = BLOCK * self.samples.height * (100 + 100 * self.design.quartets * probe_level)
        task = partial(self._render, probe_level)
        return runtime.map(task, units, label="Simulating SNPs", total=count, unit_memory=memory)

    def _render(self, probe_level: bool, unit: VariantBlock) -> RenderedBlock:
        design, block = self.design, int(unit.indices[0]) // BLOCK
        markers = self.markers.slice(block * BLOCK, BLOCK)
        chip, random = design.chip_random(Stream.PROBES, block), design.random(Stream.SIGNALS, block)
        probes = design_probes(markers, design.quartets, chip)
        a, b = self._genomes.allele_copies(unit.indices)
        calls = (b > 0).view(np.int8) + (a == 0).view(np.int8) * (2 * (b > 0).view(np.int8) - 1)
        waves = np.sin(2 * np.pi * unit.indices / _WAVE_MARKERS)
        amount_a, amount_b = self._amounts(a, b, chip.standard_normal(unit.size), waves, random)
        if probe_level:
            rows, signals = _probe_rows(markers["ID"], probes), probes.brightness(amount_a, amount_b)
            noise = _PROBE_NOISE
        else:
            rows = pl.DataFrame(
                {"ID": markers["ID"].gather(np.arange(2 * unit.size) // 2), "ALLELE": ["A", "B"] * unit.size}
            )
            signals = _typical_probes(probes).brightness(amount_a, amount_b)
            noise = _PROBE_NOISE / design.quartets**0.5
        errors = random.standard_normal(signals.shape, np.float32) * (noise * self._noise)
        blemished = random.integers(errors.size, size=random.binomial(errors.size, _BLEMISH_RATE))
        errors.flat[blemished] *= _BLEMISH / _PROBE_NOISE if probe_level else 2.5
        signals *= np.exp(errors, out=errors)
        signals *= self._gain.astype(np.float32)
        return RenderedBlock(markers["ID"], calls, rows, signals.reshape(rows.height, -1).round(1))

    def _amounts(self, a: Array, b: Array, lengths: Floats, waves: Floats, random: np.random.Generator) -> Array:
        """(2, SNPs, arrays): how much of each allele's target reaches the array."""
        shared = np.outer(lengths, self._length_bias) + np.outer(waves, self._wave)
        logs = random.standard_normal((3, *a.shape), np.float32) * self._noise
        logs = _ALLELE_NOISE * logs[:2] + (_YIELD_NOISE * logs[2] + shared.astype(np.float32))
        amounts: Array = np.array([a, b]) * np.exp(logs) * self._dose.astype(np.float32)
        if self.design.batches > 1:
            # A batch changes each allele's yield, and also what its probes bind in its absence.
            shifts = self.design.batch_effect * random.standard_normal((2, 2, len(a), self.design.batches), np.float32)
            amounts *= np.exp(shifts[0])[..., self._batch]
            amounts += np.abs(shifts[1])[..., self._batch]
        return amounts


def _typical_probes(probes: Probes) -> Probes:
    """For each allele, one probe with the mean affinities of its PM probes. Summaries skip the single probes."""

    def mean(values: Array) -> Array:
        means: Array = values.reshape(len(values), -1, 4)[:, :, ::2].mean(axis=1)
        return means

    return replace(
        probes, affinity_a=mean(probes.affinity_a), affinity_b=mean(probes.affinity_b), stray=mean(probes.stray)
    )


def _probe_rows(ids: pl.Series, probes: Probes) -> pl.DataFrame:
    snp, place = np.divmod(np.arange(probes.offsets.size), probes.offsets.shape[1])
    return pl.DataFrame(
        {
            "ID": ids.gather(snp),
            "ALLELE": pl.Series(["A", "B"]).gather(place // 2 % 2),
            "IS_PM": place % 2 == 0,
            "OFFSET": probes.offsets.ravel(),
            "STRAND": pl.Series(["r", "f"]).gather(probes.is_forward.ravel().astype(int)),
            "BASE": pl.Series(list("ACGT")).gather(probes.bases.ravel()),
            "SEQUENCE": pl.Series(BASES[probes.sequences].view(f"S{PROBE_LENGTH}").ravel()).cast(pl.String),
        }
    )

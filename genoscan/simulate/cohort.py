"""A cohort with linkage disequilibrium, missing calls, covariates and planted effects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.cohort import VariantBlock
from genoscan.data.genotypes import pack_codes
from genoscan.data.samples import MALE
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Words
from genoscan.runtime.executor import Runtime
from genoscan.simulate.people import People

# Variants in one LD block. Each block has its own random stream, so any can be made alone.
BLOCK = 50
_SPACING = 5_000
_DRAWS = 1 << 16
_PEOPLE, _GENOTYPES, _TRAITS, _PLANTING = range(4)


@dataclass(frozen=True, kw_only=True)
class CohortDesign:
    """Effects are log odds ratios per ALT allele, or per product of two centred allele counts."""

    samples: int
    variants: int
    seed: int
    chromosomes: int = 22
    x_variants: int = 0
    min_maf: float = 0.05
    ld: float = 0.8
    missing_rate: float = 0.01
    covariates: int = 2
    case_fraction: float = 0.5
    main_effects: int = 2
    main_effect: float = 0.4
    pairs: int = 1
    pair_effect: float = 1.0


class SimulatedCohort:
    """`phenotypes`, `covariates` and `truth` are tables; `blocks` streams the genotypes.

    `other_risk` is what causes outside these variants add to each person's log odds.
    """

    def __init__(self, design: CohortDesign, other_risk: Floats | float = 0.0) -> None:
        if design.x_variants > design.variants:
            raise InputError("--x-variants is a part of --variants, and cannot be larger.")
        self.design = design
        self._autosomal = design.variants - design.x_variants
        self._planted = self._choose_planted()
        people = People(design.samples, design.covariates, self._random(_PEOPLE))
        self.samples, self.covariates, self.baseline = people.samples, people.covariates, people.baseline
        self._male = self.samples.sex == MALE
        predictor = self._with_effects(people.baseline + other_risk)
        self.phenotypes = people.phenotypes(predictor, design.case_fraction, self._random(_TRAITS))

    @property
    def truth(self) -> pl.DataFrame:
        rows = [
            (_variant_id(term[0]), _variant_id(term[1]) if term[1:] else None, effect) for term, effect in self._terms()
        ]
        return pl.DataFrame(rows, schema={"ID1": pl.String, "ID2": pl.String, "BETA": pl.Float64}, orient="row")

    def planted(self) -> dict[str, Floats]:
        """The planted variants' true ALT counts, by ID."""
        rows = {index: self._alt_counts(index // BLOCK)[0][index % BLOCK] for index in self._planted}
        return {_variant_id(index): row.astype(np.float64) for index, row in rows.items()}

    def blocks(self, runtime: Runtime) -> Iterator[tuple[pl.DataFrame, Words]]:
        count = self.design.variants
        step = BLOCK * max(1, 100_000 // self.design.samples)
        units = (VariantBlock(np.arange(start, min(start + step, count))) for start in range(0, count, step))
        memory = 16 * step * self.design.samples
        return runtime.map(self._make, units, label="Simulating variants", total=count, unit_memory=memory)

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, *stream])

    def _choose_planted(self) -> list[int]:
        """Autosomal variants in different LD blocks."""
        wanted, blocks = self.design.main_effects + 2 * self.design.pairs, self._autosomal // BLOCK
        if wanted > blocks:
            raise InputError(
                f"Planting {wanted} causal variants takes {wanted * BLOCK} autosomal variants. "
                "Raise --variants, or lower --main-effects, --pairs or --x-variants."
            )
        random = self._random(_PLANTING)
        return [int(block * BLOCK + random.integers(BLOCK)) for block in random.choice(blocks, wanted, replace=False)]

    def _terms(self) -> list[tuple[list[int], float]]:
        design = self.design
        singles, rest = self._planted[: design.main_effects], self._planted[design.main_effects :]
        pairs = [(sorted(pair), design.pair_effect) for pair in zip(rest[::2], rest[1::2], strict=True)]
        return [([variant], design.main_effect) for variant in singles] + pairs

    def _with_effects(self, predictor: Floats) -> Floats:
        for variants, effect in self._terms():
            counts = np.array([self._alt_counts(index // BLOCK)[0][index % BLOCK] for index in variants])
            predictor = predictor + effect * (counts - counts.mean(axis=1, keepdims=True)).prod(axis=0)
        return predictor

    def _alt_counts(self, block: int) -> tuple[Array, np.random.Generator]:
        """A block's true genotypes. A haplotype keeps its last uniform draw with probability `ld`."""
        design, random = self.design, self._random(_GENOTYPES, block)
        frequencies = random.uniform(design.min_maf, 0.5, BLOCK)
        shape = (2, design.samples)
        draws = random.integers(_DRAWS, size=shape, dtype=np.uint16)
        counts = np.empty((BLOCK, design.samples), np.uint8)
        for row, index in enumerate(range(block * BLOCK, (block + 1) * BLOCK)):
            fresh, chance = random.integers(_DRAWS, size=(2, *shape), dtype=np.uint16)
            draws ^= (draws ^ fresh) * (chance >= min(round(design.ld * _DRAWS), _DRAWS - 1))
            # A planted variant is common, so that a small cohort can find it.
            frequency = max(frequencies[row], 0.3) if index in self._planted else frequencies[row]
            first, second = (draws < round(frequency * _DRAWS)).view(np.uint8)
            counts[row] = first + (np.where(self._male, first, second) if index >= self._autosomal else second)
        return counts, random

    def _make(self, unit: VariantBlock) -> tuple[pl.DataFrame, Words]:
        parts = []
        for block in range(unit.indices[0] // BLOCK, unit.indices[-1] // BLOCK + 1):
            counts, random = self._alt_counts(block)
            codes = 3 - counts - (counts >> 1)
            missing = random.binomial(codes.size, self.design.missing_rate)
            codes.flat[random.choice(codes.size, missing, replace=False, shuffle=False)] = 1
            parts.append(pack_codes(codes))
        per_contig = BLOCK * max(1, -(-self._autosomal // (BLOCK * self.design.chromosomes)))
        contig, place = np.divmod(unit.indices, per_contig)
        on_x = unit.indices >= self._autosomal
        variants = pl.DataFrame(
            {
                "CHROM": np.where(on_x, "X", (contig + 1).astype(str)),
                # X starts after its first pseudo-autosomal region.
                "POS": _SPACING * np.where(on_x, unit.indices - self._autosomal + 1000, place + 1),
                "ID": [_variant_id(index) for index in unit.indices],
            }
        )
        return variants.with_columns(REF=pl.lit("A"), ALT=pl.lit("G")), np.vstack(parts)[: unit.size]


def _variant_id(index: int) -> str:
    return f"snp{index + 1}"

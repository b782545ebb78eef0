"""A sequenced cohort: genes of mostly rare variants, some of which raise or lower the risk."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.cohort import VariantBlock
from genoscan.data.genotypes import pack_codes, word_count
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Integers, Words
from genoscan.runtime.executor import Runtime
from genoscan.simulate.people import People

# Each block of variants has its own random stream, so any can be made alone.
_BLOCK = 64
_RARE = 0.01
_SPACING, _GAP = 20, 50_000
# The standard deviation of the logarithm of a gene's size.
_SIZE_SPREAD = 0.6
_DRAWS = 1 << 16
_MISSING_CODE = 1
_PEOPLE, _GENOTYPES, _TRAITS, _PLANTING, _LAYOUT = range(5)


@dataclass(frozen=True, kw_only=True)
class ExomeDesign:
    """A rare variant has k copies with a chance proportional to k ** -`spectrum`. `effect` is a log odds ratio."""

    samples: int
    variants: int
    genes: int
    seed: int
    chromosomes: int = 22
    spectrum: float = 1.7
    common_fraction: float = 0.04
    missing_rate: float = 0.001
    covariates: int = 2
    case_fraction: float = 0.5
    risk_genes: int = 2
    protective_genes: int = 1
    causal_fraction: float = 0.5
    effect: float = 1.5


class SimulatedExome:
    """`phenotypes`, `covariates`, `genes` and `truth` are tables; `blocks` streams the genotypes."""

    def __init__(self, design: ExomeDesign) -> None:
        if design.genes > design.variants:
            raise InputError("Every gene needs a variant. Raise --variants, or lower --genes.")
        self.design = design
        random = self._random(_LAYOUT)
        shares = random.lognormal(0, _SIZE_SPREAD, design.genes)
        sizes = 1 + random.multinomial(design.variants - design.genes, shares / shares.sum())
        self._gene = np.repeat(np.arange(design.genes), sizes)
        self._common = random.random(design.variants) < design.common_fraction
        self._frequency = _RARE * (0.5 / _RARE) ** random.random(design.variants)
        chances = np.arange(1.0, max(int(2 * design.samples * _RARE), 1) + 1) ** -design.spectrum
        self._copies = 1 + random.choice(len(chances), design.variants, p=chances / chances.sum())
        self._sites = self._lay_out()
        self._effects = self._plant()
        people = People(design.samples, design.covariates, self._random(_PEOPLE))
        self.samples, self.covariates = people.samples, people.covariates
        self.risk = self._genetic_risk()
        self.phenotypes = people.phenotypes(people.baseline + self.risk, design.case_fraction, self._random(_TRAITS))

    @property
    def genes(self) -> pl.DataFrame:
        ranges = self._sites.group_by("GENE", maintain_order=True)
        return ranges.agg(pl.first("CHROM"), START=pl.min("POS"), END=pl.max("POS"))[:, [1, 2, 3, 0]]

    @property
    def truth(self) -> pl.DataFrame:
        return self._sites.select("GENE", "ID", BETA=self._effects).filter(pl.col("BETA") != 0)

    def blocks(self, runtime: Runtime) -> Iterator[tuple[pl.DataFrame, Words]]:
        design = self.design
        step = _BLOCK * max(1, 200_000 // design.samples)
        units = (VariantBlock(np.arange(at, min(at + step, design.variants))) for at in range(0, design.variants, step))
        memory = int((4 + 64 * design.missing_rate) * step * design.samples)
        return runtime.map(self._make, units, label="Simulating variants", total=design.variants, unit_memory=memory)

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, *stream])

    def _lay_out(self) -> pl.DataFrame:
        gene, design = pl.col("gene"), self.design
        offset = pl.int_range(pl.len()) * _SPACING + gene * _GAP
        chromosome = 1 + gene * min(design.chromosomes, design.genes) // design.genes
        return pl.DataFrame({"gene": self._gene}).select(
            GENE=pl.format("GENE{}", gene + 1),
            CHROM=chromosome.cast(pl.String),
            POS=(offset - offset.min() + _GAP).over(chromosome),
            ID=pl.format("var{}", pl.int_range(pl.len()) + 1),
            REF=pl.lit("A"),
            ALT=pl.lit("G"),
        )

    def _plant(self) -> Floats:
        """Each variant's effect. Planted genes are among the larger half, so that a small cohort can find them."""
        design, random = self.design, self._random(_PLANTING)
        signs = [1] * design.risk_genes + [-1] * design.protective_genes
        sizes = np.bincount(self._gene[~self._common], minlength=design.genes)
        if len(signs) > (usable := np.count_nonzero(sizes)):
            raise InputError(
                f"Only {usable} genes have a rare variant. Raise --genes, or lower --risk-genes or --protective-genes."
            )
        largest = np.argsort(-sizes, kind="stable")[: max(usable // 2, len(signs))]
        effects = np.zeros(design.variants)
        for gene, sign in zip(random.choice(largest, len(signs), replace=False), signs, strict=True):
            rare = np.flatnonzero((self._gene == gene) & ~self._common)
            causal = random.choice(rare, int(np.ceil(design.causal_fraction * len(rare))), replace=False)
            effects[causal] = sign * design.effect
        return effects

    def _genetic_risk(self) -> Floats:
        risk = np.zeros(self.design.samples)
        for block in np.unique(np.flatnonzero(self._effects) // _BLOCK).tolist():
            cells, counts = self._rare_alleles(block, self._random(_GENOTYPES, block))
            rows, samples = np.divmod(cells, self.design.samples)
            np.add.at(risk, samples, counts * self._effects[block * _BLOCK + rows])
        return risk

    def _rare_alleles(self, block: int, random: np.random.Generator) -> tuple[Integers, Integers]:
        """The cells of a block, as row * samples + sample, that hold a rare allele; and how many each holds."""
        own, haplotypes = slice(block * _BLOCK, (block + 1) * _BLOCK), 2 * self.design.samples
        copies = self._copies[own] * ~self._common[own]
        rows = np.repeat(np.arange(len(copies)), copies)
        carriers = np.unique(rows * haplotypes + random.integers(haplotypes, size=len(rows)))
        return np.unique(carriers // 2, return_counts=True)

    def _fill(self, block: int, words: Words) -> None:
        """Only the calls that are not REF are touched, which is what makes a large cohort quick."""
        samples, random = self.design.samples, self._random(_GENOTYPES, block)
        cells, counts = self._rare_alleles(block, random)
        _set_calls(words, *np.divmod(cells, samples), 4 - 2 * counts)
        for row in np.flatnonzero(self._common[block * _BLOCK : (block + 1) * _BLOCK]):
            draws = random.integers(_DRAWS, size=(2, samples), dtype=np.uint16)
            first, second = (draws < round(self._frequency[block * _BLOCK + row] * _DRAWS)).view(np.uint8)
            words[row] = pack_codes(3 - first - second - (first & second))
        size = len(words) * samples
        missing = random.choice(size, random.binomial(size, self.design.missing_rate), replace=False, shuffle=False)
        _set_calls(words, *np.divmod(missing, samples), _MISSING_CODE)

    def _make(self, unit: VariantBlock) -> tuple[pl.DataFrame, Words]:
        words = np.full((unit.size, word_count(self.design.samples)), ~np.uint64(0))
        for at in range(0, unit.size, _BLOCK):
            self._fill(int(unit.indices[at]) // _BLOCK, words[at : at + _BLOCK])
        return self._sites[unit.indices], words


def _set_calls(words: Words, rows: Integers, samples: Integers, codes: Array | int) -> None:
    data = words.view(np.uint8)
    places, shifts = rows * data.shape[1] + samples // 4, 2 * (samples % 4)
    changes = ((data.ravel()[places] >> shifts & 3) ^ codes) << shifts
    np.bitwise_xor.at(data.ravel(), places, changes.astype(np.uint8))

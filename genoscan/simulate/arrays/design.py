"""The settings of a simulated array study."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

# SNPs that share random streams, so that any block can be made alone.
BLOCK = 200


class Stream(IntEnum):
    PEOPLE = auto()
    ARRAYS = auto()
    FREQUENCIES = auto()
    GENOTYPES = auto()
    CNV_PLACES = auto()
    CNV_CARRIERS = auto()
    PROBES = auto()
    SIGNALS = auto()
    ALLELES = auto()
    CELLS = auto()


@dataclass(frozen=True, kw_only=True)
class ArrayDesign:
    """Studies with one `chip_seed` share their probes, allele frequencies and common CNV regions."""

    samples: int
    variants: int
    seed: int
    chip_seed: int = 1
    chromosomes: int = 22
    x_variants: int = 0
    y_variants: int = 0
    mt_variants: int = 0
    monomorphic: float = 0.02
    case_fraction: float = 0.5
    quartets: int = 6
    noise: float = 1.0
    failed_arrays: int = 0
    batches: int = 1
    batch_effect: float = 0.1
    confounding: float = 0.0
    rare_cnvs: int = 10
    common_cnvs: int = 1
    cnv_effect: float = 0.7

    def random(self, stream: Stream, block: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, block, 0])

    def chip_random(self, stream: Stream, block: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.chip_seed, stream, block, 1])

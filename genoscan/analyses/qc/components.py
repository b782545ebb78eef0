"""Principal components of the standardised genotypes, with missing calls at their variant's mean."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import ALT_COUNTS, alt_frequency, count_genotypes, sample_flags, word_count
from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.kernels.relationship import COLUMNS, add_product, transpose_calls
from genoscan.runtime.arrays import Array, Floats, Mask, aligned_zeros
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import BASE_MEMORY, Runtime, no_progress
from genoscan.runtime.log import counted, log
from genoscan.stats.eigen import basis_size, leading_eigenpairs

# Blocks beyond this much are read again for every product, so that memory stays flat.
_MAX_HELD = 128 * MIB


@dataclass(frozen=True)
class Components:
    """`vectors` is (components, samples), with rows of length 1."""

    values: Floats
    vectors: Floats

    @property
    def names(self) -> list[str]:
        return [f"PC{number + 1}" for number in range(len(self.values))]

    def table(self, samples: Samples) -> pl.DataFrame:
        return samples.table.select("FID", "IID").hstack(pl.DataFrame(dict(zip(self.names, self.vectors, strict=True))))

    def outliers(self, deviations: float) -> Mask:
        centred = self.vectors - self.vectors.mean(axis=1, keepdims=True)
        return np.asarray((np.abs(centred) > deviations * centred.std(axis=1, keepdims=True)).any(axis=0))


@dataclass(frozen=True)
class _Standardised:
    """A block as `add_product` takes it, and how many of its variants vary."""

    calls: Array
    values: Array
    varying: int


class _Relationships:
    """Products with X X', where X is the standardised genotypes."""

    def __init__(self, cohort: Cohort, founders: Mask, runtime: Runtime) -> None:
        self._cohort, self._founders = cohort, sample_flags(founders)
        self._runtime = replace(runtime, progress=no_progress)
        self._rows = word_count(len(founders)) * CALLS_PER_WORD
        self._held: dict[int, _Standardised] = {}
        self._room = min(_MAX_HELD, (runtime.memory - BASE_MEMORY) // 2)
        self.varying = 0

    def multiply(self, rows: Floats) -> Floats:
        vectors = aligned_zeros((self._rows, COLUMNS), np.float32)
        vectors[: rows.shape[1], : len(rows)] = rows.T
        total, self.varying = np.zeros(vectors.shape), 0
        for key, block, product in self._cohort.map_blocks(partial(self._product, vectors), self._runtime, ""):
            total += product
            self.varying += block.varying
            if key not in self._held and self._room >= (size := block.calls.nbytes + block.values.nbytes):
                self._held[key] = block
                self._room -= size
        return total[: rows.shape[1], : len(rows)].T.copy()

    def _product(self, vectors: Array, unit: VariantBlock) -> tuple[int, _Standardised, Array]:
        key = int(unit.indices[0])
        block = self._held.get(key) or self._standardise(unit)
        tables, halves = aligned_zeros((8, 256, COLUMNS), np.float32), aligned_zeros((32, COLUMNS), np.float32)
        product = aligned_zeros(vectors.shape, np.float32)
        add_product(block.calls, block.values, vectors, tables, halves, product)
        return key, block, product

    def _standardise(self, unit: VariantBlock) -> _Standardised:
        words = self._cohort.read(unit.indices)
        frequency = alt_frequency(count_genotypes(words, self._founders))[:, None]
        varying = np.flatnonzero((frequency > 0) & (frequency < 1))
        frequency, groups = frequency[varying], word_count(len(words))
        values = np.zeros((groups * CALLS_PER_WORD, 4), np.float32)
        values[varying] = np.nan_to_num((ALT_COUNTS - 2 * frequency) / np.sqrt(2 * frequency * (1 - frequency)))
        calls = np.empty((groups, self._rows), np.uint64)
        transpose_calls(words, np.zeros((CALLS_PER_WORD, words.shape[1]), np.uint64), calls)
        as_bytes = calls.view(np.uint8).reshape(groups, -1, 8)
        return _Standardised(as_bytes, values.reshape(groups, 8, 4, 4), len(varying))


def principal_components(cohort: Cohort, founders: Mask, count: int, *, seed: int, runtime: Runtime) -> Components:
    """Frequencies come from the `founders`. Each component's largest entry is positive."""
    samples = len(cohort.samples)
    if count >= samples:
        raise InputError(f"--pca {count} needs more than {counted(count, 'sample')}, not {samples:,}. Ask for fewer.")
    basis_memory = 12 * samples * min(basis_size(count, COLUMNS), samples)
    runtime.workers(basis_memory)
    matrix = _Relationships(cohort, founders, replace(runtime, memory=runtime.memory - basis_memory))
    with threadpool_limits(1), runtime.progress("Principal components", 1) as advance:
        values, vectors = leading_eigenpairs(matrix.multiply, samples, count, width=COLUMNS, seed=seed)
        advance(1)
    if not matrix.varying:
        raise InputError("--pca needs autosomal variants that vary in founders, and there are none.")
    if (rank := int(np.count_nonzero(values > 1e-6 * values[0]))) < count:
        raise InputError(f"The genotypes have only {counted(rank, 'principal component')}. Lower --pca {count}.")
    log.info("Principal components: %s and %s.", counted(samples, "sample"), counted(matrix.varying, "variant"))
    signs = np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1))
    return Components(values / matrix.varying, vectors * signs)

"""A set of variants in approximate linkage equilibrium, chosen as by PLINK 2's --indep-pairwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.kernels.correlation import ALT, CALLED, HOMOZYGOUS
from genoscan.kernels.pruning import count_bits, prune_windows
from genoscan.methods.linkage import bit_planes
from genoscan.methods.variant_counts import CountedBlock, SampleGroup, ratio
from genoscan.runtime.arrays import Array, Integers, Mask, Words
from genoscan.runtime.budget import MIB
from genoscan.runtime.executor import Runtime

UNPLACED = "0"
_READ_BYTES = 4 * MIB
_MAX_READ = 4096


@dataclass(frozen=True)
class Pruning:
    """A window of `size` variants that moves by `step`; or, with `in_bases`, of `size` base pairs."""

    size: int
    step: int
    r2: float
    in_bases: bool = False


def prune(cohort: Cohort, founders: Mask, pruning: Pruning, runtime: Runtime) -> Mask:
    """The variants to keep, as a mask over the source's. Those of chromosome 0 have no neighbours, and are left out."""
    kept = np.zeros(len(cohort.variant_mask), bool)
    task = partial(_prune_contig, cohort, SampleGroup(cohort.samples, founders), pruning)
    memory = 12 * _READ_BYTES + (0 if pruning.in_bases else min(pruning.size, cohort.variant_count) * len(founders))
    for indices in runtime.map(task, _contigs(cohort), label="Pruning", total=cohort.variant_count, unit_memory=memory):
        kept[indices] = True
    return kept


def _contigs(cohort: Cohort) -> Iterator[VariantBlock]:
    contigs = cohort.source.contigs
    runs = contigs.names.to_frame("name").with_row_index("run").group_by("name", maintain_order=True).all()
    for name, numbers in runs.iter_rows():
        spans = [contigs.bounds[run : run + 2] for run in numbers]
        indices = np.concatenate([start + np.flatnonzero(cohort.variant_mask[start:stop]) for start, stop in spans])
        if len(indices) and name != UNPLACED:
            yield VariantBlock(indices)


def _windows(cohort: Cohort, indices: Integers, pruning: Pruning) -> Integers:
    """(windows, 2): each one's start and stop among a contig's variants."""
    if not pruning.in_bases:
        starts = np.arange(0, max(len(indices) - pruning.size, 0) + pruning.step, pruning.step)
        return np.minimum(np.column_stack([starts, starts + pruning.size]), len(indices))
    parts = np.array_split(indices, -(-len(indices) // _MAX_READ))
    positions = np.concatenate([cohort.variants(part)["POS"].to_numpy() for part in parts])
    if len(backward := np.flatnonzero(np.diff(positions) < 0)):
        name = cohort.variants(indices[backward[:1] + 1])["ID"][0]
        raise InputError(
            f"A window in kb needs variants in order of position, and {name} is not. Sort them, or give the window "
            "as a number of variants."
        )
    stops, starts = np.unique(np.searchsorted(positions, positions + pruning.size, side="right"), return_index=True)
    return np.column_stack([starts, stops])


def _prune_contig(cohort: Cohort, founders: SampleGroup, pruning: Pruning, unit: VariantBlock) -> Integers:
    windows = _windows(cohort, unit.indices, pruning)
    kept, checked, major = np.ones(unit.size, bool), np.zeros(unit.size, np.int64), np.empty(unit.size)
    step = max(min(4 * _READ_BYTES // len(cohort.sample_mask), _MAX_READ), 1)
    # The planes and their sums, from variant `first` to the last one read.
    held: list[Array] = []
    first = done = 0
    for start in range(0, unit.size, step):
        block = CountedBlock(cohort, unit.indices[start : start + step])
        stop = start + len(block.words)
        frequency = ratio(*block.alleles(founders))
        major[start:stop] = np.maximum(frequency, 1 - frequency)
        planes, samples = _weighted_planes(block, founders)
        sums = np.empty((len(planes), 3), np.int64)
        count_bits(planes, sums)
        called, homozygous, alt = sums[:, CALLED], sums[:, HOMOZYGOUS], sums[:, ALT]
        kept[start:stop] = (homozygous > 0) & (alt < called) & (homozygous - alt < called)
        if held:
            planes, sums = np.concatenate([held[0], planes]), np.concatenate([held[1], sums])
        ready = int(np.searchsorted(windows[:, 1], stop, side="right"))
        local = windows[done:ready] - first
        prune_windows(planes, sums, samples, major[first:], local, pruning.r2, checked[first:], kept[first:])
        needed = min(int(windows[ready, 0]), stop) if ready < len(windows) else stop
        held, first, done = [planes[needed - first :], sums[needed - first :]], needed, ready
    return unit.indices[kept]


def _weighted_planes(block: CountedBlock, founders: SampleGroup) -> tuple[Words, int]:
    """Bit planes and their number of samples. On X a female counts twice, and no haploid call is heterozygous."""
    inheritance = block.inheritance[0]
    sex_linked = inheritance in (Inheritance.X, Inheritance.Y)
    planes = bit_planes(block.words, founders.male_flags if sex_linked else founders.flags)
    samples = int((founders.males if sex_linked else founders.members).sum())
    if inheritance != Inheritance.AUTOSOMAL:
        planes[:, CALLED] = planes[:, HOMOZYGOUS]
    if inheritance == Inheritance.X:
        others = bit_planes(block.words, founders.flags & ~founders.male_flags)
        return np.concatenate([planes | others, others], axis=2), 2 * int(founders.members.sum()) - samples
    return planes, samples

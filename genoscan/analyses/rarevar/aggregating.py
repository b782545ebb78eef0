"""The aggregating U-test (Li 2012, chapter 5): merge the rare variants that look alike, and permute that choice."""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from genoscan.analyses.rarevar.carriers import Carriers, Sparse
from genoscan.analyses.rarevar.common_search import FLAG, CommonSearch
from genoscan.analyses.rarevar.outcome import Outcome
from genoscan.kernels.aggregation import Flags, best_prefixes
from genoscan.kernels.prefixes import prefix_space
from genoscan.methods.forward_search import NO_SPLIT
from genoscan.runtime.arrays import Floats, Integers
from genoscan.stats.basis import Basis
from genoscan.stats.partial_null import Copies, NullResiduals, PartialNull
from genoscan.stats.permutation import adaptive_p, replicate_units

# Copies are drawn in chunks that stay in cache, and searched in batches that hide Python's overhead.
_CHUNK_VALUES, _LEAST_CHUNK = 1 << 16, 8
_BATCH_CLASSES, _BATCH_COPIES = 1 << 19, 2048
# Copies that put the steps of the forward search on one scale. They are not counted in P, which keeps it exact.
_PILOTS = 32
# Added to the pilots' variance of z, which a discrete trait can make zero.
_LEAST_VARIANCE = 0.01
# The forward search rounds the trait.
_TIE = 1e-6


class AggregatingTest:
    """`permutations` is the most that one set gets."""

    def __init__(self, values: Floats, basis: Basis, *, binary: bool, seed: int, permutations: int) -> None:
        self._null, self._seed, self._permutations = NullResiduals(values, basis, binary=binary), seed, permutations
        self.memory = 128 * _BATCH_CLASSES + 8 * len(values) * (3 * len(basis.vectors) + 96)

    def __call__(self, rare: Carriers, common: Carriers) -> Outcome:
        # A carrier's dosage rounds to at least one allele.
        carried = rare.carried.where(rare.carried.values >= 0.5)
        if not len(carried.samples):
            return Outcome(note="NO_CARRIERS")
        found = _Set(self._null, carried, common, self._seed)
        observed = found.null.observed
        flags, (z, predictors) = found.flags(observed), found.path([observed])
        if len(common):
            pilot_z, pilot_predictors = found.pilots()
            centres, spreads = pilot_z.mean(axis=0), np.sqrt(pilot_z.var(axis=0) + _LEAST_VARIANCE)
            steps = _clear_steps(z[0], predictors[0], pilot_z, pilot_predictors)
        else:
            centres, spreads, steps = 0.0, 1.0, np.zeros(1, np.int64)

        def best_step(z: Floats) -> Floats:
            return np.asarray(((z - centres) / spreads).max(axis=1))

        p, permutations = adaptive_p(
            best_step(z)[0],
            lambda count: best_step(found.permuted(count)[0]),
            most=self._permutations,
            batch=found.batch,
            tie=_TIE,
        )
        picked = np.zeros(1 + len(common), bool)
        picked[np.maximum(predictors[0, steps], FLAG)] = True
        slope = flags.scores[0]
        if found.search and not picked[FLAG]:
            slope = found.search.slope(observed, flags.chosen, predictors[0, steps[0]])
        return Outcome(
            statistic=float(z[0, steps[-1]]),
            log_p=math.log(p),
            direction="-" if slope < 0 else "+",
            permutations=permutations,
            note="PERMUTATION_LIMIT" if p == 1 / (self._permutations + 1) else None,
            chosen=np.concatenate([flags.chosen[0] & picked[FLAG] & (carried.sizes > 0), picked[1:]]),
        )


class _Set:
    """One set's search, on any copy of the trait. Its carriers are numbered afresh, from 0."""

    def __init__(self, null: NullResiduals, rare: Sparse, common: Carriers, seed: int) -> None:
        carriers, numbers = np.unique(rare.samples, return_inverse=True)
        self._rare = Sparse(rare.starts, numbers.astype(np.int32), rare.values)
        self._people, self._mean = len(null.values), null.mean
        self._space = prefix_space(len(rare), len(carriers))
        self.search = CommonSearch(null, self._rare, carriers, common) if len(common) else None
        samples = self.search.samples if self.search else carriers
        # With the same random numbers, all sets' p-values would err in the same direction.
        stream = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(rare.samples.tobytes()),))
        self.null = PartialNull(null, samples, np.random.default_rng(stream))
        self._chunk = max(_CHUNK_VALUES // (len(samples) + len(rare)), _LEAST_CHUNK)
        self.batch = min(max(_BATCH_CLASSES // (self.search.classes if self.search else 1), 1), _BATCH_COPIES)

    def flags(self, copies: Copies) -> Flags:
        count, rare = len(copies.values), self._rare
        flags = Flags(np.empty(count), np.zeros((count, len(rare)), bool))
        best_prefixes(rare.starts, rare.samples, copies.values, self._people, self._mean, self._space, flags)
        return flags

    def path(self, chunks: Iterable[Copies]) -> tuple[Floats, Integers]:
        """Each step's z and predictor, (copies, steps)."""
        if self.search:
            tallies = [self.search.tally(copies, self.flags(copies).chosen) for copies in chunks]
            return self.search(*map(np.concatenate, zip(*tallies, strict=True)))
        z = np.abs(np.concatenate([self.flags(copies).scores / copies.deviations for copies in chunks]))[:, None]
        # Where the covariates explain the carriers, only rounding is left to compare.
        return z * (z > _TIE), np.full(z.shape, FLAG)

    def permuted(self, count: int) -> tuple[Floats, Integers]:
        return self.path(self.null.draw(part.size) for part in replicate_units(count, self._chunk))

    def pilots(self) -> tuple[Floats, Integers]:
        z, predictors = zip(*(self.permuted(part.size) for part in replicate_units(_PILOTS, self.batch)), strict=True)
        return np.concatenate(z), np.concatenate(predictors)


def _clear_steps(z: Floats, predictors: Integers, pilot_z: Floats, pilot_predictors: Integers) -> Integers:
    """The steps that add more to z squared than the same kind of predictor does in any pilot, or else the first."""
    gains, pilot_gains = np.diff(z**2, prepend=0), np.diff(pilot_z**2, prepend=0)
    by_flag = pilot_predictors == FLAG
    limits = np.where(predictors == FLAG, *(pilot_gains[kind].max(initial=0) for kind in (by_flag, ~by_flag)))
    clear = np.flatnonzero((gains > limits * (1 + _TIE)) & (predictors != NO_SPLIT))
    return clear if len(clear) else np.zeros(1, np.int64)

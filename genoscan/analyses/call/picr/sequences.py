"""GPDNN-style affinities: nearest-neighbour energies, with a penalty for each kind of mismatch."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.call.picr.regression import fit, usual_affinities
from genoscan.data.probes import PAIR_COUNT, PLACES, PROBE_LENGTH, Energy
from genoscan.data.snp_probes import MM_A, PM_A, PM_B, SnpProbes
from genoscan.kernels.picr import NOISE, A, B
from genoscan.methods import binding
from genoscan.runtime.arrays import Array, Floats, Mask

_MIDDLE = PROBE_LENGTH // 2
_MISMATCH_KINDS = 16
_START_LEVEL, _START_PENALTY = 2.0, 0.45
_PRIOR_SD = 0.25
_UNKNOWN = "A" * PROBE_LENGTH


@dataclass(frozen=True)
class Duplexes:
    """`pairs` is (probes, 2, 24): each probe's coded pairs of bases with the targets A and B, where it is `known`."""

    pairs: Array
    known: Mask

    @classmethod
    def of(cls, probes: SnpProbes, sequences: pl.Series) -> "Duplexes":
        """A SNP is known if its probes form quartets, or pairs, whose two perfect matches differ in one base."""
        snp, kind, rank = probes.describe()
        counts = probes.counts.astype(np.int64)[snp]
        whole = (rank < counts[:, PM_A]) & (counts[:, PM_A] == counts[:, PM_B])
        places = np.where(whole, probes.starts[snp] + rank + [0 * rank, counts[:, PM_A]], 0).T
        perfect = binding.base_codes(sequences.fill_null(_UNKNOWN))[places]
        whole &= sequences.is_not_null().to_numpy()[places].all(axis=1)
        whole &= np.count_nonzero(perfect[:, 0] != perfect[:, 1], axis=1) == 1
        own = perfect[np.arange(len(kind)), kind % 2]
        own[kind >= MM_A, _MIDDLE] ^= 3
        broken = own[:, None] != perfect
        # At offset zero a mismatch probe has neither allele's base, even if the other allele is the complement.
        broken[kind >= MM_A, :, _MIDDLE] = True
        pairs = binding.pair_codes(perfect)
        probe, target, place = np.unravel_index(np.flatnonzero(broken), broken.shape)
        penalties = PAIR_COUNT + 4 * perfect[probe, target, place] + own[probe, place]
        for touching in (np.maximum(place - 1, 0), np.minimum(place, PLACES - 1)):
            pairs[probe, target, touching] = penalties
        return cls(pairs, np.logical_and.reduceat(whole, probes.starts[:-1])[snp])

    def affinities(self, energy: Energy) -> Floats:
        return binding.affinity(binding.energies(energy, self.pairs.reshape(-1, PLACES))).reshape(-1, 2)


def train_energy(values: Array, probes: SnpProbes, duplexes: Duplexes, background: float) -> Energy:
    """Fit log(I - b) on provisional genotypes, with a free level for each SNP. `values` has one intensity a probe."""
    snp = probes.describe()[0]
    (fits,) = fit(values[None], probes, usual_affinities(probes), background)
    with np.errstate(all="ignore"):
        genotypes = np.rint(np.clip(2 * fits[:, B] / (fits[:, A] + fits[:, B]), 0, 2))[snp]
    used = duplexes.known & np.isfinite(genotypes) & (values > 1.2 * background)
    signal, copies = values[used] - background, np.column_stack([2 - genotypes, genotypes])[used]
    duplexes = Duplexes(duplexes.pairs[used], duplexes.known[used])
    # Probes differ from their sequences' predictions by about twice the noise.
    roots = (signal / values[used] / (2 * NOISE))[:, None]
    _, firsts, owners = np.unique(snp[used], return_index=True, return_inverse=True)
    shares = roots**2 / np.add.reduceat(roots**2, firsts)[owners]

    def centred(columns: Floats) -> Floats:
        return np.asarray(roots * (columns - np.add.reduceat(shares * columns, firsts)[owners]))

    def model(parameters: Floats) -> tuple[Floats, Floats]:
        energy = Energy.from_parameters(parameters)
        affinities = duplexes.affinities(energy)
        fitted = (copies * affinities).sum(axis=1)
        rates = -copies * affinities * (1 - affinities) / fitted[:, None]
        of_a, of_b = (
            rates[:, [target]] * binding.energy_slopes(energy, duplexes.pairs[:, target]) for target in (A, B)
        )
        return centred(np.log(signal / fitted)[:, None])[:, 0], centred(of_a + of_b)

    start = binding.starting_energy(_START_LEVEL)
    penalties = np.full(_MISMATCH_KINDS, start.stacks.mean() + _START_PENALTY)
    parameters = Energy(np.concatenate([start.stacks, penalties]), start.weights).parameters
    return Energy.from_parameters(binding.train(model, parameters, _PRIOR_SD, tolerance=1e-3))

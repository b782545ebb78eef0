"""A Mapping chip's probes, and how brightly they shine.

This is deliberately not the model that `call` fits. Probes saturate, bind other DNA, and have quirks that their
sequences do not predict; the energies come from base composition and runs, and the noise is multiplicative.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.probes import PROBE_LENGTH
from genoscan.runtime.arrays import Array

_MIDDLE, _REACH = PROBE_LENGTH // 2, 4
BASES = np.frombuffer(b"ACGT", np.uint8)
_OFFSETS = np.array([0, -2, 3, 1, -4])
# What each of A, C, G and T adds to the log affinity, and loses of it when it is mispaired.
_BINDING = np.array([-0.10, 0.11, 0.05, -0.06], np.float32)
_MISPAIRING = np.array([1.5, 2.3, 1.7, 1.8], np.float32)
_BELL = np.exp(-(((np.arange(PROBE_LENGTH) - 11) / 10) ** 2)).astype(np.float32)
_SATURATION, _BACKGROUND, _OCCUPANCY_PER_COPY = 12_000, 220, 0.09


@dataclass(frozen=True)
class Probes:
    """Arrays are (SNPs, probes). Each quartet has the PM and MM probes of A, and then those of B."""

    sequences: Array
    offsets: Array
    is_forward: Array
    bases: Array
    affinity_a: Array
    affinity_b: Array
    stray: Array

    def brightness(self, a: Array, b: Array) -> Array:
        """(SNPs, probes, columns) from (SNPs, columns) amounts of target, by Langmuir's isotherm."""
        bound = self.affinity_a[..., None] * a[:, None]
        bound += self.affinity_b[..., None] * b[:, None]
        bound += self.stray[..., None]
        signal: Array = _BACKGROUND + _SATURATION * bound / (1 + bound)
        return signal


def design_probes(markers: pl.DataFrame, quartets: int, random: np.random.Generator) -> Probes:
    count, strands = markers.height, np.arange(quartets) % 2 == 0
    alleles = _allele_codes(markers)
    offsets = _OFFSETS[np.arange(quartets) // 2] * random.choice([-1, 1], (count, 1))
    context = random.choice(np.arange(4, dtype=np.uint8), (count, 1, PROBE_LENGTH + 2 * _REACH), p=[0.3, 0.2, 0.2, 0.3])
    context = context.repeat(2, axis=1)
    context[:, :, _MIDDLE + _REACH] = alleles
    windows = np.lib.stride_tricks.sliding_window_view(context, PROBE_LENGTH, axis=2)
    matches = windows[np.arange(count)[:, None], :, _REACH + offsets]
    # A probe for the forward strand is its reverse complement.
    matches[:, strands] = 3 - matches[:, strands, :, ::-1]
    mismatches = matches.copy()
    middle = 3 - matches[..., _MIDDLE]
    # At offset zero the complement may be the other allele, which a mismatch probe must not match either.
    mismatches[..., _MIDDLE] = np.where(
        (offsets == 0)[..., None] & (middle == matches[:, :, ::-1, _MIDDLE]), middle ^ 1, middle
    )
    sequences = np.stack([matches, mismatches], axis=3).reshape(count, quartets, 4, PROBE_LENGTH)

    def normal(sd: float, *shape: int) -> Array:
        return sd * random.standard_normal((count, *shape), np.float32)

    composition = _BINDING.take(sequences) @ _BELL
    g_runs = ((matches[..., :-2] == 2) & (matches[..., 1:-1] == 2) & (matches[..., 2:] == 2)).sum(axis=3, dtype=np.int8)
    # A fragment's yield in PCR, the quartet's folding, and each feature's synthesis.
    perfect = composition + np.float32(0.12) * g_runs.repeat(2, axis=2)
    perfect += normal(0.3, 1, 1) + normal(0.2, quartets, 1) + normal(0.12, quartets, 4)
    sharpness = np.exp(normal(0.15, 1, 1) + normal(0.15, quartets, 1))
    mispairing = _MISPAIRING.take(sequences)
    affinities = []
    for allele in range(2):
        lost = (mispairing * (sequences != matches[:, :, allele, None])) @ _BELL
        # A second mismatch costs less than the first.
        energy = perfect - sharpness * np.exp(normal(0.12, quartets, 4)) * lost**0.85
        affinities.append((_OCCUPANCY_PER_COPY * np.exp(energy)).reshape(count, -1))
    stray = 0.012 * np.exp(composition + normal(0.4, quartets, 1) + normal(0.3, quartets, 4))
    return Probes(
        sequences=sequences.reshape(count, -1, PROBE_LENGTH),
        offsets=offsets.repeat(4, axis=1),
        is_forward=np.tile(strands.repeat(4), (count, 1)),
        bases=np.tile(alleles.repeat(2, axis=1), quartets),
        affinity_a=affinities[0],
        affinity_b=affinities[1],
        stray=stray.reshape(count, -1),
    )


def _allele_codes(markers: pl.DataFrame) -> Array:
    """(SNPs, 2) places in BASES. Alleles that are not two bases, such as an indel's, are probed as A and G."""
    places = {base: place for place, base in enumerate("ACGT")}
    codes = np.array([(places.get(a, -1), places.get(b, -1)) for a, b in markers["ALLELE_A", "ALLELE_B"].iter_rows()])
    codes[(codes < 0).any(axis=1) | (codes[:, 0] == codes[:, 1])] = 0, 2
    # On Affymetrix's chips A comes first in the alphabet, which is so on one strand or the other.
    return np.where(codes[:, :1] < codes[:, 1:], codes, 3 - codes)

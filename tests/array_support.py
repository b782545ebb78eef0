"""Small sets of allele signals with known genotypes, and calls from them in memory."""

import numpy as np
import polars as pl

from genoscan.analyses.call import Calling
from genoscan.data.intensities import ArrayIntensities, Intensities


def make_signals(genotypes, *, copies=2, batches=None, batch_effect=0.0, chip=0, seed=0):
    """(2, SNPs, arrays). Each allele binds its own probe and a little of the other's, over a background."""
    probes, random, snps = np.random.default_rng(chip), np.random.default_rng(seed + 100), len(genotypes)
    yields = probes.lognormal(6.5, 0.4, (snps, 1)) * probes.lognormal(0, 0.15, (2, snps, 1))
    alleles = np.array([2 - genotypes, genotypes]) * copies / 2
    signals = yields * (alleles + probes.uniform(0.05, 0.25, (snps, 1)) * alleles[::-1]) + 200
    if batches is not None:
        signals *= random.lognormal(0, batch_effect, (2, snps, batches.max() + 1))[..., batches]
    return signals * random.lognormal(0, 0.07, signals.shape) * random.lognormal(0, 0.2, genotypes.shape[1])


def as_source(signals, contigs=None):
    _, snps, arrays = signals.shape
    markers = pl.DataFrame(
        {"ID": [f"v{n}" for n in range(snps)], "CHROM": contigs or ["1"] * snps, "POS": np.arange(1, snps + 1)}
    )
    return ArrayIntensities(Intensities(*signals), markers=markers, sample_ids=[f"s{n}" for n in range(arrays)])


def call_all(source, *, runtime=None, **options):
    """The calling, with all its calls, its quality and its signal."""
    calling = Calling(source, **options)
    blocks = [block for _, block in calling.blocks(quality=True, signal=True, runtime=runtime)]
    parts = ([getattr(block, name) for block in blocks] for name in ("calls", "quality", "signal"))
    return calling, *(np.concatenate(part, axis=-2) for part in parts)


def agreement(calls, truth):
    """Accuracy and call rate, where the truth is known."""
    called = (calls >= 0) & (truth >= 0)
    return (calls == truth)[called].mean(), called.sum() / (truth >= 0).sum()

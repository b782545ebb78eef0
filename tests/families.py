"""A cohort with everything that quality control must handle."""

import numpy as np
import polars as pl

from genoscan.data.samples import Samples
from tests.support import variant_table

CONTIGS = {"1": 500, "2": 300, "X": 200, "Y": 40, "XY": 30, "MT": 30}


def family_cohort(seed=1, founders=150, children=41):
    """Genotypes in LD, with their description: trios and siblings, unknown sexes, wrong and absent calls."""
    random = np.random.default_rng(seed)
    contig = np.repeat(list(CONTIGS), list(CONTIGS.values()))
    variants, people = len(contig), founders + children
    latent = random.normal(size=(variants, founders, 2))
    for row in range(1, variants):
        link = random.choice([0, 0.8, 0.98])
        latent[row] = link * latent[row - 1] + np.sqrt(1 - link**2) * latent[row]
    haplotypes = latent > random.normal(0, 1.1, (variants, 1, 1))
    sex = np.concatenate([1 + np.arange(founders) % 2, random.integers(1, 3, children)])
    haplotypes[np.ix_(contig == "X", sex[:founders] == 1, [0])] = haplotypes[
        np.ix_(contig == "X", sex[:founders] == 1, [1])
    ]
    fathers = 2 * random.integers(0, 30, children)
    passed = [
        np.where(random.random((variants, children)) < 0.5, haplotypes[:, parent, 0], haplotypes[:, parent, 1])
        for parent in (fathers, fathers + 1)
    ]
    haplotypes = np.concatenate([haplotypes, np.stack(passed, axis=2)], axis=1)
    haploid = np.isin(contig, ["Y", "MT"])[:, None] | (contig == "X")[:, None] & (sex == 1)
    counts = np.where(haploid, 2 * haplotypes[..., 1], haplotypes.sum(axis=2)).astype(float)
    wrong = random.random(counts.shape) < random.exponential(0.005, (variants, 1)) * random.exponential(1, people)
    counts[wrong] = random.integers(0, 3, wrong.sum())
    counts[np.ix_(contig == "Y", (sex == 2) & (random.random(people) < 0.9))] = np.nan
    missing = random.exponential(0.03, (variants, 1)) * random.exponential(1, people)
    counts[random.random(counts.shape) < missing] = np.nan
    for start in np.flatnonzero(contig != np.roll(contig, 1)):
        counts[start + 3], counts[start + 5], counts[start + 7], counts[start + 9] = np.nan, 0, 1, 2
        counts[start + 11, :founders] = np.nan
    sex[[100, 101, 102, people - 1]] = 0
    table = pl.DataFrame(
        {
            "FID": [f"f{number // 2}" for number in [*range(founders), *fathers]],
            "IID": [f"s{number}" for number in range(people)],
            "PAT": ["0"] * founders + [f"s{number}" for number in fathers],
            "MAT": ["0"] * (founders + 1) + [f"s{number + 1}" for number in fathers[1:]],
            "SEX": sex.astype(np.int8),
        }
    )
    positions = pl.Series("POS", np.cumsum(random.integers(0, 2000, variants)) + 1)
    return counts, {"samples": Samples(table), "variants": variant_table(contig).with_columns(positions)}

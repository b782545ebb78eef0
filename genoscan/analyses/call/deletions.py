"""The strength of two copies at a marker inside a common deletion, whose carriers pull the clusters down.

The deletion is a third allele, in Hardy-Weinberg proportions with A and B. It is believed only if the homozygotes'
strengths fall into two groups, and the genotypes show it too: heterozygotes are too few, or some arrays have no copy.
A common duplication also gives two groups, but neither of those signs.
"""

import numpy as np

from genoscan.runtime.arrays import Array, Floats, Mask

# How far below the homozygotes an array has no copy. Background mostly looks heterozygous, which one copy cannot.
_ABSENT_HETEROZYGOTE, _ABSENT_HOMOZYGOTE = 0.6, 1.1
# The share of arrays that seem to have no copy where there is no common deletion.
_STRAY = 0.002
_ROUNDS, _FIRST_STEP, _FIRST_FREQUENCY = 15, 0.5, 0.2
# One copy is at least this far below two: in strength, and in standard deviations.
_MIN_STEP, _MIN_SEPARATION = 0.25, 2.0
# Log likelihood ratios for the deletion.
_STRENGTH_EVIDENCE, _GENOTYPE_EVIDENCE = 4.0, 2.0
_TINY = 1e-6


def has_no_copy(strength: Array, heterozygous: Mask, homozygous_level: Array) -> Mask:
    """(markers, arrays), for markers inside a deletion."""
    limits = np.where(heterozygous, np.float32(_ABSENT_HETEROZYGOTE), np.float32(_ABSENT_HOMOZYGOTE))
    return np.asarray(homozygous_level[:, None] - strength > limits)


def two_copy_strengths(strength: Array, looks: Mask, homozygous_level: Array, strengths: Array) -> Array:
    """The clusters' `strengths`, (markers, 3), with those of two copies wherever a deletion is common.

    `looks` is (3, markers, arrays): which diploid arrays look like AA, AB and BB.
    """
    absent = looks.any(axis=0) & has_no_copy(strength, looks[1], homozygous_level)
    looks = looks & ~absent
    counts = np.count_nonzero([*looks, absent], axis=2).astype(np.float64)
    # The counts alone clear nearly every marker, at little cost.
    trials = np.array([0.05, 0.1, 0.2, 0.4])
    evidence = np.max([_genotype_evidence(counts, np.full(len(strength), trial)) for trial in trials], axis=0)
    rows = np.flatnonzero((evidence > _GENOTYPE_EVIDENCE) & (counts[0] + counts[2] > 0))
    levels, deleted = _fit(np.nan_to_num(strength[rows]).astype(np.float64), looks[:, rows], counts[:, rows])
    strengths = strengths.copy()
    strengths[rows[deleted]] = levels.T[deleted]
    return strengths


def _alleles(counts: Floats, deletion: Floats) -> tuple[Floats, Floats]:
    """The frequencies of A and B beside the deletion's. An array shows A unless both its alleles are something else."""
    shown = (counts[:2].sum(axis=0), counts[1:3].sum(axis=0))
    a, b = (1 - np.sqrt(1 - count / (counts.sum(axis=0) + _TINY)) + _TINY for count in shown)
    return (1 - deletion) * a / (a + b), (1 - deletion) * b / (a + b)


def _genotype_evidence(counts: Floats, deletion: Floats) -> Floats:
    """The log likelihood ratio of the `counts` of AA, AB, BB and no copy, for this frequency of the deletion."""
    a, b = _alleles(counts, deletion)
    shares = np.array([a * (a + 2 * deletion), 2 * a * b, b * (b + 2 * deletion), deletion**2 + _STRAY])
    b = (counts[1] / 2 + counts[2] + _TINY) / (counts[:3].sum(axis=0) + 2 * _TINY)
    usual = np.array([(1 - b) ** 2, 2 * b * (1 - b), b * b, np.full_like(b, _STRAY)])
    return np.asarray((counts * np.log(shares / usual)).sum(axis=0))


def _fit(strength: Floats, looks: Mask, counts: Floats) -> tuple[Floats, Mask]:
    """By EM: the three genotypes' strengths with two copies, (3, markers), and whether the deletion is believed."""
    used, present = looks.any(axis=0), counts[:3].sum(axis=0)
    genotypes = looks.argmax(axis=0)

    def own(values: Floats) -> Floats:
        return np.take_along_axis(values.T, genotypes, axis=1)

    def centred(values: Floats) -> tuple[Floats, Floats]:
        """An empty cluster takes the level of the others."""
        sums = (looks * values).sum(axis=2)
        means = (sums + 0.1 * sums.sum(axis=0) / present) / (counts[:3] + 0.1)
        return means, used * (values - own(means))

    plain_variance = (centred(strength)[1] ** 2).sum(axis=1) / present + _TINY
    step, deletion = np.full_like(present, _FIRST_STEP), np.full_like(present, _FIRST_FREQUENCY)
    variance = plain_variance / 2
    single = (looks[0] | looks[2]) * 2 * _FIRST_FREQUENCY
    for _ in range(_ROUNDS):
        a, b = _alleles(counts, deletion)
        prior = used * own(2 * deletion / (np.array([a, np.full_like(a, np.inf), b]) + 2 * deletion))
        levels, residual = centred(strength + step[:, None] * single)
        residual -= step[:, None] * single
        two, one = (np.exp(-(r**2) / (2 * variance[:, None])) for r in (residual, residual + step[:, None]))
        density = prior * one + (1 - prior) * two + _TINY
        single = prior * one / density
        carriers = single.sum(axis=1) + _TINY
        step = -(single * residual).sum(axis=1) / carriers
        scored, variance = variance, ((residual**2).sum(axis=1) - carriers * step**2) / present + _TINY
        deletion = (carriers / 2 + counts[3]) / counts.sum(axis=0)
    gain = (used * np.log(density)).sum(axis=1) + present / 2 * (1 + np.log(plain_variance / scored))
    apart = step > np.maximum(_MIN_STEP, _MIN_SEPARATION * np.sqrt(variance))
    return levels, apart & (gain > _STRENGTH_EVIDENCE) & (_genotype_evidence(counts, deletion) > _GENOTYPE_EVIDENCE)

"""Linkage disequilibrium of pairs, from packed variants or from their 3 x 3 tables of unphased genotypes."""

import numpy as np

from genoscan.kernels.correlation import block_r2, split_planes
from genoscan.runtime.arrays import Floats, Words

_COUNTS = np.arange(3.0)


def packed_r2(first: Words, second: Words, flags: Words) -> Floats:
    """(len(first), len(second)): the squared correlation of allele counts between two packed blocks.

    Each pair uses the samples in `flags` (from `sample_flags`) that are called at both variants. It is NaN where
    either variant is constant in those.
    """
    r2 = np.empty((len(first), len(second)))
    block_r2(bit_planes(first, flags), bit_planes(second, flags), r2)
    return r2


def bit_planes(block: Words, flags: Words) -> Words:
    planes = np.zeros((len(block), 3, (block.shape[1] + 1) // 2), np.uint64)
    split_planes(np.ascontiguousarray(block), flags, planes)
    return planes


def genotype_r2(tables: Floats) -> Floats:
    """The squared correlation of allele counts. `tables` is (pairs, 3, 3)."""
    total = tables.sum(axis=(1, 2))
    first, second = tables.sum(axis=2), tables.sum(axis=1)
    covariance = total * (tables @ _COUNTS @ _COUNTS) - (first @ _COUNTS) * (second @ _COUNTS)
    spreads = [total * (margin @ _COUNTS**2) - (margin @ _COUNTS) ** 2 for margin in (first, second)]
    r2: Floats = covariance**2 / (spreads[0] * spreads[1])
    return r2


def haplotype_ld(tables: Floats) -> tuple[Floats, Floats]:
    """r2 and |D'| from the maximum-likelihood haplotype frequencies."""
    tables = tables / (2 * tables.sum(axis=(1, 2), keepdims=True))
    # The shares of haplotypes 00, 11, 01 and 10 whose phase is certain. Double heterozygotes are the rest.
    known = np.array(
        [2 * tables[:, a, b] + tables[:, 1, b] + tables[:, a, 1] for a, b in ((0, 0), (2, 2), (0, 2), (2, 0))]
    )
    double = tables[:, 1, 1]
    # EM's fixed points, in the share x that goes to each of 00 and 11: x (c - x)(d - x) = (double - x)(a + x)(b + x).
    a, b, c, d = known[0], known[1], known[2] + double, known[3] + double
    roots = _cubic_roots((a + b - c - d - double) / 2, (a * b + c * d - double * (a + b)) / 2, -double * a * b / 2)
    share = np.clip(np.vstack([roots, np.zeros_like(double), double]), 0, double)
    candidates = known[:, None] + np.array([share, share, double - share, double - share])
    either_phase = candidates[0] * candidates[1] + candidates[2] * candidates[3]
    likelihood = _times_log(known[:, None], candidates).sum(axis=0) + _times_log(double, either_phase)
    neither, both, second, first = candidates[:, likelihood.argmax(axis=0), np.arange(len(double))]
    excess = neither * both - first * second
    p, q = both + first, both + second
    largest = np.where(excess > 0, np.minimum(p * (1 - q), q * (1 - p)), np.minimum(p * q, (1 - p) * (1 - q)))
    return excess**2 / (p * (1 - p) * q * (1 - q)), np.minimum(np.abs(excess) / largest, 1.0)


def _times_log(weights: Floats, shares: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return weights * np.log(np.where(weights > 0, shares, 1.0))


def _cubic_roots(square: Floats, linear: Floats, constant: Floats) -> Floats:
    """Real parts of the roots of x^3 + square x^2 + linear x + constant, by Cardano's formula."""
    p = linear / 3 - square**2 / 9
    q = square**3 / 27 - square * linear / 6 + constant / 2
    cube = -q - np.copysign(1.0, q) * np.sqrt(q**2 + p**3 + 0j)
    u = (cube + (cube == 0) * 1e-300) ** (1 / 3) * np.exp(2j * np.pi / 3 * np.arange(3))[:, None]
    roots: Floats = (u - p / u).real - square / 3
    return roots

"""Least squares for every gene, each on the samples where it has a value."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from genoscan.analyses.deg.design import UNREACHED, Design
from genoscan.data.expression import ExpressionMatrix
from genoscan.runtime.arrays import Floats, Integers, Mask
from genoscan.runtime.executor import Runtime

# A block of genes stays in the processor's cache.
_BLOCK_CELLS = 1 << 17
_GAP_CELLS = 1 << 20
# A direction of the design that keeps less than this share of its information has gone with the missing values.
_LOST = 1e-9


@dataclass(frozen=True)
class GeneFits:
    """A row per gene. Effects are NaN where missing values leave them unknown."""

    effects: Floats  # (genes, contrasts)
    unscaled: Floats  # (genes, contrasts, contrasts): the effects' covariance over the residual variance
    variance: Floats
    freedom: Floats
    mean: Floats
    observed: Integers
    mean_error: Floats  # the mean measurement variance
    effect_error: Floats  # what measurement alone gives the variance of the first effect


@dataclass(frozen=True)
class _Block:
    values: Floats
    variances: Floats | None

    @property
    def size(self) -> int:
        return len(self.values)


def fit_genes(matrix: ExpressionMatrix, design: Design, runtime: Runtime) -> GeneFits:
    genes, step = len(matrix.ids), max(_BLOCK_CELLS // len(matrix.samples), 32)
    spans = (slice(start, start + step) for start in range(0, genes, step))
    blocks = (_Block(matrix.values[at], None if matrix.variances is None else matrix.variances[at]) for at in spans)
    memory = 8 * (8 * step * len(matrix.samples) + 4 * _GAP_CELLS)
    parts = list(runtime.map(partial(_fit, design), blocks, label="Fitting", total=genes, unit_memory=memory))
    return GeneFits(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(GeneFits)))


def _fit(design: Design, block: _Block) -> GeneFits:
    basis, contrasts = design.basis, design.contrasts
    values = np.asarray(block.values.compress(design.used, axis=1), np.float64)
    genes, samples = values.shape
    with np.errstate(invalid="ignore"):
        totals = values.sum(axis=1)
    gapped = np.flatnonzero(~np.isfinite(totals))
    missing = ~np.isfinite(values[gapped])
    observed = np.full(genes, samples)
    observed[gapped] -= missing.sum(axis=1)
    totals[gapped] = np.where(missing, 0, values[gapped]).sum(axis=1)
    mean = totals / np.where(observed, observed, np.nan)
    values -= mean[:, None]
    values[gapped] = np.where(missing, 0, values[gapped])
    # The first row becomes the coefficients, and the others each contrast's weights on the basis.
    solved = np.empty((genes, 1 + len(contrasts), len(basis)))
    solved[:, 0], solved[:, 1:] = values @ basis.T, contrasts
    rank, known = np.full(genes, len(basis)), np.ones(genes, bool)
    solved[gapped], rank[gapped], known[gapped] = _solve_with_gaps(basis, solved[gapped], missing)
    values -= solved[:, 0] @ basis
    values[gapped] = np.where(missing, 0, values[gapped])
    freedom = (observed - rank).astype(np.float64)
    variance = np.einsum("gs,gs->g", values, values) / np.where(freedom > 0, freedom, np.nan)
    mean_error = effect_error = np.zeros(genes)
    if block.variances is not None:
        errors = block.variances.compress(design.used, axis=1)
        errors[gapped] = np.where(missing, 0, errors[gapped])
        mean_error = errors.sum(axis=1) / np.where(observed, observed, np.nan)
        effect_error = np.einsum("gs,gs->g", (solved[:, 1] @ basis) ** 2, errors)
    effects = np.where(known[:, None], solved[:, 0] @ contrasts.T, np.nan)
    unscaled = np.where(known[:, None, None], solved[:, 1:] @ contrasts.T, np.eye(len(contrasts)))
    return GeneFits(effects, unscaled, variance, freedom, mean, observed, mean_error, effect_error)


def _solve_with_gaps(basis: Floats, sides: Floats, missing: Mask) -> tuple[Floats, Integers, Mask]:
    """Each gene's `sides` times the inverse of its own cross-products, their rank, and whether they fix the contrasts.

    The cross-products are the identity less the missing samples' share. Only that share is decomposed, so a few gaps
    cost little even in a design with hundreds of pairs.
    """
    counts = missing.sum(axis=1)
    rank, known = np.empty(len(sides), np.int64), np.empty(len(sides), bool)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for genes in np.array_split(alike, min(len(alike), len(alike) * count * len(basis) // _GAP_CELLS + 1)):
            absent = basis.T[np.nonzero(missing[genes])[1].reshape(len(genes), count)]
            _, lengths, directions = np.linalg.svd(absent, full_matrices=False)
            left = 1 - lengths**2
            is_lost = left < _LOST
            along = sides[genes] @ directions.transpose(0, 2, 1)
            unreached = np.linalg.norm(along[:, 1:] * is_lost[:, None], axis=2)
            known[genes] = (unreached <= UNREACHED * np.linalg.norm(sides[genes, 1:], axis=2)).all(axis=1)
            rank[genes] = len(basis) - is_lost.sum(axis=1)
            sides[genes] += (along * (1 / np.where(is_lost, np.inf, left) - 1)[:, None]) @ directions
    return sides, rank, known

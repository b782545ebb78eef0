"""Signals as points of contrast and strength."""

from dataclasses import dataclass, replace

import numpy as np

from genoscan.data.intensities import Intensities
from genoscan.kernels.clusters import LANES
from genoscan.runtime.arrays import Array, Integers, Mask, round_up

NO_CALL = -1
# Negative signals can put a contrast anywhere.
_MAX_CONTRAST = 2.0


@dataclass(frozen=True)
class Points:
    """`contrast` and `strength` are (SNPs, arrays) float32, both NaN where missing. `known` has genotypes or -1.

    Each array has a `precision` on either axis, (2, arrays), and is `haploid` or not.
    """

    contrast: Array
    strength: Array
    precision: Array
    haploid: Mask
    known: Array

    def take_arrays(self, which: Integers) -> "Points":
        contrast, strength, precision, known = (
            part.take(which, axis=1) for part in (self.contrast, self.strength, self.precision, self.known)
        )
        return Points(contrast, strength, precision, self.haploid[which], known)

    def take_snps(self, which: Integers) -> "Points":
        return replace(self, contrast=self.contrast[which], strength=self.strength[which], known=self.known[which])

    def moved(self, shifts: Array) -> "Points":
        """Less `shifts`, which are (2, SNPs, arrays)."""
        return replace(self, contrast=self.contrast - shifts[0], strength=self.strength - shifts[1])

    def without(self, which: Mask) -> "Points":
        """`which` marks arrays, or single points."""
        if not which.any():
            return self
        gaps = np.where(which, np.nan, 0).astype(np.float32)
        return replace(self, contrast=self.contrast + gaps, strength=self.strength + gaps)

    def padded(self) -> tuple[Array, Array]:
        """The `points` and `arrays` of `kernels.clusters`."""
        snps, width = self.contrast.shape
        points = np.zeros((snps, 4, round_up(width, LANES)), np.float32)
        present = ~np.isnan(self.contrast)
        for row, values in enumerate((self.contrast, self.strength, self.precision[0], self.known)):
            np.copyto(points[:, row, :width], values, where=present)
        arrays = np.zeros((2, points.shape[2]), np.float32)
        arrays[:, :width] = self.precision[1], self.haploid
        return points, arrays


def as_points(signals: Intensities, known: Array | None = None) -> Points:
    """Copy numbers are first standardised: by S^(-1/2) for contrast, and their sum by its error for strength."""
    a, b = signals.a, signals.b
    with np.errstate(all="ignore"):
        total = a + b
        if signals.covariance is not None:
            of_a, shared, of_b = np.moveaxis(signals.covariance, -1, 0)
            total = total / np.sqrt(of_a + 2 * shared + of_b)
            # A 2 x 2 matrix's inverse root is a multiple of its adjugate plus the root of its determinant.
            root = np.sqrt(of_a * of_b - shared * shared)
            a, b = (of_b + root) * a - shared * b, (of_a + root) * b - shared * a
        contrast = np.clip((a - b) / (a + b), -_MAX_CONTRAST, _MAX_CONTRAST).astype(np.float32, copy=False)
        strength = np.log2(total).astype(np.float32, copy=False)
        missing = ~((a + b > 0) & np.isfinite(strength))
    contrast[missing] = strength[missing] = np.nan
    arrays = contrast.shape[1]
    known = np.full(contrast.shape, NO_CALL, np.int8) if known is None else known
    return Points(contrast, strength, np.ones((2, arrays), np.float32), np.zeros(arrays, bool), known)


def evenly(count: int, most: int) -> Integers:
    """At most `most` of the numbers below `count`, evenly spread."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


def row_quantiles(values: Array, shares: tuple[float, ...]) -> Array:
    """(shares, rows): the nearest of each row's values that are not NaN, or NaN if it has none."""
    if not values.shape[1]:
        return np.full((len(shares), len(values)), np.nan)
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=1) - 1, 0)
    places = np.rint(last[:, None] * np.array(shares)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=1), places, axis=1).T

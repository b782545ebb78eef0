"""The parameters of the copy-number chain."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CnvModel:
    """Five values are for 0 to 4 copies. The defaults lie between what Illumina and Affymetrix arrays show.

    Noise is measured in each sample. A state's LRR variance is that noise's plus the square of its `lrr_spread`.
    `baf_scale` multiplies the BAF noise of homozygotes, and of heterozygotes with 2, 3 and 4 copies.
    The lengths are in bases; None leaves them to the markers' spacing.
    """

    lrr_mean: tuple[float, ...] = (-3.0, -0.55, 0.0, 0.35, 0.65)
    lrr_spread: tuple[float, ...] = (1.3, 0.2, 0.0, 0.1, 0.12)
    baf_scale: tuple[float, ...] = (1.0, 1.0, 1.25, 1.25)
    jumps: tuple[tuple[float, ...], ...] = (
        (0.0, 0.1, 0.88, 0.01, 0.01),
        (0.03, 0.0, 0.95, 0.01, 0.01),
        (0.08, 0.55, 0.0, 0.35, 0.02),
        (0.01, 0.01, 0.95, 0.0, 0.03),
        (0.01, 0.01, 0.88, 0.1, 0.0),
    )
    variant_length: float | None = None
    normal_length: float | None = None

"""Sets of variants that are tested together."""

from dataclasses import dataclass

from genoscan.runtime.arrays import Floats, Integers

NO_MASK = "all"


@dataclass(frozen=True)
class VariantSet:
    """`variants` are increasing indices in the genotype source, common ones included. There may be none.

    `mask` names the class of annotation that they share. `weights`, one per variant, replace the Beta weights.
    """

    name: str
    variants: Integers
    mask: str = NO_MASK
    weights: Floats | None = None

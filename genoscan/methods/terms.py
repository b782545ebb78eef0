"""The terms that a variant adds to a regression: codings of its ALT count, and their products with a covariate.

A test takes a packed block, and optionally the dosages that it stands for; see `dosage_pattern`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from genoscan.data.genotypes import ALT_COUNTS, pack_codes, unpack
from genoscan.data.traits import Covariate
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words

Coding = Callable[[Array], Array]

# Each is linear between whole counts, which is how PLINK 2 codes dosages.
MODELS: dict[str, dict[str, Coding]] = {
    "additive": {"ADD": lambda count: count},
    "dominant": {"DOM": lambda count: np.minimum(count, 1)},
    "recessive": {"REC": lambda count: np.maximum(count, 1) - 1},
    "genotypic": {"ADD": lambda count: count, "DOMDEV": lambda count: np.minimum(count, 2 - count)},
}


@dataclass(frozen=True)
class Modifier:
    """A column of the covariate in an interaction. A number is standardised, by dividing it by `unit`."""

    name: str
    values: Floats
    unit: float = 1.0


@dataclass(frozen=True)
class Terms:
    """The codings, and then their products with each modifier. With modifiers, only the products are tested."""

    model: str = "additive"
    modifiers: list[Modifier] = field(default_factory=list)

    def interacting(self, covariate: Covariate, samples: Mask) -> "Terms":
        modifiers = []
        for name, values in covariate.columns(samples).items():
            centre, unit = (0.0, 1.0) if covariate.levels else (values.mean(), values.std())
            modifiers.append(Modifier(name, (values - centre) / unit, float(unit)))
        return replace(self, modifiers=modifiers)

    def select(self, kept: Mask) -> "Terms":
        return replace(self, modifiers=[replace(one, values=one.values[kept]) for one in self.modifiers])

    @property
    def codings(self) -> list[Coding]:
        return list(MODELS[self.model].values())

    @property
    def names(self) -> list[str]:
        main = list(MODELS[self.model])
        return main + [f"{name}x{modifier.name}" for modifier in self.modifiers for name in main]

    @property
    def units(self) -> Floats:
        return np.repeat([1.0, *(modifier.unit for modifier in self.modifiers)], len(self.codings))

    @property
    def untested(self) -> int:
        return len(self.codings) if self.modifiers else 0

    @property
    def tested(self) -> int:
        return len(self) - self.untested

    def __len__(self) -> int:
        return len(self.codings) * (1 + len(self.modifiers))

    def coded_counts(self, counts: Integers, dosages: Array | None) -> Integers:
        """Genotype counts along the last axis, with the classes that the model does not tell apart merged."""
        if dosages is not None or self.model not in ("dominant", "recessive"):
            return counts
        merged: Integers = counts @ np.eye(4, dtype=np.int64)[[*self.codings[0](np.arange(3)), 3]]
        return merged

    def columns(self, block: Words, dosages: Array | None, rows: Integers, samples: int) -> Array:
        """Float32 (rows, terms, padded samples), with NaN for missing calls and padding."""
        padded = block.shape[1] * CALLS_PER_WORD
        if dosages is None:
            parts = [unpack(block[rows], code(ALT_COUNTS).astype(np.float32)) for code in self.codings]
        else:
            parts = [np.pad(code(dosages[rows]), ((0, 0), (0, padded - samples))) for code in self.codings]
        factors = [np.pad(one.values.astype(np.float32), (0, padded - samples)) for one in self.modifiers]
        parts += [part * factor for factor in factors for part in parts]
        columns: Array = np.stack(parts, axis=1) if len(parts) > 1 else parts[0][:, None]
        columns[..., samples:] = np.nan
        return columns


ADDITIVE = Terms()


def dosage_pattern(dosages: Array) -> Words:
    """The block that goes with dosages. It only shows which are missing, and whether the rest vary."""
    above = dosages > np.fmin.reduce(dosages, axis=1, keepdims=True)
    return pack_codes(3 - above.view(np.uint8) - 2 * np.isnan(dosages).view(np.uint8))

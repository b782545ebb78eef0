"""The settings of a copy-number association."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from genoscan.data.copy_classes import MAX_CLASSES
from genoscan.errors import InputError

LATENT, MOST_PROBABLE, THRESHOLD, KS = TESTS = ("latent", "most-probable", "threshold", "ks")
CLASS, TREND = MODELS = ("class", "trend")


@dataclass(frozen=True, kw_only=True)
class CnvMethod:
    """With no `tests`, all that suit the input are run. The other fields are the command's options."""

    tests: tuple[str, ...] = ()
    models: tuple[str, ...] = MODELS
    reference: Literal["lowest", "commonest"] | None = None
    zero_thresholds: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()
    classes: int | None = None
    max_classes: int = 6
    min_carriers: int = 2
    merge_distance: float = 0.2
    ks_p: float = 1e-7
    ks_markers: int = 3

    def __post_init__(self) -> None:
        for option, given, known in (("--test", self.tests, TESTS), ("--model", self.models, MODELS)):
            if unknown := [name for name in given if name not in known]:
                raise InputError(f"{option} does not know {unknown[0]!r}. Choose from {', '.join(known)}.")
        if len(self.thresholds) >= MAX_CLASSES or any(low >= high for low, high in pairwise(self.thresholds)):
            raise InputError(f"--thresholds must rise from each to the next, and be fewer than {MAX_CLASSES}.")
        if THRESHOLD in self.tests and not self.thresholds:
            raise InputError("--test threshold needs --thresholds, and signals from --table.")

    def wants(self, test: str) -> bool:
        return test in (self.tests or TESTS)

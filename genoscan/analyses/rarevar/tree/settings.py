"""How a tree is grown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from genoscan.errors import InputError

_SIGNS = {"both": (1, -1), "risk": (1,), "protective": (-1,)}


@dataclass(frozen=True, kw_only=True)
class TreeSettings:
    """`depth` counts layers of nodes, the root included. `order` names variants, the most promising first.

    `common` says which common variants are predictors. Covariates in `adjust_only` are not. A split needs a P of
    `alpha` or less; with `paper`, it needs instead a chi-square p-value of `prune_p`, or such a split below it.
    """

    max_maf: float = 0.01
    direction: Literal["both", "risk", "protective"] = "both"
    order: Sequence[str] | None = None
    common: Literal["sets", "all", "none"] = "sets"
    adjust_only: Sequence[str] = ()
    depth: int = 4
    permutations: int = 1000
    alpha: float = 0.05
    paper: bool = False
    prune_p: float = 1e-6
    seed: int = 1

    def __post_init__(self) -> None:
        if not self.paper and 1 / (self.permutations + 1) > self.alpha:
            raise InputError(
                f"With --perm {self.permutations}, P cannot reach {self.alpha:g}, so nothing could be split. "
                "Raise --perm or --alpha."
            )

    @property
    def signs(self) -> tuple[int, ...]:
        return _SIGNS[self.direction]

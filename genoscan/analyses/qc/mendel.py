"""Mendel errors in trios, on the autosomes and X, counted as PLINK 1.9 counts them."""

import numpy as np
import polars as pl

from genoscan.data.genotypes import ALT_COUNTS
from genoscan.data.samples import MALE, NO_ID, Samples
from genoscan.data.variants import Inheritance
from genoscan.kernels.sample_counts import count_trio_errors
from genoscan.methods.variant_counts import CountedBlock
from genoscan.runtime.arrays import Array, Integers, Mask

_CHILD, _FATHER, _MOTHER = 1, 2, 4


def _rules() -> tuple[Array, Array]:
    """Who is blamed for each combination of calls: for a diploid child, and for a son's X."""
    child, father, mother = (ALT_COUNTS[(np.arange(64) >> shift) & 3] for shift in (0, 2, 4))
    against_father, against_mother = np.abs(child - father) == 2, np.abs(child - mother) == 2
    unexplained = (np.abs(child - father) == 1) & (father == mother) & (child == 1)
    diploid = np.select(
        [unexplained, against_father & against_mother, against_father, against_mother],
        [_CHILD | _FATHER | _MOTHER, _CHILD, _CHILD | _FATHER, _CHILD | _MOTHER],
    )
    return diploid.astype(np.uint8), (against_mother * (_CHILD | _MOTHER)).astype(np.uint8)


def is_checked(inheritance: Array) -> Mask:
    return np.isin(inheritance, (Inheritance.AUTOSOMAL, Inheritance.X))


class Trios:
    """`members` has the child, father and mother of every child whose parents are both in the cohort."""

    def __init__(self, samples: Samples) -> None:
        people = samples.table.with_row_index("child")
        trios = people.filter(pl.col("PAT") != NO_ID, pl.col("MAT") != NO_ID)
        for column in ("PAT", "MAT"):
            parents = people.select("FID", pl.col("IID").alias(column), pl.col("child").alias(f"{column}_ROW"))
            trios = trios.join(parents, on=["FID", column], maintain_order="left")
        self.members = np.ascontiguousarray(trios.select("child", "PAT_ROW", "MAT_ROW").to_numpy(), np.int64)
        diploid, sons = _rules()
        self._rules = {
            Inheritance.AUTOSOMAL: np.tile(diploid, (len(self), 1)),
            Inheritance.X: np.where((samples.sex[self.members[:, :1]] == MALE), sons, diploid),
        }

    def __len__(self) -> int:
        return len(self.members)

    def errors(self, block: CountedBlock) -> tuple[Integers, Integers]:
        """Errors at each variant; and (trios, 3), those in which each member is implicated. A child always is."""
        by_variant, by_trio = np.zeros(len(block.words), np.int64), np.zeros_like(self.members)
        for inheritance, rules in self._rules.items() if len(self) else ():
            rows = np.flatnonzero(block.inheritance == inheritance)
            count_trio_errors(block.words.view(np.uint8), rows, self.members, rules, by_variant, by_trio)
        return by_variant, by_trio

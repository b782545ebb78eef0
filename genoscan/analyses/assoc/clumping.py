"""Groups associated variants around the best one of each region of linkage disequilibrium."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import sample_flags
from genoscan.methods.linkage import packed_r2
from genoscan.runtime.arrays import Integers, Mask

_READ_AT_ONCE = 1024


@dataclass(frozen=True, kw_only=True)
class ClumpRule:
    """The defaults are PLINK's."""

    lead_p: float = 1e-4
    member_p: float = 0.01
    r2: float = 0.5
    kilobases: float = 250.0


class Clumper:
    """Keeps the candidates from one trait's results as they pass, and then clumps them."""

    def __init__(self, cohort: Cohort, rule: ClumpRule) -> None:
        self._cohort, self._rule = cohort, rule
        self._flags = sample_flags(np.ones(len(cohort.samples), bool))
        self._parts: list[pl.DataFrame] = []

    def add(self, indices: Integers, table: pl.DataFrame) -> None:
        """`indices` are the table's variants in the source."""
        kept = table.select("CHROM", "POS", "ID", "REF", "ALT", "P", "NEG_LOG10_P", index=pl.Series(indices))
        self._parts.append(kept.filter(pl.col("P") <= max(self._rule.lead_p, self._rule.member_p)))

    def clumps(self) -> pl.DataFrame:
        """A row per clump, best first. The best free variant takes its free neighbours, and so on."""
        rule, table = self._rule, pl.concat(self._parts).sort("CHROM", "POS", "index")
        indices, position, p = table["index"].to_numpy(), table["POS"].cast(pl.Int64).to_numpy(), table["P"].to_numpy()
        contig = table["CHROM"].rle_id().cast(pl.Int64).to_numpy()
        reach = round(1000 * rule.kilobases)
        window = np.array([-reach, reach + 1])
        order = np.lexsort((indices, -table["NEG_LOG10_P"].to_numpy()))
        owner = np.full(table.height, -1)
        for lead in order[p[order] <= rule.lead_p]:
            if owner[lead] >= 0:
                continue
            owner[lead] = lead
            first, last = np.searchsorted(contig, [contig[lead], contig[lead] + 1])
            start, stop = np.searchsorted(position[first:last], position[lead] + window)
            near = np.arange(first + start, first + stop)
            near = near[(owner[near] < 0) & (p[near] <= rule.member_p)]
            near = near[np.argsort(indices[near])]
            owner[near[self._linked(indices[lead], indices[near])]] = lead
        is_member = pl.col("row") != pl.col("owner")
        extents = (
            table.with_row_index("row")
            .with_columns(owner=owner)
            .group_by("owner")
            .agg(
                START=pl.col("POS").min(),
                END=pl.col("POS").max(),
                N_MEMBERS=is_member.sum(),
                MEMBERS=pl.col("ID").filter(is_member).str.join(",").replace("", None),
            )
        )
        leads = order[owner[order] == order]
        found: pl.DataFrame = table[leads].with_columns(owner=leads).join(extents, on="owner", maintain_order="left")
        return found.drop("index", "owner")

    def _linked(self, lead: int, others: Integers) -> Mask:
        linked, block = np.zeros(len(others), bool), self._cohort.read(np.array([lead]))
        for start in range(0, len(others), _READ_AT_ONCE):
            part = slice(start, start + _READ_AT_ONCE)
            linked[part] = packed_r2(block, self._cohort.read(others[part]), self._flags)[0] >= self._rule.r2
        return linked

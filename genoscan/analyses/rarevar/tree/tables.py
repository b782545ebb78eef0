"""A grown tree as tables, and as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np
import polars as pl

from genoscan.analyses.rarevar.tree.nodes import Response
from genoscan.analyses.rarevar.tree.predictors import CommonVariants, Covariates, Group, Sets
from genoscan.analyses.rarevar.tree.rules import Rule
from genoscan.analyses.rarevar.tree.search import Candidate
from genoscan.data.cohort import Cohort
from genoscan.methods.variant_names import FULL_NAME
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.log import counted
from genoscan.stats.tails import chi_square_1_log_p

_Row = dict[str, Any]
_DIRECTIONS = {1: "+", -1: "-", 0: None}
_TEXT = {"PREDICTOR", "DIRECTION", "KIND", "MASK", "RULE", "NOTE", "CHROM", "ID", "REF", "ALT"}
_WHOLE = {"NODE", "PARENT", "RANK", "POS"}
_SPLITS = (
    "NODE PARENT PREDICTOR DIRECTION CUTOFF P P_NOMINAL STAT Z KIND MASK RULE OBS_CT IN_CT OUT_CT {} HELD_OUT_CT NOTE"
)
_OF_BINARY = "IN_CASE_CT IN_CONTROL_CT OUT_CASE_CT OUT_CONTROL_CT OR_TRAINING OR_HELD_OUT"
_OF_QUANTITATIVE = "IN_MEAN OUT_MEAN BETA_TRAINING BETA_HELD_OUT"
_VARIANTS = "NODE PREDICTOR RANK CHROM POS ID REF ALT CARRIER_CT"
_CANDIDATES = "NODE RANK PREDICTOR DIRECTION P STAT Z KIND MASK"


@dataclass(frozen=True)
class Split:
    """The effects are log odds ratios, or differences in means."""

    node: int
    inside: Mask
    candidate: Candidate
    rule: Rule
    training: float = nan
    held_out: float = nan
    held_out_count: int = 0

    def nominal_p(self, response: Response) -> float:
        """Of Pearson's chi-square, which is the number of people times the squared correlation."""
        correlation = np.corrcoef(self.rule.met[self.inside], response.values[self.inside])[:1, 1]
        return float(np.exp(chi_square_1_log_p(self.inside.sum() * correlation**2))[0])


@dataclass(frozen=True)
class Tree:
    """A row per split, per variant of a split, and per leading candidate of a searched node; and a drawing."""

    splits: pl.DataFrame
    variants: pl.DataFrame
    candidates: pl.DataFrame
    lines: list[str]


def describe_tree(
    cohort: Cohort, response: Response, splits: list[Split], candidates: dict[int, list[Candidate]]
) -> Tree:
    rows = {split.node: _split_row(cohort, response, split) for split in splits}
    variants = [row for split in splits for row in _variant_rows(cohort, response, split)]
    leading = [
        {"NODE": node, "RANK": rank, **_candidate_row(cohort, candidate)}
        for node in sorted(candidates)
        if node == 1 or node // 2 in rows
        for rank, candidate in enumerate(candidates[node], 1)
    ]
    best = {row["NODE"]: row for row in leading if row["RANK"] == 1}
    people = {1: np.ones(len(response.values), bool)}
    for split in splits:
        people |= {2 * split.node: split.inside & split.rule.met, 2 * split.node + 1: split.inside & ~split.rule.met}
    summaries = {node: _summary(response.values[inside], response.binary) for node, inside in people.items()}
    return Tree(
        _table(list(rows.values()), _SPLITS.format(_OF_BINARY if response.binary else _OF_QUANTITATIVE)),
        _table(variants, _VARIANTS + (" CASE_CT" if response.binary else " MEAN")),
        _table(leading, _CANDIDATES),
        list(_drawing(1, summaries, rows, best)),
    )


def _table(rows: list[_Row], columns: str) -> pl.DataFrame:
    schema = {
        name: pl.String if name in _TEXT else pl.Int64 if name in _WHOLE or name.endswith("_CT") else pl.Float64
        for name in columns.split()
    }
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema=schema).fill_nan(None)


def _identity(cohort: Cohort, predictor: Group) -> _Row:
    if isinstance(predictor, Sets):
        return {"PREDICTOR": predictor.sets[0].name, "KIND": "set", "MASK": predictor.sets[0].mask}
    if isinstance(predictor, Covariates):
        return {"PREDICTOR": predictor.covariates[0].name, "KIND": "covariate"}
    name = pl.when(pl.col("ID") == ".").then(FULL_NAME).otherwise("ID")
    return {"PREDICTOR": cohort.variants(predictor.variants).select(name).item(), "KIND": "variant"}


def _candidate_row(cohort: Cohort, candidate: Candidate) -> _Row:
    z = candidate.z if candidate.z > -np.inf else nan
    scores = {"DIRECTION": _DIRECTIONS[candidate.sign], "P": candidate.p, "STAT": candidate.statistic, "Z": z}
    return _identity(cohort, candidate.predictor) | scores


def _cutoff_and_words(predictor: Group, rule: Rule) -> tuple[float, str]:
    count, last = len(rule.labels), float(rule.labels[-1])
    if isinstance(predictor, Sets):
        return count, "carries the top variant" if count == 1 else f"carries one of the top {count:,} variants"
    if isinstance(predictor, CommonVariants):
        return last, "has two minor alleles" if last == 2 else "has a minor allele"
    if levels := predictor.covariates[0].levels:
        return count, "is " + " or ".join(levels[int(label)] for label in rule.labels)
    return last, f"is at least {last:.10g}"


def _split_row(cohort: Cohort, response: Response, split: Split) -> _Row:
    row = _candidate_row(cohort, split.candidate)
    row["CUTOFF"], row["RULE"] = _cutoff_and_words(split.candidate.predictor, split.rule)
    row |= {"NODE": split.node, "PARENT": split.node // 2 or None, "DIRECTION": _DIRECTIONS[split.rule.sign]}
    row |= {"P_NOMINAL": split.nominal_p(response), "OBS_CT": split.inside.sum(), "HELD_OUT_CT": split.held_out_count}
    for side, met in (("IN", split.rule.met), ("OUT", ~split.rule.met)):
        values = response.values[split.inside & met]
        row |= {f"{side}_CT": len(values), f"{side}_MEAN": values.mean()}
        row |= {f"{side}_CASE_CT": (values == 1).sum(), f"{side}_CONTROL_CT": (values == 0).sum()}
    for name, value in (("TRAINING", split.training), ("HELD_OUT", split.held_out)):
        row |= {f"OR_{name}": np.exp(value)} if response.binary else {f"BETA_{name}": value}
    notes = {
        "no permutations were made": isnan(row["P"]),
        "all samples chose this predictor, and only its cut-off is held out": row["KIND"] != "set",
        "no held-out sample meets the rule": not split.held_out_count,
        "the held-out effect cannot be estimated": split.held_out_count and isnan(split.held_out),
    }
    return row | {"NOTE": "; ".join(note for note, applies in notes.items() if applies) or None}


def _variant_rows(cohort: Cohort, response: Response, split: Split) -> Iterator[_Row]:
    predictor = split.candidate.predictor
    if isinstance(predictor, Covariates):
        return
    indices, carriers = split.rule.labels, split.rule.rows
    if isinstance(predictor, CommonVariants):
        indices, carriers = predictor.variants, [np.flatnonzero(split.rule.met)]
    distinct, places = np.unique(indices, return_inverse=True)
    shared = _identity(cohort, predictor) | {"NODE": split.node}
    for rank, (row, people) in enumerate(zip(cohort.variants(distinct)[places].to_dicts(), carriers, strict=True), 1):
        values = response.values[people[split.inside[people]]]
        tally = {
            "CARRIER_CT": len(values),
            "CASE_CT": (values == 1).sum(),
            "MEAN": values.mean() if len(values) else nan,
        }
        yield shared | row | tally | {"RANK": rank}


def _summary(values: Floats, binary: bool) -> str:
    if binary:
        return f"{counted(int(values.sum()), 'case')}, {counted(int(len(values) - values.sum()), 'control')}"
    return f"{counted(len(values), 'sample')}, mean {values.mean():.4g}"


def _drawing(node: int, summaries: dict[int, str], splits: dict[int, _Row], best: dict[int, _Row]) -> Iterator[str]:
    start = "    " * (node.bit_length() - 1) + ("" if node == 1 else "no: " if node % 2 else "yes: ")
    start += f"node {node}, {summaries[node]}."
    if row := splits.get(node):
        figures = {"P": row["P"], "held-out OR": row.get("OR_HELD_OUT"), "held-out beta": row.get("BETA_HELD_OUT")}
        shown = [f"{name} {value:.3g}" for name, value in figures.items() if value is not None and not isnan(value)]
        yield f"{start} {row['PREDICTOR']}: {row['RULE']}? ({', '.join([row['DIRECTION'], *shown])})"
        for child in (2 * node, 2 * node + 1):
            yield from _drawing(child, summaries, splits, best)
    elif (row := best.get(node)) and not isnan(row["P"]):
        yield f"{start} No split: the best candidate, {row['PREDICTOR']}, has P {row['P']:.3g}."
    else:
        yield start

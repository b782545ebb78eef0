"""Turns `deg`'s options and sample table into a design and a choice of samples."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from genoscan.analyses.deg.design import Design, Question, build_design
from genoscan.cli.options import Options
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.io.array_sheets import read_array_list, read_sample_sheet
from genoscan.io.columns import Coding, TextColumn, parse_covariate, parse_labels
from genoscan.io.sample_tables import SampleTable
from genoscan.runtime.arrays import Mask
from genoscan.runtime.log import log_dropped


def load_design(options: Options, arrays: Sequence[str]) -> tuple[Design, Mask]:
    """Also flags the arrays that the table lists and no filter removes. The design may use fewer."""
    sheet = read_sample_sheet(options["samples"], arrays)
    coding = Coding(minus_nine=options["minus_nine"], categorical=options["categorical"])
    question = _question(options, sheet, coding)
    blocks = [_labels(sheet, name, coding) for name in options["block"]]
    columns: list[TextColumn] = []
    if options["covar"] or options["covar_name"]:
        source = read_sample_sheet(options["covar"], arrays) if options["covar"] else sheet
        columns = source.columns(options["covar_name"])
    blocked = {block.name for block in blocks}
    covariates = [parse_covariate(column, coding) for column in columns if column.cells.name not in blocked]
    kept = _kept(options, sheet, coding, arrays)
    return build_design(arrays, question, covariates + blocks, kept), kept


def _question(options: Options, sheet: SampleTable, coding: Coding) -> Question:
    if options["slope"] is not None:
        variable = parse_covariate(sheet.columns([options["slope"]])[0], coding)
        if variable.levels is not None:
            raise InputError(f"{variable.name} holds labels, which have no slope. Use --contrast or --f-test.")
        return Question(variable=variable)
    if options["f_test"] is not None:
        return Question(variable=_labels(sheet, options["f_test"], coding))
    column, *terms = options["contrast"] or options["weights"]
    variable = _labels(sheet, column, coding)
    if options["contrast"]:
        sides = zip((_levels(variable, term) for term in terms), (1, -1), strict=True)
        weights = [(level, sign / len(levels)) for levels, sign in sides for level in levels]
    else:
        weights = [_weight(variable, term) for term in terms[0].split(",")]
    if len(dict(weights)) < len(weights):
        raise InputError(f"The contrast names a level of {variable.name} twice. Compare different levels.")
    return Question(variable=variable, weights=dict(weights), all_levels=options["all_levels"])


def _labels(sheet: SampleTable, name: str, coding: Coding) -> Covariate:
    """A column's labels, or for `a:b` those of both columns, joined."""
    if ":" not in name or sheet.has(name):
        return parse_labels(sheet.columns([name])[0], coding)
    columns = sheet.columns(name.split(":"))
    parts = [parse_labels(column, coding) for column in columns]
    labels = [
        pl.Series(part.levels, dtype=pl.String).gather(pl.Series(part.values, nan_to_null=True).cast(pl.UInt32))
        for part in parts
    ]
    joined = pl.select(pl.concat_str(labels, separator=":").alias(name)).to_series()
    return parse_labels(replace(columns[0], cells=joined), replace(coding, categorical=(name,)))


def _levels(variable: Covariate, text: str) -> list[str]:
    """One level, or several with commas between them."""
    return [_level(variable, part) for part in ([text] if text in (variable.levels or ()) else text.split(","))]


def _level(variable: Covariate, text: str) -> str:
    levels, text = variable.levels or (), unicodedata.normalize("NFC", text.strip())
    alike = [text] if text in levels else [level for level in levels if level.casefold() == text.casefold()]
    if len(alike) != 1:
        known = ", ".join(level[:40] for level in levels[:20]) or "no values"
        raise InputError(f"{variable.name} has no level {text!r}. It has: {known}.")
    return alike[0]


def _weight(variable: Covariate, term: str) -> tuple[str, float]:
    level, _, number = term.rpartition("=")
    numerator, _, denominator = number.partition("/")
    try:
        weight = float(Fraction(float(numerator)) / Fraction(float(denominator or 1)))
    except (ValueError, ArithmeticError):
        raise InputError(f"--weights: {term!r} is not LEVEL=NUMBER. Write, say, A=1,B=-1/2,C=-1/2.") from None
    return _level(variable, level), weight


def _kept(options: Options, sheet: SampleTable, coding: Coding, arrays: Sequence[str]) -> Mask:
    rules = []
    for name, values in options["where"]:
        variable = _labels(sheet, name, coding)
        codes = [(variable.levels or ()).index(level) for level in _levels(variable, values)]
        rules.append((np.isin(variable.values, codes), f"{variable.name} is not {values}"))
    if options["keep"]:
        rules.append((read_array_list(options["keep"], arrays, must_match=True), "not in --keep"))
    if options["remove"]:
        rules.append((~read_array_list(options["remove"], arrays, must_match=False), "in --remove"))
    kept = sheet.listed
    for passed, reason in rules:
        log_dropped(int((kept & ~passed).sum()), "sample", reason, np.array(arrays)[kept & ~passed])
        kept = kept & passed
    return kept

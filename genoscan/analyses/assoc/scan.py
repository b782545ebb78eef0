"""Tests every variant against every trait, in one pass over the genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from genoscan.analyses.assoc.max_t import Permuted, permute
from genoscan.analyses.assoc.models import Method, TraitGroup, prepare_groups, read_genotypes
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import alt_frequency
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.methods.p_values import Inflation, p_value_columns
from genoscan.methods.terms import Terms
from genoscan.methods.variant_fits import Note, VariantFits
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_NOTES = pl.Series("NOTE", [note.name if note else None for note in Note])
# Bytes for a block of dosages in double precision, its codings and their products.
_DOSAGE_COPIES = 100 << 20


def associate(
    cohort: Cohort,
    traits: Sequence[Trait],
    *,
    covariates: Sequence[Covariate] = (),
    method: Method | None = None,
    runtime: Runtime | None = None,
) -> Iterator[dict[str, pl.DataFrame]]:
    """Linear or logistic regression on each variant's ALT count, or dosage.

    Yields each of `cohort.blocks()` in turn, as a table for each trait's name.
    """
    method, runtime = method or Method(), runtime or Runtime()
    groups, terms = prepare_groups(cohort, traits, covariates, method)
    names = list(terms) if method.permutations else []
    permuted = dict(runtime.each(lambda name: (name, permute(cohort, groups, name, method, runtime)), names))
    task = _BlockTask(cohort, traits, terms, groups, permuted)
    memory = max((group.tests.memory for group in groups), default=0) + _DOSAGE_COPIES * cohort.has_dosages
    inflation = {trait.name: Inflation() for trait in traits}
    for tables in cohort.map_blocks(task, runtime, "Testing variants", extra_memory=memory, durable=True):
        for name, table in tables.items():
            inflation[name].add(table["P"].to_numpy())
        yield tables
    for name, tally in inflation.items():
        factor = f"; genomic inflation (lambda) {tally.factor:.4f}" if tally.tests else ""
        log.info(
            "%s: tested %s of %s%s.",
            name,
            f"{tally.tests:,}",
            counted(cohort.variant_count, "variant"),
            factor,
        )


@dataclass(frozen=True)
class _BlockTask:
    cohort: Cohort
    traits: Sequence[Trait]
    terms: dict[str, Terms]
    groups: list[TraitGroup]
    permuted: dict[str, Permuted]

    def __call__(self, unit: VariantBlock) -> dict[str, pl.DataFrame]:
        genotypes, inheritance = read_genotypes(self.cohort, unit.indices), self.cohort.inheritance(unit.indices)
        results = {name: VariantFits.unfitted(unit.size, len(terms)) for name, terms in self.terms.items()}
        frequency = {name: np.full(unit.size, np.nan) for name in results}
        for group in self.groups:
            if (rows := inheritance == group.inheritance).any():
                block, dosages = group.take(genotypes, rows)
                found = group.tests(block, dosages)
                shared = _frequency(found[0].counts, dosages)
                for trait, fits in zip(group.traits, found, strict=True):
                    frequency[trait.name][rows] = shared
                    for field in fields(fits):
                        getattr(results[trait.name], field.name)[rows] = getattr(fits, field.name)
        variants, tables = self.cohort.variants(unit.indices), {}
        for trait in self.traits:
            columns = {"A1": variants["ALT"], "A1_FREQ": frequency[trait.name]}
            columns |= self._columns(inheritance, results[trait.name], trait)
            if self.permuted:
                columns |= self.permuted[trait.name].columns(unit.indices, results[trait.name].log_p)
            tables[trait.name] = variants.hstack(pl.DataFrame(columns, nan_to_null=True))
        return tables

    def _columns(self, inheritance: Array, fits: VariantFits, trait: Trait) -> dict[str, Any]:
        terms = self.terms[trait.name]
        # Calls on Y and MT are stored as 0 or 2 alleles, but their effects are given per allele carried.
        scale = np.where((inheritance >= Inheritance.Y) & (terms.names[0] == "ADD"), 2.0, 1.0)
        beta, margin = fits.beta * scale, fits.margin * scale
        interval = {"L95": beta - margin, "U95": beta + margin}
        if trait.binary:
            with np.errstate(over="ignore"):
                interval = {name: np.exp(value) for name, value in ({"OR": beta} | interval).items()}
        columns = {
            "OBS_CT": fits.counts[:, :3].sum(axis=1),
            "BETA": beta,
            "SE": fits.error * scale,
            "STAT": fits.statistic,
            **p_value_columns(fits.log_p, fits.log_p_nominal, self.cohort.variant_count),
            **interval,
            "NOTE": _NOTES.gather(fits.note),
        }
        if len(terms) > 1:
            others = terms.names
            columns |= {"TERM": [others.pop(terms.untested)] * len(beta), "DF": np.full(len(beta), terms.tested)}
            for name, (effect, error) in zip(others, fits.others.transpose(1, 2, 0) * scale, strict=True):
                columns |= {f"BETA_{name}": effect, f"SE_{name}": error}
        return columns


def _frequency(counts: Integers, dosages: Array | None) -> Floats:
    if dosages is None:
        return alt_frequency(counts)
    with np.errstate(invalid="ignore"):
        frequency: Floats = np.fmax(dosages, 0).sum(axis=1, dtype=np.float64) / (2 * counts[:, :3].sum(axis=1))
    return frequency

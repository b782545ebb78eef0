"""Tests every variant against every trait, in one pass over the genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from genoscan.analyses.assoc.models import TraitGroup, prepare_groups
from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.genotypes import alt_frequency
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.methods.p_values import Inflation, p_value_columns
from genoscan.methods.variant_fits import Note, VariantFits
from genoscan.runtime.arrays import Array
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log

_NOTES = pl.Series("NOTE", [note.name if note else None for note in Note])


def associate(
    cohort: Cohort,
    traits: Sequence[Trait],
    *,
    covariates: Sequence[Covariate] = (),
    runtime: Runtime | None = None,
) -> Iterator[dict[str, pl.DataFrame]]:
    """Linear or logistic regression on each variant's ALT count.

    Yields a block of variants at a time, in order, as a table for each trait's name.
    """
    groups = prepare_groups(cohort, traits, covariates)
    task = _BlockTask(cohort, traits, groups)
    memory = max((group.tests.memory for group in groups), default=0)
    inflation = {trait.name: Inflation() for trait in traits}
    for tables in cohort.map_blocks(task, runtime or Runtime(), "Testing variants", extra_memory=memory):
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
    groups: list[TraitGroup]

    def __call__(self, unit: VariantBlock) -> dict[str, pl.DataFrame]:
        block, inheritance = self.cohort.read(unit.indices), self.cohort.inheritance(unit.indices)
        results = {trait.name: VariantFits.unfitted(unit.size) for trait in self.traits}
        for group in self.groups:
            if (rows := inheritance == group.inheritance).any():
                found = group.tests(group.select(block if rows.all() else block[rows]))
                for name, fits in zip(group.names, found, strict=True):
                    for field in fields(fits):
                        getattr(results[name], field.name)[rows] = getattr(fits, field.name)
        variants = self.cohort.variants(unit.indices)
        return {trait.name: self._table(variants, inheritance, results[trait.name], trait) for trait in self.traits}

    def _table(self, variants: pl.DataFrame, inheritance: Array, fits: VariantFits, trait: Trait) -> pl.DataFrame:
        # Calls on Y and MT are stored as 0 or 2 alleles, but their effects are given per allele carried.
        scale = np.where(inheritance >= Inheritance.Y, 2.0, 1.0)
        beta, margin = fits.beta * scale, fits.margin * scale
        interval = {"L95": beta - margin, "U95": beta + margin}
        if trait.binary:
            with np.errstate(over="ignore"):
                interval = {name: np.exp(value) for name, value in ({"OR": beta} | interval).items()}
        columns = {
            "A1": variants["ALT"],
            "A1_FREQ": alt_frequency(fits.counts),
            "OBS_CT": fits.counts[:, :3].sum(axis=1),
            "BETA": beta,
            "SE": fits.error * scale,
            "STAT": fits.beta / fits.error,
            **p_value_columns(fits.log_p, fits.log_p_nominal, self.cohort.variant_count),
            **interval,
            "NOTE": _NOTES.gather(fits.note),
        }
        return variants.hstack(pl.DataFrame(columns, nan_to_null=True))

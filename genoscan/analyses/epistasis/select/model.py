"""One trait in one cohort: its marginal tests, and its LASSO design for a list of terms."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort, VariantBlock
from genoscan.data.samples import UNKNOWN_SEX
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import autosomal_design, complete_cases, design_for, needs_twin, plus_sex
from genoscan.methods.filters import drop_variants
from genoscan.methods.linear_tests import LinearTests, normalised_twin
from genoscan.methods.logistic_tests import LogisticTests
from genoscan.methods.terms import dosage_pattern
from genoscan.runtime.arrays import Floats, Integers
from genoscan.runtime.executor import Runtime
from genoscan.stats.lasso import Lasso, LassoDesign, standardise

# In place of the second variant, for a term that is not a product.
ALONE = -1
_DECODED_CALLS = 1 << 22


@dataclass(frozen=True)
class Terms:
    """Minor-allele counts and their products, ready for the LASSO. Of identical terms, only the first can enter."""

    design: LassoDesign
    spread: Floats
    # (2, terms): 1 where the minor allele is ALT or there is no variant, and -1 where it is REF.
    signs: Floats
    # The first term that is identical to each.
    representative: Integers

    def per_alt(self, beta: Floats) -> Floats:
        """From coefficients of the standardised columns to effects per ALT allele, or per product of two."""
        effects: Floats = np.where(beta, beta * self.signs.prod(axis=0) / np.where(beta, self.spread, 1.0), 0.0)
        return effects

    def proxies(self, names: pl.Series) -> pl.Series:
        """For each term, the names of the later ones that it stands for."""
        terms = pl.DataFrame({"first": self.representative, "name": names}).with_row_index("term")
        others = pl.col("name").filter(pl.col("term") != pl.col("first")).str.join(",").over("first")
        return terms.select(PROXIES=pl.when(pl.col("term") == pl.col("first")).then(others.replace("", None)))[
            "PROXIES"
        ]


class TraitModel:
    """The trait's complete cases, and their variants off Y and MT. Making one checks the trait and covariates."""

    def __init__(self, cohort: Cohort, trait: Trait, covariates: Sequence[Covariate] = ()) -> None:
        used = complete_cases(cohort.samples, trait, covariates)
        contigs = cohort.source.contigs
        haploid = contigs.expand(contigs.inheritance >= Inheritance.Y)
        self.cohort = drop_variants(cohort.with_samples(used), haploid, "on Y or MT", listed=False)
        self.trait = trait.select(used)
        self.covariates = [covariate.select(used) for covariate in covariates]
        self._design = autosomal_design(used[used], self.covariates, trait.name)
        self._skewed = needs_twin(self.trait, self._design)
        null = Lasso(LassoDesign(np.empty((0, used.sum())), self._design.basis, trait.binary), self.trait.values)
        if trait.binary and null.deviance < 1:
            raise InputError(f"The covariates separate all of {trait.name}'s cases from controls. See --covar-name.")

    def marginal_log_p(self, cohort: Cohort, runtime: Runtime, *, hard_calls: bool = False) -> Floats:
        """Calibrated as in `assoc`, and NaN where there is no fit. `cohort` is this one, or part of its variants."""
        groups = {kind: found for kind in cohort.inheritances() if (found := self._tests_on(kind))}

        def test(unit: VariantBlock) -> Floats:
            log_p, inheritance = np.full(unit.size, np.nan), cohort.inheritance(unit.indices)
            for kind, (own, tests) in groups.items():
                if not (rows := inheritance == kind).any():
                    continue
                dosages = own.read_dosages(unit.indices[rows]) if own.has_dosages and not hard_calls else None
                block = own.read(unit.indices[rows]) if dosages is None else dosage_pattern(dosages)
                log_p[rows] = tests(block, dosages)[0].log_p
            return log_p

        memory = max((tests.memory for _, tests in groups.values()), default=0)
        return np.concatenate([[], *cohort.map_blocks(test, runtime, "Testing variants", extra_memory=memory)])

    def terms(self, first: Integers, second: Integers, runtime: Runtime) -> Terms:
        """`first` and `second` are each term's variants, by their indices in the source."""
        samples, products = len(self.trait.values), second != ALONE
        # Refuses what cannot fit: the columns, and the copies that a fit makes of some.
        runtime.workers(3 * 8 * samples * len(first))
        columns, signs = np.empty((len(first), samples)), np.ones((2, len(first)))
        batch = max(_DECODED_CALLS // samples, 1)
        for start in range(0, len(first), batch):
            rows = np.arange(start, min(start + batch, len(first)))
            columns[rows], signs[0, rows] = self._minor_counts(first[rows])
            if len(rows := rows[products[rows]]):
                counts, signs[1, rows] = self._minor_counts(second[rows])
                columns[rows] *= counts
        spread = standardise(columns)
        representative = _first_identical(columns)
        columns[representative != np.arange(len(first))] = 0.0
        on_x = (self.cohort.inheritance(np.concatenate([first, second[products]])) == Inheritance.X).any()
        basis = plus_sex(self._design.basis, self.cohort.samples.sex) if on_x else self._design.basis
        return Terms(LassoDesign(columns, basis, self.trait.binary), spread, signs, representative)

    def _tests_on(self, kind: Inheritance) -> tuple[Cohort, LinearTests | LogisticTests] | None:
        if (design := design_for(kind, self._design, self.cohort.samples, self.covariates)) is None:
            return None
        values = self.trait.values[design.samples]
        if not design.basis.leaves_variation(values):
            return None
        if self.trait.binary:
            return self.cohort.with_samples(design.samples), LogisticTests(design.basis, values)
        twin = normalised_twin(values, design.basis) if self._skewed else None
        return self.cohort.with_samples(design.samples), LinearTests(design.basis, [values], [twin])

    def _minor_counts(self, indices: Integers) -> tuple[Floats, Floats]:
        """Missing calls take the variant's mean, as does all of X in a sample of unknown sex."""
        counts, on_x = read_counts(self.cohort, indices), self.cohort.inheritance(indices) == Inheritance.X
        counts[np.ix_(on_x, self.cohort.samples.sex == UNKNOWN_SEX)] = np.nan
        mean = called_mean(counts)
        np.copyto(counts, mean[:, None], where=np.isnan(counts))
        counts[mean > 1] = 2 - counts[mean > 1]
        return counts, np.where(mean > 1, -1.0, 1.0)


def read_counts(cohort: Cohort, indices: Integers) -> Floats:
    """ALT counts or dosages of the variants at these indices, which can be in any order."""
    distinct, place = np.unique(indices, return_inverse=True)
    return cohort.read_dosages(distinct)[place].astype(np.float64)


def called_mean(counts: Floats) -> Floats:
    """0 for a variant with no call."""
    called = ~np.isnan(counts)
    return np.asarray(counts.sum(axis=1, where=called) / np.maximum(called.sum(axis=1), 1))


def _first_identical(columns: Floats) -> Integers:
    """The LASSO has no unique solution among standardised columns that are equal but for their sign."""
    seen: dict[bytes, int] = {}
    first = np.arange(len(columns))
    for row, column in enumerate(columns):
        rounded = np.rint(column * 1e5).astype(np.int32)
        if sign := np.sign(rounded[(rounded != 0).argmax()]):
            first[row] = seen.setdefault(hashlib.sha256(rounded * sign).digest(), row)
    return first

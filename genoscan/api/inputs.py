"""Turns arrays, lists and data frames into the types that analyses take."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from genoscan.data.cohort import Cohort
from genoscan.data.genes import Genes
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import Listing, VariantSet
from genoscan.errors import InputError
from genoscan.io.columns import MISSING
from genoscan.methods.set_members import SetBuilder, gene_sets
from genoscan.runtime.arrays import Array, Floats


@runtime_checkable
class Frame(Protocol):
    """A polars or pandas data frame."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: str, /) -> Any: ...


GenotypesLike: TypeAlias = Cohort | ArrayLike
TraitLike: TypeAlias = Trait | ArrayLike
CovariatesLike: TypeAlias = Sequence[Covariate] | Mapping[str, ArrayLike] | Frame | ArrayLike | None
SetsLike: TypeAlias = Genes | Mapping[str, Sequence[str] | Sequence[int] | Array] | Sequence[VariantSet]


def from_numpy(
    genotypes: ArrayLike, *, variants: pl.DataFrame | None = None, samples: Samples | None = None, dosages: bool = False
) -> Cohort:
    """`genotypes` is (samples, variants): 0, 1 or 2 ALT alleles, and NaN or a negative number for a missing call.

    With `dosages` they may be fractions, and only NaN is missing. `variants` has CHROM, POS, ID, REF and ALT.
    Without it they are v1, v2 and so on, at those positions of chromosome 1.
    """
    if "a0" in getattr(genotypes, "coords", ()):
        raise InputError("A pandas-plink array does not say which allele it counts. Use from_pandas_plink.")
    counts = as_numbers(genotypes) if np.ma.isMaskedArray(genotypes) else np.asarray(genotypes)
    if counts.ndim != 2 or not counts.size or counts.dtype.kind not in "biuf":
        raise InputError("Genotypes must be a Cohort, or numbers with a row per sample and a column per variant.")
    if (samples and len(samples) != len(counts)) or (variants is not None and variants.height != counts.shape[1]):
        raise InputError(f"The genotypes are {counts.shape}. Give a row per sample and a column per variant.")
    return Cohort(ArrayGenotypes(counts.T, variants=variants, samples=samples, dosages=dosages))


def from_pandas_plink(array: Any, *, ref: Literal["a0", "a1"]) -> Cohort:
    """`ref` is the one that `read_plink1_bin` was given, where the default is "a1". The array does not record it."""
    if ref not in ("a0", "a1"):
        raise InputError(f'ref is "a0" or "a1", not {ref!r}.')
    return Cohort(ArrayGenotypes.from_pandas_plink(array if ref == "a0" else 2 - array))


def as_cohort(genotypes: GenotypesLike) -> Cohort:
    return genotypes if isinstance(genotypes, Cohort) else from_numpy(genotypes)


def as_numbers(values: ArrayLike) -> Floats:
    """None, and a masked value, become NaN."""
    return np.asarray(np.ma.filled(np.asanyarray(values, np.float64), np.nan))


def as_trait(values: TraitLike, name: str = "trait") -> Trait:
    """0 and 1, or 1 and 2, are controls and cases, as in a table. Other numbers are measurements."""
    if isinstance(values, Trait):
        return values
    column = as_covariate(values, name)
    if column.levels is not None:
        raise InputError(f"{name} is text. Give True for a case and False for a control.")
    seen = set(np.unique(column.values[~np.isnan(column.values)]).tolist())
    if seen == {0, 1, 2}:
        raise InputError(f"{name} holds 0, 1 and 2. Write NaN if 0 means missing, or give a Trait of measurements.")
    if seen == {1, 2}:
        return Trait(name, column.values - 1, binary=True)
    return Trait(name, column.values, binary=seen <= {0, 1})


def as_covariate(values: Covariate | ArrayLike, name: str) -> Covariate:
    """Text is categorical, as is a data frame's column of categories."""
    if isinstance(values, Covariate):
        return values
    cells = np.asarray(values, object)
    if cells.ndim != 1:
        raise InputError(f"{name} is shaped {cells.shape}. Give one value per sample.")
    if str(getattr(values, "dtype", "")) == "category" or any(isinstance(cell, str) for cell in cells):
        known = np.array([cell is not None and str(cell).lower() not in MISSING for cell in cells])
        if len({isinstance(cell, str) for cell in cells[known]}) > 1:
            raise InputError(f"{name} mixes numbers and text. Write NaN for a missing value.")
        levels, codes = np.unique(cells[known].astype(str), return_inverse=True)
        numbers: Floats = np.full(len(cells), np.nan)
        numbers[known] = codes
        return Covariate(name, numbers, tuple(levels.tolist()))
    numbers = as_numbers(values)
    if (numbers == -9).any():
        raise InputError(f"{name} holds -9. Write NaN if it means missing, or else give a Trait or Covariate.")
    return Covariate(name, numbers)


def as_covariates(values: CovariatesLike, stem: str = "COVAR") -> list[Covariate]:
    """The columns of a plain matrix, which has a row per sample, are called `stem`1, `stem`2 and so on."""
    if values is None:
        return []
    if isinstance(values, Covariate):
        return [values]
    if isinstance(values, Frame):
        values = {name: values[name] for name in values.columns}
    if isinstance(values, Mapping):
        if ids := [name for name in values if str(name).upper().lstrip("#") in ("FID", "IID")]:
            raise InputError(f"Rows are taken in order, not by {ids[0]}. Drop that column, or use read_covariates.")
        return [as_covariate(column, str(name)) for name, column in values.items()]
    if isinstance(values, Sequence) and all(isinstance(column, Covariate) for column in values):
        return [column for column in values if isinstance(column, Covariate)]
    matrix: Any = values
    columns = [matrix] if np.ndim(matrix) == 1 else np.asanyarray(matrix).T
    return [as_covariate(column, f"{stem}{number}") for number, column in enumerate(columns, 1)]


def as_sets(cohort: Cohort, sets: SetsLike) -> Sequence[VariantSet]:
    """A mapping gives each set's variants by ID, or by their columns in the unfiltered genotypes."""
    if isinstance(sets, Genes):
        return gene_sets(cohort, sets)
    if not sets:
        raise InputError("There are no sets to test.")
    if not isinstance(sets, Mapping):
        return sets
    rows = [(str(name), member) for name, members in sets.items() for member in members]
    if any(isinstance(member, str) for _, member in rows):
        table = pl.DataFrame(rows, {"SET": pl.String, "ID": pl.String}, orient="row")
        return SetBuilder(cohort).listed(Listing(table, "The sets"))
    return [VariantSet(str(name), _passed(cohort, name, np.unique(members))) for name, members in sets.items()]


def _passed(cohort: Cohort, name: str, columns: Array) -> Array:
    count = len(cohort.variant_mask)
    if columns.size and (columns.dtype.kind not in "iu" or columns[0] < 0 or columns[-1] >= count):
        raise InputError(f"Set {name} must list variants by ID, or by column from 0 to {count - 1}.")
    columns = columns.astype(np.int64)
    return columns.compress(cohort.variant_mask[columns])

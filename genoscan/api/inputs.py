"""Turns arrays, lists and data frames into the types that analyses take."""

from collections.abc import Collection, Mapping, Sequence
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
from genoscan.io.columns import MISSING, find_sentinels, is_value
from genoscan.methods.set_members import SetBuilder, gene_sets
from genoscan.runtime.arrays import Array, Floats, unmasked

_VARIANT_COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT")
# Text such as "1" and "2" may name batches. More numbers than this are measurements that were read as text.
_MOST_NUMBERED_LEVELS = 10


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
    if variants is not None and not (isinstance(variants, pl.DataFrame) and {*_VARIANT_COLUMNS} <= {*variants.columns}):
        raise InputError(f"variants must be a polars table with the columns {', '.join(_VARIANT_COLUMNS)}.")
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


def check_order(genotypes: object, *others: object) -> None:
    """Rows are matched by position, which is a mistake where a pandas index has the same labels in another order."""
    parts = [part for given in others for part in (given.values() if isinstance(given, Mapping) else [given])]
    # A list's `index` is a method.
    indexes: list[Any] = [getattr(part, "index", None) for part in (genotypes, *parts)]
    orders = [[str(label) for label in index] for index in indexes if hasattr(index, "is_unique")]
    if orders and isinstance(genotypes, Cohort):
        orders.append(genotypes.samples.table["IID"].to_list())
    seen: dict[frozenset[str], list[str]] = {}
    if any(seen.setdefault(frozenset(order), order) != order for order in orders):
        raise InputError(
            "A pandas index lists the samples in another order than the other inputs, but rows are taken by position. "
            "Align it with .reindex(), or give .to_numpy() if the rows are already in order."
        )


def as_numbers(values: ArrayLike, name: str = "An array") -> Floats:
    """None, and a masked value, become NaN."""
    # As a number, a missing date would be the least integer.
    if getattr(getattr(values, "dtype", None), "kind", None) in ("m", "M"):
        raise InputError(f"{name} holds dates or times. Give numbers, such as days.")
    try:
        return unmasked(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, with NaN for missing: {error}") from None


def as_measurements(values: ArrayLike, name: str, own_type: str = "Trait or Covariate") -> Floats:
    """Numbers with no -9 or other code that may mean missing. `own_type` is what takes one as it is."""
    numbers = as_numbers(values, name)
    if len(codes := numbers[(numbers == -9) | find_sentinels(numbers)]):
        raise InputError(f"{name} holds {codes[0]:g}. Write NaN if it means missing, or else give a {own_type}.")
    return numbers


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
    if seen in ({-1, 0, 1}, {-1, 1, 2}):
        raise InputError(f"{name} holds -1 and two classes. Write NaN if -1 means missing, or give a Trait.")
    if seen == {1, 2}:
        return Trait(name, column.values - 1, binary=True)
    return Trait(name, column.values, binary=seen <= {0, 1})


def as_covariate(values: Covariate | ArrayLike, name: str, missing: Collection[str] = MISSING) -> Covariate:
    """Text is categorical, as is a data frame's column of categories. The words in `missing` are not levels."""
    if isinstance(values, Covariate):
        return values
    cells = np.asarray(values, object)
    if cells.ndim != 1:
        raise InputError(f"{name} is shaped {cells.shape}. Give one value per sample.")
    declared = str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum"))
    if declared or any(isinstance(cell, str) for cell in cells):
        known = np.array([cell is not None and str(cell).lower() not in missing for cell in cells])
        if isinstance(values, np.ma.MaskedArray):
            known &= ~np.ma.getmaskarray(values)
        if len({isinstance(cell, str) for cell in cells[known]}) > 1:
            raise InputError(f"{name} mixes numbers and text. Write NaN for a missing value.")
        levels, codes = np.unique(cells[known].astype(str), return_inverse=True)
        if "-9" in levels:
            raise InputError(f"{name} holds -9. Write None if it means missing, or else give a Covariate.")
        if not declared and len(levels) > _MOST_NUMBERED_LEVELS and all(map(is_value, levels.tolist())):
            raise InputError(f"{name} holds numbers as text. Convert it to numbers, or to a categorical column.")
        numbers: Floats = np.full(len(cells), np.nan)
        numbers[known] = codes
        return Covariate(name, numbers, tuple(levels.tolist()))
    return Covariate(name, as_measurements(values, name))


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
    # In rows that mix numbers and labels, numpy would make text of the numbers.
    matrix: Any = np.array(values, object) if isinstance(values, Sequence) else values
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
    if any(isinstance(member, str) for members in sets.values() for member in members):
        # A set that lists nothing still gets its row.
        rows = [(str(name), member) for name, members in sets.items() for member in list(members) or ["."]]
        table = pl.DataFrame(rows, {"SET": pl.String, "ID": pl.String}, orient="row")
        return SetBuilder(cohort).listed(Listing(table, "The sets"))
    return [VariantSet(str(name), _passed(cohort, name, np.unique(members))) for name, members in sets.items()]


def _passed(cohort: Cohort, name: str, columns: Array) -> Array:
    count = len(cohort.variant_mask)
    if columns.size and (columns.dtype.kind not in "iu" or columns[0] < 0 or columns[-1] >= count):
        raise InputError(f"Set {name} must list variants by ID, or by column from 0 to {count - 1}.")
    columns = columns.astype(np.int64)
    return columns.compress(cohort.variant_mask[columns])

"""Puts a matrix from a file on the log2 scale, joins its variances, and stops where its meaning is in doubt."""

import numpy as np
import polars as pl

from genoscan.data.expression import ExpressionMatrix
from genoscan.errors import InputError
from genoscan.io.matrix_rows import Matrix
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.log import counted, log

# No instrument's log2 signal comes near this.
LARGEST_LOG = 50
# A few larger values in a sample may be slips or totals, but not this share and number of them.
_CLEAR_SHARE, _CLEAR_COUNT = 0.01, 5


def as_expression(matrix: Matrix, *, is_linear: bool = False, variances: Matrix | None = None) -> ExpressionMatrix:
    """The matrix's values are transformed in place."""
    if is_linear or _is_clearly_linear(matrix):
        if variances:
            raise InputError(
                f"{matrix.path}: with --variances, the values and their variances must be on the log2 scale."
            )
        _take_logs(matrix, is_declared=is_linear)
    known = _aligned_variances(matrix, variances) if variances else None
    return ExpressionMatrix(ids=matrix.ids, samples=matrix.samples, values=matrix.values, variances=known)


def _is_clearly_linear(matrix: Matrix) -> bool:
    has_large = matrix.greatest > LARGEST_LOG
    if not has_large.any() and not (matrix.least < -LARGEST_LOG).any():
        return False
    large = matrix.values > LARGEST_LOG
    known = (~np.isnan(matrix.values)).sum(axis=0)
    enough = np.maximum(_CLEAR_SHARE * known, np.minimum(_CLEAR_COUNT, known / 2))
    if np.median((large.sum(axis=0) - enough)[known > 0]) < 0 or _is_one_code(matrix.values, large):
        raise _error(
            matrix,
            large | (matrix.values < -LARGEST_LOG),
            "which cannot be a logarithm, though most values could. Write NA for a missing value, put all samples "
            "on one scale, or give --log2 if none is logged.",
        )
    if (logged := matrix.greatest <= LARGEST_LOG / 2).any():
        raise InputError(
            f"{matrix.path}: {matrix.samples[logged.argmax()]} seems to be on a log scale and "
            f"{matrix.samples[has_large.argmax()]} does not. Put all samples on one, or give --log2."
        )
    return True


def _is_one_code(values: Floats, large: Mask) -> bool:
    """Whether most of the large values are the same one, such as 999."""
    step = len(values) // 1000 + 1
    some = values[::step][large[::step]]
    return bool(len(some)) and bool((some == np.median(some)).mean() > 0.5)


def _take_logs(matrix: Matrix, *, is_declared: bool) -> None:
    values = matrix.values
    if (matrix.least < 0).any():
        if not is_declared:
            raise _error(
                matrix,
                values < 0,
                "which has no logarithm, and the matrix is not on a log scale. Transform it yourself, or give "
                "--log2 to count negative values as 0.",
            )
        log.warning("%s: %s counted as 0.", matrix.path, counted(int((values < 0).sum()), "negative value"))
        np.maximum(values, 0, out=values)
    largest = np.fmax.reduce(matrix.greatest)
    (log.info if is_declared else log.warning)(
        "%s: the values reach %g and are not on a log scale, so log2(x + 1) is analysed.", matrix.path, largest
    )
    values += 1
    np.log2(values, out=values)


def _aligned_variances(matrix: Matrix, variances: Matrix) -> Floats:
    if (variances.least < 0).any():
        raise _error(variances, variances.values < 0, "but a variance cannot be negative.")
    if variances.path.samefile(matrix.path):
        raise InputError(f"{matrix.path} is both --expr and --variances. Give the matrix of variances.")
    columns = _places(pl.Series(matrix.samples), pl.Series(variances.samples), "sample", variances)
    aligned = variances.values[np.ix_(_places(matrix.ids, variances.ids, "row", variances), columns)]
    if (lacking := np.isnan(aligned) & ~np.isnan(matrix.values)).any():
        raise _error(matrix, lacking, f"but {variances.path} has no variance for it. Make both NA, or neither.")
    return aligned


def _places(wanted: pl.Series, known: pl.Series, noun: str, variances: Matrix) -> list[int]:
    if wanted.equals(known):
        return list(range(len(wanted)))
    places = {name: place for place, name in enumerate(known)}
    if len(places) < len(known):
        raise InputError(f"{variances.path}: IDs repeat, so the rows must be those of --expr, in the same order.")
    if absent := [name for name in wanted if name not in places]:
        raise InputError(f"{variances.path}: it lacks {counted(len(absent), noun)} of --expr, such as {absent[0]!r}.")
    return [places[name] for name in wanted]


def _error(matrix: Matrix, where: Mask, problem: str) -> InputError:
    row, column = divmod(int(where.argmax()), len(matrix.samples))
    place = f"{matrix.ids[row][:60]} in {matrix.samples[column][:60]}"
    return InputError(f"{matrix.path}: {place} is {matrix.values[row, column]:g}, {problem}")

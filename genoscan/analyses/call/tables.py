"""What is reported of each SNP."""

import numpy as np
import polars as pl

from genoscan.analyses.call.clusters import Calls, Thresholds
from genoscan.analyses.call.points import NO_CALL, Points
from genoscan.kernels.clusters import VARIANCES, WEIGHT
from genoscan.runtime.arrays import Array, Integers, Mask

_GENOTYPES = ("AA", "AB", "BB")
# A SNP is judged as a whole only if this many arrays have a signal at it.
_ENOUGH_ARRAYS = 30
_MIN_CALL_RATE, _MAX_HETEROZYGOSITY = 0.5, 0.9


def snp_notes(points: Points, called: Calls, clusters: Array, *, judge: bool) -> Array:
    """Why each SNP is not called at all, or "". With `judge`, that may depend on how all the arrays were called."""
    present = np.count_nonzero(~np.isnan(points.contrast), axis=1)
    faults = {"not in the model": clusters[:, 0, WEIGHT] == 0, "no signal": present == 0}
    if judge:
        calls, enough = called.confident(Thresholds()), present >= _ENOUGH_ARRAYS
        total, mixed = np.count_nonzero(calls != NO_CALL, axis=1), np.count_nonzero(calls == 1, axis=1)
        faults["no clear clusters"] = enough & (total < _MIN_CALL_RATE * present)
        # This is how a probe looks that cannot tell the alleles apart.
        faults["nearly all heterozygous"] = enough & (
            mixed > _MAX_HETEROZYGOSITY * np.count_nonzero(called.posterior, 1)
        )
    return np.select(list(faults.values()), list(faults), "")


def snp_table(calls: Array, clusters: Array, haploid: Mask, lacking: Mask, notes: Array) -> pl.DataFrame:
    counts = np.array([(calls == genotype).sum(axis=1, dtype=np.int32) for genotype in range(3)])
    single = np.array([(calls[:, haploid] == genotype).sum(axis=1) for genotype in (0, 2)])
    unfitted = (notes == "not in the model") | (notes == "no signal")
    best = np.where(unfitted, np.nan, clusters[:, 0].T.astype(np.float64))
    spreads = np.sqrt(best[VARIANCES : VARIANCES + 4])
    with np.errstate(invalid="ignore"):
        columns = {
            "CALL_RATE": counts.sum(axis=0) / np.count_nonzero(~lacking),
            "B_FREQ": (counts[1] + 2 * counts[2] - single[1]) / (2 * counts.sum(axis=0) - single.sum(axis=0)),
        }
    columns |= {f"{name}_CT": count for name, count in zip(_GENOTYPES, counts, strict=True)}
    columns["SEPARATION"] = (-np.diff(best[:3], axis=0) / (spreads[:2] + spreads[1:3])).min(axis=0)
    columns["LABEL_PROB"] = best[WEIGHT]
    for stem, values in (("CONTRAST", best[:3]), ("CONTRAST_SD", spreads[:3]), ("STRENGTH", best[3:6])):
        columns |= {f"{name}_{stem}": row for name, row in zip(_GENOTYPES, values, strict=True)}
    columns["STRENGTH_SD"] = spreads[3]
    return pl.DataFrame(columns).with_columns(NOTE=pl.Series(notes.tolist(), dtype=pl.String).replace("", None))


def point_table(points: Points, calls: Array, shown: Integers) -> pl.DataFrame:
    """ID and IID are still places in the block and among the arrays."""
    arrays = calls.shape[1]
    places = {"ID": np.repeat(shown, arrays), "IID": np.tile(np.arange(arrays), len(shown))}
    values = {"CONTRAST": points.contrast, "STRENGTH": points.strength, "CALL": calls}
    return pl.DataFrame(places | {name: matrix[shown].ravel() for name, matrix in values.items()})

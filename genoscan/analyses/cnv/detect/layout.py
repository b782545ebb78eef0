"""The markers in the order in which the chain visits them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.variants import PARS_AS_X
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Floats, Integers
from genoscan.runtime.log import log_dropped

# The two ends of X may share a name, but a call must not reach from one to the other.
_LONGEST_PAR = 10_000_000


@dataclass(frozen=True)
class Layout:
    """`markers` (CHROM, POS, ID) has the autosomes, the pseudo-autosomal regions, X and Y.

    `order` gives their rows in the source. `distances` are from the marker before, and infinite at a contig's first;
    `spacing` is their median. `gc` is centred on the autosomes.
    """

    markers: pl.DataFrame
    order: Integers
    distances: Floats
    autosomes: slice
    par: slice
    x: slice
    y: slice
    gc: Array | None
    spacing: float


def lay_out(markers: pl.DataFrame, gc: Floats | None) -> Layout:
    contig = pl.col("CHROM")
    markers = markers.select("CHROM", "POS", "ID").with_row_index("row")
    for dropped, reason in (
        (contig.is_null() | pl.col("POS").is_null(), "no position"),
        (contig == "MT", "on MT, which has no fixed copy number"),
    ):
        ids = markers.filter(dropped)["ID"]
        log_dropped(len(ids), "marker", reason, ids)
        markers = markers.filter(~dropped)
    if not markers.height:
        raise InputError("No marker has a position on a nuclear contig. Give the positions with --markers.")
    names = sorted(
        markers["CHROM"].unique(), key=lambda name: (name == "Y", name == "X", name in PARS_AS_X, len(name), name)
    )
    markers = markers.sort(contig.cast(pl.Enum(names)), "POS", "ID", "row")
    order = markers["row"].to_numpy().astype(np.int64)
    step = pl.col("POS").diff().cast(pl.Float64)
    linked = (contig == contig.shift()) & ~(contig.is_in(list(PARS_AS_X)) & (step > _LONGEST_PAR))
    steps = pl.when(linked).then(step).otherwise(np.inf)
    y_start = markers.height - int((markers["CHROM"] == "Y").sum())
    x_start = y_start - int((markers["CHROM"] == "X").sum())
    par_start = x_start - int(markers["CHROM"].is_in(list(PARS_AS_X)).sum())
    if gc is not None:
        gc = gc[order]
        known = gc[:par_start][~np.isnan(gc[:par_start])]
        if not len(known) or not np.ptp(known):
            raise InputError("The GC content does not vary among the autosomal markers, so it cannot explain waves.")
        gc = np.nan_to_num(gc - known.mean()).astype(np.float32)
    parts = slice(0, par_start), slice(par_start, x_start), slice(x_start, y_start), slice(y_start, markers.height)
    distances = markers.select(steps).to_series().to_numpy()
    apart = distances[np.isfinite(distances) & (distances > 0)]
    return Layout(markers.drop("row"), order, distances, *parts, gc, float(np.median(apart)) if len(apart) else 1.0)

"""The perfect-match probes of each probe set."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.probes import ProbeTable
from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats, Integers, Mask, spread_ranges
from genoscan.runtime.log import log_dropped

# An array's background is judged from the spread of its probes.
MIN_PROBES = 50
LARGEST_LOG = 32
_MOST_NOT_POSITIVE = 0.05


@dataclass(frozen=True)
class ArrayUnit:
    number: int
    size: int = 1


@dataclass(frozen=True)
class ProbeSets:
    """Sets in order of name. `probes` has their rows in the table, one set after another."""

    ids: pl.Series
    sizes: Integers
    starts: Integers
    probes: Integers

    def sums(self, values: Floats, axis: int = -1) -> Floats:
        return np.add.reduceat(values, self.starts, axis=axis)

    def spread(self, values: Floats, axis: int = -1) -> Floats:
        """Each set's value, for each of its probes."""
        return np.repeat(values, self.sizes, axis=axis)

    def subset(self, chosen: Integers) -> "ProbeSets":
        sizes = self.sizes[chosen]
        _, places = spread_ranges(self.starts[chosen], self.starts[chosen] + sizes)
        return ProbeSets(self.ids.gather(chosen), sizes, np.cumsum(sizes) - sizes, self.probes[places])


def group_probes(table: ProbeTable) -> ProbeSets:
    """Checks that the values are raw intensities, and leaves out the probes that some array lacks."""
    is_match = table.probes["IS_PM"].to_numpy()
    usable = is_match & ~np.isnan(table.values.min(axis=0))
    log_dropped(int((is_match & ~usable).sum()), "probe", "missing on some array")
    if usable.sum() < MIN_PROBES:
        raise InputError(
            f"Only {usable.sum()} perfect-match probes have a value on every array, and {MIN_PROBES} are needed. "
            "Give the whole chip, and leave out arrays without values."
        )
    for name, values in zip(table.arrays, table.values, strict=True):
        _check_scale(name, values, usable)
    rows = table.probes.select("SET").with_row_index().filter(usable).sort("SET", maintain_order=True)
    runs = rows["SET"].rle().struct.unnest()
    sizes = runs["len"].to_numpy().astype(np.int64)
    return ProbeSets(runs["value"].alias("ID"), sizes, np.cumsum(sizes) - sizes, rows["index"].to_numpy().astype(int))


def _check_scale(name: str, values: Floats, usable: Mask) -> None:
    values = values[usable]
    if values.min() == values.max():
        raise InputError(f"Every probe of {name} has the value {values[0]:g}. Leave this array out.")
    if values.max() < LARGEST_LOG:
        raise InputError(f"No probe of {name} is above {LARGEST_LOG}, so these are logarithms. Give raw intensities.")
    if (share := np.mean(values <= 0)) > _MOST_NOT_POSITIVE:
        raise InputError(
            f"{share:.0%} of the probes of {name} are not above 0, as after a background is subtracted. "
            "Give raw intensities."
        )

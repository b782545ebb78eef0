"""Exposures as predictors: each level against the rest."""

from itertools import pairwise

import numpy as np

from genoscan.data.forward_model import ExposureSplit
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats
from genoscan.runtime.log import log


def exposure_splits(exposure: Covariate, bins: int) -> list[ExposureSplit]:
    """A split for each level. Numbers with more than `bins` values are cut at their quantiles."""
    known = exposure.values[~np.isnan(exposure.values)]
    distinct = np.unique(known)
    if len(distinct) < 2:
        log.warning("Exposure %s does not vary, and is left out.", exposure.name)
        return []
    cuts: list[float] = []
    if exposure.levels is not None:
        levels = [exposure.levels[int(code)] for code in distinct]
    elif len(distinct) <= bins:
        cuts, levels = ((distinct[:-1] + distinct[1:]) / 2).tolist(), [f"{value:.10g}" for value in distinct]
    else:
        quantiles = np.quantile(known, np.arange(1, bins) / bins, method="inverted_cdf")
        # A cut at the largest value would leave nothing above it.
        cuts = np.unique(np.minimum(quantiles, distinct[-2])).tolist()
        levels = [f"({low:.10g},{high:.10g}]" for low, high in pairwise([-np.inf, *cuts, np.inf])]
    log.info("Exposure %s has the levels %s.", exposure.name, ", ".join(levels))
    return [ExposureSplit(exposure.name, level, tuple(levels), tuple(cuts)) for level in range(len(levels))]


def exposure_levels(split: ExposureSplit, exposure: Covariate) -> Floats:
    """Each sample's place in the split's levels, NaN where missing. Labels that it lacks come after them."""
    if bool(split.cuts) == (exposure.levels is not None):
        kind = "numbers" if split.cuts else "labels"
        raise InputError(f"The model takes exposure {split.name} as {kind}. Code it as in the first cohort.")
    known = ~np.isnan(exposure.values)
    levels = exposure.values.copy()
    if exposure.levels is None:
        levels[known] = np.searchsorted(split.cuts, levels[known])
        return levels
    if split.levels[split.level] not in exposure.levels:
        raise InputError(f"No sample has {split.name} {split.levels[split.level]!r}. Code it as in the first cohort.")
    places = {label: place for place, label in enumerate(dict.fromkeys([*split.levels, *exposure.levels]))}
    levels[known] = np.array([places[label] for label in exposure.levels])[levels[known].astype(np.int64)]
    return levels


def sides(levels: Floats, level: int) -> Floats:
    """0 at the level, 1 elsewhere and NaN where missing."""
    return np.where(np.isnan(levels), np.nan, levels != level)

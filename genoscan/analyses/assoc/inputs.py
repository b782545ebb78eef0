"""Traits and covariates that are made from the given ones, or from the genotypes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.log import log
from genoscan.stats.normality import rank_normalise


def quantile_normalised(trait: Trait) -> Trait:
    """As in PLINK 2, ranks run over every sample with a value. A binary trait is left as it is."""
    known = ~np.isnan(trait.values)
    if trait.binary or not known.any():
        return trait
    values = trait.values.copy()
    values[known] = rank_normalise(values[known])
    log.info("%s: replaced by the normal quantiles of its ranks.", trait.name)
    return replace(trait, values=values)


def genotype_covariates(cohort: Cohort, ids: Sequence[str]) -> list[Covariate]:
    """The ALT counts of the variants with these IDs, which need not have passed the variant filters."""
    if not ids:
        return []
    places: dict[str, list[int]] = {name: [] for name in ids}
    for block in Cohort(cohort.source).blocks():
        names = cohort.variants(block.indices)["ID"]
        for row in names.is_in(list(places)).arg_true():
            places[names[row]].append(block.indices[row])
    for name, found in places.items():
        if not found:
            raise InputError(f"--condition names {name}, but no variant has that ID. Check the spelling.")
        if len(found) > 1:
            raise InputError(f"--condition names {name}, which {len(found):,} variants share. Give them unique IDs.")
    log.info("Conditioning on %s.", ", ".join(places))
    return [Covariate(name, cohort.read_dosages(np.array(found))[0]) for name, found in places.items()]

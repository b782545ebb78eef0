"""Association with the calls and posteriors of `cnv detect`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from genoscan.analyses.cnv.association.departures import Departures
from genoscan.analyses.cnv.association.marker_scan import scan_markers
from genoscan.analyses.cnv.association.method import KS, LATENT, MOST_PROBABLE, CnvMethod
from genoscan.analyses.cnv.association.outcome import prepare_outcomes
from genoscan.analyses.cnv.association.scan import RegionResults, WeightBlock, block_size, scan_blocks
from genoscan.data.copy_numbers import STATES, CopyNumbers
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log


def associate_calls(
    calls: CopyNumbers,
    traits: Sequence[Trait],
    *,
    covariates: Sequence[Covariate] = (),
    kept: Mask | None = None,
    method: CnvMethod | None = None,
    runtime: Runtime | None = None,
) -> RegionResults:
    """Scan the markers, and test regions of like calls. Traits and covariates cover the `kept` samples."""
    method, runtime = method or CnvMethod(), runtime or Runtime()
    method = replace(method, reference=method.reference or "commonest")
    kept = np.ones(calls.samples.height, bool) if kept is None else kept
    samples = Samples.from_ids(calls.samples["IID"].to_list(), calls.samples["SEX"].to_numpy()).select(kept)
    departures = Departures(calls, kept)
    outcomes = {trait.name: prepare_outcomes(samples, trait, covariates, departures.kinds) for trait in traits}
    scanned = [trait.name for trait in traits if _has_marker_scan(trait, bool(covariates), method)]
    ranges = _regions(departures, method) if method.wants(LATENT) or method.wants(MOST_PROBABLE) else []
    step = block_size(len(samples))
    blocks = _blocks(departures, ranges, step)
    results = scan_blocks(departures.describe(ranges), blocks, step * STATES * len(samples), outcomes, method, runtime)
    for name in scanned:
        results.markers[name], regions = scan_markers(departures, outcomes[name], method, runtime)
        log.info("%s: the Kolmogorov-Smirnov scan finds %s.", name, counted(regions.height, "region"))
        results.tests[name] = pl.concat([results.tests[name], regions], how="diagonal_relaxed")
    return results


def _has_marker_scan(trait: Trait, has_covariates: bool, method: CnvMethod) -> bool:
    if not trait.binary and KS in method.tests:
        raise InputError(f"--test ks compares cases with controls, but {trait.name} is quantitative.")
    if method.wants(KS) and trait.binary and has_covariates:
        if not method.tests:
            log.info("%s: the Kolmogorov-Smirnov scan cannot adjust for covariates, and is left out.", trait.name)
            return False
        log.warning("%s: the Kolmogorov-Smirnov scan is not adjusted for the covariates.", trait.name)
    return method.wants(KS) and trait.binary


def _regions(departures: Departures, method: CnvMethod) -> list[tuple[int, int]]:
    carriers = np.diff(departures.call_starts)
    chosen = carriers >= method.min_carriers
    ranges = departures.merge(chosen, method.merge_distance)
    (log.info if ranges else log.warning)(
        "%s of %s have at least %s (--min-carriers), and form %s. Another %s have fewer.",
        *(f"{chosen.sum():,}", counted(len(chosen), "marker"), counted(method.min_carriers, "carrier")),
        *(counted(len(ranges), "region"), f"{np.count_nonzero(carriers[~chosen]):,}"),
    )
    return ranges


def _blocks(departures: Departures, ranges: list[tuple[int, int]], step: int) -> Iterator[WeightBlock]:
    start = 0
    for kind, grouped in groupby(ranges, lambda markers: int(departures.inheritance[markers[0]])):
        alike = list(grouped)
        for at in range(0, len(alike), step):
            weights = np.array([departures.weights(*markers) for markers in alike[at : at + step]])
            yield WeightBlock(start, np.arange(STATES), weights, Inheritance(kind))
            start += len(weights)

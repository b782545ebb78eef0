"""Each array's allelic copy numbers, which depend on the model and on no other array."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from genoscan.analyses.call.picr.regression import fit
from genoscan.analyses.call.picr.screening import OneArray, Screen
from genoscan.data.snp_probes import AffinityModel, ProbeSource
from genoscan.errors import InputError
from genoscan.kernels.picr import A, B
from genoscan.runtime.arrays import Array
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import log


def estimate_copy_numbers(
    source: ProbeSource, model: AffinityModel, *, runtime: Runtime | None = None
) -> Iterator[Array]:
    """For each array, (2, SNPs): the copies of A and B. A failed array's are NaN, and if all fail it is an error."""
    names, runtime = source.sample_ids, runtime or Runtime()
    task = partial(_estimate, Screen(source, model.probes, model), model)
    units, memory = map(OneArray, range(len(names))), 24 * len(model.affinities)
    results = runtime.map(task, units, label="Estimating copy numbers", total=len(names), unit_memory=memory)
    faults = {}
    for name, (copies, fault) in zip(names, results, strict=True):
        if fault:
            faults[name] = fault
        yield copies
    if len(faults) == len(names):
        raise InputError(
            f"No array can be called: in {names[0]}, {faults[names[0]]}. "
            "Either all have failed, or the model is for another chip."
        )
    for name, fault in faults.items():
        log.warning("The array %s has failed, and gets no calls: %s.", name, fault)


def _estimate(screen: Screen, model: AffinityModel, unit: OneArray) -> tuple[Array, str | None]:
    values, fault = screen.read(unit)
    if fault:
        return np.full((2, len(model.probes.ids)), np.nan, np.float32), fault
    (fits,) = fit(values[None], model.probes, model.affinities, model.background)
    return fits.T[[A, B]], None

"""A trait as the regions' models see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.methods.design import Design, autosomal_design, complete_cases, design_for, needs_twin
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.log import log_dropped
from genoscan.stats.basis import Basis
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.normality import rank_normalise


@dataclass(frozen=True)
class Outcome:
    """`values` and `basis` cover only `samples`. `ranks` are normal scores, for a trait that is clearly not normal."""

    samples: Mask
    values: Floats
    basis: Basis
    binary: bool
    ranks: Floats | None


# None where too few samples are left.
Outcomes = dict[Inheritance, Outcome | None]


def prepare_outcomes(
    samples: Samples, trait: Trait, covariates: Sequence[Covariate], contigs: Sequence[Inheritance] = ()
) -> Outcomes:
    """The trait on the autosomes, and on any other kinds of `contigs`."""
    design = autosomal_design(complete_cases(samples, trait, covariates), covariates, trait.name)
    is_skewed = needs_twin(trait, design)
    if not (autosomal := _outcome(samples, trait, design, is_skewed)):
        raise InputError(f"The covariates tell the cases of {trait.name} from its controls. See --covar-name.")
    outcomes: Outcomes = dict.fromkeys([Inheritance.AUTOSOMAL, *contigs], autosomal)
    for kind in contigs:
        # Where nobody's sex is known, as in most aCGH studies, X was called like an autosome.
        if kind is Inheritance.Y or (kind is Inheritance.X and samples.sex.any()):
            own = design_for(kind, design, samples, covariates)
            outcomes[kind] = _outcome(samples, trait, own, is_skewed) if own else None
    return outcomes


def _outcome(samples: Samples, trait: Trait, design: Design, is_skewed: bool) -> Outcome | None:
    used, basis = design.samples.copy(), design.basis
    values = trait.values[used]
    if not np.ptp(values) or basis.spans(values):
        return None
    if trait.binary and len(basis.vectors) > 1 and (fixed := LogisticModel(basis, values).determined).any():
        used[design.samples] = ~fixed
        reason = f"the covariates fix their {trait.name}, so they add nothing to any test"
        log_dropped(int(fixed.sum()), "sample", reason, samples.labels(design.samples & ~used))
        if fixed.all():
            return None
        values, basis = values[~fixed], basis.restricted(~fixed)
    return Outcome(used, values, basis, trait.binary, rank_normalise(values) if is_skewed else None)

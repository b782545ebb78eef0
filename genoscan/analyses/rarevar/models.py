"""What the set tests need of a trait, on one kind of contig."""

from dataclasses import replace

import numpy as np

from genoscan.analyses.rarevar.aggregating import AggregatingTest
from genoscan.analyses.rarevar.carriers import CarrierReader
from genoscan.analyses.rarevar.method import SetMethod
from genoscan.analyses.rarevar.null_model import NullModel
from genoscan.analyses.rarevar.outcome import Outcome
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Trait
from genoscan.methods.design import Design
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.normality import rank_normalise

ULTRA_RARE_COUNT = 10


class TraitModels:
    """`nulls` has the trait's model, and with `twin` also its rank-normalised copy's."""

    def __init__(self, cohort: Cohort, trait: Trait, design: Design, method: SetMethod, *, twin: bool) -> None:
        values = trait.values[design.samples]
        self.read = CarrierReader(cohort, design.samples)
        versions = [values, rank_normalise(values)] if twin else [values]
        self.nulls = [NullModel(design.basis, version, binary=trait.binary) for version in versions]
        self.pool_count = ULTRA_RARE_COUNT * self.nulls[0].unbalanced if method.pool_mac is None else method.pool_mac
        self.aggregating = None
        if "aggu" in method.tests:
            self.aggregating = AggregatingTest(
                values, design.basis, binary=trait.binary, seed=method.seed, permutations=method.permutations
            )


def with_effects(outcomes: list[Outcome], model: LogisticModel) -> list[Outcome]:
    """Fit each outcome's predictor by logistic regression. Score over variance would overstate large effects."""
    waiting = [(at, outcome.predictor) for at, outcome in enumerate(outcomes) if outcome.predictor is not None]
    fitted, batch = list(outcomes), max((1 << 21) // model.padded, 1)
    for start in range(0, len(waiting), batch):
        part = waiting[start : start + batch]
        columns = np.zeros((len(part), 1, model.padded), np.float32)
        columns[..., model.samples :] = np.nan
        units = [predictor.values.max() for _, predictor in part]
        for column, (_, predictor), unit in zip(columns, part, units, strict=True):
            column[0, predictor.samples] = predictor.values / unit
        fits = model.fit(columns, firth=np.zeros(len(part), bool), ratio_above=np.inf)
        for row, ((at, _), unit) in enumerate(zip(part, units, strict=True)):
            beta, error = fits.beta[row, 0] / unit, np.sqrt(fits.covariance[row, 0, 0]) / unit
            note = "NOT_CONVERGED" if np.isnan(beta) else "FIRTH" if fits.firth[row] else None
            fitted[at] = replace(outcomes[at], beta=beta, error=error, note=note, predictor=None)
    return fitted

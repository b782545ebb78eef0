"""Whether a frozen model's groups explain more than its predictors do one by one."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from genoscan.analyses.epistasis.forward.adjustment import AdjustedTrait
from genoscan.runtime.arrays import Array, Floats, Integers, Mask
from genoscan.runtime.log import log
from genoscan.stats.basis import Basis, extended
from genoscan.stats.logistic import LogisticModel
from genoscan.stats.normality import RULE, Shape, rank_normalise


def interaction_test(target: AdjustedTrait, levels: Iterable[Floats], groups: Integers) -> tuple[float, int]:
    """The p-value, NaN if there is none, and its degrees of freedom.

    The null has an effect for every level of every predictor. With only the splits' own effects, the rest of one
    predictor's effect could pass for interaction with another in LD with it.
    """
    null = extended(target.basis, [column for values in levels for column in _indicators(values)])
    full = extended(null, _indicators(groups))
    added = full.vectors[len(null.vectors) :]
    if not len(added) or len(full.vectors) >= len(groups) or null.spans(target.values):
        return np.nan, len(added)
    if target.binary:
        return _likelihood_ratio_p(null, added, target.values), len(added)
    p = _f_test_p(full, added, target.values)
    if Shape.of(residuals := null.residuals(target.values)).clearly_not_normal:
        log.info("The residuals are not normal (%s), so P_INTERACTION must also hold for their ranks.", RULE)
        p = max(p, _f_test_p(full, added, rank_normalise(residuals)))
    return p, len(added)


def _indicators(values: Array) -> list[Mask]:
    return [values == level for level in np.unique(values)[1:]]


def _f_test_p(full: Basis, added: Floats, values: Floats) -> float:
    freedom = len(values) - len(full.vectors)
    with np.errstate(divide="ignore"):
        ratio = np.square(added @ values).mean() * freedom / np.square(full.residuals(values)).sum()
    return float(special.fdtrc(len(added), freedom, ratio))


def _likelihood_ratio_p(null: Basis, added: Floats, cases: Floats) -> float:
    model = LogisticModel(null, cases)
    columns = np.zeros((1, len(added), model.padded), np.float32)
    columns[0, :, : len(cases)], columns[0, 0, len(cases) :] = added * np.sqrt(len(cases)), np.nan
    ratio = model.fit(columns, firth=np.zeros(1, bool), ratio_above=-1.0).likelihood_ratio[0]
    return float(special.chdtrc(len(added), np.maximum(ratio, 0.0)))

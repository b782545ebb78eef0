"""From simulated probes, whose chemistry is not PDNN's, to p-values."""

import numpy as np
import pytest

from genoscan.analyses.deg import Question, differential_expression, summarise_pdnn, summarise_rma
from genoscan.data.traits import Covariate
from genoscan.simulate.expression import ExpressionDesign, SimulatedExpression
from tests.affymetrix_files import probe_table_of

QUESTION = Question(variable=Covariate("group", np.repeat([0.0, 1.0], 3), ("A", "B")), weights={"B": 1, "A": -1})


@pytest.mark.parametrize("biological_sd", [0.0, 0.1, 0.3])
def test_three_against_three(biological_sd):
    figures = {"PDNN": [], "RMA": []}
    for seed in range(20):
        design = ExpressionDesign(genes=3000, effect=0.4 + 2 * biological_sd, biological_sd=biological_sd, seed=seed)
        study = SimulatedExpression(design)
        table, is_null = probe_table_of(study), study.truth["LOGFC"].to_numpy() == 0
        for name, matrix in (("PDNN", summarise_pdnn(table).expression), ("RMA", summarise_rma(table))):
            result = differential_expression(matrix, QUESTION)
            p, is_hit = result["P"].to_numpy()[is_null], result["P_ADJ"].to_numpy() < 0.05
            false_share = (is_hit & is_null).sum() / max(is_hit.sum(), 1)
            figures[name].append([np.mean(p < 0.05), np.mean(p < 0.001), false_share, is_hit[~is_null].mean()])
    means = {name: np.mean(rows, axis=0) for name, rows in figures.items()}
    for name, row in means.items():
        print(f"\nBiological SD {biological_sd}, {name}: size at 0.05 and 0.001, FDR, power: {row.round(4)}")
    usual, strict, false_share, power = means["PDNN"]
    assert usual < 0.06
    assert strict < 0.002
    assert false_share < 0.075
    assert power > means["RMA"][3] - 0.03

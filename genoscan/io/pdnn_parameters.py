"""PDNN's energy parameters, in the layout of Zhang's files and of R's affypdnn."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.probes import PAIR_COUNT, PLACES, Energy, PdnnParameters
from genoscan.errors import InputError
from genoscan.io.tables import read_table

_PAIRS = ["".join(pair) for pair in product("acgt", repeat=2)]
_LABELS = 2 * _PAIRS + 2 * [str(place) for place in range(PLACES)]
_LAYOUT = "Give 16 specific and 16 non-specific energies (aa to tt), then 24 weights (0 to 23) for each."
_LIMIT = 100


def read_pdnn_parameters(path: Path) -> PdnnParameters:
    """Published files end with two unlabelled numbers, which are not read."""
    table = read_table(path, leading=1)
    if len(table.first_row) < 2:
        raise InputError(f"{path}: expected the columns base and energy. {_LAYOUT}")
    if table.first_row[0].lower() == _LABELS[0]:
        table = table.with_first_row_as_data()
    labels, texts = table.columns([0, 1])
    values = texts.cast(pl.Float64, strict=False).to_numpy()
    for expected, label, value, line in zip(_LABELS, labels, values, table.lines, strict=False):
        if label.lower() != expected or not abs(value) < _LIMIT:
            raise InputError(f"{path}, line {line}: expected {expected} and a number within {_LIMIT} of 0. {_LAYOUT}")
    if len(labels) < len(_LABELS):
        raise InputError(f"{path}: found {len(labels)} parameters of {len(_LABELS)}. {_LAYOUT}")
    stacks, weights = (part.reshape(2, -1) for part in np.split(values[: len(_LABELS)], [2 * PAIR_COUNT]))
    return PdnnParameters(Energy(stacks[0], weights[0]), Energy(stacks[1], weights[1]))


def pdnn_parameter_table(parameters: PdnnParameters) -> pl.DataFrame:
    specific, other = parameters.specific, parameters.nonspecific
    values = np.concatenate([specific.stacks, other.stacks, specific.weights, other.weights])
    return pl.DataFrame({"base": _LABELS, "energy": values})

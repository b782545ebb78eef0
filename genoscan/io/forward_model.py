"""The JSON file of a forward model."""

from genoscan.data.forward_model import MAX_STEPS, ExposureSplit, ForwardModel, Split
from genoscan.io.json_models import JsonFormat


def _check(model: ForwardModel) -> None:
    steps = len(model.splits)
    if not (0 < steps <= MAX_STEPS and len(model.means) == 2**steps and all(map(_is_whole, model.splits))):
        raise ValueError("its splits, levels and means do not fit together")


def _is_whole(split: Split) -> bool:
    cuts = split.cuts if isinstance(split, ExposureSplit) else ()
    ordered = not cuts or (len(cuts) == len(split.levels) - 1 and list(cuts) == sorted(cuts))
    return ordered and 0 <= split.level < len(split.levels)


_FORMAT = JsonFormat(
    name="forward model",
    version=1,
    kind=ForwardModel,
    check=_check,
    remedy="Give the .forward-model.json that epistasis forward wrote.",
)
read_model, write_model = _FORMAT.read, _FORMAT.write

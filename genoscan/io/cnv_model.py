"""The JSON file of a copy-number model."""

from genoscan.data.cnv_model import CnvModel
from genoscan.data.copy_numbers import STATES
from genoscan.io.json_models import JsonFormat


def _check(model: CnvModel) -> None:
    rows = (model.lrr_mean, model.lrr_spread, model.jumps, *model.jumps)
    if any(len(row) != STATES for row in rows) or len(model.baf_scale) != STATES - 1:
        raise ValueError("it does not have five states")
    if list(model.lrr_mean) != sorted(model.lrr_mean) or max(map(abs, model.lrr_mean + model.lrr_spread)) > 10:
        raise ValueError("its means must rise with the copies, and lie with the spreads between -10 and 10")
    if not all(0.01 <= scale <= 100 for scale in model.baf_scale):
        raise ValueError("its BAF scales must lie between 0.01 and 100")
    if not all(length is None or 1 <= length <= 1e12 for length in (model.variant_length, model.normal_length)):
        raise ValueError("its lengths must lie between 1 and 1e12")
    for state, row in enumerate(model.jumps):
        if row[state] or abs(sum(row) - 1) > 1e-3 or min(row[:state] + row[state + 1 :]) < 1e-12:
            raise ValueError("each row of its jumps must sum to 1, and be 0 on the diagonal alone")


CNV_MODEL = JsonFormat(
    name="copy-number model",
    version=1,
    kind=CnvModel,
    check=_check,
    remedy="Give the .cnv-model.json that cnv detect wrote.",
)

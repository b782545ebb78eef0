"""The JSON file of a forward model."""

import json
import math
from dataclasses import asdict, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, BinaryIO, get_args, get_origin, get_type_hints

from genoscan.data.forward_model import MAX_STEPS, ExposureSplit, ForwardModel, Split
from genoscan.errors import InputError
from genoscan.io.text import read_text

FORMAT, VERSION = "genoscan forward model", 1


def write_model(file: BinaryIO, model: ForwardModel) -> None:
    content = {"format": FORMAT, "version": VERSION, **asdict(model)}
    file.write(json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def read_model(path: Path) -> ForwardModel:
    remedy = "Give the .forward-model.json that epistasis forward wrote."
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}). {remedy}") from None
    except (RecursionError, ValueError):
        content = None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise InputError(f"{path} is not a forward model. {remedy}")
    if (version := content.pop("version", None)) != VERSION:
        raise InputError(f"{path} has format version {version}, and this genoscan reads {VERSION}. Upgrade genoscan.")
    try:
        model: ForwardModel = _typed(content, ForwardModel, "the model")
        steps = len(model.splits)
        if not (0 < steps <= MAX_STEPS and len(model.means) == 2**steps and all(map(_is_whole, model.splits))):
            raise ValueError("its splits, levels and means do not fit together")
    except (OverflowError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}. {remedy}") from None
    return model


def _is_whole(split: Split) -> bool:
    cuts = split.cuts if isinstance(split, ExposureSplit) else ()
    ordered = not cuts or (len(cuts) == len(split.levels) - 1 and list(cuts) == sorted(cuts))
    return ordered and 0 <= split.level < len(split.levels)


def _typed(value: Any, kind: Any, name: str) -> Any:
    """Build `kind` from parsed JSON, or raise ValueError."""
    for option in get_args(kind) if isinstance(kind, UnionType) else (kind,):
        if isinstance(option, type) and is_dataclass(option):
            fields = get_type_hints(option)
            if isinstance(value, dict) and value.keys() == fields.keys():
                return option(**{field: _typed(value[field], fields[field], field) for field in fields})
        elif get_origin(option) is tuple and isinstance(value, list):
            return tuple(_typed(item, get_args(option)[0], name) for item in value)
        elif option is float:
            if type(value) in (int, float) and math.isfinite(value):
                return float(value)
        elif type(value) is option:
            return value
    raise ValueError(f"{name} has the wrong form")

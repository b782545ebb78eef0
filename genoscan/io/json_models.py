"""Fitted models as JSON files that name their format and version."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, BinaryIO, Generic, TypeVar, get_args, get_origin, get_type_hints

from genoscan.errors import InputError
from genoscan.io.text import read_text

Model = TypeVar("Model")


@dataclass(frozen=True, kw_only=True)
class JsonFormat(Generic[Model]):
    """`kind` is a dataclass. `check` raises ValueError for a model whose values make no sense."""

    name: str
    version: int
    kind: type[Model]
    check: Callable[[Model], None]
    remedy: str

    def write(self, file: BinaryIO, model: Any) -> None:
        content = {"format": f"genoscan {self.name}", "version": self.version, **asdict(model)}
        file.write(json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")

    def read(self, path: Path) -> Model:
        try:
            content = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}). {self.remedy}") from None
        except (RecursionError, ValueError):
            content = None
        if not isinstance(content, dict) or content.pop("format", None) != f"genoscan {self.name}":
            raise InputError(f"{path} is not a {self.name}. {self.remedy}")
        if (version := content.pop("version", None)) != self.version:
            raise InputError(
                f"{path} has format version {version}, and this genoscan reads {self.version}. Upgrade genoscan."
            )
        try:
            model: Model = _typed(content, self.kind, "the model")
            self.check(model)
        except (OverflowError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}. {self.remedy}") from None
        return model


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

"""Work units' results as bytes. Unlike a pickle, they can build only arrays, tables and genoscan's own records."""

import json
import struct
import sys
from dataclasses import fields, is_dataclass
from enum import Enum
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl

_LENGTH = struct.Struct("<Q")
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict}


def encode(value: Any) -> bytes:
    buffer = BytesIO()
    outline = json.dumps(_outline(value, buffer)).encode()
    return b"".join([_LENGTH.pack(len(outline)), outline, buffer.getbuffer()])


def decode(data: bytes) -> Any:
    buffer = BytesIO(data)
    return _build(json.loads(buffer.read(*_LENGTH.unpack(buffer.read(_LENGTH.size)))), buffer)


def _outline(value: Any, buffer: BytesIO) -> Any:
    """A value's structure. Its arrays and tables go to `buffer`, in the order in which they are met."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        np.save(buffer, value, allow_pickle=False)
        return ["array", isinstance(value, np.generic)]
    if isinstance(value, pl.DataFrame | pl.Series):
        table = pl.DataFrame(value).write_ipc_stream(None, compression="lz4" if len(value) > 100 else "uncompressed")
        return ["series" if kind is pl.Series else "table", buffer.write(table.getbuffer())]
    if kind is bytes:
        return ["bytes", buffer.write(value)]
    if kind in _CONTAINERS.values():
        return [kind.__name__, [_outline(item, buffer) for item in (value.items() if kind is dict else value)]]
    if isinstance(value, Enum):
        parts = [value.value]
    else:
        parts = [getattr(value, field.name) for field in fields(value)] if is_dataclass(value) else value
    _record_class(kind.__module__, kind.__name__)
    return ["record", kind.__module__, kind.__name__, [_outline(part, buffer) for part in parts]]


def _build(outline: Any, buffer: BytesIO) -> Any:
    match outline:
        case ["array", scalar]:
            array = np.load(buffer, allow_pickle=False)
            return array[()] if scalar else array
        case ["table" | "series" as kind, size]:
            table = pl.read_ipc_stream(buffer.read(size))
            return table if kind == "table" else table.to_series()
        case ["bytes", size]:
            return buffer.read(size)
        case ["record", module, name, parts]:
            record, values = _record_class(module, name), [_build(part, buffer) for part in parts]
            if is_dataclass(record):
                return record(**{field.name: value for field, value in zip(fields(record), values, strict=True)})  # type: ignore[operator]
            return record(*values)
        case [kind, items]:
            return _CONTAINERS[kind](_build(item, buffer) for item in items)
    return outline


def _record_class(module: str, name: str) -> Any:
    found = getattr(sys.modules.get(module), name, None)
    is_own = isinstance(found, type) and found.__module__.startswith("genoscan.")
    if not (is_own and (is_dataclass(found) or issubclass(found, tuple | Enum))):  # type: ignore[arg-type]
        raise TypeError(f"{module}.{name} is not plain data")
    return found

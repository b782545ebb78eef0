"""Makes results safe to filter."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

import polars as pl

Result = TypeVar("Result")


def tidy(result: Result) -> Result:
    """Null in place of NaN, in a table or in those that a result holds. To polars, NaN is above every number."""
    tidied: Any = result
    if isinstance(result, pl.DataFrame):
        tidied = result.fill_nan(None)
    elif isinstance(result, dict):
        tidied = {name: tidy(table) for name, table in result.items()}
    elif is_dataclass(result):
        parts = {field.name: getattr(result, field.name) for field in fields(result)}
        tables = {name: tidy(part) for name, part in parts.items() if isinstance(part, pl.DataFrame | dict)}
        tidied = replace(tidied, **tables)
    return cast(Result, tidied)

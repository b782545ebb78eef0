"""The people in a cohort, and how another file's rows are matched to them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers, Mask, unmasked
from genoscan.runtime.log import examples

UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2
NO_ID = "0"


@dataclass(frozen=True)
class Samples:
    """`table` has the text columns FID, IID, PAT and MAT ("0" for none), and SEX (1 male, 2 female, else 0)."""

    table: pl.DataFrame

    @classmethod
    def from_ids(cls, ids: list[str], sex: ArrayLike | None = None) -> "Samples":
        """Unrelated people with no family ID."""
        sexes = np.zeros(len(ids), np.int8) if sex is None else checked_sexes(sex)
        none = [NO_ID] * len(ids)
        return cls(pl.DataFrame({"FID": none, "IID": ids, "PAT": none, "MAT": none, "SEX": sexes}))

    def __len__(self) -> int:
        return self.table.height

    @property
    def sex(self) -> Array:
        return self.table["SEX"].to_numpy()

    @property
    def founders(self) -> Mask:
        return ((self.table["PAT"] == NO_ID) & (self.table["MAT"] == NO_ID)).to_numpy()

    def select(self, kept: Mask) -> "Samples":
        return Samples(self.table.filter(kept))

    def labels(self, which: Mask) -> Iterator[str]:
        yield from label_ids(self.table.filter(which))

    def locate(self, ids: pl.DataFrame, origin: str, *, must_match: bool = True) -> Integers:
        """The sample that each row of `ids` (IID, and perhaps FID) names, or -1. Never by row order."""
        keys = ["FID", "IID"] if _has_families(ids) and _has_families(self.table) else ["IID"]
        own = self.table.select(keys).with_row_index("sample")
        found = ids.select(keys).with_row_index("row").join(own, on=keys, how="left", maintain_order="left")
        if found.height > ids.height:
            shared = found.filter(pl.col("row").is_duplicated())["IID"][0]
            raise InputError(f"{origin}: several samples have the IID {shared!r}. Add an FID column.")
        if must_match and found["sample"].count() == 0:
            theirs, ours = (examples(label_ids(table.select(keys))) for table in (ids, own))
            raise InputError(f"{origin}: no sample matches. Its IDs look like {theirs}; the study's look like {ours}.")
        return found["sample"].cast(pl.Int64).fill_null(-1).to_numpy()


def checked_sexes(sex: ArrayLike) -> Array:
    with suppress(TypeError, ValueError):
        codes = np.nan_to_num(unmasked(sex), nan=UNKNOWN_SEX)
        if np.isin(codes, (MALE, FEMALE, UNKNOWN_SEX)).all():
            return np.asarray(codes, np.int8)
    raise InputError("sex is 1 for a male, 2 for a female, and 0 or NaN where unknown.")


def label_ids(ids: pl.DataFrame) -> pl.Series:
    return (ids["FID"] + " " + ids["IID"]) if _has_families(ids) else ids["IID"]


def _has_families(ids: pl.DataFrame) -> bool:
    return "FID" in ids.columns and not ids["FID"].is_in([NO_ID, ""]).all()

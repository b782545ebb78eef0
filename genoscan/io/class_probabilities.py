"""Any caller's probabilities of copy-number classes: a row per sample, or a row per region and sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.copy_classes import MAX_CLASSES, RegionPosteriors
from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io.columns import Coding
from genoscan.io.large_tables import LargeTable, open_large_table
from genoscan.io.row_tables import ID_NAMES, RowTable
from genoscan.runtime.arrays import Array
from genoscan.runtime.log import log

MAX_PROBABILITIES = 2_000_000_000
_REGION_NAMES = ("region", "region_id", "cnv", "locus", "gene", "probe")
_COPIES_OF = {"dloss": 0, "loss": 1, "del": 1, "normal": 2, "norm": 2, "neutral": 2, "gain": 3, "dup": 3, "amp": 4}
_CLASS = re.compile(
    rf"(?:(?P<region>.+?)[._: -])??(?:(?:p|prob|posterior|cn)[._ ]?(?:cn)?(?P<copies>\d{{1,3}})"
    rf"|(?:(?:p|prob|posterior)[._ ]?)?(?P<word>{'|'.join(_COPIES_OF)}))",
    re.IGNORECASE,
)


def read_class_probabilities(path: Path, wanted: Sequence[str] = ()) -> tuple[RegionPosteriors, RowTable | None]:
    """The `wanted` regions, or all. A table with a row per sample comes back too, since it may hold traits.

    The samples have the extra column ROW only if the file numbers its rows. Without IDs, they are named after them.
    """
    large = open_large_table(path)
    is_long = large.find(*_REGION_NAMES) is not None
    table = None if is_long else RowTable(path)
    samples, names, copies, weights = _read_wide(table) if table else _read_long(large)
    if wanted:
        if unknown := set(wanted).difference(names):
            raise InputError(f"{path}: no region is called {min(unknown)!r}. It has: {', '.join(names[:20])}.")
        names, weights = list(dict.fromkeys(wanted)), weights[[names.index(name) for name in dict.fromkeys(wanted)]]
    missing = 0
    for region in weights:
        region[:, np.isnan(region).all(axis=0)] = 0.0
        missing += len(samples) - int(np.count_nonzero(region.any(axis=0)))
    if missing:
        log.info("%s: %s pairs of a region and a sample have no probabilities, and are left out.", path, f"{missing:,}")
    try:
        return RegionPosteriors(samples, names, np.array(copies), weights), table
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _class_columns(path: Path, names: Sequence[str]) -> dict[str, dict[int, str]]:
    """Each region's columns, by copy number. Columns that name no region are under ""."""
    regions: dict[str, dict[int, str]] = {}
    for name in names:
        if match := _CLASS.fullmatch(name):
            copies = int(match["copies"]) if match["copies"] else _COPIES_OF[match["word"].lower()]
            if copies in (own := regions.setdefault(match["region"] or "", {})):
                raise InputError(f"{path}: {own[copies]} and {name} are the same class. Keep one.")
            own[copies] = name
    if not regions:
        raise InputError(
            f"{path}: no columns hold probabilities. Call them p0, p1, p2 and so on, or p_loss, p_normal and p_gain; "
            "for several regions, add a column called region, or call them NAME.p0 and so on."
        )
    if len(set().union(*regions.values())) > MAX_CLASSES:
        raise InputError(f"{path}: the limit is {MAX_CLASSES} classes.")
    return regions


def _read_wide(table: RowTable) -> tuple[Samples, list[str], list[int], Array]:
    regions = _class_columns(table.path, table.names)
    copies = sorted(set().union(*regions.values()))
    columns = table.numbers(Coding(), [name for own in regions.values() for name in own.values()])
    weights = np.zeros((len(regions), len(copies), len(table.samples)))
    for region, own in zip(weights, regions.values(), strict=True):
        given = np.array([columns[name] for name in own.values()])
        region[[copies.index(count) for count in own]] = np.where(np.isnan(given).all(axis=0), 0.0, given)
    samples = table.samples if table.has_row_numbers else replace(table.samples, table=table.samples.table.drop("ROW"))
    return samples, [name or "CNV" for name in regions], copies, weights


class _Numbering:
    """Numbers labels in the order in which they first appear."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __call__(self, labels: pl.Series) -> Array:
        distinct = labels.unique(maintain_order=True)
        numbers = np.array([self.numbers.setdefault(label, len(self.numbers)) for label in distinct], np.int32)
        return np.asarray(numbers[labels.cast(pl.Enum(distinct)).to_physical().to_numpy()])


def _read_long(table: LargeTable) -> tuple[Samples, list[str], list[int], Array]:
    path, classes = table.path, _class_columns(table.path, table.names)
    if len(classes) > 1:
        raise InputError(
            f"{path}: with a column of regions there must be one set of probabilities, such as p0, p1, p2."
        )
    columns = dict(sorted(next(iter(classes.values())).items()))
    places = {"FID": table.find("FID"), "IID": table.find(*ID_NAMES), "ROW": table.find("row")}
    if places["IID"] is None and places["ROW"] is None:
        raise InputError(f"{path}: no column names the samples. Call it IID or sample.")
    keys = {name: place for name, place in places.items() if place is not None}
    region_place = table.find(*_REGION_NAMES)
    assert region_place is not None
    regions, people, parts = _Numbering(), _Numbering(), []
    numbers = {f"p{copies}": table.names.index(name) for copies, name in columns.items()}
    for piece in table.pieces({"REGION": region_place} | keys, numbers):
        label = pl.concat_str(list(keys), separator="\0") if len(keys) > 1 else pl.col(*keys)
        labels = piece.select(label).to_series()
        parts.append((regions(piece["REGION"]), people(labels), piece.select(list(numbers)).to_numpy()))
        if len(regions.numbers) * len(people.numbers) * len(columns) > MAX_PROBABILITIES:
            raise InputError(f"{path}: regions times samples times classes are limited to {MAX_PROBABILITIES:,}.")
    if not parts:
        raise InputError(f"{path}: the table has no rows below its header.")
    names, samples = list(regions.numbers), _samples(path, list(people.numbers), list(keys))
    weights = np.zeros((len(names), len(columns), len(samples)), np.float32)
    seen = np.zeros((len(names), len(samples)), np.uint8)
    while parts:
        region, sample, probabilities = parts.pop()
        weights[region, :, sample] = probabilities
        np.add.at(seen.ravel(), region.astype(np.int64) * len(samples) + sample, np.uint8(1))
    if seen.max() > 1:
        twice = np.unravel_index(seen.argmax(), seen.shape)
        raise InputError(
            f"{path}: sample {samples.table['IID'][int(twice[1])]!r} appears twice in region {names[twice[0]]!r}. Keep "
            "one, or add a column called row with each sample's row number in --pheno."
        )
    return samples, names, list(columns), weights


def _samples(path: Path, labels: list[str], keys: list[str]) -> Samples:
    given = pl.DataFrame([label.split("\0") for label in labels], schema=keys, orient="row")
    if "ROW" in keys:
        if (rows := given["ROW"].cast(pl.Int64, strict=False)).has_nulls():
            raise InputError(f"{path}: row is {given['ROW'].filter(rows.is_null())[0][:40]!r}, not a whole number.")
        given = given.with_columns(rows)
    unnamed = [f"row {label}" for label in labels]
    return Samples(Samples.from_ids(unnamed).table.with_columns(given))

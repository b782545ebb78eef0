"""Affymetrix CDF files, text or binary, which say what each cell of a chip measures."""

import re
import struct
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.probes import Chip, ChipLayout
from genoscan.errors import InputError
from genoscan.io.binary import Cursor
from genoscan.io.text import read_bytes
from genoscan.runtime.arrays import Array, spread_ranges

MAX_BLOCKS = 10_000
BINARY_MAGIC = struct.pack("<i", 67)
# The two forms number the types of unit differently.
_BINARY_TYPES = {1: "expression", 2: "genotyping", 7: "expression"}
_TEXT_TYPES = {3: "expression", 2: "genotyping", 10: "expression"}
_UNIT = np.dtype({"names": ["type", "blocks"], "formats": ["<u2", "<u4"], "offsets": [0, 7], "itemsize": 20})
_BLOCK = np.dtype({"names": ["cells", "direction", "name"], "formats": ["<u4", "u1", "S64"], "offsets": [4, 9, 18]})
CELL = np.dtype([("ATOM", "<i4"), ("X", "<u2"), ("Y", "<u2"), ("EXPOS", "<i4"), ("PBASE", "u1"), ("TBASE", "u1")])
# The bytes that each version adds to a block's header and to a cell.
_PADDING = {1: (0, 0), 2: (4, 4), 3: (6, 4), 4: (6, 4)}
_BASES = {ord(base): base.upper() for base in "ACGTacgt"}


def read_cdf(path: Path) -> ChipLayout:
    """Probes in the file's order: SET, TYPE, BLOCK, ALLELE, STRAND, ATOM, X, Y, POSITION and IS_PM.

    Quality-control cells are left out. POSITION is the file's EXPOS.
    """
    data = read_bytes(path)
    if data.startswith(BINARY_MAGIC):
        chip, cells = _read_binary(Cursor(data, path, "<"))
    elif b"[CDF]" in data[:16]:
        chip, cells = _read_text(data.decode("latin-1"), path)
    else:
        raise InputError(f"{path}: this is not a text or binary CDF file. An R package's CDF cannot be read.")
    if cells.is_empty():
        raise InputError(f"{path}: the file lists no probes, so it is damaged or cut short. Copy it again.")
    chip.cells(cells, path)
    unit, block = pl.col("unit_name"), pl.col("block_name")
    probes = cells.select(
        pl.when(unit.is_in(["NONE", ""])).then(block).otherwise(unit).alias("SET"),
        "TYPE",
        pl.col("BLOCK").cast(pl.Int32),
        pl.when(pl.col("TYPE") == "genotyping").then(block.str.strip_prefix(unit)).alias("ALLELE"),
        pl.col("direction").replace_strict({1: "f", 2: "r"}, default=None, return_dtype=pl.String).alias("STRAND"),
        pl.col("ATOM", "X", "Y").cast(pl.Int32),
        POSITION=pl.col("EXPOS").cast(pl.Int32),
        IS_PM=(pl.col("PBASE") + pl.col("TBASE")).is_in(["AT", "TA", "CG", "GC"]),
    )
    return ChipLayout(chip, probes)


def _names(padded: Array) -> pl.Series:
    return pl.Series([name.partition(b"\0")[0].decode("latin-1") for name in padded.tolist()], dtype=pl.String)


def _read_binary(cursor: Cursor) -> tuple[Chip, pl.DataFrame]:
    _, version = cursor.numbers("ii")
    if version not in _PADDING:
        raise cursor.damaged(f"version {version} is not one of 1 to 4")
    name = ""
    if version == 4:
        _identifier, _checksum = cursor.string(), cursor.take(32)
        name = min((cursor.string().decode("latin-1") for _ in range(cursor.numbers("B")[0])), key=len, default="")
    columns, rows, unit_count, control_count = cursor.numbers("HHII")
    _reference, unit_names = cursor.string(), cursor.array("S64", unit_count)
    starts = cursor.array("<u4", control_count + unit_count)[control_count:].astype(np.int64)
    units = cursor.gather(_UNIT, starts)
    block_size, cell_size = _BLOCK.itemsize + _PADDING[version][0], CELL.itemsize + _PADDING[version][1]
    if units["blocks"].max(initial=0) > MAX_BLOCKS:
        raise cursor.damaged(f"a unit has more than {MAX_BLOCKS:,} blocks")
    cursor.check_room(units["blocks"].sum(dtype=float) * block_size)
    owners, numbers = spread_ranges(np.zeros(unit_count, np.int64), units["blocks"].astype(np.int64))
    # A block starts where the one before it ends, so all units advance together, a block at a time.
    places = starts[owners] + _UNIT.itemsize
    current = np.flatnonzero(numbers == 0)
    while len(current := current[numbers[current] + 1 < units["blocks"][owners[current]]]):
        sizes = cursor.gather(_BLOCK, places[current])["cells"].astype(np.int64)
        places[current + 1] = places[current] + block_size + cell_size * sizes
        current += 1
    blocks = cursor.gather(_BLOCK, places)
    cursor.check_room(blocks["cells"].sum(dtype=float) * cell_size)
    homes, ranks = spread_ranges(np.zeros(len(blocks), np.int64), blocks["cells"].astype(np.int64))
    cells = cursor.gather(CELL, places[homes] + block_size + cell_size * ranks)
    described = pl.DataFrame(
        {
            "unit_name": _names(unit_names).gather(owners),
            "TYPE": pl.Series(units["type"][owners]).replace_strict(_BINARY_TYPES, default="other"),
            "BLOCK": numbers,
            "block_name": _names(blocks["name"]),
            "direction": blocks["direction"].copy(),
        }
    )
    table = described[homes].with_columns(pl.Series(field, cells[field].copy()) for field in CELL.names or ())
    bases = pl.col("PBASE", "TBASE").replace_strict(_BASES, default="N", return_dtype=pl.String)
    return Chip(name, columns, rows), table.with_columns(bases)


def _read_text(text: str, path: Path) -> tuple[Chip, pl.DataFrame]:
    def damaged(cause: str, line: int = 0) -> InputError:
        where = f"{path}, line {line}" if line else path
        return InputError(f"{where}: {cause}, so the file is damaged or cut short. Copy it again.")

    def declared(key: str) -> int:
        if not (found := re.search(rf"[\r\n]{key}=(\d{{1,9}})\s", text)):
            raise damaged(f"the header lacks {key}")
        return int(found[1])

    name = re.search(r"\[Chip\]\s+Name=([^\r\n]*)", text)
    chip = Chip(name[1].strip() if name else "", declared("Cols"), declared("Rows"))
    lines = _annotated_lines(text)
    if (units := lines["unit"].max() or 0) != declared("NumberOfUnits"):
        raise damaged(f"there are {units!s} units where {declared('NumberOfUnits')} are declared")
    found = lines.group_by("unit", maintain_order=True).agg(
        pl.col("line").first(), is_whole=pl.col("is_cell").sum().eq_missing(pl.col("unit_cells").last())
    )
    if len(short := found.filter(~pl.col("is_whole"))):
        raise damaged("this unit does not have the cells that it declares", short["line"][0])
    parts = []
    for (header,), part in lines.filter("is_cell").group_by("header"):
        names = str(header).split("\t")
        if lacking := [field for field in CELL.names or () if field not in names]:
            raise damaged(f"the cells have no {lacking[0]}", part["line"][0])
        fields = pl.col("value").str.split("\t")
        split = part.with_columns(
            fields.list.get(names.index(field), null_on_oob=True).str.strip_chars().alias(field)
            for field in CELL.names or ()
        )
        parts.append(split.drop("value", "header"))
    if not parts:
        return chip, pl.DataFrame()
    cells = pl.concat(parts).sort("line")
    cells = cells.with_columns(
        pl.col("ATOM", "X", "Y", "EXPOS").cast(pl.Int32, strict=False), pl.col("PBASE", "TBASE").str.to_uppercase()
    )
    if len(bad := cells.filter(pl.any_horizontal(pl.exclude("direction").is_null()))):
        raise damaged("this cell is not fully described", bad["line"][0])
    return chip, cells


def _annotated_lines(text: str) -> pl.DataFrame:
    """The lines from the first unit on, each with the settings of the unit and block that it is in."""
    ending = "\n" if "\n" in text else "\r"
    lines = pl.DataFrame({"text": pl.Series([text]).str.split(ending)[0]}).lazy().with_row_index("line", 1)
    line, key, value, in_block = pl.col("text"), pl.col("key"), pl.col("value"), pl.col("in_block")

    def setting(name: str, where: pl.Expr | bool = True) -> pl.Expr:
        return pl.when((key == name) & where).then(value).forward_fill()

    def whole(cell: pl.Expr) -> pl.Expr:
        return cell.cast(pl.Int32, strict=False)

    is_section = line.str.starts_with("[")
    return (
        lines.with_columns(
            line.str.strip_chars().str.splitn("=", 2).struct.rename_fields(["key", "value"]).struct.unnest(),
            unit=line.str.contains(r"^\[Unit\d+\]").cum_sum(),
            in_block=pl.when(is_section).then(line.str.contains("_Block", literal=True)).forward_fill(),
        )
        .filter(pl.col("unit") > 0)
        .select(
            "line",
            "unit",
            "value",
            is_cell=key.str.contains(r"^Cell\d"),
            unit_name=setting("Name", ~in_block),
            unit_cells=whole(setting("NumCells", ~in_block)),
            TYPE=whole(setting("UnitType")).replace_strict(_TEXT_TYPES, default="other"),
            BLOCK=whole(setting("BlockNumber")) - 1,
            block_name=setting("Name", in_block),
            direction=whole(setting("Direction")),
            header=setting("CellHeader"),
        )
        .collect()
    )

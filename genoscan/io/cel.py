"""Affymetrix CEL files: text (version 3), binary (version 4) and Command Console, gzipped or not."""

import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from genoscan.data.probes import Chip, Scan
from genoscan.errors import InputError
from genoscan.io.binary import Cursor
from genoscan.io.text import read_bytes

_BINARY_MAGIC = struct.pack("<ii", 64, 4)
_CONSOLE_MAGIC = bytes([59, 1])
_CELL = np.dtype([("mean", "<f4"), ("deviation", "<f4"), ("pixels", "<i2")])
_CONSOLE_FLOAT = 6
_TEXT_COLUMNS = {"X": pl.Int32, "Y": pl.Int32, "MEAN": pl.Float32, "STDV": pl.String, "NPIXELS": pl.String}
_SHORTEST_ROW = len("0 0 0\n")
_ENDING = re.compile(r"\.cel(\.gz)?$", re.IGNORECASE)


def array_name(file_name: str) -> str:
    """A file's name without .CEL or .CEL.gz."""
    return _ENDING.sub("", file_name)


def cel_paths(given: Iterable[Path]) -> dict[str, Path]:
    """The files by array name. A folder stands for its CEL files, in order of name."""
    named: dict[str, Path] = {}
    for place in given:
        paths = [place]
        if place.is_dir():
            # macOS leaves a hidden twin of each file on other systems' disks.
            paths = sorted(path for path in place.glob("[!.]*") if _ENDING.search(path.name) and not path.is_dir())
        if not paths:
            raise InputError(f"{place} holds no files named .CEL or .CEL.gz. Unpack any archive, or name the files.")
        for path in paths:
            if (name := array_name(path.name)) in named:
                raise InputError(f"{named[name]} and {path} would both be the array {name}. Rename or drop one.")
            named[name] = path
    return named


def read_cel(path: Path, *, chip: Chip | None = None) -> Scan:
    """The first bytes tell the format. With `chip`, an array of any other kind is refused."""
    data = read_bytes(path)
    if data.startswith(_BINARY_MAGIC):
        scan = _read_binary(Cursor(data, path, "<"), path)
    elif data.startswith(_CONSOLE_MAGIC):
        scan = _read_console(Cursor(data, path, ">"), path)
    elif b"[CEL]" in data[:16]:
        scan = _read_text(data, path)
    elif not data:
        raise InputError(f"{path}: the file is empty. Copy it again.")
    else:
        raise InputError(f"{path}: this is not a text, version 4 or Command Console CEL file. Give only CEL files.")
    if not np.isfinite(scan.means).all():
        raise InputError(f"{path}: some intensities are not numbers, so the file is damaged. Copy it again.")
    if chip:
        require_chip(scan, chip, path)
    return scan


def require_chip(scan: Scan, chip: Chip, path: Path) -> None:
    if not are_alike(chip, scan.chip):
        raise InputError(f"{path} is a scan of {scan.chip}, but the other arrays are {chip}. Analyse each chip apart.")


def write_cel(file: BinaryIO, scan: Scan) -> None:
    """Write version 4, with no flagged cells."""
    chip = scan.chip
    corners = {"UL": (0, 0), "UR": (chip.columns, 0), "LR": (chip.columns, chip.rows), "LL": (0, chip.rows)}
    header = [f"Cols={chip.columns}", f"Rows={chip.rows}", f"TotalX={chip.columns}", f"TotalY={chip.rows}"]
    header += [f"GridCorner{corner}={x} {y}" for corner, (x, y) in corners.items()]
    header += [f"DatHeader=[0..65535]  simulated: \x14 \x14 {chip.name}.1sq \x14 6", "Algorithm=Percentile", ""]
    file.write(_BINARY_MAGIC + struct.pack("<iii", chip.rows, chip.columns, len(scan.means)))
    for text in ("\n".join(header).encode(), b"Percentile", b"Percentile:75"):
        file.write(struct.pack("<i", len(text)) + text)
    cells = np.zeros(len(scan.means), _CELL)
    cells["mean"], cells["pixels"] = scan.means, 1
    file.write(bytes(16) + cells.tobytes())


def are_alike(one: Chip, other: Chip) -> bool:
    names = {chip.name.casefold() for chip in (one, other) if chip.name}
    return len(names) < 2 and (one.columns, one.rows) == (other.columns, other.rows)


def _chip_in(header: str, path: Path) -> Chip:
    """Writers disagree on the order of a binary file's sizes, but not on these named ones."""
    columns, rows = (re.search(rf"^{key}=(\d{{1,9}})\s*$", header, re.MULTILINE) for key in ("Cols", "Rows"))
    if not columns or not rows:
        raise InputError(f"{path}: the header lacks Cols or Rows, so the file is damaged. Copy it again.")
    before, library, _ = header.partition(".1sq")
    name = re.split(r"[\s\x14=]", before)[-1] if library else ""
    return _checked(Chip(name, int(columns[1]), int(rows[1])), path)


def _checked(chip: Chip, path: Path) -> Chip:
    if min(chip.columns, chip.rows) < 1:
        raise InputError(f"{path}: the header declares {chip}, so the file is damaged. Copy it again.")
    return chip


def _read_text(data: bytes | bytearray, path: Path) -> Scan:
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    start = re.compile(rb"CellHeader=X\s+Y\s+MEAN.*\n").search(data, max(data.find(b"[INTENSITY]"), 0))
    if not start:
        raise InputError(f"{path}: there is no [INTENSITY] table, so the file is damaged or cut short. Copy it again.")
    chip = _chip_in(data[: start.start()].decode("latin-1"), path)
    # The table ends at the next section. Without one, a last row that has no line end may have been cut.
    end = section if (section := data.find(b"[", start.end())) > 0 else data.rfind(b"\n") + 1
    if (count := chip.columns * chip.rows) * _SHORTEST_ROW > end - start.end():
        raise InputError(f"{path}: the file is too short for {chip}, so it is damaged or cut short. Copy it again.")
    rows = _text_rows(bytes(memoryview(data)[start.end() : end]), count)
    x, y = (rows[name].fill_null(-1).to_numpy() for name in "XY")
    is_good = (x >= 0) & (x < chip.columns) & (y >= 0) & (y < chip.rows) & np.isfinite(rows["MEAN"].to_numpy())
    cells, means = x + chip.columns * y, np.full(count, np.nan, np.float32)
    if is_good.all():
        means[cells] = rows["MEAN"].to_numpy()
    if np.isnan(means).any():
        good = int(np.argmin(np.append(is_good & pl.Series(cells).is_first_distinct().to_numpy(), False)))
        line = data.count(b"\n", 0, start.end()) + good + 1
        raise InputError(
            f"{path}, line {line}: expected the X, Y and MEAN of a new cell, after {good:,} of {count:,}. "
            "The file is damaged or cut short; copy it again."
        )
    rest = data[end:]
    flagged = (re.search(name + rb"\]\s+NumberCells=(\d{1,9})", rest) for name in (b"MASKS", b"OUTLIERS"))
    return Scan(chip, means, *(int(found[1]) if found else 0 for found in flagged))


def _text_rows(body: bytes, count: int) -> pl.DataFrame:
    """X, Y and MEAN, with nulls in a bad row. Affymetrix's programs write tabs, but any white space will do."""
    with suppress(pl.exceptions.PolarsError):
        rows = pl.read_csv(
            body, has_header=False, separator="\t", quote_char=None, schema=_TEXT_COLUMNS, columns=[0, 1, 2]
        ).head(count)
        if not any(column.has_nulls() for column in rows):
            return rows
    lines = pl.Series(body.decode("latin-1").split("\n")[:count])
    fields = lines.str.extract_groups(r"^\s*(?<X>\S+)\s+(?<Y>\S+)\s+(?<MEAN>\S+)").struct.unnest()
    return pl.DataFrame([column.cast(_TEXT_COLUMNS[column.name], strict=False) for column in fields])


def _read_binary(cursor: Cursor, path: Path) -> Scan:
    count = cursor.numbers("5I")[-1]
    header, _algorithm, _parameters = (cursor.string() for _ in range(3))
    chip = _chip_in(header.decode("latin-1"), path)
    if count != chip.columns * chip.rows:
        raise cursor.damaged(f"{count:,} cells are declared for {chip}")
    _margin, outliers, masked, _subgrids = cursor.numbers("4I")
    return Scan(chip, cursor.array(_CELL, count)["mean"].astype(np.float32), masked, outliers)


def _wide_text(data: bytes) -> str:
    return data.decode("utf-16-be", errors="replace").partition("\0")[0]


def _console_parameters(cursor: Cursor) -> dict[str, bytes]:
    triplets = [(cursor.string(2), cursor.string(), cursor.string(2)) for _ in range(cursor.count())]
    return {_wide_text(name): value for name, value, _ in triplets}


def _read_console(cursor: Cursor, path: Path) -> Scan:
    *_, first_group = cursor.numbers("BBII")
    if (kind := cursor.string().rstrip(b"\0")) != b"affymetrix-calvin-intensity":
        raise InputError(
            f"{path}: this Command Console file holds {kind[:60].decode('latin-1')!r}, not one channel's intensities. "
            "Give the CEL file of a one-colour array."
        )
    _identifier, _time, _locale = cursor.string(), cursor.string(2), cursor.string(2)
    parameters = _console_parameters(cursor)
    columns, rows = (int.from_bytes(parameters.get(f"affymetrix-cel-{key}", b"")[:4]) for key in ("cols", "rows"))
    chip = _checked(Chip(_wide_text(parameters.get("affymetrix-array-type", b"")), columns, rows), path)
    cursor.place = first_group
    _next_group, following, table_count = cursor.numbers("III")
    means, sizes = None, {}
    for _ in range(table_count):
        if following < cursor.place:
            raise cursor.damaged("its tables overlap")
        cursor.place = following
        start, following = cursor.numbers("II")
        name = _wide_text(cursor.string(2))
        _console_parameters(cursor)
        types = [(cursor.string(2), cursor.numbers("BI"))[1] for _ in range(cursor.count())]
        sizes[name] = cursor.count()
        if name == "Intensity" and types == [(_CONSOLE_FLOAT, 4)] and start >= cursor.place:
            cursor.place = start
            means = cursor.array(">f4", sizes[name]).astype(np.float32)
    if means is None or len(means) != columns * rows:
        raise cursor.damaged(f"there is no table of intensities for {chip}")
    return Scan(chip, means, sizes.get("Mask", 0), sizes.get("Outlier", 0))

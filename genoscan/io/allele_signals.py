"""Tables of A and B signals: APT summaries, Illumina Final Reports, and Illuminus's layout. They are spooled by SNP."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.intensities import Intensities, describe_markers, genome_order, places_among
from genoscan.errors import InputError
from genoscan.io.final_report import is_final_report, read_final_report
from genoscan.io.large_tables import LargeTable, column_key, open_large_table
from genoscan.io.markers import tidy_markers
from genoscan.io.spool import Spool, SpooledRows
from genoscan.runtime.arrays import Array, Integers
from genoscan.runtime.log import counted, log

# A report comes an array at a time. This many signals are held, and then written by SNP.
_HELD_SIGNALS = 1 << 25
# Logarithms of a scanner's counts lie between these. Illumina's normalised signals are lower.
_LOG2_MEDIANS, _LOG2_MOST = (4, 20), 30
_ILLUMINUS = ["rs", "coor", "alleles"]


@dataclass(frozen=True)
class _Part:
    """Some arrays. `rows` is (markers, 2): where each marker's A and B signals are in `signals`, or -1."""

    sample_ids: list[str]
    markers: pl.DataFrame
    rows: Integers
    signals: SpooledRows
    is_log2: bool = False

    def read(self, rows: Integers) -> Array:
        """(2, markers, arrays)."""
        wanted, back = np.unique(np.maximum(rows.T, 0), return_inverse=True)
        signals = self.signals.read(wanted)[back.reshape(2, -1)]
        if self.is_log2:
            with np.errstate(over="ignore"):
                np.exp2(signals, out=signals)
        signals[:, rows[:, 0] == rows[:, 1]] /= 2
        signals[rows.T < 0] = np.nan
        return signals


class SummaryFiles:
    """An intensity source. Several files must have different arrays. `scale` is "linear", "log2", or None to tell.

    Given the `markers` that calling will use, reports are stored in the order in which they will be read.
    """

    def __init__(self, paths: Sequence[Path], *, scale: str | None = None, markers: pl.DataFrame | None = None) -> None:
        spool, reports = Spool(), [path for path in paths if is_final_report(path)]
        parts = list(_report_parts(reports, spool, markers))
        parts += [_table_part(open_large_table(path), spool, scale) for path in paths if path not in reports]
        self.sample_ids = [name for part in parts for name in part.sample_ids]
        name, count = Counter(self.sample_ids).most_common(1)[0]
        if count > 1 or "" in self.sample_ids:
            problem = f"{count} arrays are called {name[:60]!r}" if count > 1 else "an array has no name"
            raise InputError(f"{', '.join(map(str, paths[:3]))}: {problem}. Give each array its own name.")
        self.markers = parts[0].markers
        for part in parts[1:]:
            if not part.markers["ID"].equals(self.markers["ID"]):
                self.markers = _with_markers_of(self.markers, part)
        self._parts = [(part, _rows_for(self.markers, part)) for part in parts]
        log.info("Signals: %s and %s.", counted(len(self.sample_ids), "array"), counted(self.markers.height, "marker"))

    def read(self, indices: Integers) -> Intensities:
        parts = [part.read(rows[indices]) for part, rows in self._parts]
        return Intensities(*(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)))


def _with_markers_of(markers: pl.DataFrame, part: _Part) -> pl.DataFrame:
    new = part.markers.join(markers, on="ID", how="anti", maintain_order="left")
    if 2 * new.height > part.markers.height:
        raise InputError(
            f"{part.sample_ids[0][:60]!r} has other markers than the arrays before it, such as {new['ID'][0][:40]!r}. "
            "Call each chip by itself, and join files that have the same arrays."
        )
    return pl.concat([markers, new], how="diagonal")


def _rows_for(markers: pl.DataFrame, part: _Part) -> Integers:
    places = places_among(markers["ID"], part.markers["ID"])
    return np.where(places[:, None] < 0, -1, part.rows[places])


def _report_parts(paths: list[Path], spool: Spool, known: pl.DataFrame | None) -> Iterator[_Part]:
    names: list[str] = []
    held: list[Array] = []
    markers, listed, order = pl.DataFrame(), pl.Series(dtype=pl.String), np.arange(0)

    def part() -> _Part:
        signals = SpooledRows(spool, len(names), np.float32)
        signals.append(np.ascontiguousarray(np.array(held).T))
        return _Part(names, markers, np.arange(2 * markers.height).reshape(-1, 2), signals)

    for path in paths:
        for name, rows in read_final_report(path, ("X", "Y")):
            is_alike = rows["ID"].equals(listed)
            if held and (not is_alike or len(held) * len(held[0]) >= _HELD_SIGNALS):
                yield part()
                names, held = [], []
            if not is_alike:
                listed, markers = rows["ID"], _described(rows.drop("X", "Y"), open_large_table(path))
                order = genome_order(describe_markers(markers, known))
                markers = markers[order]
            names.append(name)
            held.append(rows.select("X", "Y").to_numpy()[order].ravel())
    if held:
        yield part()


def _described(cells: pl.DataFrame, table: LargeTable) -> pl.DataFrame:
    lines = pl.int_range(pl.len()) + len(table.preamble) + 2
    return tidy_markers(cells.with_columns(line=lines), table.path).drop("line")


def _table_part(table: LargeTable, spool: Spool, scale: str | None) -> _Part:
    is_paired = [column_key(name) for name in table.names[:3]] == _ILLUMINUS
    texts = {"ID": 0, "POS": 1, "ALLELES": 2} if is_paired else {"ID": table.find("probeset_id") or 0}
    numbers = {str(place): place for place in range(len(table.names)) if place not in texts.values()}
    names = [table.names[place] for place in numbers.values()]
    if is_paired:
        names = [name[:-1] for name in names[::2]]
        if [name + allele for name in names for allele in "AB"] != list(table.names[3:]):
            raise InputError(f"{table.path}: after RS, Coor and Alleles, each array needs two columns, as in X1A X1B.")
    pieces = table.pieces(texts, numbers)
    if not names or (first := next(pieces, None)) is None:
        raise InputError(f"{table.path}: the table has no signals. Is it cut short, or is there a title above it?")
    signals, labels = SpooledRows(spool, len(names), np.float32), []
    is_log2 = scale == "log2" if scale else _looks_logged(first.drop(*texts).to_numpy(), table.path)
    for piece in chain([first], pieces):
        labels.append(pl.DataFrame([piece.drop_in_place(name) for name in texts]))
        values = piece.to_numpy(order="c")
        signals.append(
            values.reshape(len(values), -1, 2).swapaxes(1, 2).reshape(-1, len(names)) if is_paired else values
        )
    cells = pl.concat(labels)
    if (cells["ID"] == "").any():
        raise InputError(f"{table.path}: a row has no name. Name it, or remove it if it holds units or a note.")
    if (repeated := cells["ID"].filter(cells["ID"].is_duplicated())).len():
        raise InputError(f"{table.path}: several rows are called {repeated[0][:60]!r}. Keep one.")
    if is_paired:
        return _Part(names, _described(cells, table), np.arange(2 * cells.height).reshape(-1, 2), signals, is_log2)
    return _Part(names, *_pair_rows(cells["ID"], table.path), signals, is_log2)


def _pair_rows(labels: pl.Series, path: Path) -> tuple[pl.DataFrame, Integers]:
    """Rows `<SNP>-A` and `<SNP>-B` make a SNP. A row with neither ending is a marker of copy number alone."""
    row, allele = pl.int_range(pl.len()), pl.col("ID").str.extract("-([AB])$")
    rows = labels.to_frame().select(pl.col("ID").str.replace("-[AB]$", ""), row=row, allele=allele)
    markers = rows.group_by("ID", maintain_order=True).agg(
        *(pl.col("row").filter(pl.col("allele").fill_null(own) == own).first().alias(own) for own in "AB"),
        INTENSITY_ONLY=pl.col("allele").is_null().any(),
        count=pl.len(),
    )
    if markers["INTENSITY_ONLY"].all():
        raise InputError(
            f"{path}: no row's name ends in -A or -B; the first is {labels[0][:40]!r}. Give an APT summary, or a Final "
            "Report with X and Y. A table with a row per probe goes to --probes."
        )
    if (odd := markers.filter(pl.col("count") + pl.col("INTENSITY_ONLY") != 2)).height:
        raise InputError(f"{path}: {odd['ID'][0][:60]!r} needs one -A row and one -B row. Is the file cut short?")
    if (single := markers.filter("INTENSITY_ONLY")["ID"]).len():
        rest = counted(len(single), "row")
        log.info("%s: no genotype is called for %s with no -A or -B, such as %r.", path, rest, single[0][:40])
    return markers.select("ID", "INTENSITY_ONLY"), markers.select("A", "B").to_numpy()


def _looks_logged(values: Array, path: Path) -> bool:
    if not (known := values[np.isfinite(values)]).size:
        return False
    middle, high = np.quantile(known[:: known.size // 100_000 + 1], [0.5, 0.99])
    is_log2 = bool(_LOG2_MEDIANS[0] < middle < _LOG2_MEDIANS[1] and high < _LOG2_MOST)
    log.info(
        "%s: the median signal is %.4g, so the scale is taken as %s.", path, middle, "log2" if is_log2 else "linear"
    )
    return is_log2

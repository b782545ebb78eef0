"""Tables whose rows are the samples, so that nothing has to be matched and IDs may repeat."""

from collections.abc import Collection, Sequence
from copy import copy
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io.columns import Coding, is_value, parse_trait
from genoscan.io.large_tables import column_key
from genoscan.io.sample_tables import SampleTable
from genoscan.io.tables import read_table
from genoscan.runtime.arrays import Floats, Mask
from genoscan.runtime.log import counted, log

ID_NAMES = ("IID", "sample_id", "sample", "sample_name", "id", "subject", "individual")
_SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average", "median", "sd", "stdev")
_BATCH_CELLS = 1 << 20
_DOUBTFUL = [np.inf, *(10.0**digits - 1 for digits in range(1, 7))]


class RowTable(SampleTable):
    """`samples` has the extra column ROW: the table's own `row`, or else its rows counted from 1."""

    def __init__(self, path: Path) -> None:
        self.path, self._table = path, read_table(path)
        if self._table.rows.is_empty():
            raise InputError(f"{path}: the table has no rows below a header.")
        header = [self._table.first_row[0].removeprefix("#").strip(), *self._table.first_row[1:]]
        if all(map(is_value, header[1:] or header)) and column_key(header[0]) not in map(column_key, ID_NAMES):
            raise InputError(f"{path}, line {self._table.first_line}: the first row must name the columns.")
        keys, self._rows = list(map(column_key, header)), np.arange(len(self._table.rows))
        places = {name: keys.index(name.lower()) for name in ("FID", "ROW") if name.lower() in keys}
        named = [keys.index(key) for key in map(column_key, ID_NAMES) if key in keys]
        (first,) = self._table.columns([0])
        if column_key(last := first[-1] or "") in _SUMMARIES:
            raise InputError(f"{path}: the last row, {last!r}, sums up the others and is no sample. Remove it.")
        if named or not keys[0] or not any(map(is_value, first.head(100))):
            places["IID"] = named[0] if named else 0
        self.has_ids = "IID" in places
        self._columns = [
            (name, place) for place, name in enumerate(header) if name and place not in {*places.values(), *named}
        ]
        if places.get("IID") == 0 and not named and header[0]:
            # A first column of text may be the trait or the batch.
            self._columns.insert(0, (header[0], 0))
        given = {name: self._table.columns([place])[0] for name, place in places.items()}
        numbers = pl.Series(self._rows + 1).cast(pl.String)
        if "ROW" in given and (
            given["ROW"].cast(pl.Int64, strict=False).has_nulls() or given["ROW"].is_duplicated().any()
        ):
            # That is a plate's row.
            del given["ROW"]
        self.has_row_numbers = "ROW" in given
        people = Samples.from_ids(("row " + numbers).to_list()).table
        self.samples = Samples(people.with_columns(**{"ROW": numbers} | given).cast({"ROW": pl.Int64}))

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self._columns]

    def by_row(self, samples: Samples, origin: Path) -> "RowTable":
        """The same table, lined up with `samples` by their ROW. Where both name a sample, the names must agree."""
        wanted = samples.table.select("ROW", "IID")
        if (repeated := wanted.filter(pl.col("ROW").is_duplicated())).height:
            raise InputError(f"{origin}: row {repeated['ROW'][0]} goes with several samples. Give each its own.")
        own = self.samples.table.select("ROW", OWN="IID").with_row_index("place")
        found = wanted.join(own, on="ROW", how="left", maintain_order="left")
        if (absent := found.filter(pl.col("place").is_null())).height:
            raise InputError(
                f"{origin}: {self.path} has no row {absent['ROW'][0]}. Rows count from 1, below the header."
            )
        differs = (pl.col("IID") != pl.col("OWN")) & (pl.col("IID") != pl.format("row {}", "ROW"))
        if self.has_ids and (strays := found.filter(differs)).height:
            row, name, other = strays.select("ROW", "IID", "OWN").row(0)
            raise InputError(
                f"{origin}: row {row} is sample {name!r}, but in {self.path} it is {other!r}. Was either sorted since?"
            )
        log.info(
            "%s: %s of the %s of %s are joined by row.",
            origin,
            f"{len(samples):,}",
            counted(own.height, "row"),
            self.path,
        )
        aligned = copy(self)
        aligned._rows = found["place"].cast(pl.Int64).to_numpy()
        return aligned

    def numbers(self, coding: Coding, names: Sequence[str] = (), *, but: Collection[str] = ()) -> dict[str, Floats]:
        """The named columns. By default, all that hold measurements, leaving out those in `but`."""
        skipped, by_name = set(map(str.casefold, but)), dict(self._columns)
        if len(by_name) < len(self._columns):
            self._find(pl.Series(self.names).mode().sort()[0])
        chosen = dict((name, by_name[name]) if name in by_name else self._find(name) for name in names)
        chosen = chosen or {name: place for name, place in self._columns if name.casefold() not in skipped}
        values, doubtful = self._plain_numbers(list(chosen.values()))
        columns = dict(zip(chosen, values, strict=True))
        doubted = list(compress(chosen, doubtful))
        for column in self.columns(doubted) if doubted else []:
            name = column.cells.name
            if names or column.cells.str.contains(r"^[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?$").any():
                columns[name] = parse_trait(
                    column, Coding(trait_type="quantitative", minus_nine=coding.minus_nine)
                ).values
            else:
                log.info("%s: column %s is text, and is not tested.", self.path, name)
                del columns[name]
        # pandas and R save their row numbers as a column.
        return {name: column for name, column in columns.items() if names or not (np.diff(column) == 1).all()}

    def _plain_numbers(self, places: list[int]) -> tuple[Floats, Mask]:
        """All the columns at once, and which need a closer look for words, infinities or codes such as -9."""
        width, height = len(self._table.first_row), len(self._rows)
        values, doubtful, step = np.empty((len(places), height)), np.zeros(len(places), bool), _BATCH_CELLS // width + 1
        for start in range(0, height, step):
            cells = self._table.cells(start, step).str.strip_chars()
            numbers = cells.cast(pl.Float64, strict=False)
            words = (numbers.is_null() & (cells != "NA") & (cells != "")).to_numpy().reshape(-1, width)
            part = values[:, start : start + step] = numbers.to_numpy().reshape(-1, width).T[places]
            doubtful |= words[:, places].any(axis=0) | np.isin(np.abs(part), _DOUBTFUL).any(axis=1)
        return values, doubtful

"""Finds a table's sample IDs and matches them, stopping where either could go wrong unseen."""

import numpy as np
import polars as pl

from genoscan.data.samples import Samples, label_ids
from genoscan.errors import InputError
from genoscan.io.columns import is_value
from genoscan.io.tables import Table
from genoscan.runtime.arrays import Integers
from genoscan.runtime.log import counted, log

_NAME_IT = "Add a header that calls the sample ID column IID."
# Long numbers that have lost digits, in a spreadsheet or as a float in pandas.
_ROUNDED = r"^\d\.(\d+E|\d{12,}e)\+\d+$"


def find_id_columns(table: Table, samples: Samples) -> tuple[dict[str, int], bool]:
    """The places of IID and perhaps FID, and whether the first row is a header."""
    keys = [name.removeprefix("#").strip().upper() for name in table.first_row]
    if "IID" in keys:
        return {key: keys.index(key) for key in ("FID", "IID") if key in keys}, True
    titled = table.rows.head(20).str.contains(r"(?i)(^|\x00)[\s#]*IID\s*(\x00|$)")
    if titled.any():
        line = table.lines.head(20).filter(titled)[0]
        raise InputError(f"{table.path}, line {line}: the header must come first. Remove the title rows above it.")
    has_row_names = not table.first_row[0] and bool((table.columns([0])[0] != "").any())
    places = _guess(table if has_row_names else table.with_first_row_as_data(), samples, has_row_names)
    first_id, rest = table.first_row[places["IID"]], table.first_row[max(places.values()) + 1 :]
    is_data = first_id in samples.table["IID"] or any(is_value(cell) for cell in (first_id, *rest) if cell)
    return places, has_row_names or not is_data


def match_rows(table: Table, ids: pl.DataFrame, samples: Samples, *, must_match: bool = True) -> Integers:
    """The sample that each row names, or -1. Logs the overlap."""
    path = table.path
    if must_match and ids.is_empty():
        raise InputError(f"{path}: the file has no rows below its header, or its one row names no sample.")
    located = samples.locate(ids, str(path), must_match=False)
    matched = np.zeros(len(samples), bool)
    matched[located[located >= 0]] = True
    if not matched.all():
        _check_near_misses(
            table, ids.with_columns(line=table.lines).filter(located < 0), samples.table.filter(~matched)
        )
    if must_match and not matched.any():
        try:
            samples.locate(ids, str(path))
        except InputError as error:
            is_named = any(name.removeprefix("#").upper() == "IID" for name in table.first_row)
            raise InputError(str(error) if is_named else f"{error} {_NAME_IT}") from None
    # Either file may cover many more people than the other, but seldom both.
    is_poor = 2 * matched.sum() < min(len(located), len(samples))
    (log.warning if is_poor else log.info)(
        "%s: %s%s of its %s match one of the %s.",
        *(path, "only " if is_poor else "", f"{(located >= 0).sum():,}"),
        *(counted(len(located), "row"), counted(len(samples), "sample")),
    )
    return located


def _guess(table: Table, samples: Samples, has_row_names: bool) -> dict[str, int]:
    """PLINK's FID and IID columns if they name samples, else the one column at the front that does."""
    columns = table.columns(range(min(len(table.first_row), 3)))
    front = pl.DataFrame(columns).unique()
    found = [column.filter(column.is_in(samples.table["IID"].implode())) for column in front]
    matches = [column.n_unique() for column in found]
    family = int(has_row_names)
    best = max(matches[: family + 2])
    if not best:
        place = _unmatched_place(columns, family)
        return {"FID": family, "IID": place} if place > family else {"IID": place}
    if front.width > family + 1:
        pairs = front.select(FID=pl.nth(family), IID=pl.nth(family + 1)).unique().join(samples.table, on=["FID", "IID"])
        if pairs.height > max(matches[family : family + 2]) / 2:
            return {"FID": family, "IID": family + 1}
    numbers = columns[0].cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    counts_rows = numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
    # Small numbers, such as ages, can equal numeric IDs, but they repeat. A third column may name parents.
    rivals = enumerate(matches[: 3 if has_row_names or (counts_rows and matches[0] == best) else 2])
    likely = [place for place, count in rivals if count > max(best / 2, 0.9 * len(found[place]))]
    if len(likely) > 1 and not columns[likely[0]].equals(columns[likely[-1]]):
        raise InputError(f"{table.path}: columns {likely[0] + 1} and {likely[-1] + 1} both hold sample IDs. {_NAME_IT}")
    place = max((place for place in likely if place < family + 2), default=matches.index(best))
    if has_row_names and counts_rows and place == 0:
        raise InputError(f"{table.path}: only the first column matches, and it may be row numbers. {_NAME_IT}")
    return {"FID": family, "IID": place} if place > family else {"IID": place}


def _unmatched_place(columns: list[pl.Series], family: int) -> int:
    """Where the IDs probably are when nothing matches, so that the error shows them."""
    if len(columns) <= family + 1:
        return len(columns) - 1
    return family + (columns[family + 1].n_unique() > columns[family].n_unique())


def _as_number(name: str) -> pl.Expr:
    """The same text for 007, 7.0 and 7e+00. Longer numbers than a double holds stay as they are."""
    number = pl.col(name).str.replace_all(r"[,'\s]", "").cast(pl.Float64, strict=False)
    return pl.when(number.abs() < 1e15).then(number.cast(pl.String)).otherwise(pl.col(name))


def _check_near_misses(table: Table, strays: pl.DataFrame, unmatched: pl.DataFrame) -> None:
    """Rows and samples that are left over, but are probably the same people."""
    remedy = "IDs are text: save that column as text."
    if (rounded := strays.filter(pl.col("IID").str.contains(_ROUNDED))).height:
        line, name = rounded.select("line", "IID").row(0)
        raise InputError(f"{table.path}, line {line}: the ID {name!r} has been rewritten as a number. {remedy}")
    columns = [name for name in ("FID", "IID") if name in strays.columns]
    own = unmatched.select(columns)

    def alike(key: pl.Expr) -> pl.DataFrame:
        """Only keys that one row and one sample have, since families often number their members alike."""
        left, right = (
            side.with_columns(key=key, label=label_ids(side)).filter(pl.col("key").is_unique())
            for side in (strays, own)
        )
        return left.join(right, on="key", maintain_order="left")

    rewritten = [alike(_as_number("IID")).filter(pl.col("IID") != pl.col("IID_right"))]
    rewritten.append(alike(pl.concat_str(map(_as_number, columns), separator="\t")))
    if (pairs := pl.concat(rewritten)).height:
        line, name, sample = pairs.select("line", "label", "label_right").row(0)
        raise InputError(
            f"{table.path}, line {line}: no sample is called {name!r}, but one is called {sample!r}. {remedy} "
            "If they are different people, delete the row."
        )
    if (pairs := alike(pl.col("IID").str.to_lowercase())).height:
        log.warning(
            "%s: %s would match but for the FID or capital letters, such as %r and the sample %r.",
            *(table.path, counted(pairs.height, "more row"), *pairs.select("label", "label_right").row(0)),
        )

"""A number for each marker, as in PennCNV's .pfb and .gcmodel files; and GC content from a FASTA file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.variants import HUMAN_AUTOSOMES, PARS_AS_X, contig_name
from genoscan.errors import InputError
from genoscan.io.large_tables import PIECE_BYTES, open_large_table
from genoscan.io.markers import locate_markers
from genoscan.io.signal_tables import MARKER_NAMES
from genoscan.io.text import open_text
from genoscan.runtime.arrays import Array, Floats
from genoscan.runtime.log import counted, log

_BIN, _SIDES = 1_000, (-500_000, 500_000)
# 1 for A and T, 2 for C and G, and 0 for any other letter.
_BASE_KINDS = bytes(1 if chr(code) in "ATat" else 2 if chr(code) in "CGcg" else 0 for code in range(256))


def read_marker_values(path: Path, ids: pl.Series, column: str, highest: float) -> Floats:
    """The values from 0 to `highest` in `column`, in the order of `ids`, and NaN where the file has none."""
    table = open_large_table(path)
    name, place = table.find(*MARKER_NAMES), table.find(column)
    if name is None or place is None:
        raise InputError(f"{path}: found no columns Name and {column}. Add that header, with no title above it.")
    if not (pieces := list(table.pieces({"ID": name}, {"value": place}))):
        raise InputError(f"{path}: the table has no rows. Is it cut short?")
    rows = pl.concat(pieces).fill_nan(None).unique("ID", keep="first", maintain_order=True)
    if (wrong := rows.filter(~pl.col("value").is_between(0, highest))).height:
        marker, value = wrong.row(0)
        raise InputError(f"{path}: {column} is {value:g} for {marker[:40]!r}, but must be from 0 to {highest:g}.")
    return locate_markers(ids, rows, path)["value"].cast(pl.Float64).round(6).to_numpy()


def gc_from_fasta(path: Path, markers: pl.DataFrame) -> Floats:
    """The percentage of G and C in the megabase about each marker, and NaN where the file has no bases there."""
    places = markers.select(pl.col("CHROM").replace(PARS_AS_X), "POS").with_row_index().drop_nulls()
    by_contig, content = places.partition_by("CHROM", as_dict=True), np.full(markers.height, np.nan)
    for name, counts in _binned_contigs(path):
        own = by_contig.get((contig_name(name),), by_contig.get((contig_name(name, HUMAN_AUTOSOMES),)))
        if own is not None:
            sums = np.concatenate([[[0, 0]], np.cumsum(counts, axis=0)])
            low, high = (np.clip((own["POS"].to_numpy() + side) // _BIN, 0, len(counts)) for side in _SIDES)
            known, strong = (sums[high] - sums[low]).T
            content[own["index"].to_numpy()] = np.round(100 * strong / np.where(known, known, np.nan), 3)
    if 2 * (covered := np.count_nonzero(~np.isnan(content))) < places.height:
        raise InputError(
            f"{path} has sequence for only {covered:,} of the {counted(places.height, 'marker')}. "
            "Give a FASTA file of their genome build, with the same names for the chromosomes."
        )
    log.info("%s has sequence for %s of the %s.", path, f"{covered:,}", counted(places.height, "marker"))
    return content


def _binned_contigs(path: Path) -> Iterator[tuple[str, Array]]:
    """Each contig's name, and its bins' counts of known bases and of G and C."""
    name, left, bins = "", b"", list[Array]()
    with open_text(path) as file:
        while text := file.read(PIECE_BYTES) + file.readline(PIECE_BYTES):
            for number, part in enumerate(text.split(">")):
                if number:
                    yield name, np.concatenate([*bins, _count(left + bytes(_BIN - len(left)))])
                    title, _, part = part.partition("\n")
                    name, left, bins = "".join(title.split()[:1]), b"", []
                left += part.encode().translate(_BASE_KINDS, b"\n ")
                whole = len(left) // _BIN * _BIN
                bins.append(_count(left[:whole]))
                left = left[whole:]
    yield name, np.concatenate([*bins, _count(left + bytes(_BIN - len(left)))])


def _count(kinds: bytes) -> Array:
    bases = np.frombuffer(kinds, np.uint8).reshape(-1, _BIN)
    total, strong = bases.sum(axis=1, dtype=np.uint16), (bases >> 1).sum(axis=1, dtype=np.uint16)
    return np.column_stack([total - strong, strong])

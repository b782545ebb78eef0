"""What the columns of a table of log ratios mean: PennCNV's files, GenomeStudio's tables, and aCGH matrices."""

import re
from dataclasses import dataclass

from genoscan.errors import InputError
from genoscan.io.columns import is_value
from genoscan.io.large_tables import LargeTable, column_key

_PROBE_NAMES = ("Probe Set ID", "Probe Name", "Probe ID", "Probe", "Clone")
MARKER_NAMES = ("Name", "SNP Name", "ID", "SNP ID", *_PROBE_NAMES, "Marker", "SNP", "rsid")
_CONTIG_NAMES = ("Chr", "Chrom", "Chromosome", "Chr Name")
_POSITION_NAMES = ("Position", "Pos", "Physical Position", "MapInfo", "bp", "Start", "Start Pos", "kb")
_ANNOTATIONS = {*map(column_key, MARKER_NAMES + _CONTIG_NAMES + _POSITION_NAMES)}
_ANNOTATIONS |= {"", "end", "endpos", "stop", "kb1", "index", "address", "strand", "gene", "cytoband", "band"}
_LRR = re.compile(r"(?:(.*?)[. _:])?(?:log[. _]?r[. _]?ratio|lrr|log[. _]?2[. _]?ratio)", re.IGNORECASE)
_BAF = re.compile(r"(?:(.*?)[. _:])?(?:b[. _]?allele[. _]?freq(?:uency)?|baf)", re.IGNORECASE)
_NOT_SIGNALS = {"pfb", "gc", "gtype", "x", "y"}


@dataclass(frozen=True)
class SignalColumns:
    """Places in a table. `texts` has ID, and CHROM and POS if both are there. `samples` have an LRR and maybe a BAF."""

    texts: dict[str, int]
    samples: dict[str, tuple[int, int | None]]


def find_signal_columns(table: LargeTable) -> SignalColumns:
    path, contig, position = table.path, table.find(*_CONTIG_NAMES), table.find(*_POSITION_NAMES)
    marker = table.find(*MARKER_NAMES)
    if len(table.names) < 2 or (marker is None and contig is None and any(map(is_value, table.names[1:4]))):
        raise InputError(
            f"{path}, line {len(table.preamble) + 1}: this is not the header of a signal table. Remove any title, and "
            "name the columns, as in Name, Chr, Position, <sample>.Log R Ratio and <sample>.B Allele Freq."
        )
    # Without a column of names, a marker is known by its position.
    texts = {} if marker is None and 0 in (contig, position) else {"ID": marker or 0}
    if contig is not None and position is not None:
        texts |= {"CHROM": contig, "POS": position}
    ratios, fractions = _matching(table, _LRR), _matching(table, _BAF)
    if lone := [name for name in fractions if name not in ratios]:
        raise InputError(f"{path}: {table.names[fractions[lone[0]]]} has no Log R Ratio column to go with it.")
    if not ratios:
        others = [place for place, name in enumerate(table.names) if column_key(name) not in _ANNOTATIONS]
        ratios = _by_name(table, [(table.names[place], place) for place in others if place not in texts.values()])
        if any(name.rpartition(".")[2].lower() in _NOT_SIGNALS for name in ratios):
            ratios = {}
    if not ratios or not texts:
        raise InputError(
            f"{path}: found no markers with Log R Ratio columns among {', '.join(table.names[:8])[:200]}. "
            "Give only signal files to --signal."
        )
    return SignalColumns(texts, {name: (place, fractions.get(name)) for name, place in ratios.items()})


def _matching(table: LargeTable, pattern: re.Pattern[str]) -> dict[str, int]:
    stem = re.sub(r"(\.(txt|tsv|csv))?(\.gz)?$", "", table.path.name, flags=re.IGNORECASE)
    matches = ((pattern.fullmatch(name), place) for place, name in enumerate(table.names))
    return _by_name(table, [(match[1] or stem, place) for match, place in matches if match])


def _by_name(table: LargeTable, columns: list[tuple[str, int]]) -> dict[str, int]:
    places: dict[str, int] = {}
    for name, place in columns:
        if places.setdefault(name, place) != place:
            raise InputError(f"{table.path}: several columns are called {table.names[place][:80]}. Rename or drop one.")
    return places

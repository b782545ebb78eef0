"""The columns that describe probes, as files name and spell them."""

from pathlib import Path

import polars as pl

from genoscan.data.probes import PROBE_LENGTH
from genoscan.errors import InputError
from genoscan.io.large_tables import LargeTable

# Where a file has several of a column's names, the first counts.
COLUMN_NAMES = {
    "SET": ("probesetname", "probesetid", "probeset", "set", "snp", "snpid", "id", "gene"),
    "X": ("x", "probex", "probexpos"),
    "Y": ("y", "probey", "probeypos"),
    "POSITION": ("probeinterrogationposition", "offset", "position"),
    "SEQUENCE": ("probesequence", "sequence", "seq"),
    "STRAND": ("targetstrandedness", "targetstrand", "strand"),
    "IS_PM": ("probetype", "type"),
    "ALLELE": ("allele",),
    "BLOCK": ("block",),
    "TYPE": ("probesettype",),
}
_STRANDS = dict.fromkeys(["f", "+", "sense"], "f") | dict.fromkeys(["r", "-", "antisense"], "r")


def find_probe_columns(table: LargeTable) -> dict[str, int]:
    return {name: place for name, names in COLUMN_NAMES.items() if (place := table.find(*names)) is not None}


def describe_probes(texts: list[pl.DataFrame], path: Path) -> pl.DataFrame:
    """A checked table of probes, from pieces as read. Without a type, all probes are perfect matches."""
    if not texts:
        raise InputError(f"{path}: the file lists no probes. Is it cut short?")
    probes = pl.DataFrame([_converted(column, path) for column in pl.concat(texts, rechunk=True)])
    return probes if "IS_PM" in probes.columns else probes.with_columns(IS_PM=True)


def _converted(text: pl.Series, path: Path) -> pl.Series:
    def require(is_good: pl.Series, expected: str) -> None:
        if len(bad := (~is_good.fill_null(value=False)).arg_true()):
            raise InputError(
                f"{path}, probe row {bad[0] + 1:,}: found {str(text[bad[0]] or '')[:40]!r}, not {expected}. "
                "Correct or remove the row."
            )

    match text.name:
        case "SET":
            require(text != "", "the name of a probe set")
            return text
        case "X" | "Y" | "BLOCK":
            numbers = text.cast(pl.Int32, strict=False)
            require(
                (numbers >= 0) & (numbers == text.cast(pl.Float64, strict=False)),
                f"a whole number from 0 for {text.name}",
            )
            return numbers
        case "POSITION":
            return text.cast(pl.Int32, strict=False)
        case "SEQUENCE":
            if not text.str.contains(pattern := f"^[ACGT]{{{PROBE_LENGTH}}}$").fill_null(value=False).all():
                text = text.str.to_uppercase()
                require(text.str.contains(pattern), f"{PROBE_LENGTH} of A, C, G and T")
            return text
        case "ALLELE":
            return text.str.to_uppercase().replace(["", "NA", "-", "---", "."], None)
        case "IS_PM":
            require(text.str.contains("(?i)^[pm]m"), "PM or MM")
            return text.str.contains("(?i)^pm")
        case "STRAND":
            return text.str.to_lowercase().replace_strict(_STRANDS, default=None, return_dtype=pl.String)
    kinds = {kind: kind for kind in ("expression", "genotyping")}
    return text.fill_null("").str.to_lowercase().replace_strict(kinds, default="other")

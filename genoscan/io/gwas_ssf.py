"""GWAS-SSF 1.1, the GWAS Catalog's format for summary statistics: a table, and its metadata in YAML."""

import hashlib
import json
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from genoscan import __version__
from genoscan.io.outputs import Outputs
from genoscan.io.results import TableWriter
from genoscan.runtime.log import log_dropped

_CHROMOSOMES = {str(n): n for n in range(1, 23)} | dict.fromkeys(("X", "XY", "PAR1", "PAR2"), 23) | {"Y": 24, "MT": 25}
_COLUMNS = {
    "chromosome": pl.col("CHROM").replace_strict(_CHROMOSOMES, default=None, return_dtype=pl.Int8),
    "base_pair_location": pl.col("POS"),
    "effect_allele": pl.col("ALT").str.to_uppercase(),
    "other_allele": pl.col("REF").str.to_uppercase(),
    "beta": pl.col("BETA"),
    "standard_error": pl.col("SE"),
    "effect_allele_frequency": pl.col("A1_FREQ"),
    "neg_log_10_p_value": pl.col("NEG_LOG10_P"),
    "rsid": pl.col("ID").str.extract(r"^(rs[0-9]+)$").fill_null("#NA"),
    "n": pl.col("OBS_CT"),
}
# What the format demands of a row, by the reason given for leaving one out.
_DEMANDS = {
    "no estimate": pl.col("beta").is_not_null(),
    "not on chromosomes 1-22, X, Y or MT": pl.col("chromosome").is_not_null(),
    "no position": pl.col("base_pair_location") > 0,
    "alleles not made of A, C, G and T": pl.all_horizontal(pl.col("^.*_allele$").str.contains("^[ACGT]+$")),
}


class SsfWriter:
    """Takes association results a block at a time."""

    def __init__(self, outputs: Outputs, suffix: str) -> None:
        self._name = Path(outputs.prefix + suffix).name
        self._data, self._metadata = outputs.open(suffix), outputs.open(f"{suffix}-meta.yaml")
        self._checksum = hashlib.md5(usedforsecurity=False)
        self._buffer = BytesIO()
        self._table = TableWriter(self._buffer)
        self._left_out = dict.fromkeys(_DEMANDS, 0)
        self._sorted, self._last_place = True, 0

    def write(self, results: pl.DataFrame) -> None:
        table = results.select(**_COLUMNS)
        for reason, demand in _DEMANDS.items():
            kept = table.filter(demand)
            self._left_out[reason] += table.height - kept.height
            table = kept
        if table.height:
            places = table["chromosome"].cast(pl.Int64) * 2**40 + table["base_pair_location"]
            self._sorted &= places.is_sorted() and places[0] >= self._last_place
            self._last_place = places[-1]
        self._table.write(table)
        self._checksum.update(text := self._buffer.getvalue())
        self._data.write(text)
        self._buffer.seek(0)
        self._buffer.truncate()

    def finish(self, study: dict[str, Any]) -> None:
        """`study` has the metadata fields that describe the trait, the samples and the assembly."""
        for reason, count in self._left_out.items():
            log_dropped(count, "row", f"{reason}, from {self._name} only")
        fields = study | {
            "coordinate_system": "1-based",
            "data_file_name": self._name,
            "file_type": "GWAS-SSF v1.1",
            "data_file_md5sum": self._checksum.hexdigest(),
            "analysis_software": f"genoscan {__version__}",
            "is_harmonised": False,
            "is_sorted": self._sorted,
        }
        # A JSON value is also a YAML one, and keeps a name such as NO from turning into a boolean.
        lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items()]
        self._metadata.write("".join(lines).encode())

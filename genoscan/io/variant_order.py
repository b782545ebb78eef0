"""A list of variants whose order matters."""

from pathlib import Path

from genoscan.errors import InputError
from genoscan.io.tables import read_table
from genoscan.runtime.log import log

_ID_NAMES = ("ID", "SNP", "RSID", "VARIANT", "VARIANT_ID")


def read_variant_order(path: Path) -> list[str]:
    """The IDs in the first column, or in the one that a header names."""
    table = read_table(path)
    if not table.first_row:
        raise InputError(f"{path}: the file is empty. List variant IDs, one to a line, the most promising first.")
    named = [place for place, cell in enumerate(table.first_row) if cell.lstrip("#").upper() in _ID_NAMES]
    if len(table.first_row) > 1:
        log.warning("%s: only the order of the rows ranks the variants. Columns beside the IDs are not used.", path)
    (names,) = table.columns(named[:1]) if named else table.with_first_row_as_data().columns([0])
    return names.to_list()

"""The results that a report can show, in the order of a study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from genoscan.errors import InputError
from genoscan.io.result_files import Prefix, Result
from genoscan.report.assoc import assoc_section
from genoscan.report.pair_scan import pair_scan_section
from genoscan.report.qc import qc_section
from genoscan.report.section import Section
from genoscan.report.selection import forward_section, lasso_section


@dataclass(frozen=True)
class Kind:
    # Of the main file.
    suffix: str
    section: Callable[[Result], Section]
    per_trait: bool = True


KINDS = (
    Kind(".variants.tsv", qc_section, per_trait=False),
    Kind(".assoc.tsv", assoc_section),
    Kind(".epi.tsv", pair_scan_section),
    Kind(".lasso.tsv", lasso_section),
    Kind(".forward.tsv", forward_section),
)


def find_results(prefixes: Sequence[str]) -> list[tuple[Kind, Result]]:
    found = []
    for prefix in prefixes:
        files = Prefix(prefix)
        own = [(kind, result) for kind in KINDS for result in files.find(kind.suffix, per_trait=kind.per_trait)]
        if not own:
            raise InputError(
                f"There are no results under {prefix}, such as {prefix}.<trait>.assoc.tsv. "
                "Give the prefix that an analysis had as --out."
            )
        found += own
    return found

"""The results that a report can show, in the order of a study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from genoscan.errors import InputError
from genoscan.io.result_files import Prefix, Result
from genoscan.report.assoc import assoc_section
from genoscan.report.section import Section


@dataclass(frozen=True)
class Kind:
    # Of the main file.
    suffix: str
    section: Callable[[Result], Section]
    per_trait: bool = True


KINDS = (
    # Order: call, qc, assoc, epistasis, rarevar, comorbid, cnv, deg.
    Kind(".assoc.tsv", assoc_section),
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

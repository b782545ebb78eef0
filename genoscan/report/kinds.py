"""The results that a report can show, in the order of a study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from genoscan.errors import InputError
from genoscan.io.result_files import Prefix, Result
from genoscan.report.assoc import assoc_section
from genoscan.report.call import call_section
from genoscan.report.cnv import cnv_section
from genoscan.report.cnv_assoc import cnv_assoc_section
from genoscan.report.comorbid import comorbid_section
from genoscan.report.deg import deg_section
from genoscan.report.pair_scan import pair_scan_section
from genoscan.report.qc import qc_section
from genoscan.report.rarevar import rarevar_section
from genoscan.report.section import Section
from genoscan.report.selection import forward_section, lasso_section
from genoscan.report.tree import tree_section


@dataclass(frozen=True)
class Kind:
    # Of the main file.
    suffix: str
    section: Callable[[Result], Section]
    per_trait: bool = True


KINDS = (
    Kind(".call-samples.tsv", call_section, per_trait=False),
    Kind(".variants.tsv", qc_section, per_trait=False),
    Kind(".assoc.tsv", assoc_section),
    Kind(".epi.tsv", pair_scan_section),
    Kind(".lasso.tsv", lasso_section),
    Kind(".forward.tsv", forward_section),
    Kind(".rarevar.tsv", rarevar_section),
    Kind(".tree.tsv", tree_section),
    Kind(".comorbid.tsv", comorbid_section, per_trait=False),
    Kind(".cnv.tsv", cnv_section, per_trait=False),
    Kind(".cnv-assoc.tsv", cnv_assoc_section),
    Kind(".deg.tsv", deg_section, per_trait=False),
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

"""The section for `genoscan comorbid`."""

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from genoscan.io.result_files import Result
from genoscan.report.forest import forest, named_rows
from genoscan.report.section import Plot, Section, Table
from genoscan.report.style import BLUE, GREY, HALF, MARKERS, VERMILION, label, new_plot, shared_legend

_TITLE = "Shared and unique loci"
_TESTS, _STEPS = ".comorbid-test.tsv", ".comorbid-steps.tsv"


def comorbid_section(result: Result) -> Section:
    traits = [name.removeprefix("BETA_") for name in result.columns() if name.startswith("BETA_")]
    texts = ["ID", "ROLE", "CHROM", "TRAITS", "LINKED_ID", "NOTE"]
    per_trait = [f"{stem}_{trait}" for trait in traits for stem in ("FREQUENCY", "BETA", "SE")]
    loci = result.read(texts=texts, numbers=["POS", "P_SHARED", *per_trait])
    plots, tables = [], [Table("The chosen loci", loci.drop(per_trait))]
    if loci.height:
        caption = "The diseases that each locus is given. A number is the share of the folds whose model has it."
        plots.append(Plot("roles", caption, _roles(loci, traits)))
    if result.has(_STEPS):
        steps = result.read(_STEPS, texts=["METHOD", "TRAIT"], numbers=["STEP", "SELECTED", "AUC_HELD_OUT"])
        if steps.height:
            plots.append(Plot("steps", "Each search, step by step. A hollow step was not kept.", _steps(steps)))
    if loci.height:
        names = [f"{label(name)} ({label(role, 16)})" for name, role in loci.select("ID", "ROLE").rows()]
        effects = {trait: (loci[f"BETA_{trait}"], loci[f"SE_{trait}"]) for trait in traits}
        caption = "Each locus's effect on each disease alone, with a 95% interval. The search exaggerates these, "
        caption += "unless samples were held out."
        plots.append(Plot("effects", caption, forest(names, effects, "Log odds ratio per ALT allele, or of exposure")))
    if result.has(_TESTS):
        numbers = ["P", "AUC_HELD_OUT", "CASE_CT", "CONTROL_CT", "PERMUTATIONS"]
        tables.append(Table("Tests of any association", result.read(_TESTS, texts=["METHOD", "NOTE"], numbers=numbers)))
    text = (
        f"Loci chosen: {loci.height}. Shared: {loci.filter(ROLE='shared').height}. "
        "A role is a best guess. Only P_SHARED tests it, and "
        "that needs --hold-out. P tests any association, and is no evidence of sharing."
    )
    return Section(_TITLE, text, plots, tables)


def _roles(loci: pl.DataFrame, traits: list[str]) -> Figure:
    figure, axes = named_rows([label(name) for name in loci["ID"]], HALF, 0.35)
    for row, locus in enumerate(loci.iter_rows(named=True)):
        # A trait's name may itself have a comma.
        columns = [at for at, trait in enumerate(traits) if f",{trait}," in f",{locus['TRAITS']},"]
        name, colour, marker = ("Shared", VERMILION, "D") if locus["ROLE"] == "shared" else ("Unique", BLUE, "o")
        axes.plot(columns, [row] * len(columns), marker=marker, color=colour, markersize=8, label=name)
        for at, trait in enumerate(traits):
            if (share := locus[f"FREQUENCY_{trait}"]) is not None and (share or at in columns):
                axes.annotate(f"{share:.0%}", (at, row), (7, 2), textcoords="offset points", fontsize=7)
    slanted = len(traits) * max(map(len, traits), default=0) > 40
    names = [label(trait, 20) for trait in traits]
    axes.set_xticks(range(len(traits)), names, rotation=30 * slanted, ha="right" if slanted else "center")
    axes.set_xlim(-0.5, len(traits) - 0.3)
    shared_legend(figure)
    return figure


def _steps(steps: pl.DataFrame) -> Figure:
    figure, axes = new_plot(height=3.2)
    axes.axhline(0.5, color=GREY, linewidth=0.8)
    for number, ((method, trait), own) in enumerate(steps.group_by("METHOD", "TRAIT", maintain_order=True)):
        name = "Composite" if method == "COMPOSITE" else label(trait, 16)
        marker = MARKERS[number % len(MARKERS)]
        (line,) = axes.plot(own["STEP"], own["AUC_HELD_OUT"], marker=marker, label=name)
        dropped = own.filter(SELECTED=0)
        axes.plot(dropped["STEP"], dropped["AUC_HELD_OUT"], marker, color=line.get_color(), markerfacecolor="white")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Step", ylabel="Cross-validated AUC")
    shared_legend(figure, columns=3)
    return figure

"""The section for `genoscan cnv detect`."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genoscan.io.result_files import Result
from genoscan.report.genome import Genome
from genoscan.report.histograms import histograms
from genoscan.report.section import Plot, Section, Table, top_rows
from genoscan.report.set_plots import shade_chromosomes
from genoscan.report.style import BLUE, GREY, INK, VERMILION, WIDE, label, new_plot, shared_legend
from genoscan.runtime.log import counted

_TRACKS, _SAMPLES = ".cnv-tracks.tsv", ".cnv-samples.tsv"
_IS_LOSS = pl.col("CN") < pl.col("NORMAL_CN")
_SAMPLE_AXES = {"N_CALLS": "Calls", "LRR_SD": "SD of the log R ratio", "BAF_SD": "SD of the B allele frequency"}
_COLUMNS, _MOST_TRACKS = 3, 9
_BINS = 1000


def cnv_section(result: Result) -> Section:
    numbers = ["START", "END", "CN", "N_MARKERS", "CONFIDENCE", "MEAN_LRR", "NORMAL_CN"]
    calls = result.read(texts=["IID", "CHROM", "QC_PASS"], numbers=numbers)
    losses = calls.filter(_IS_LOSS).height
    text = f"The calls are {counted(losses, 'deletion')} and {counted(calls.height - losses, 'duplication')}."
    plots, tables = [], [Table("The surest calls", top_rows(calls, "CONFIDENCE"))]
    if calls.height:
        caption = "Samples with a duplication, upwards, or a deletion, downwards. Each chromosome is drawn as far as "
        plots.append(Plot("genome", caption + "its last call, and short calls are widened.", _carriers(calls)))
    if result.has(_TRACKS):
        plots += _track_plots(result, top_rows(calls, "CONFIDENCE", _MOST_TRACKS))
    if result.has(_SAMPLES):
        samples = result.read(_SAMPLES, texts=["IID", "NOTE"], numbers=list(_SAMPLE_AXES))
        text += f" Flagged samples: {samples['NOTE'].count():,} of {samples.height:,}."
        figure = histograms({name: samples[column] for column, name in _SAMPLE_AXES.items()}, "Samples")
        plots.append(Plot("samples", "The samples. Noisy ones tend to have many false calls.", figure))
        tables.append(Table("The noisiest flagged samples", top_rows(samples.drop_nulls("NOTE"), "LRR_SD")))
    return Section("Copy-number calls", text, plots, tables)


def _carriers(calls: pl.DataFrame) -> Figure:
    figure, axes = new_plot(WIDE, 2.8)
    genome = Genome(pl.concat(calls.select("CHROM", POS=end) for end in (0.0, "END")))
    edges = np.linspace(0, genome.edges[-1], _BINS + 1)
    first, last = (np.digitize(genome.place(calls["CHROM"], calls[end]), edges[1:-1]) for end in ("START", "END"))
    spans = calls.select("IID", LOSS=_IS_LOSS, FIRST=first, STOP=last + 1).sort("FIRST", "STOP")
    # A sample counts once in a bin, so a call starts no earlier than the one before it stops.
    spans = spans.with_columns(FIRST=pl.max_horizontal("FIRST", pl.col("STOP").shift().over("IID", "LOSS")))
    for name, colour, sign in (("Duplications", BLUE, 1), ("Deletions", VERMILION, -1)):
        own = spans.filter(LOSS=sign < 0)
        starts, stops = (np.bincount(own[end], minlength=_BINS + 1) for end in ("FIRST", "STOP"))
        counts = np.cumsum(starts - stops)[:-1]
        axes.stairs(sign * counts, edges, fill=True, color=colour, linewidth=0.6, label=name)
    axes.axhline(0, color=INK, linewidth=0.8)
    shade_chromosomes(axes, genome)
    axes.use_sticky_edges = False
    axes.locator_params(axis="y", integer=True)
    axes.yaxis.set_major_formatter(lambda count, _: f"{abs(count):,.0f}")
    axes.set(xlim=(-0.005 * edges[-1], 1.005 * edges[-1]), ylabel="Samples")
    genome.mark(axes.xaxis)
    shared_legend(figure)
    return figure


def _track_plots(result: Result, calls: pl.DataFrame) -> list[Plot]:
    key = ["IID", "CHROM", "START", "END"]
    points = result.read(_TRACKS, texts=key[:2], numbers=[*key[2:], "POS", "LRR", "BAF"])
    tracks = points.partition_by(key, as_dict=True)
    shown = [
        (call, tracks[own]) for call in calls.iter_rows(named=True) if (own := tuple(map(call.get, key))) in tracks
    ]
    if not shown:
        return []
    # aCGH has no alleles.
    signals = ["LRR", "BAF"] if points["BAF"].count() else ["LRR"]
    columns, rows = min(len(shown), _COLUMNS), -(-len(shown) // _COLUMNS)
    figure = Figure((WIDE * columns / _COLUMNS, rows * (0.9 + 1.1 * len(signals))))
    grid = figure.add_gridspec(rows * len(signals), columns)
    for number, (call, track) in enumerate(shown):
        row, column = divmod(number, columns)
        panels = [figure.add_subplot(grid[row * len(signals) + at, column]) for at in range(len(signals))]
        for axes, signal in zip(panels, signals, strict=True):
            _draw_track(axes, call, track, signal)
            axes.tick_params(labelbottom=axes is panels[-1])
        panels[0].set_title(f"{label(call['IID'], 20)}: copy number {call['CN']:.0f}", fontsize=9)
        panels[-1].set_xlabel(f"Chromosome {label(call['CHROM'], 16)} (Mb)")
    caption = "The surest calls, shaded, with their mean log R ratio (LRR)."
    if "BAF" in signals:
        caption += " One copy empties the middle band of B allele frequencies (BAF), and three split it in two."
    return [Plot("tracks", caption, figure)]


def _draw_track(axes: Axes, call: dict[str, Any], track: pl.DataFrame, signal: str) -> None:
    colour = VERMILION if call["CN"] < call["NORMAL_CN"] else BLUE
    inside = pl.col("POS").is_between(call["START"], call["END"])
    span = (call["START"] / 1e6, call["END"] / 1e6)
    axes.axvspan(*span, color=colour, alpha=0.12, linewidth=0)
    axes.axhline(0 if signal == "LRR" else 0.5, color=GREY, linewidth=0.6)
    for own, shade in ((track.filter(~inside), GREY), (track.filter(inside), colour)):
        axes.plot(own["POS"] / 1e6, own[signal], "o", color=shade, markersize=2.5, markeredgewidth=0)
    if signal == "LRR":
        axes.plot(span, [call["MEAN_LRR"]] * 2, color=INK, linewidth=1)
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, -1), max(high, 1))
    else:
        axes.set(ylim=(-0.08, 1.08), yticks=(0, 0.5, 1))
    axes.set_ylabel(signal)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", useOffset=False)

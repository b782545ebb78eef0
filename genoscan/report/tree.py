"""The section for `genoscan rarevar tree`."""

from dataclasses import dataclass
from textwrap import wrap

import polars as pl
from matplotlib.figure import Figure

from genoscan.io.result_files import Result
from genoscan.report.rarevar import set_name
from genoscan.report.section import TOP_ROWS, Plot, Section, Table
from genoscan.report.style import BLUE, GREY, VERMILION, WIDE, label, new_plot
from genoscan.runtime.log import counted

_TITLE = "Tree of rare variants"
_CANDIDATES = ".tree-candidates.tsv"
_LAYERS = 5
_MOST_ROWS = 2**_LAYERS


@dataclass(frozen=True)
class _Node:
    people: str
    colour: str = GREY
    question: str = ""


def tree_section(result: Result) -> Section:
    is_binary = "IN_CASE_CT" in result.columns()
    measures, effect = (["CASE_CT"], "OR_HELD_OUT") if is_binary else (["MEAN"], "BETA_HELD_OUT")
    sides = [f"{side}_{measure}" for side in ("IN", "OUT") for measure in ("CT", *measures)]
    texts = ["PREDICTOR", "KIND", "MASK", "DIRECTION", "RULE"]
    splits = result.read(texts=texts, numbers=["NODE", "P", effect, *sides])
    tables = [Table("The splits", splits.select("NODE", *texts, "P", "IN_CT", "OUT_CT", effect).head(_MOST_ROWS))]
    if result.has(_CANDIDATES):
        candidates = result.read(_CANDIDATES, texts=texts[:4], numbers=["NODE", "P", "STAT", "Z"])
        tables.append(Table("The best candidates at the root", candidates.filter(NODE=1).drop("NODE").head(TOP_ROWS)))
    if splits.is_empty():
        return Section(_TITLE, "No predictor splits the samples.", tables=tables)
    caption = (
        f"Each box is a group of samples, with its {'cases' if is_binary else 'mean'} and a question that divides it. "
        "An orange border marks the higher side, and a blue one the lower. The rules were chosen in these samples, so "
        "the differences are exaggerated. P allows for that."
    )
    caption += f" Only the first {_LAYERS} layers are drawn." * (splits["NODE"] >= 2 ** (_LAYERS - 1)).any()
    figure = _draw(_nodes(splits, is_binary=is_binary))
    return Section(_TITLE, f"The tree has {counted(splits.height, 'split')}.", [Plot("tree", caption, figure)], tables)


def _nodes(splits: pl.DataFrame, *, is_binary: bool) -> dict[int, _Node]:
    def people(count: float, total: float) -> str:
        if is_binary:
            return f"{total:,.0f} of {count:,.0f} ({100 * total / count:.3g}%)"
        return f"{counted(round(count), 'sample')}, mean {total / count:.3g}"

    nodes: dict[int, _Node] = {}
    for split in splits.filter(pl.col("NODE") < 2 ** (_LAYERS - 1)).sort("NODE").iter_rows(named=True):
        number, counts = int(split["NODE"]), (split["IN_CT"], split["OUT_CT"])
        totals = [
            split[f"{side}_CASE_CT"] if is_binary else split[f"{side}_MEAN"] * split[f"{side}_CT"]
            for side in ("IN", "OUT")
        ]
        colours = (VERMILION, BLUE) if split["DIRECTION"] == "+" else (BLUE, VERMILION)
        for side in (0, 1):
            nodes[2 * number + side] = _Node(people(counts[side], totals[side]), colours[side])
        lines = [set_name(split["PREDICTOR"], split["MASK"]), *wrap(f"{label(split['RULE'], 50)}?", 28)]
        lines += [] if split["P"] is None else [f"P = {split['P']:.2g}"]
        colour = nodes[number].colour if number in nodes else GREY
        nodes[number] = _Node(people(sum(counts), sum(totals)), colour, "\n".join(lines))
    return nodes


def _heights(nodes: dict[int, _Node], number: int = 1, first: int = 0) -> dict[int, float]:
    """The leaves take a row each from `first` on, and a split lies midway between its sides."""
    if not nodes[number].question:
        return {number: first}
    upper = _heights(nodes, 2 * number, first)
    lower = _heights(nodes, 2 * number + 1, round(max(upper.values())) + 1)
    return upper | lower | {number: (upper[2 * number] + lower[2 * number + 1]) / 2}


def _draw(nodes: dict[int, _Node]) -> Figure:
    heights, layers = _heights(nodes), max(nodes).bit_length()
    rows = max(heights.values()) + 1
    figure, axes = new_plot(WIDE * min(layers / 4, 1), 0.2 + 0.75 * rows)
    axes.set(xlim=(0.55, layers + 0.45), ylim=(rows - 0.5, -0.5))
    axes.set_axis_off()
    size = 8 if layers < _LAYERS else 6.5
    for number, y in heights.items():
        node, x = nodes[number], number.bit_length()
        box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": node.colour, "linewidth": 1.5}
        text = f"Node {number}\n{node.people}" + f"\n{node.question}" * bool(node.question)
        axes.text(x, y, text, ha="center", va="center", fontsize=size, bbox=box, in_layout=False)
        if number > 1:
            above = heights[number // 2]
            axes.plot([x - 1, x - 0.56, x - 0.56, x], [above, above, y, y], color=GREY, linewidth=1)
            axes.annotate(
                "no" if number % 2 else "yes",
                (x - 0.5, y),
                (0, -3 if number % 2 else 3),
                textcoords="offset points",
                ha="center",
                va="top" if number % 2 else "bottom",
                fontsize=size,
            )
    return figure

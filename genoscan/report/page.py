"""One HTML page that needs nothing else, and each of its plots as a PNG file."""

import base64
import math
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import polars as pl

from genoscan import __version__
from genoscan.io.outputs import Outputs, name_part
from genoscan.io.result_files import Result
from genoscan.io.run_logs import RunLog
from genoscan.report.kinds import Kind
from genoscan.report.section import Plot, Table
from genoscan.report.style import WIDE, png, styled

_PAGE_PIXELS = 1000
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1000px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h2 { border-top: 1px solid #ccc; padding-top: 1em; margin: 1.5em 0 .2em }
a { color: #0072b2 }
figure { display: inline-block; vertical-align: top; margin: .8em 4px .8em 0; max-width: 100% }
img { width: 100%; height: auto }
figcaption, .source { color: #555; font-size: 13px; margin: 0 2em 0 0 }
.scroll { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; white-space: nowrap }
caption { text-align: left; font-weight: 600; font-size: 15px; padding-bottom: .3em }
th, td { padding: .2em .55em; border-bottom: 1px solid #ddd; text-align: left }
th { background: #f3f3f3 }
.number { text-align: right }
dl { display: grid; grid-template-columns: 7em 1fr; font-size: 13px }
dt { grid-column: 1; font-weight: 600 }
dd { grid-column: 2; margin: 0 }
"""


def write_report(found: Sequence[tuple[Kind, Result]], outputs: Outputs) -> None:
    page = outputs.open(".report.html")
    prefixes = list(dict.fromkeys(result.prefix for _, result in found))
    parts: list[tuple[str, str]] = []
    for kind, result in found:
        # Results under other prefixes may have the same trait.
        number = prefixes.index(result.prefix) + 1
        stem = [str(number)] * (len(prefixes) > 1) + [result.trait] * bool(result.trait) + [kind.suffix.split(".")[1]]
        with styled():
            section = kind.section(result)
            plots = [
                _figure(plot, f".report.{'.'.join(stem)}", place, outputs)
                for place, plot in enumerate(section.plots, 1)
            ]
        title = section.title + f": {result.trait}" * bool(result.trait) + f" ({result.prefix})" * (len(prefixes) > 1)
        origin = f"{result.path()}" + ("" if result.log else ", whose log is missing or was replaced by a later run's")
        body = [f'<p class="source">From {escape(origin)}</p>', _element("p", section.text), *plots]
        parts.append((title, "\n".join([*body, *map(_table, section.tables)])))
    if logs := {result.log.path: result.log for _, result in found if result.log}:
        parts.append(("Provenance", "\n".join(map(_provenance, logs.values()))))
    page.write(_document(f"genoscan report: {Path(prefixes[0]).name}", parts).encode(errors="replace"))


def _document(title: str, parts: list[tuple[str, str]]) -> str:
    contents = "".join(f'<li><a href="#s{at}">{escape(name)}</a></li>' for at, (name, _) in enumerate(parts))
    sections = "\n".join(f'<h2 id="s{at}">{escape(name)}</h2>\n{body}' for at, (name, body) in enumerate(parts))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_element('title', title)}<style>{_CSS}</style></head>\n<body>{_element('h1', title)}\n"
        f'<p class="source">Made by genoscan {__version__}</p>\n<nav><ol>{contents}</ol></nav>\n'
        f"{sections}\n</body></html>\n"
    )


def _element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(text)}</{tag}>"


def _figure(plot: Plot, stem: str, place: int, outputs: Outputs) -> str:
    image = png(plot.figure)
    # The number keeps apart names that differ only in characters that a file name cannot have.
    with outputs.open(f"{stem}-{place}-{name_part(plot.name)[:40]}.png") as file:
        file.write(image)
    width = round(plot.figure.get_figwidth() / WIDE * _PAGE_PIXELS)
    # A figure's parts refer to one another, so they would otherwise wait for the garbage collector.
    plot.figure.clear()
    tag = f'<img alt="{escape(plot.name)}" src="data:image/png;base64,{base64.b64encode(image).decode()}">'
    return f'<figure style="width: {width}px">{tag}{_element("figcaption", plot.caption)}</figure>'


def _table(table: Table) -> str:
    if table.rows.is_empty():
        return ""
    rows = table.rows.with_columns(pl.col(pl.String).fill_null("")).rows()
    aligned = [' class="number"' * dtype.is_numeric() for dtype in table.rows.dtypes]

    def line(tag: str, cells: Sequence[Any]) -> str:
        return f"<tr>{''.join(_element(tag, _cell(cell), how) for cell, how in zip(cells, aligned, strict=True))}</tr>"

    lines = "\n".join([line("th", table.rows.columns), *(line("td", row) for row in rows)])
    return f'<div class="scroll"><table>{_element("caption", table.caption)}\n{lines}</table></div>'


def _cell(value: Any) -> str:
    if isinstance(value, float) and not math.isnan(value):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return "NA" if value is None or isinstance(value, float) else str(value)


def _provenance(record: RunLog) -> str:
    facts = {
        "Version": record.after("genoscan ")[:1],
        "Command": record.after("Command: "),
        "Started": record.after("Started: "),
        "Seed": [line.rpartition("Seed: ")[2].rstrip(".") for line in record.after("Threads: ")],
        "Dropped": record.after("Dropped ") or ["Nothing"],
        "Warnings": record.warnings or ["None"],
    }
    entries = (_element("dt", name) + "".join(_element("dd", line) for line in lines) for name, lines in facts.items())
    return f"{_element('h3', str(record.path))}<dl>{''.join(entries)}</dl>"

"""The look that all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE)
INK, GREY, PALE = "#222222", "#8C8C8C", "#DDDDDD"
# Shapes tell series apart where the colours run out, and in print.
MARKERS = "os^Dv<>PX"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
# In inches. Two plots of HALF stand side by side on the page.
WIDE, HALF = 10.0, 4.9
DPI = 150
P_LABEL = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} P"

_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.wspace": 0.04,
    "figure.dpi": DPI,
    "font.size": 9,
    "image.cmap": SEQUENTIAL,
    "legend.fontsize": 8,
    "legend.frameon": False,
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and draw figures inside this. The user's own matplotlibrc has no effect."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def new_plot(width: float = HALF, height: float = 3.8) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    return figure, figure.add_subplot()


def new_panels(count: int, columns: int = 3, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each of this height, in a figure that is WIDE when a row is full."""
    used, rows = min(count, columns), -(-count // columns)
    figure = Figure((WIDE * used / columns, height * rows))
    return figure, [figure.add_subplot(rows, used, number + 1) for number in range(count)]


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """Above the panels, with each name once."""
    entries = {name: mark for axes in figure.axes for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)


def label(name: str | None, longest: int = 24) -> str:
    """A user's name for something, on one short line."""
    text = "".join(char if char.isprintable() else "?" for char in name or "NA")
    text = text if len(text) <= longest else text[: longest - 1] + "\N{HORIZONTAL ELLIPSIS}"
    # Legends skip a label that starts with an underscore.
    return f" {text}" if text.startswith("_") else text


def log_scale(axes: Axes, which: Literal["x", "y"]) -> None:
    """Matplotlib's own logarithmic ticks are formulas, which are switched off."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())


def png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()

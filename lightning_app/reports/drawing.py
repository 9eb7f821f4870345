"""Matplotlib figures as pictures that a page can embed."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, ParamSpec

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from lightning_app.reports.tables import cell_text

Arguments = ParamSpec("Arguments")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
MAX_LABEL = 40
STYLE = {
    "text.parse_math": False,  # a $ in a group's name is a dollar sign
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws text, so every script has its glyphs
    "svg.hashsalt": "livefair",
    "font.size": 9,
    "legend.fontsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
    "figure.figsize": (4.2, 3.3),
    "figure.constrained_layout.use": True,
}


class Picture(NamedTuple):
    caption: str
    source: str  # a data: URL


def picture(draw: Callable[Arguments, tuple[Figure, str]]) -> Callable[Arguments, Picture]:
    """Turn a function that gives a figure and its caption into one that gives a `Picture` in our style."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **options: Arguments.kwargs) -> Picture:
        content = io.BytesIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure, caption = draw(*arguments, **options)
            figure.savefig(content, format="svg", metadata={"Date": None})
        return Picture(caption, "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode())

    return drawn


def shortened(name: str) -> str:
    """A user's name for something, on one short line."""
    half = MAX_LABEL // 2
    return cell_text(name if len(name) <= MAX_LABEL else f"{name[: half - 1]}…{name[-half:]}")


def label(name: str) -> str:
    """As a plot can show it. Matplotlib hides labels that start with _."""
    text = shortened(name)
    return " " + text if text.startswith("_") else text


def new_axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure()
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)

"""Rows of faces, each with a map laid over it, as a PNG file."""

import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from datamodules.atomic import atomic_path
from lightning_app.reports.drawing import STYLE
from modules.explanation import Sheet

PANEL_INCHES = 1.6
DOTS_PER_INCH = 140
OVERLAY_OPACITY = 0.6
GREY_WEIGHTS = (0.299, 0.587, 0.114)


def write_sheet(path: Path, sheet: Sheet) -> None:
    rows, caption = sheet
    columns = max(map(len, rows))
    size = (max(columns, 4) * PANEL_INCHES, len(rows) * (PANEL_INCHES + 0.35) + 0.45)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size)
        figure.supxlabel(caption, fontsize=8, wrap=True)
        for number, row in enumerate(rows):
            for place, panel in enumerate(row, 1):
                axes = figure.add_subplot(len(rows), columns, number * columns + place)
                axes.set_axis_off()
                axes.set_title(panel.title, fontsize=8)
                if panel.heat is None:
                    axes.imshow(panel.image)
                    continue
                # In grey, so that the only colour is the map's.
                face = axes.imshow(panel.image @ GREY_WEIGHTS, cmap="gray", vmin=0, vmax=255)
                scale = {"cmap": "inferno", "vmin": 0, "vmax": 1, "alpha": OVERLAY_OPACITY}
                axes.imshow(panel.heat, extent=face.get_extent(), interpolation="bilinear", **scale)  # type: ignore[arg-type]
        with atomic_path(path) as temporary:
            figure.savefig(temporary, format="png", dpi=DOTS_PER_INCH)

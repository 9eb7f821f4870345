"""A study's variants across seeds."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lightning_app.reports.drawing import COLOURS, label, picture

MOST_ACROSS = 4
MOST_NAMED_SEEDS = 6  # the colours that differ from the mean's


class SeedChart(NamedTuple):
    title: str
    variants: list[str]
    seeds: list[int]
    panels: dict[str, list[list[float | None]]]  # by heading, then variant, then seed


@picture
def variants_by_seed(chart: SeedChart) -> tuple[Figure, str]:
    across, rows = min(len(chart.panels), MOST_ACROSS), np.arange(len(chart.variants))
    down = -(-len(chart.panels) // across)
    figure = Figure(figsize=(1.4 + 2.3 * across, 0.3 + down * (0.7 + 0.3 * len(rows))))
    for position, (heading, panel) in enumerate(chart.panels.items()):
        axes = figure.add_subplot(down, across, position + 1, xlabel=label(heading))
        values = np.ma.masked_invalid(np.array(panel, float))
        for number, seed in enumerate(chart.seeds):
            colour, name = COLOURS[number % MOST_NAMED_SEEDS], f"seed {seed}"
            axes.plot(values[:, number], rows, "-", color=colour, linewidth=0.6, alpha=0.4)
            axes.plot(values[:, number], rows, marker="o", ls="", color=colour, markersize=4, label=name)
        axes.plot(values.mean(axis=1), rows, marker="|", ls="", color="black", markersize=14, label="mean")
        axes.set_yticks(rows, [label(name) if position % across == 0 else "" for name in chart.variants])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=4)
    if len(chart.seeds) <= MOST_NAMED_SEEDS:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=7, frameon=False)
    return figure, f"{chart.title}. A dot is one seed, averaged over any folds; a line joins the same seed."

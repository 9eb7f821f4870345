"""Plots of scores, group errors and training logs."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lightning_app.reports.drawing import COLOURS, label, new_axes, picture
from lightning_app.reports.entries import lookup
from lightning_app.tasks import Figures, Task
from modules.metrics.curve import Curve
from modules.metrics.pad import SATURATION

POINTS = 150
LEGEND_INSIDE = 2  # more names would cover the curves
DET_TICKS = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80)
deviate = np.vectorize(lambda rate: NormalDist().inv_cdf(rate / 100))


@picture
def roc(curves: Mapping[str, Curve], task: Task) -> tuple[Figure, str]:
    accept, reject = (task.metric(key).heading for key in task.errors)
    figure, axes = new_axes(f"{accept} (%)", f"100 - {reject} (%)")
    axes.plot([0, 100], [0, 100], color="#cccccc", linestyle="-", linewidth=0.8)
    for name, curve in curves.items():
        false_accepts, false_rejects = _thinned(curve)
        axes.plot(false_accepts, 100 - false_rejects, label=label(name))
    axes.legend(loc="lower right")
    return figure, "ROC: the trade-off at every threshold. The diagonal is chance."


@picture
def det(curves: Mapping[str, Curve], task: Task, threshold: float | None = None) -> tuple[Figure, str]:
    figure, axes = new_axes(*(f"{task.metric(key).heading} (%)" for key in task.errors))
    x_ticks = _det_ticks(max(curve.negatives for curve in curves.values()))
    y_ticks = _det_ticks(max(curve.positives for curve in curves.values()))

    def placed(accepts: ArrayLike, rejects: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return deviate(np.clip(accepts, x_ticks[0], 99.9)), deviate(np.clip(rejects, y_ticks[0], 99.9))

    for name, curve in curves.items():
        [line] = axes.plot(*placed(*_thinned(curve)), label=label(name))
        if threshold is not None:
            cut = curve.scores.searchsorted(threshold)
            point = placed(curve.false_accept_rates[cut], curve.false_reject_rates[cut])
            axes.plot(*point, "o", color=line.get_color(), linestyle="")
    for axis, ticks in ((axes.xaxis, x_ticks), (axes.yaxis, y_ticks)):
        axis.set_ticks(deviate(ticks), [f"≤{ticks[0]:g}", *(f"{tick:g}" for tick in ticks[1:])])
        axis.set_tick_params(labelsize=8)
    top = deviate(DET_TICKS[-1])
    axes.set(xlim=(deviate(x_ticks[0]) - 0.1, top), ylim=(deviate(y_ticks[0]) - 0.1, top))
    axes.grid(linewidth=0.3)
    if len(curves) > LEGEND_INSIDE:
        figure.set_figwidth(5.8)
        figure.legend(loc="outside right upper", frameon=False)
    else:
        axes.legend(loc="upper right")
    caption = "DET: both errors at each threshold; lower left is better."
    return figure, caption if threshold is None else f"{caption} A dot marks the threshold."


@picture
def histogram(table: pd.DataFrame, threshold: float, task: Task) -> tuple[Figure, str]:
    values = np.append(table["score"], threshold)
    layout = task.layout
    if task.scores_are_probabilities:  # they pile up at 0 and 1
        values = values.clip(SATURATION, 1 - SATURATION)
        values = np.log(values / (1 - values))
    figure, axes = new_axes(
        "Log-odds of live" if task.scores_are_probabilities else "Cosine", "Share of its class (%)"
    )
    edges = np.linspace(values.min() - 1e-6, values.max() + 1e-6, 41)
    classes = {layout.positive: table["label"], layout.negative: ~table["label"]}
    for (name, rows), colour in zip(classes.items(), COLOURS, strict=False):
        counts, _ = np.histogram(values[:-1][rows], edges)
        axes.stairs(100 * counts / counts.sum(), edges, fill=True, alpha=0.55, color=colour, label=name)
    axes.locator_params(axis="x", nbins=6)
    axes.axvline(values[-1], color="black", linestyle="--", linewidth=1, label="threshold")
    axes.margins(y=0.15)
    axes.legend(loc="upper center", ncols=3, framealpha=1)
    return figure, "Scores. Those at or right of the threshold are accepted."


@picture
def group_errors(figures: Figures, task: Task) -> tuple[Figure, str]:
    groups = figures["groups"]
    figure = Figure(figsize=(6.8, 1 + 0.28 * len(groups)))
    panels = figure.subplots(1, 2, sharey=True)
    colour = "#333333"  # the others stand for groups in the curves
    for axes, key in zip(panels, task.errors, strict=True):
        for row, group in enumerate(groups):
            if interval := lookup(figures, "intervals", "groups", group, key):
                axes.hlines(row, *interval, color=colour)
            if groups[group][key] is not None:
                axes.plot(groups[group][key], row, "o", color=colour, clip_on=False)
        axes.axvline(figures[key], color="#999999", linestyle="--", linewidth=1)
        axes.set(xlabel=f"{task.metric(key).heading} (%)", xlim=(0, None), ylim=(len(groups) - 0.5, -0.5))
    panels[0].set_yticks(range(len(groups)), [label(group) for group in groups])
    return figure, "Errors by group, with 95% intervals where the subjects suffice. Dashed: the whole set."


@picture
def training_curves(logs: pd.DataFrame) -> tuple[Figure, str]:
    """A panel for each `loss/` column, one for all weighted terms, and one for each `dev/` column."""
    panels = {name: [name] for name in logs if name.startswith("loss/")}
    panels["weighted terms"] = [name for name in logs if name.startswith("loss_weighted/")]
    panels |= {name: [name] for name in logs if name.startswith("dev/")}
    across = len(panels) if len(panels) <= 6 else 5
    down = -(-len(panels) // across)
    figure = Figure(figsize=(2.6 * across, 1.9 * down))
    for position, (title, columns) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, position, title=label(title), xlabel="step")
        for name in columns:
            points = logs[["step", name]].dropna()
            points = points.groupby(np.arange(len(points)) * POINTS // max(len(points), 1)).mean()
            marker, term = "." if len(points) < 20 else "", label(name.partition("/")[2])
            axes.plot(points["step"], points[name], marker=marker, linewidth=1.2, label=term)
        if len(columns) > 1:
            axes.set_ymargin(0.5)
            axes.set_ylim(bottom=0)
            axes.legend(loc="upper right", ncols=3, handlelength=1, columnspacing=0.8, fontsize=7)
    return figure, "Each loss term before weighting, the terms as they enter the total, and the dev figures."


def _det_ticks(trials: int) -> tuple[float, ...]:
    """Down to the lowest rate that so many trials can show."""
    return DET_TICKS[min(3, sum(tick <= 100 / trials for tick in DET_TICKS[1:])) :]


def _thinned(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """A few hundred points of a curve, closest together where either rate is small."""
    shares = np.union1d(np.geomspace(1e-6, 1, POINTS), np.linspace(0, 1, POINTS))
    cuts = np.union1d(
        curve.rejected.searchsorted(shares * curve.positives),
        (-curve.accepted).searchsorted(-shares * curve.negatives),
    )
    cuts = np.union1d(cuts, (cuts - 1).clip(min=0))  # both ends of a step, so that corners stay square
    return curve.false_accept_rates[cuts], curve.false_reject_rates[cuts]

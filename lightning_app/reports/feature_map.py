"""The t-SNE of a run's features, as in Figure 9 of the LDCformer paper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from sklearn.manifold import TSNE

from datamodules.errors import DataError
from datamodules.face_data import EVALUATION_BATCH_SIZE
from datamodules.faces.images import resized
from lightning_app.checkpoints import load_checkpoint, load_data, load_model
from lightning_app.hardware import check_gpu_kernels, default_accelerator
from lightning_app.reports.drawing import COLOURS, Picture, label, picture
from lightning_app.reports.entries import Figures
from lightning_app.runs import Run

FEWEST_POINTS = 5
THUMBNAILS, THUMBNAIL_SIDE = 40, 48
MARKERS = "o^sDvP*X"
MISTAKE = "#8e24aa"


def feature_map(
    run: Run,
    metrics: Figures,
    scores: Mapping[str, pd.DataFrame],
    points: int,
    faces: bool,
    root: Path | None,
) -> Picture:
    """`scores` holds each test set's score table. At most `points` images are embedded."""
    checkpoint = load_checkpoint(run.checkpoint)
    data = load_data(checkpoint, **run.config["data"]["init_args"] | ({"root": str(root)} if root else {}))
    liveness = metrics["task"] == "liveness"
    sets = list(data.test_sets)
    if liveness and metrics["selected_on"] != "target":  # dev stands for the training domains
        sets.append(data.dev_set)
    described, images = [], []
    for scored in sets:
        if liveness:
            figures = metrics["test_sets"].get(scored.name) if scored is not data.dev_set else None
            rows = _liveness_rows(scored, scores.get(scored.name), figures)
        else:
            rows = _recognition_rows(scored)
        described.append(_balanced(rows, points // len(sets)))
        if len(described[-1]):
            images.append(scored[described[-1]["position"].tolist()].images)
    chosen = pd.concat(described, ignore_index=True)
    if len(chosen) < FEWEST_POINTS:
        raise DataError(f"It needs {FEWEST_POINTS} images, and there are {len(chosen)}.")
    pixels = torch.cat(images)
    features = _features(load_model(checkpoint), pixels)
    if not np.ptp(features, axis=0).any():
        raise DataError("The model gives every image the same features.")
    places = TSNE(perplexity=min(30, (len(chosen) - 1) / 3), random_state=0).fit_transform(features)
    return _scatter(chosen.assign(x=places[:, 0], y=places[:, 1]), pixels.numpy() if faces else None)


def _liveness_rows(scored: Any, table: pd.DataFrame | None, figures: Figures | None) -> pd.DataFrame:
    """Each sample's first frame. `figures` is None for the dev set."""
    samples, frames = scored.samples, scored.samples["crops"].to_numpy()
    position = frames.cumsum() - frames
    wrong = np.zeros(len(samples), dtype=bool)
    if figures and table is not None:
        if len(table) not in (len(samples), len(scored)):
            raise DataError(f"{scored.name} has changed since it was tested. Run `livefair test` again.")
        own = table if len(table) == len(samples) else table.iloc[position]
        wrong = ((own["score"] >= figures["threshold"]) != own["label"]).to_numpy()
    kind = samples["attack"].where(samples["attack"] != "", samples["label"])
    source = samples["dataset"] + (" (test)" if figures else " (dev)")
    return pd.DataFrame({"position": position, "kind": kind, "source": source, "wrong": wrong})


def _recognition_rows(scored: Any) -> pd.DataFrame:
    kind = scored.faces["group"].astype(str).replace("", "no group")
    return pd.DataFrame(
        {"position": np.arange(len(scored)), "kind": kind, "source": scored.name, "wrong": False}
    )


def _balanced(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """`count` rows, taken from each kind and source in turn."""
    rows = rows.sample(frac=1, random_state=0)
    return rows.iloc[rows.groupby(["kind", "source"]).cumcount().to_numpy().argsort(kind="stable")[:count]]


@torch.inference_mode()
def _features(model: Any, images: torch.Tensor) -> np.ndarray:
    check_gpu_kernels()
    model.to(default_accelerator())
    embed = model.features if model.task == "liveness" else model
    batches = [embed(batch.to(model.device)).float().cpu() for batch in images.split(EVALUATION_BATCH_SIZE)]
    return torch.cat(batches).numpy()


@picture
def _scatter(points: pd.DataFrame, images: np.ndarray | None) -> tuple[Figure, str]:
    figure = Figure(figsize=(8.4, 4.6))
    axes = figure.add_subplot(xticks=[], yticks=[])
    kinds = sorted(points["kind"].unique(), key=lambda kind: (kind != "live", kind))
    colours = {kind: COLOURS[n % len(COLOURS)] for n, kind in enumerate(kinds)}
    markers = {name: MARKERS[n % len(MARKERS)] for n, name in enumerate(points["source"].unique())}
    for (kind, source), rows in points.groupby(["kind", "source"]):
        axes.scatter(rows["x"], rows["y"], s=16, color=colours[kind], marker=markers[source], alpha=0.75)
    for kind in kinds[: len(COLOURS)]:
        axes.scatter([], [], color=colours[kind], label=label(kind))
    for source, marker in markers.items():
        axes.scatter([], [], color="#555555", marker=marker, label=label(source))
    if len(wrong := points[points["wrong"]]):
        axes.scatter(wrong["x"], wrong["y"], 80, "none", marker="s", edgecolors=MISTAKE, label="test error")
    if images is not None:
        _add_faces(axes, points, images)
    figure.legend(loc="outside right upper", frameon=False)
    return figure, f"t-SNE of the features of {len(points):,} images, sampled evenly from the classes shown."


def _add_faces(axes: Axes, points: pd.DataFrame, images: np.ndarray) -> None:
    """Up to half of the thumbnails are errors."""
    shuffled = points.sample(frac=1, random_state=0)
    errors = shuffled[shuffled["wrong"]].head(THUMBNAILS // 2)
    for row, point in pd.concat(
        [shuffled[~shuffled["wrong"]].head(THUMBNAILS - len(errors)), errors]
    ).iterrows():
        thumbnail = OffsetImage(resized(images[row], THUMBNAIL_SIDE), zoom=0.6)
        frame = {"edgecolor": MISTAKE, "linewidth": 2}
        axes.add_artist(
            AnnotationBbox(thumbnail, (point.x, point.y), pad=0.05, frameon=point.wrong, bboxprops=frame)
        )

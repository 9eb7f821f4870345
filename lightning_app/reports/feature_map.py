"""The t-SNE of a run's features, as in Figure 9 of the LDCformer paper."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from sklearn.manifold import TSNE

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.face_data import FaceDataModule
from datamodules.faces.images import resized
from datamodules.loaders import EVALUATION_BATCH_SIZE
from lightning_app.reports.drawing import COLOURS, Picture, label, picture
from lightning_app.runs.records import Results
from lightning_app.tasks import Figures
from modules.face_model import FaceModel
from modules.gpus import check_gpu_kernels, default_accelerator

FEWEST_POINTS = 5
THUMBNAILS, THUMBNAIL_SIDE = 40, 48
MARKERS = "o^sDvP*X"
MISTAKE = "#8e24aa"


def feature_map(
    model: FaceModel,
    data: FaceDataModule,
    results: Results,
    scores: Mapping[str, pd.DataFrame],
    points: int,
    faces: bool,
) -> Picture:
    """`scores` holds each test set's score table. At most `points` images are embedded."""
    # A dev set that picked the checkpoint stands for the training domains.
    sets = [*data.test_sets, data.dev_set] if results.selected_on == "dev" else data.test_sets
    described, images = [], []
    for scored in sets:
        figures = None if scored is data.dev_set else results.test_sets.get(scored.name)
        rows = _described(scored, scores.get(scored.name), figures)
        described.append(_balanced(rows, points // len(sets)))
        if len(described[-1]):
            images.append(scored[described[-1]["position"].tolist()].images)
    chosen = pd.concat(described, ignore_index=True)
    if len(chosen) < FEWEST_POINTS:
        raise DataError(f"It needs {FEWEST_POINTS} images, and there are {len(chosen)}.")
    pixels = torch.cat(images)
    features = _features(model, pixels)
    if not np.ptp(features, axis=0).any():
        raise DataError("The model gives every image the same features.")
    places = TSNE(perplexity=min(30, (len(chosen) - 1) / 3), random_state=0).fit_transform(features)
    return _scatter(chosen.assign(x=places[:, 0], y=places[:, 1]), pixels.numpy() if faces else None)


def _described(scored: EvaluationSet, table: pd.DataFrame | None, figures: Figures | None) -> pd.DataFrame:
    """`figures` is None for the dev set."""
    wrong = None
    if figures and table is not None:
        wrong = ((table["score"] >= figures["threshold"]) != table["label"]).to_numpy()
    rows = scored.described(wrong)
    return rows.assign(source=rows["source"] + (" (test)" if figures else " (dev)"))


def _balanced(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """`count` rows, taken from each kind and source in turn."""
    rows = rows.sample(frac=1, random_state=0)
    return rows.iloc[rows.groupby(["kind", "source"]).cumcount().to_numpy().argsort(kind="stable")[:count]]


@torch.inference_mode()
def _features(model: FaceModel, images: torch.Tensor) -> np.ndarray:
    check_gpu_kernels()
    model.to(default_accelerator())
    batches = [
        model.features(batch.to(model.device)).float().cpu() for batch in images.split(EVALUATION_BATCH_SIZE)
    ]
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

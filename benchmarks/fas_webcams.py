"""Liveness on unseen cameras, beside another system's scores for the same frames.

    python -m benchmarks.fas_webcams FOLDER FRAMES.csv --work webcams [--recipes fas_own small]

FOLDER holds a `liveness_folder` per camera. FRAMES.csv has the columns path (under FOLDER), camera, label,
attack, minifasnet_score and minifasnet_accepts. The cameras, in order of name, form three folds. Each fold is
tested with `predict --largest_face`, by a model that `prepare`, `fit` and `export` made from the other two
under their defaults, so its dev camera is one of those. Any outcome but `live` is a rejection, and a frame
without a decision ranks lowest. Finished steps are kept in the work folder.
"""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import yaml

from benchmarks.measure import run_command
from datamodules.demo.writing import generate_once
from datamodules.store import is_prepared
from modules.metrics.intervals import pad_intervals
from modules.metrics.pad import pad_metrics
from modules.metrics.thresholds import Threshold

FOLDS = 3
LOWEST = -100.0  # log-odds
SMALL_LDCFORMER = {"base": "fas_realtime.yaml", "data.image_size": 112, "trainer.max_steps": 60}
RECIPES: dict[str, dict[str, Any]] = {
    "fas_own": {"base": "fas_own.yaml"},
    "small": {"base": "fas_own_small.yaml"},
    "face_only": {"base": "fas_own.yaml", "model.views": ["face"]},
    "ldcformer_ls": SMALL_LDCFORMER | {f"model.{term}_weight": 0 for term in ("dual", "sc", "trip", "tran")},
    "ldcformer_all": SMALL_LDCFORMER,
}
DEGRADATIONS: dict[str, Callable[[np.ndarray], Any]] = {
    "darkened to 12%": lambda image: cv2.convertScaleAbs(image, alpha=0.12),
    "darkened to 40%": lambda image: cv2.convertScaleAbs(image, alpha=0.4),
    "brightened 2x": lambda image: cv2.convertScaleAbs(image, alpha=2),
    "blurred, sigma 2": lambda image: cv2.GaussianBlur(image, (0, 0), 2),
    "shrunk to half": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "JPEG quality 15": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 15])[1], cv2.IMREAD_COLOR
    ),
}
FIGURES = {"auc": "AUC", "hter": "HTER", "apcer_pooled": "Attacks accepted", "bpcer": "Live rejected"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--untouched_only", action="store_true", help="leave out the degraded attacks")
    options = parser.parse_args()
    os.environ["WANDB_MODE"] = "disabled"
    frames = pd.read_csv(options.frames)
    cameras = sorted(frames["camera"].unique())
    frames["fold"] = frames["camera"].map({name: n * FOLDS // len(cameras) for n, name in enumerate(cameras)})

    print("Percent, with 95% intervals over cameras\n")
    print_row("", *FIGURES.values(), "Live, undecided", "AUC of the decided")
    print_row(*["---"] * (len(FIGURES) + 3))
    print_figures("MiniFASNet", frames, frames["minifasnet_score"], frames["minifasnet_accepts"] == 1)
    for name in options.recipes:
        models = fold_models(name, frames, options.folder, options.work)
        results = predictions(models, frames, options.folder, "untouched")
        print_figures(name, frames, results["margin"], results["outcome"] == "live")

    if "fas_own" in options.recipes and not options.untouched_only:
        print_degraded(frames, options.folder, options.work)


def print_degraded(frames: pd.DataFrame, folder: Path, work: Path) -> None:
    models, attacks = fold_models("fas_own", frames, folder, work), frames[frames["label"] == "attack"]
    print("\n| Attacks on fas_own | Accepted | Retake |\n| --- | --- | --- |")
    print_outcomes("untouched", predictions(models, frames, folder, "untouched").loc[attacks.index])
    for how in DEGRADATIONS:
        copies = degraded(attacks, folder, work, how)
        print_outcomes(how, predictions(models, copies, work / "degraded" / how, how))


def fold_models(name: str, frames: pd.DataFrame, folder: Path, work: Path) -> dict[int, Path]:
    work = work / name
    work.mkdir(parents=True, exist_ok=True)
    config, root = work / "config.yaml", work / "data"
    config.write_text(yaml.safe_dump(RECIPES[name]))
    models = {fold: work / f"model{fold}" for fold in range(FOLDS)}
    for fold, model in models.items():
        if model.exists():
            continue
        train = sorted(frames["camera"][frames["fold"] != fold].unique())
        for camera in (camera for camera in train if not is_prepared(root / camera)):
            place = ["--root", root, "--name", camera, "--workers", 1]
            run_command("prepare", "liveness_folder", folder / camera, "--for", config, *place)
        run = work / f"run{fold}"
        data = ["--data.root", root, "--data.train", json.dumps(train)]
        run_command("fit", "--config", config, *data, "--trainer.devices", 1, "--resume", run)
        run_command("export", run, "--out", model)
    return models


def predictions(models: dict[int, Path], frames: pd.DataFrame, folder: Path, title: str) -> pd.DataFrame:
    """Each frame's `outcome`, and its `margin`: log-odds above its fold's threshold, so that folds pool."""
    parts = []
    for fold, rows in frames.groupby("fold"):
        out = models[fold].with_name(f"predicted{fold} {title}.csv")
        if not out.exists():
            inputs = [folder / path for path in rows["path"]]
            run_command("predict", models[fold], *inputs, "--largest_face", "--out", out)
        parts.append(pd.read_csv(out).set_axis(rows.index))
    results = pd.concat(parts).loc[frames.index]
    log_odds = {name: np.log(results[name] / (1 - results[name])) for name in ("score", "threshold")}
    margin = (log_odds["score"] - log_odds["threshold"]).clip(LOWEST + 1, -LOWEST)
    return results.assign(margin=margin.where(results["outcome"].isin(["live", "attack"]), LOWEST))


def degraded(attacks: pd.DataFrame, folder: Path, work: Path, how: str) -> pd.DataFrame:
    """Lossless copies, so that saving adds no second degradation."""
    copies = attacks.assign(path=[f"{number}.png" for number in attacks.index])

    def write(target: Path) -> None:
        for source, copy in zip(attacks["path"], copies["path"], strict=True):
            cv2.imwrite(str(target / copy), DEGRADATIONS[how](cv2.imread(str(folder / source))))

    generate_once(work / "degraded" / how, write)
    return copies


def print_figures(name: str, frames: pd.DataFrame, scores: pd.Series, accepted: pd.Series) -> None:
    table = frames[["label", "attack"]].assign(subject=frames["camera"])
    ranking, decisions = (
        measured(table.assign(score=scores)),
        measured(table.assign(score=accepted.astype(float))),
    )
    cells = [with_interval(ranking if key == "auc" else decisions, key) for key in FIGURES]
    decided, live = scores > LOWEST, frames["label"] == "live"
    auc_of_decided = pad_metrics(table.assign(score=scores)[decided])["auc"]
    print_row(name, *cells, f"{100 * (~decided[live]).mean():.1f}", f"{auc_of_decided:.1f}")


def measured(table: pd.DataFrame) -> dict[str, Any]:
    figures = pad_metrics(table, threshold=Threshold(0.5, ""))
    return figures | pad_intervals(table, figures)


def with_interval(figures: dict[str, Any], key: str) -> str:
    interval = figures["intervals"][key]
    return f"{figures[key]:.1f}" + (f" [{interval[0]:.1f}, {interval[1]:.1f}]" if interval else "")


def print_outcomes(title: str, results: pd.DataFrame) -> None:
    print_row(
        title, *(f"{100 * (results['outcome'] == outcome).mean():.1f}" for outcome in ("live", "retake"))
    )


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

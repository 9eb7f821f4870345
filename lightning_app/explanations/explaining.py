"""From a checkpoint and the user's files to one picture for each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import torch

from datamodules.errors import DataError
from datamodules.faces.extraction import extract
from datamodules.faces.images import resized
from datamodules.faces.media import media_file
from datamodules.sources.records import Record
from lightning_app.explanations.sheets import write_sheet
from lightning_app.reports.drawing import label
from lightning_app.reports.terminal import progress_bar
from lightning_app.runs.trained import TrainedRun
from modules.explanation import Panel, Sheet

SUFFIX = ".explained.png"
MIXED = "mixed.examples" + SUFFIX
FRAMES_SEARCHED = 3
MAX_STEM_LENGTH = 50


class Explained(TypedDict):
    input: str
    picture: str | None
    problem: str | None
    score: NotRequired[float]


class Explanations(TypedDict):
    inputs: list[Explained]
    mixed: str | None  # the picture of several faces together, if the model has one


def explain(trained: TrainedRun, inputs: Sequence[Path], out: Path) -> Explanations:
    model = trained.model()

    def draw(path: Path, sheet: Sheet) -> str:
        origin = " The model was trained on synthetic data." if trained.checkpoint.about.synthetic else ""
        write_sheet(path, Sheet(sheet.rows, sheet.caption + origin))
        return str(path)

    results: list[Explained] = []
    faces = []
    with progress_bar("Explaining") as show:
        for path, picture in zip(inputs, _picture_paths(inputs, out), strict=True):
            show(len(results), len(inputs))
            results.append(result := Explained(input=str(path), picture=None, problem=None))
            try:
                faces.append(face := _face(path, trained))
            except DataError as error:
                result["problem"] = str(error)
                continue
            title = label(path.name if len(path.name) <= 24 else "…" + path.name[-23:])
            with torch.no_grad():
                [output] = model(torch.tensor(face)[None])
            if output.ndim == 0:  # an embedding has nothing to print
                result["score"] = output.item()
                title += f"\nlive score {output:.3f}"
            [row], caption = model.explanation(face)
            result["picture"] = draw(picture, Sheet([[Panel(title, face), *row]], caption))
    joint = model.joint_explanation(faces)
    return Explanations(inputs=results, mixed=draw(out / MIXED, joint) if joint else None)


def _face(path: Path, trained: TrainedRun) -> np.ndarray:
    """The largest face, cropped as in training. Of a video, a frame near its middle."""
    if not path.is_file():
        raise DataError("a folder without images or videos" if path.is_dir() else "no such file")
    crop = trained.checkpoint.about.crop
    found = extract(Record(path.name, media_file(path), ""), crop, FRAMES_SEARCHED)
    if not found.crops:
        raise DataError(found.problem)
    pixels = np.frombuffer(list(found.crops.values())[len(found.crops) // 2], np.uint8)
    side = trained.image_size
    return resized(pixels.reshape(crop.size, crop.size, 3), side)


def _picture_paths(inputs: Sequence[Path], out: Path) -> list[Path]:
    taken, paths = {MIXED}, []
    for path in inputs:
        stem, copies = path.stem[:MAX_STEM_LENGTH], 1
        name = stem + SUFFIX
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}-{copies}{SUFFIX}"
        taken.add(name.casefold())
        paths.append(out / name)
    return paths

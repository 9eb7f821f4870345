"""From a checkpoint and the user's files to one picture for each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import DataError
from datamodules.faces.extraction import extract
from datamodules.faces.images import resized
from datamodules.faces.media import media_file
from datamodules.sources.records import Record
from lightning_app.checkpoints import Checkpoint, load_model
from lightning_app.errors import CommandError
from lightning_app.explanations import panels
from lightning_app.explanations.sheets import Panel, write_sheet
from lightning_app.reports.drawing import label
from lightning_app.terminal import progress_bar, say
from modules.ldcformer_fas import LDCformerFAS

SUFFIX = ".explained.png"
MIXED = "mixed.examples" + SUFFIX
MOST_PAIRS = 4
FRAMES_SEARCHED = 3
MAX_STEM_LENGTH = 50


def explain(checkpoint: Checkpoint, inputs: Sequence[Path], out: Path) -> dict[str, Any]:
    """Each input's `picture`, or its `problem`; and the picture of `mixed` faces, if there is one."""
    model: Any = load_model(checkpoint)
    liveness = isinstance(model, LDCformerFAS)
    if not liveness and not model.network.cross_transformers():
        raise CommandError(f"This run's method is {model.hparams['method']}, which has no attention to draw.")
    origin = " The model was trained on synthetic data." * checkpoint.synthetic
    results: list[dict[str, Any]] = []
    scored = []
    with progress_bar("Explaining") as show:
        for path, picture in zip(inputs, _picture_paths(inputs, out), strict=True):
            show(len(results), len(inputs))
            result: dict[str, Any] = {"input": str(path), "picture": None, "problem": None}
            results.append(result)
            try:
                face = _face(path, checkpoint)
            except DataError as error:
                result["problem"] = str(error)
                continue
            title = label(path.name if len(path.name) <= 24 else "…" + path.name[-23:])
            if liveness:
                result["score"] = score = panels.live_score(model, face)
                scored.append((score, face))
                row = [Panel(f"{title}\nlive score {score:.3f}", face), *panels.liveness_panels(model, face)]
            else:
                row = [Panel(title, face), *panels.attention_panels(model, face)]
            write_sheet(
                picture, [row], (panels.LIVENESS_CAPTION if liveness else panels.ATTENTION_CAPTION) + origin
            )
            result["picture"] = str(picture)
    rows = _mixed_rows(model, scored) if scored else []
    if rows:
        write_sheet(out / MIXED, rows, panels.MIXED_CAPTION + origin)
    return {"inputs": results, "mixed": str(out / MIXED) if rows else None}


def _face(path: Path, checkpoint: Checkpoint) -> np.ndarray:
    """The largest face, cropped as in training. Of a video, a frame near its middle."""
    if not path.is_file():
        raise DataError("a folder without images or videos" if path.is_dir() else "no such file")
    crop = checkpoint.crop
    found = extract(Record(path.name, media_file(path), ""), crop, FRAMES_SEARCHED)
    if not found.crops:
        raise DataError(found.problem)
    pixels = np.frombuffer(list(found.crops.values())[len(found.crops) // 2], np.uint8)
    side = checkpoint.content["hyper_parameters"]["image_size"]
    return resized(pixels.reshape(crop.size, crop.size, 3), side)


def _mixed_rows(model: LDCformerFAS, scored: list[tuple[float, np.ndarray]]) -> list[list[Panel]]:
    """Inputs have no labels, so those with the highest scores stand for live, and the lowest for attacks."""
    if not model.mixes:
        say("This run was trained without mixed images, so none are drawn.")
        return []
    if len(scored) < 2:
        say("To see mixed images, give a live face and an attack.")
    ranked = sorted(scored, key=lambda entry: -entry[0])
    pairs = zip(ranked[: min(MOST_PAIRS, len(ranked) // 2)], reversed(ranked), strict=False)
    return [
        panels.mixed_panels(model, live, attack, seed=number)
        for number, ((high, live), (low, attack)) in enumerate(pairs)
        if number == 0 or high >= 0.5 > low
    ]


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

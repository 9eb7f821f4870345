"""One decision: from process start, and as a request to a loaded model. The baseline is `plain_inference`.

`predict` is the ViT-B on one photo and `verify` is PCT on two, both with MTCNN.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.exports import camera_frame, export_model
from benchmarks.measure import Measured, isolated, run_python, timings
from benchmarks.plain_inference import PlainModel
from benchmarks.results import Result, Target
from datamodules.demo.writing import write_photo
from lightning_app.inference.api import LivenessModel, RecognitionModel

MODELS = {"predict": "ldcformer", "verify": "pct"}
PEOPLE = {"predict": (0,), "verify": (0, 2)}
PLAIN_PROGRAM = ["-m", "benchmarks.plain_inference"]
REQUESTS, STARTS = 40, 10
HEIGHTS = (480, 1920)  # a webcam's and a phone's front camera's


def results(command: str, scratch: Path, tiny: bool) -> Iterator[Result]:
    model = isolated(export_model, MODELS[command], scratch / "model", tiny).value
    # work: the timings of our side and the baseline, each with its repeats. Only ours needs a percentile.
    ways: dict[str, list[tuple[Callable[..., list[float]], int]]] = {
        "per request": [(our_requests, REQUESTS), (_plain_requests, 5)],
        "from process start": [
            (partial(_starts, ["cli.py", command]), STARTS),
            (partial(_starts, PLAIN_PROGRAM), 3),
        ],
    }
    for height in HEIGHTS[:1] if tiny else HEIGHTS:
        photos = [scratch / f"{height}_{person}.jpg" for person in PEOPLE[command]]
        for person, photo in zip(PEOPLE[command], photos, strict=True):
            write_photo(photo, camera_frame(person, height))
        for way, sides in ways.items():
            ours, plain = (isolated(side, model, photos, 1 if tiny else repeats) for side, repeats in sides)
            yield latency_result(f"{command} {way}", height, ours, plain)


def latency_result(
    work: str, height: int, ours: Measured, plain: Measured | None = None, target: Target | None = None
) -> Result:
    """`ours` and `plain` hold every repeat's seconds."""
    return Result(
        work,
        height * height * 4 // 3 // 1000,
        "kilopixels a photo",
        _median(ours),
        _median(plain) if plain else None,
        target or Target(),
        f"the median of {len(ours.value)}",
        percentile_95=float(np.percentile(ours.value, 95)),
    )


def _median(times: Measured) -> Measured:
    return times._replace(value=float(np.median(times.value)))


def our_requests(folder: Path, photos: list[Path], repeats: int) -> list[float]:
    decide: Any = LivenessModel(folder).predict if len(photos) == 1 else RecognitionModel(folder).verify
    if (first := decide(*photos)).score is None:
        raise RuntimeError(f"The network did not run: {first}")
    return timings(lambda: decide(*photos), repeats, warmups=0)


def _plain_requests(folder: Path, photos: list[Path], repeats: int) -> list[float]:
    return timings(partial(PlainModel(folder).decide, photos), repeats, warmups=1)


def _starts(program: list[str], folder: Path, photos: list[Path], repeats: int) -> list[float]:
    return timings(lambda: run_python(*program, folder, *photos), repeats, warmups=0)

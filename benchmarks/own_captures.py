"""fas_own.yaml on drawn photos from three cameras: from folders to an exported model, and then one photo."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.exports import TINY_VIT, camera_frame
from benchmarks.latency import REQUESTS, latency_result, our_requests
from benchmarks.measure import isolated, run_python, seconds
from benchmarks.results import Result, Target
from datamodules.demo.writing import write_photo

CONFIG = "fas_own.yaml"
CAMERAS = ("first", "second", "third")
PHOTOS_PER_CAMERA = (16, 160)
HEIGHT = 480
TINY = [
    f"--model.backbone_args={json.dumps(TINY_VIT)}",
    "--model.pretrained=false",
    "--model.blocks=[2]",
    "--data.batch_size=4",
    "--trainer.max_steps=2",
]


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    for count in (4,) if tiny else PHOTOS_PER_CAMERA:
        work, photos = scratch / str(count), count * len(CAMERAS)
        for person in range(photos):
            folder = work / CAMERAS[person // count] / ("attack" if person % 2 else "live")
            write_photo(folder / f"{person}.jpg", camera_frame(person, HEIGHT))
        ours = isolated(_folders_to_model, work, TINY if tiny else [])
        yield Result(f"{CONFIG}, from folders to a model", photos, "photos", ours, target=Target(seconds=600))
    times = isolated(our_requests, work / "model", [work / "first/live/0.jpg"], 1 if tiny else REQUESTS)
    yield latency_result(f"{CONFIG}, per request", HEIGHT, times, target=Target(seconds=0.15))


def _folders_to_model(work: Path, overrides: list[str]) -> float:
    """Each command is a process of its own."""
    root = f"--root={work / 'data'}"
    commands: list[list[object]] = [
        ["prepare", "liveness_folder", work / camera, "--for", CONFIG, "--name", camera, root]
        for camera in CAMERAS
    ]
    run = ["--runs", work, "--name", "run", f"--data.train={json.dumps(CAMERAS)}"]
    commands.append(["fit", "--config", CONFIG, root, *run, *overrides])
    commands.append(["export", work / "run", "--out", work / "model"])
    return seconds(lambda: [run_python("cli.py", *command) for command in commands], repeats=1, warmups=0)

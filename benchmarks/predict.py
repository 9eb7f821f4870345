"""`predict` from files to decisions, against `plain_inference`.

Inputs are drawn faces at 640x480. Both sides score every frame with the same weights and detector, and
loading is not timed. "ldcformer" is the ViT-B with MTCNN, and "realtime" the ViT-Tiny with YuNet.
"""

from collections.abc import Callable, Iterator, Sized
from pathlib import Path

from benchmarks.exports import camera_frame, export_model
from benchmarks.measure import has_16_bits, isolated, seconds
from benchmarks.plain_inference import PlainModel
from benchmarks.results import Result, Target, Untimed
from datamodules.demo.writing import write_photo, write_video
from datamodules.errors import DataError
from datamodules.faces.detectors import yunet_weights
from lightning_app.inference.api import LivenessModel

FRAMES = {"ldcformer": (4, 32), "realtime": (12, 96)}
HEIGHT, SHIFTS = 480, 24


def results(name: str, scratch: Path, tiny: bool) -> Iterator[Result | Untimed]:
    kinds, target = ["folder", "video"], Target(ratio=4 if has_16_bits() else None)
    if name == "realtime":
        kinds, target = ["video"], Target(rate=30)
        try:
            yunet_weights()
        except (DataError, OSError) as error:
            yield Untimed("predict on a video, realtime", str(error))
            return
    model = isolated(export_model, name, scratch / "model", tiny).value
    sizes = (2,) if tiny else FRAMES[name]
    for kind in kinds:
        for frames in sizes:
            source = _write_input(scratch / f"{kind}{frames}", frames, kind)
            ours, runtime = isolated(_ours, model, source, frames).split()
            baseline = isolated(_plain, model, source, frames)
            applies = target if frames == sizes[-1] else Target()
            yield Result(f"predict on a {kind}, {name}", frames, "frames", ours, baseline, applies, runtime)


def _write_input(folder: Path, count: int, kind: str) -> Path:
    if kind == "video":
        frames = [camera_frame(0, HEIGHT, 2 * (number % SHIFTS)) for number in range(count)]
        write_video(folder / "clip.mp4", frames, "h264")
        return folder / "clip.mp4"
    for number in range(count):
        write_photo(folder / f"{number:06}.jpg", camera_frame(number, HEIGHT))
    return folder


def _ours(folder: Path, source: Path, frames: int) -> tuple[float, str]:
    model = LivenessModel(folder)

    def run() -> list[float]:
        found = model.predict_many(source, every_frame=True, per_frame=True)
        return [result.score for result in found if result.score is not None]

    return _seconds(run, frames), str(model.runtime)


def _plain(folder: Path, source: Path, frames: int) -> float:
    model = PlainModel(folder)
    return _seconds(lambda: model.scores(source), frames)


def _seconds(run: Callable[[], Sized], frames: int) -> float:
    if len(run()) != frames:
        raise RuntimeError("A face was not scored, so the two sides would not do the same work.")
    return seconds(run, repeats=2, warmups=0)

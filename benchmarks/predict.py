"""`predict` from files to decisions, against an eager float32 loop with a per-frame detector.

    python -m benchmarks.predict [--works folder video realtime] [--frames 48]

Inputs are drawn faces at 640x480. Both sides score every frame with the same weights and detector; the
baseline decodes with OpenCV and detects at full size. Loading is not timed. `realtime` is the ViT-Tiny with
YuNet, whose weights are downloaded or named by LIVEFAIR_YUNET; the other two are the ViT-B with MTCNN.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.inference import Row, drawn_picture, eager_network, export_model
from benchmarks.measure import hardware, isolated, seconds
from datamodules.demo.writing import write_photo, write_video
from datamodules.faces.crop_settings import DetectorName
from datamodules.faces.crops import crop_face
from datamodules.faces.detectors import shared_detector
from lightning_app.inference.api import LivenessModel
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.scoring import as_scores

# work: the arguments of its `export_model`
MODELS: dict[str, tuple[str, DetectorName]] = {
    "folder": ("ldcformer", "mtcnn"),
    "video": ("ldcformer", "mtcnn"),
    "realtime": ("realtime", "yunet"),
}
TARGET_RATIO = 4.0
REALTIME_FRAMES_PER_SECOND = 30.0
WIDTH, HEIGHT = 640, 480
FRAMES_PER_PERSON = 24


def compare(work: str, model: Path, frames: int) -> Row:
    """`model` is what `export_model` wrote for `MODELS[work]`. For "realtime" the goal is the rate itself."""
    with tempfile.TemporaryDirectory() as scratch:
        source = _write_input(Path(scratch), frames, as_video=work != "folder")
        (baseline_rate, expected), baseline_peak = isolated(_baseline, model, source)
        (rate, scores, runtime), peak = isolated(_product, model, source)
    if len(scores) != frames or len(expected) != frames:
        raise RuntimeError("A face was missed, so the two sides did not do the same work.")
    # The two sides' boxes differ by a pixel or so, which moves scores more than rounding does.
    difference = float(np.abs(scores - expected).max())
    target = None if work == "realtime" else TARGET_RATIO
    return Row(
        f"{work}, {frames} frames", runtime, rate, baseline_rate, target, difference, peak, baseline_peak
    )


def _write_input(folder: Path, count: int, as_video: bool) -> Path:
    def frame(number: int) -> np.ndarray:
        picture = cv2.resize(
            drawn_picture(number // FRAMES_PER_PERSON if as_video else number), (HEIGHT, HEIGHT)
        )
        left = 40 + 2 * (number % FRAMES_PER_PERSON)
        return cv2.copyMakeBorder(picture, 0, 0, left, WIDTH - HEIGHT - left, cv2.BORDER_REPLICATE)

    if as_video:
        write_video(folder / "clip.mp4", [frame(number) for number in range(count)], "h264")
        return folder / "clip.mp4"
    for number in range(count):
        write_photo(folder / f"{number:06}.jpg", frame(number))
    return folder


def _product(folder: Path, source: Path) -> tuple[float, np.ndarray, str]:
    model = LivenessModel(folder)

    def run() -> list[float]:
        results = model.predict_many(source, every_frame=True, per_frame=True)
        return [result.score for result in results if result.score is not None]

    return *_timed(run), str(model.runtime)


def _baseline(folder: Path, source: Path) -> tuple[float, np.ndarray]:
    crop, network = open_model(folder).about.crop, eager_network(folder)
    detector = shared_detector(crop.detector)
    type(detector).search_sides = (WIDTH,)

    def run() -> list[float]:
        images = (cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in _decoded(source))
        crops = (crop_face(image, faces[0], crop) for image in images if (faces := detector.detect(image)))
        return [as_scores(network(face[None]))[0] for face in crops]

    return _timed(run)


def _decoded(source: Path) -> Iterator[Any]:
    if source.is_dir():
        yield from (cv2.imread(str(path)) for path in sorted(source.iterdir()))
        return
    video = cv2.VideoCapture(str(source))
    while (image := video.read()[1]) is not None:
        yield image


def _timed(run: Callable[[], list[float]]) -> tuple[float, np.ndarray]:
    scores = np.array(run())
    return len(scores) / seconds(run, repeats=2, warmups=0), scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--works", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--frames", type=int, default=48)
    options = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for work in options.works:
            name, detector = MODELS[work]
            if not (folder := Path(scratch) / name).exists():
                export_model(name, folder, detector, int8=False)
            goal = f"; target {REALTIME_FRAMES_PER_SECOND:g}/s" if work == "realtime" else ""
            print(f"{compare(work, folder, options.frames)}{goal}", flush=True)


if __name__ == "__main__":
    main()

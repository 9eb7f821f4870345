"""How long fas_own.yaml takes from folder to model and for one photo, and fas_own_small.yaml's frame rate.

    python -m benchmarks.fas_own_speed FOLDER

FOLDER holds a `liveness_folder` per camera, of which the first six are used. Each timed command is a
process of its own. The small model trains for one step, since its speed does not depend on its weights.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import hardware, run_command
from datamodules.demo.writing import write_video
from datamodules.faces.images import read_image
from lightning_app.inference.api import LivenessModel

CLI = Path(__file__).parents[1] / "cli.py"
CAMERAS, VIDEO_FRAMES = 6, 240


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    cameras = sorted(path for path in parser.parse_args().folder.resolve().iterdir() if path.is_dir())[
        :CAMERAS
    ]
    photos = sorted((cameras[0] / "live").iterdir())
    os.environ["WANDB_MODE"] = "disabled"
    print(hardware())
    with TemporaryDirectory() as work, chdir(work):
        with timed(f"From {len(cameras)} folders to an exported model"):
            for command in commands("fas_own.yaml", "own", cameras):
                subprocess.run([sys.executable, CLI, *command], check=True, capture_output=True)
        time_photos(LivenessModel("own"), photos)
        for command in commands("fas_own_small.yaml", "small", cameras[:2], "--trainer.max_steps=1"):
            run_command(*command)
        time_video(LivenessModel("small"), photos)


def commands(config: str, name: str, cameras: list[Path], *overrides: str) -> Iterator[list[str]]:
    root = f"--root={name}-data"
    for camera in cameras:
        yield ["prepare", "liveness_folder", str(camera), "--for", config, "--name", camera.name, root]
    train = json.dumps([camera.name for camera in cameras])
    yield ["fit", "--config", config, "--data.train", train, "--name", f"{name}-run", root, *overrides]
    yield ["export", f"{name}-run", "--out", name]


def time_photos(model: LivenessModel, photos: list[Path]) -> None:
    model.predict(photos[0])
    times = []
    with timed(f"{len(photos)} photos, one at a time ({model.runtime})"):
        for photo in photos:
            start = time.perf_counter()
            model.predict(photo)
            times.append(1000 * (time.perf_counter() - start))
    print(f"One photo: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


def time_video(model: LivenessModel, photos: list[Path]) -> None:
    pictures, video = [read_image(photo) for photo in photos], Path("video.mp4")
    write_video(video, [pictures[n * len(pictures) // VIDEO_FRAMES] for n in range(VIDEO_FRAMES)], "h264")
    model.predict(video)
    with timed(f"{VIDEO_FRAMES} frames of video ({model.runtime})"):
        start = time.perf_counter()
        scored = model.predict(video, every_frame=True).scored_frames
        rate = scored / (time.perf_counter() - start)
    print(f"fas_own_small.yaml, from file to decision: {rate:.0f} scored frames/s")


@contextmanager
def timed(title: str) -> Iterator[None]:
    start = os.times()
    yield
    *cpu, wall = (after - before for before, after in zip(start, os.times(), strict=True))
    print(f"{title}: {wall:.1f} s, with {sum(cpu):.1f} s of CPU time", flush=True)


if __name__ == "__main__":
    main()

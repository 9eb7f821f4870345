"""`prepare` against the loop that a user would write with OpenCV and MTCNN at full size.

Both sides keep the same frames, cut the same crops and may use every core. Neither is charged for imports or
for loading its detector. YuNet is measured against the same MTCNN loop. H.264 is bound by decoding, so its
target is a share of the rate at which the frames that it cannot do without are decoded.
"""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.measure import isolated, run_command, seconds
from benchmarks.plain_inference import plain_mtcnn
from benchmarks.results import SHARE_OF_LIMIT, Result, Target, Untimed
from datamodules.cores import usable_cores
from datamodules.demo.faces import draw_portrait
from datamodules.demo.writing import write_photo, write_video
from datamodules.errors import DataError
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings, DetectorName
from datamodules.faces.crops import crop_face
from datamodules.faces.detectors import shared_detector, yunet_weights
from datamodules.faces.frames import evenly_spaced
from datamodules.liveness_settings import DEFAULT_FRAMES, DEFAULT_MARGIN, DEFAULT_SIZE

# kind: (title, file suffix)
KINDS = {
    "mjpeg": ("1080p Motion JPEG", ".avi"),
    "h264": ("1080p H.264", ".mp4"),
    "photos": ("an unaligned JPG tree", ".jpg"),
}
VIDEO_TARGETS: dict[DetectorName, float] = {"mtcnn": 5, "yunet": 10}
PHOTO_TARGETS: dict[DetectorName, float] = {"mtcnn": 2, "yunet": 6}
WIDTH, HEIGHT, FRAMES = 1080, 1920, 150  # five seconds from an upright phone, as in OULU-NPU
SHAKE = 16  # pixels
PHOTO_SIDE, PHOTOS_PER_PERSON = 400, 8


def results(kind: str, scratch: Path, tiny: bool) -> Iterator[Result | Untimed]:
    title, suffix = KINDS[kind]
    is_video = kind != "photos"
    targets = dict(VIDEO_TARGETS if is_video else PHOTO_TARGETS)
    try:
        yunet_weights()
    except (DataError, OSError) as error:
        del targets["yunet"]
        yield Untimed(f"prepare of {title}, yunet", str(error))
    if is_video:
        write_video(scratch / f"clip{suffix}", _filmed(2 if tiny else FRAMES), kind)
    counts = (1,) if tiny else (2, 8) if is_video else (32, 320)
    for count in counts:
        source = scratch / str(count)
        for number in range(count):
            if is_video:
                (source / "live").mkdir(parents=True, exist_ok=True)
                shutil.copy(scratch / f"clip{suffix}", source / "live" / f"{number}{suffix}")
            else:
                person, variation = divmod(number, PHOTOS_PER_PERSON)
                photo = draw_portrait(person, variation, PHOTO_SIDE).image
                write_photo(source / f"person{person}" / f"{variation}{suffix}", photo)
        baseline, expected = isolated(_plain, source, is_video).split()
        limit = isolated(_decoding_alone, source) if kind == "h264" else None
        unit, is_large = "videos" if is_video else "photos", count == counts[-1]
        for detector, ratio in targets.items():
            ours, crops = isolated(_ours, source, is_video, detector).split()
            work, note = f"prepare of {title}, {detector}", f"{crops} crops; the baseline cut {expected}"
            target = Target(ratio=ratio if is_large and not limit else None)
            yield Result(work, count, unit, ours, baseline, target, note)
            if limit:
                target = Target(ratio=SHARE_OF_LIMIT if is_large else None)
                yield Result(f"{work}, against decoding", count, unit, ours, limit, target, against="limit")


def _filmed(frames: int) -> list[np.ndarray]:
    """A drawn face before a textured wall, from a shaking camera with a grainy sensor."""
    generator = np.random.default_rng(0)
    width, height = WIDTH + 2 * SHAKE, HEIGHT + 2 * SHAKE
    scene = cv2.resize(generator.integers(90, 170, (160, 90, 3), dtype=np.uint8), (width, height))
    top = (height - width) // 2
    scene[top : top + width] = cv2.resize(draw_portrait(0).image, (width, width))
    grain = generator.integers(12, size=scene.shape, dtype=np.uint8)
    film = []
    for number in range(frames):
        x, y = (round(SHAKE * (1 + np.sin(number / period))) for period in (9, 14))
        left, up = generator.integers(2 * SHAKE, size=2)
        noise = grain[up : up + HEIGHT, left : left + WIDTH]
        film.append(cv2.add(scene[y : y + HEIGHT, x : x + WIDTH], noise))
    return film


def _ours(source: Path, is_video: bool, detector: DetectorName) -> tuple[float, int]:
    """Seconds, and crops."""
    from datamodules.store import Store

    import_module("datamodules.preparation")
    shared_detector(detector)
    dataset = "liveness_folder" if is_video else "identity_folder"
    root = source.with_name(f"{source.name}_{detector}")
    start = time.perf_counter()
    run_command("prepare", dataset, source, "--root", root, "--detector", detector)
    return time.perf_counter() - start, int(Store(root / dataset).manifest(["crops"])["crops"].sum())


def _plain(source: Path, is_video: bool) -> tuple[float, int]:
    detect = plain_mtcnn()
    box = CropSettings("box", DEFAULT_SIZE, DEFAULT_MARGIN)
    settings, suffix = (box, "png") if is_video else (CropSettings("aligned", ALIGNED_SIZE), "jpg")
    (out := source.with_name(f"{source.name}_plain")).mkdir()
    start, crops = time.perf_counter(), 0
    for path in sorted(source.glob("*/*")):
        for image in _kept_frames(path) if is_video else [cv2.imread(str(path))]:
            for face in detect(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)):
                cv2.imwrite(str(out / f"{crops}.{suffix}"), crop_face(image, face, settings))
                crops += 1
    return time.perf_counter() - start, crops


def _decoding_alone(source: Path) -> float:
    """A video on each core, with no conversion, detection or writing."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        return seconds(lambda: list(pool.map(_decode_kept, source.glob("*/*"))), repeats=1, warmups=0)


def _decode_kept(path: Path) -> None:
    """The kept frames, and the reference frames before them. These clips have one keyframe."""
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        packets = [packet for packet in container.demux(stream) if packet.size]
        times = sorted(packet.pts or 0 for packet in packets)
        kept = {times[number] for number in evenly_spaced(len(times), DEFAULT_FRAMES)}
        last = max(place for place, packet in enumerate(packets) if packet.pts in kept)
        for packet in packets[: last + 1]:
            stream.codec_context.skip_frame = "DEFAULT" if packet.pts in kept else "NONREF"
            stream.decode(packet)
        stream.decode(None)


def _kept_frames(path: Path) -> Iterator[np.ndarray]:
    """Every frame up to the last kept one is decoded, but only those kept are converted."""
    video = cv2.VideoCapture(str(path))
    kept = evenly_spaced(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), DEFAULT_FRAMES)
    for number in range(kept[-1] + 1):
        if video.grab() and number in kept:
            yield video.retrieve()[1]

"""The demo's datasets and sample photos. No person is in two of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.demo import cameras, layouts
from datamodules.demo.attacks import presented
from datamodules.demo.faces import draw_portrait
from datamodules.demo.people import group_of
from datamodules.demo.writing import write_photo, write_video

FRAMES_PER_CLIP = 4
PARTIAL_PEOPLE = range(400, 430)
IDENTITIES = range(1000, 1200)
PHOTOS_PER_IDENTITY = 6
# file: (person, kind)
SAMPLES = {
    "live.jpg": (500, "live"),
    "attack.jpg": (500, "replay"),
    "person_a_1.jpg": (501, "live"),
    "person_a_2.jpg": (501, "live"),
    "person_b.jpg": (502, "live"),
}


@dataclass(frozen=True)
class Domain:
    clips: Callable[[], Iterator[layouts.Clip]]
    camera: cameras.Camera
    codec: str
    first_person: int
    lists: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, folder: Path) -> None:
        for take, clip in enumerate(self.clips()):
            frames = _filmed(self.first_person + clip.subject, take, clip.kind, self.camera, FRAMES_PER_CLIP)
            write_video(folder / clip.path, frames, self.codec)
        for name, text in self.lists.items():
            (folder / name).write_text(text)


def write_partial_attacks(folder: Path) -> None:
    """A kind of attack that no domain holds, under the camera of the default protocol's test set."""
    for person in PARTIAL_PEOPLE:
        for take, kind in enumerate(("live", "partial")):
            [photo] = _filmed(person, take, kind, cameras.GREENISH_PHONE)
            write_photo(folder / kind / f"person{person}" / "photo.jpg", photo)


def write_identities(folder: Path) -> None:
    for person in IDENTITIES:
        for take in range(PHOTOS_PER_IDENTITY):
            [photo] = _filmed(person, take, "live", cameras.CAMERAS[take % len(cameras.CAMERAS)])
            write_photo(folder / group_of(person) / f"person{person}" / f"{take}.jpg", photo)


def write_samples(folder: Path) -> None:
    for take, (name, (person, kind)) in enumerate(SAMPLES.items()):
        write_photo(folder / name, _filmed(person, take, kind, cameras.GREENISH_PHONE)[0])


def _filmed(person: int, take: int, kind: str, camera: cameras.Camera, frames: int = 1) -> list[np.ndarray]:
    rng = np.random.default_rng([person, take, 2])
    return camera.film(presented(kind, *draw_portrait(person, take), rng), frames, rng)


class Generated(NamedTuple):
    reader: str  # the DATASET that `prepare` reads it as
    write: Callable[[Path], None]


DATASETS = {
    "oulu_npu": Generated("oulu_npu", Domain(layouts.oulu_npu, cameras.GREENISH_PHONE, "mjpeg", 0)),
    "casia_fasd": Generated("casia_fasd", Domain(layouts.casia_fasd, cameras.WARM_WEBCAM, "mpeg4", 100)),
    "replay_attack": Generated(
        "replay_attack", Domain(layouts.replay_attack, cameras.COOL_LAPTOP, "mjpeg", 200)
    ),
    "msu_mfsd": Generated(
        "msu_mfsd", Domain(layouts.msu_mfsd, cameras.VIVID_CAMCORDER, "h264", 300, layouts.msu_mfsd_lists())
    ),
    "partial_attacks": Generated("liveness_folder", write_partial_attacks),
    "identities": Generated("identity_folder", write_identities),
}

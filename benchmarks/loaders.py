"""An epoch of each training loader on one core, against torchvision's ImageFolder on the same images.

Both sides shuffle, augment alike and batch as uint8. The anti-spoofing tree holds PNGs, since those crops
must be lossless; the recognition tree holds the store's JPEGs.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from benchmarks import stores
from benchmarks.measure import isolated, seconds
from benchmarks.results import Result, Target
from datamodules.face_data import FaceDataModule
from datamodules.liveness.datamodule import LivenessDataModule
from datamodules.recognition.datamodule import RecognitionDataModule
from datamodules.training_set import TrainingBatches

SUBJECTS = {"liveness": (30, 300), "recognition": (30, 300)}
TARGETS = {"liveness": Target(ratio=2), "recognition": Target(ratio=2, rate=3000)}
IMAGES_PER_IDENTITY = 45  # as in Balancedface


def results(task: str, scratch: Path, tiny: bool) -> Iterator[Result]:
    sizes = (10,) if tiny else SUBJECTS[task]
    for subjects in sizes:
        root = scratch / str(subjects)
        if task == "liveness":
            stores.write_ocim(root, subjects)
        else:
            stores.write_identities(root / "people", subjects, IMAGES_PER_IDENTITY)
        ours, images, batch_size = isolated(_ours, task, root).split()
        _write_tree(task, root / "tree", images)
        baseline = isolated(_plain, task, root / "tree", batch_size)
        target = TARGETS[task] if subjects == sizes[-1] else Target()
        yield Result(f"{task} loader, one core", images, "faces", ours, baseline, target)


def training_loader(data: FaceDataModule, workers: int) -> DataLoader:
    """What `train_dataloader` builds for one device, less a last partial batch."""
    faces = data.training_set
    batches = TrainingBatches(len(faces) // data.batch_size, data.batch_size, 0, 1, lambda: (0, 0))
    return DataLoader(faces, sampler=batches, batch_size=None, num_workers=workers)


def _ours(task: str, root: Path) -> tuple[float, int, int]:
    """Seconds, images, and the batch size."""
    data = LivenessDataModule(str(root)) if task == "liveness" else RecognitionDataModule(str(root), "people")
    loader = training_loader(data, workers=0)
    return _epoch_seconds(loader), len(loader) * data.batch_size, data.batch_size


def _plain(task: str, tree: Path, batch_size: int) -> float:
    steps: list[Callable] = [v2.RandomHorizontalFlip()]
    if task == "liveness":
        affine = v2.RandomAffine(10, (0.05, 0.05), (0.9, 1.1), interpolation=v2.InterpolationMode.BILINEAR)
        steps += [v2.RandomApply([step]) for step in (affine, v2.ColorJitter(0.15, 0.15), _shift_colours)]
    folder = ImageFolder(tree, v2.Compose([*steps, v2.PILToTensor()]))
    return _epoch_seconds(DataLoader(folder, batch_size, shuffle=True))


def _shift_colours(image: Image.Image) -> Image.Image:
    return image.point((torch.arange(256) + torch.randint(-10, 11, (3, 1))).clip(0, 255).flatten().tolist())


def _epoch_seconds(loader: DataLoader) -> float:
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    next(iter(loader))
    return seconds(lambda: sum(1 for _ in loader), warmups=0)


def _write_tree(task: str, tree: Path, images: int) -> None:
    if task == "liveness":
        suffix, pool = "png", [cv2.imencode(".png", crop)[1].tobytes() for crop in stores.liveness_crops()]
    else:
        suffix, pool = "jpg", stores.jpegs(stores.DISTINCT_IMAGES)
    for number in range(images):
        (folder := tree / str(number // IMAGES_PER_IDENTITY)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.{suffix}").write_bytes(pool[number % len(pool)])

"""Stores of patterns, not faces, and configs small enough to train in a second."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.records import Record
from datamodules.store_writer import write_store

CONFIGS = {task: Path(__file__).parent / "configs" / f"tiny_{task}.yaml" for task in ("fas", "fr")}
PROJECT = Path(__file__).parents[1]
CLI = [sys.executable, str(PROJECT / "cli.py")]
BOX = CropSettings("box", 32, 0.2)
OCIM = ("oulu_npu", "casia_fasd", "replay_attack", "msu_mfsd")


def pattern(rng, attack=""):
    """Smooth colours; prints have stripes across them, and other attacks stripes down."""
    image = cv2.resize(rng.uniform(70, 180, (3, 3, 3)), (32, 32))
    stripes = np.where(np.arange(32) % 2, 25, -25)
    if attack:
        image += stripes[:, None, None] if attack == "print" else stripes[:, None]
    return image.astype(np.uint8)


def write_liveness(
    folder, dataset="liveness_folder", subjects=7, attacks=("print", "replay"), frames=3, faceless=0
):
    """One video per subject and class. The first `faceless` of them have no crops."""
    rng = np.random.default_rng(list(folder.name.encode()))
    samples = []
    for subject in range(subjects):
        split = "" if dataset == "liveness_folder" else ("train", "test")[subject % 2]
        for attack in ("", *attacks):
            label = "attack" if attack else "live"
            record = Record(
                f"{subject}_{attack or label}.avi", None, str(subject), label, attack, split=split
            )
            samples.append(
                (record, [pattern(rng, attack) for _ in range(frames * (len(samples) >= faceless))])
            )
    write_store(folder, dataset, BOX, samples, synthetic=True)


def write_identities(folder, people=30, images=4):
    rng = np.random.default_rng(0 if folder.name == "people" else list(folder.name.encode()))
    samples = []
    for person in range(people):
        look = rng.uniform(0, 255, (4, 4, 3))
        for number in range(images):
            image = cv2.resize((look + rng.normal(0, 25, look.shape)).clip(0, 255), (112, 112)).astype(
                np.uint8
            )
            record = Record(f"p{person}/{number}.png", None, f"p{person}", group="ab"[person % 2])
            samples.append((record, [image]))
    write_store(folder, "identity_folder", CropSettings("aligned", 112), samples, synthetic=True)


def write_root(root):
    for name in OCIM:
        write_liveness(root / name, name)
    write_identities(root / "people")


def fit_arguments(task, root, folder, *overrides):
    """For a run in `folder`."""
    arguments = [
        "fit",
        "--config",
        CONFIGS[task],
        "--data.root",
        root,
        "--runs",
        folder.parent,
        "--name",
        folder.name,
    ]
    return [str(argument) for argument in [*arguments, *overrides]]


def run_cli(*arguments, check=True, **options):
    """In a process of its own, as DDP and signals need."""
    finished = subprocess.run(
        [*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=500, **options
    )
    assert not check or finished.returncode == 0, finished.stderr
    return finished

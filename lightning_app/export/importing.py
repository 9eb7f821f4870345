"""From another maker's file to a checked model folder."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings, DetectorName
from datamodules.liveness_settings import DEFAULT_FRAMES, LIVENESS_SETTINGS
from lightning_app.errors import CommandError
from lightning_app.export.checks import SATURATED, check_runtimes
from lightning_app.export.import_onnx import write_wrapped
from lightning_app.export.import_options import GraphOptions, WrittenNetwork, trial_faces
from lightning_app.export.replacing import add_detector, replacing, save_over
from lightning_app.inference.model_folder import Description, ModelFolder, Training
from lightning_app.reports.terminal import say
from modules.errors import ModelError
from modules.metrics.thresholds import Threshold

PYTORCH_STARTS = (b"PK", b"\x80")  # a zip archive, or a pickle
UNKNOWN_TRAINING = Training(protocol="", selected_on="", epoch=0, step=0, synthetic=False, datasets={})
NO_THRESHOLD = "It was imported, and nothing is known of its error rates."
LEAST_VARIATION = 0.001  # in log-odds, or in any value of a unit embedding
SUSPECT_COSINE = 0.9
CURE = "Check --mean, --std, --size and --output against its makers' code."


class Maker(NamedTuple):
    """What is known of a file beyond its content."""

    name: str
    licence: str | None = None
    threshold: Threshold | None = None


def import_model(
    path: Path, out: Path, maker: Maker, options: GraphOptions, detector: DetectorName
) -> ModelFolder:
    sha256 = sha256_of(path)
    with replacing(out) as draft:
        network = _written(path, options, draft)
        _check_outputs(network.outputs)
        recipe = json.dumps([sha256, network.settings], sort_keys=True)
        about = Description(
            task=network.task,
            crop=_crop(network, options, detector),
            image_size=network.image_size,
            frames=DEFAULT_FRAMES,
            architecture=network.architecture,
            training=UNKNOWN_TRAINING.copy(),
            salt="",
            threshold_source=NO_THRESHOLD,
            network_id=hashlib.sha256(recipe.encode()).hexdigest()[:32],
            batch=network.batch,
            pretrained={maker.name: maker.licence},
            imported={"name": maker.name, "sha256": sha256, "settings": network.settings},
        )
        if maker.threshold:
            about.threshold, about.threshold_source = maker.threshold
        model = ModelFolder(draft, about)
        add_detector(model)
        model.record_files()
        about.checks = check_runtimes(model, trial_faces(about.image_size), network.outputs)
        about = save_over(model, out)
    return ModelFolder(out, about)


def sha256_of(path: Path) -> str:
    if not path.is_file():
        raise CommandError(f"{path} is not a file. Name an ONNX file, PyTorch weights, or sface.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _written(path: Path, options: GraphOptions, folder: Path) -> WrittenNetwork:
    with path.open("rb") as file:
        is_pytorch = file.read(2).startswith(PYTORCH_STARTS)
    if not is_pytorch:
        return write_wrapped(path, options, folder)
    if options.given:
        raise CommandError(
            f"{options.given[0]} is for ONNX files; {path} needs no such option. Leave it out."
        )
    from lightning_app.export.import_weights import write_iresnet  # it imports torch

    return write_iresnet(path, folder)


def _crop(network: WrittenNetwork, options: GraphOptions, detector: DetectorName) -> CropSettings:
    if options.margin is None:
        return CropSettings("aligned", ALIGNED_SIZE, detector=detector)
    smallest = int(LIVENESS_SETTINGS["size"].lowest)  # that `prepare` can cut
    return CropSettings("box", max(network.image_size, smallest), options.margin, detector)


def _check_outputs(outputs: np.ndarray) -> None:
    faces = f"On {len(outputs)} drawn faces"
    if not np.isfinite(outputs).all():
        raise ModelError(f"{faces} its outputs are not finite. {CURE}")
    if np.ptp(outputs, axis=0).max() < LEAST_VARIATION:
        raise ModelError(f"{faces} its outputs hardly vary. {CURE}")
    if np.abs(outputs).min() > SATURATED:
        raise ModelError(f"{faces} its scores are all 0 or 1. {CURE}")
    if outputs.ndim == 2 and (lowest := (outputs @ outputs.T).min()) > SUSPECT_COSINE:
        say(f"warning: it gives different drawn people cosines of {lowest:.2f} and more. {CURE}")

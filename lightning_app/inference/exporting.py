"""From a checkpoint to a checked model folder."""

import secrets
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from datamodules.errors import DataError
from datamodules.face_data import FaceDataModule
from datamodules.faces.crop_settings import DetectorName
from datamodules.faces.detectors import yunet_weights
from datamodules.faces.frames import evenly_spaced
from datamodules.liveness_settings import DEFAULT_FRAMES
from datamodules.store import Store
from lightning_app.checkpoints import Checkpoint, load_checkpoint, load_data, load_model
from lightning_app.errors import CommandError
from lightning_app.inference import model_folder as files
from lightning_app.inference.calibration import matching_store
from lightning_app.inference.checks import check_runtimes
from lightning_app.inference.fingerprints import write_fingerprints
from lightning_app.inference.measurements import dev_threshold, int8_measurement, measurement, score_table
from lightning_app.inference.model_card import save_with_card
from lightning_app.inference.model_folder import Description, ModelFolder, replacing
from lightning_app.inference.onnx_graph import write_onnx
from lightning_app.inference.quantisation import write_int8
from lightning_app.inference.runtimes import Runtime
from lightning_app.inference.torch_runtime import architecture, write_weights
from lightning_app.reports.score_files import read_scores
from lightning_app.runs import Run
from lightning_app.terminal import say
from modules.metrics.score_table import PAD, VERIFICATION

CHECKED_FACES, INT8_FACES = 8, 128
NO_THRESHOLD = "Its run picked the checkpoint and the threshold on the test set, so none was exported."


def export(
    path: Path,
    run: Run | None,
    out: Path,
    *,
    root: Path | None = None,
    int8: bool | Path = False,
    detector: DetectorName | None = None,
) -> ModelFolder:
    """Export the checkpoint at `path`. `int8` may name the prepared dataset that sets its ranges."""
    with replacing(out) as draft:
        checkpoint = load_checkpoint(path)
        data = _training_data(checkpoint, run, root)
        model = ModelFolder(draft, _description(checkpoint, data, detector))
        about, stores = model.about, data.training_stores
        int8_stores = [matching_store(about, int8)] if isinstance(int8, Path) else stores
        if run and not run.record["finished"]:
            say(f"warning: {run.name} has not finished training; this is step {about.training['step']}.")

        say("Writing the network")
        trained = load_model(checkpoint)
        write_network(model, trained.inference_network())
        if int8:
            faces = _some_faces(int8_stores, INT8_FACES, about.image_size)
            write_int8(draft / files.GRAPH_FILE, faces, draft / files.INT8_FILE)
        write_fingerprints(draft / files.FINGERPRINTS_FILE, about.salt, stores, _subjects(checkpoint))
        model.record_files()

        say("Checking it against the checkpoint")
        about.checks = check_runtimes(model, trained, _some_faces(stores, CHECKED_FACES, about.image_size))
        _measure_dev(model, data, bool(int8))
        about.measurements += _test_measurements(run, checkpoint, about) if run else []
        save_with_card(model)
    return ModelFolder(out, about)


def write_network(model: ModelFolder, network: nn.Module) -> None:
    """Write what `predict` and `verify` load: the network in both forms, and the detector."""
    if model.about.crop.detector == "yunet":
        shutil.copyfile(yunet_weights(), model.path / files.DETECTOR_FILE)
    write_weights(network, model.path / files.WEIGHTS_FILE)
    write_onnx(network, model.about.image_size, model.path / files.GRAPH_FILE)
    model.record_files()


def _training_data(checkpoint: Checkpoint, run: Run | None, root: Path | None) -> FaceDataModule:
    # A resumed run may have moved its data since its best checkpoint.
    root = root or Path((run.config if run else checkpoint.recipe)["data"]["init_args"]["root"])
    by_video = {"score_by": "video"} if checkpoint.about["task"] == "liveness" else {}  # as `predict` scores
    data = load_data(checkpoint, root=str(root), **by_video)
    try:
        same_crop = all(store.crop.frames_like(checkpoint.crop) for store in data.training_stores)
    except DataError as error:
        raise CommandError(
            f"The run's datasets ({', '.join(checkpoint.about['datasets'])}) are missing or damaged in "
            f"{root.resolve()}. They give the export its threshold; say where they are now with --root."
        ) from error
    if not same_crop or data.training_subjects() != checkpoint.about["training_subjects"]:
        raise CommandError(
            f"The data in {root} has other people or another crop than {checkpoint.path} was trained on, so "
            "its dev set cannot give the threshold. Point --root at the run's own data."
        )
    return data


def _description(checkpoint: Checkpoint, data: FaceDataModule, detector: DetectorName | None) -> Description:
    crop = replace(checkpoint.crop, detector=detector or checkpoint.crop.detector)
    if not crop.frames_like(checkpoint.crop):
        raise CommandError(
            f"This model learnt from {checkpoint.crop.detector}'s boxes, and {detector}'s frame a face "
            f"differently. Prepare the data with --detector {detector} and train again."
        )
    frames = max(store.settings["frames"] for store in data.training_stores) if data.task == "liveness" else 0
    protocol, subjects = checkpoint.about["protocol"], _subjects(checkpoint)
    return Description(
        task=data.task,
        crop=crop,
        image_size=data.image_size,
        frames=frames or DEFAULT_FRAMES,
        architecture=architecture(data.task, checkpoint.content["hyper_parameters"]),
        training={
            "protocol": "+".join(subjects) if "/" in protocol else protocol,
            "selected_on": checkpoint.about["selected_on"],
            "epoch": checkpoint.content["epoch"],
            "step": checkpoint.content["global_step"],
            "synthetic": checkpoint.synthetic,
            "datasets": {
                name: about | {"subjects": len(set(subjects[name]) - {""})}
                for name, about in checkpoint.about["datasets"].items()
            },
        },
        salt=secrets.token_hex(16),
        threshold_source=NO_THRESHOLD,
    )


def _subjects(checkpoint: Checkpoint) -> dict[str, list[str]]:
    """By store name, also where a config named a dataset by its path."""
    return {Path(name).name: people for name, people in checkpoint.about["training_subjects"].items()}


def _some_faces(stores: Sequence[Store], count: int, size: int) -> np.ndarray:
    """Crops spread evenly over the stores."""
    totals = [int(store.manifest(["crops"])["crops"].sum()) for store in stores]
    share = -(-count // len(stores))
    picks = [
        (store, n) for store, total in zip(stores, totals, strict=True) for n in evenly_spaced(total, share)
    ]
    return np.stack([store.image(crop, size) for store, crop in picks])


def _measure_dev(model: ModelFolder, data: FaceDataModule, int8: bool) -> None:
    """Set the threshold, unless the run's dev set was its test set."""
    about, dev = model.about, data.dev_set
    on_target = about.training["selected_on"] == "target"
    runtime = Runtime(model, precision="32")
    table = score_table(about.task, runtime, dev)
    if not on_target:
        about.threshold, about.threshold_source = dev_threshold(about.task, table)
    row = measurement(
        about.task,
        table,
        about.threshold,
        data="+".join(store.name for store in dev.stores),
        role="target" if on_target else "dev",
        by=str(runtime),
        unscored=len(dev.unscored),
    )
    about.measurements.append(row)
    if row["auc"] <= 50:
        say(f"warning: the dev AUC is {row['auc']:.1f}%, no better than chance. Do not ship this model.")
    if int8:
        about.measurements.append(
            int8_measurement(about.task, Runtime(model, precision="int8"), dev, table, row)
        )


def _test_measurements(run: Run, checkpoint: Checkpoint, about: Description) -> list[dict[str, Any]]:
    """The scores that `test` saved for these very weights, at the exported threshold."""
    if not run.tested or about.threshold is None:
        return []
    metrics = run.metrics
    if metrics["checkpoint"]["step"] != checkpoint.content["global_step"]:
        return []
    return [
        measurement(
            about.task,
            read_scores(run.score_file(f"test_{name}"), PAD if about.task == "liveness" else VERIFICATION),
            about.threshold,
            data=name,
            role="test",
            by=f"checkpoint, on {metrics['scored']}",
            unscored=len(figures["unscored"]),
        )
        for name, figures in metrics["test_sets"].items()
        if run.score_file(f"test_{name}").is_file()
    ]

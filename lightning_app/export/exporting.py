"""From a checkpoint to a checked model folder."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from datamodules.errors import DataError
from datamodules.face_data import FaceDataModule
from datamodules.faces.crop_settings import DetectorName
from datamodules.fingerprints import packed, publishable
from datamodules.liveness_settings import DEFAULT_FRAMES
from datamodules.whole_sets import matching_store, some_faces
from lightning_app.errors import CommandError
from lightning_app.export.checks import check_runtimes
from lightning_app.export.measurements import int8_measurement, judged, measurement, score_table
from lightning_app.export.network_files import write_network_files
from lightning_app.export.quantisation import write_int8
from lightning_app.export.replacing import add_detector, check_calibration_fits, replacing, save_over
from lightning_app.inference import model_folder as files
from lightning_app.inference.model_folder import Description, Measurement, ModelFolder, figure_of
from lightning_app.inference.runtimes import Runtime
from lightning_app.reports.terminal import say
from lightning_app.runs.classes import path_of
from lightning_app.runs.records import Provenance
from lightning_app.runs.trained import TrainedRun
from lightning_app.tasks import TASKS, Figures
from modules.errors import ModelError
from modules.face_model import FaceModel
from modules.metrics.thresholds import shortfall

CHECKED_FACES, INT8_FACES = 8, 128
NO_THRESHOLD = "Its run picked the checkpoint and the threshold on the test set, so none was exported."
LOOSEST_FMR = 1.0  # percent


def export(
    trained: TrainedRun, out: Path, *, int8: bool | Path = False, detector: DetectorName | None = None
) -> ModelFolder:
    """`int8` may name the prepared dataset that sets its ranges."""
    with replacing(out) as draft:
        by_video = {"score_by": "video"} if "score_by" in trained.recipe["data"]["init_args"] else {}
        data, module = trained.data(**by_video), trained.model()  # `predict` scores whole videos
        model = ModelFolder(draft, _description(trained, module, data, detector))
        about, stores = model.about, data.training_stores
        int8_stores = [matching_store(int8, about.task, about.crop)] if isinstance(int8, Path) else stores
        if trained.is_unfinished:
            say(f"warning: the run has not finished training; this is step {about.training['step']}.")

        say("Writing the network")
        write_network(model, module.inference_network())
        if int8:
            faces = some_faces(int8_stores, INT8_FACES, about.image_size)
            write_int8(draft / files.GRAPH_FILE, faces, draft / files.INT8_FILE)
        (draft / files.FINGERPRINTS_FILE).write_bytes(packed(publishable(trained.seen())))
        model.record_files()
        check_calibration_fits(model, out)

        say("Checking it against the checkpoint")
        faces = some_faces(stores, CHECKED_FACES, about.image_size)
        about.checks = check_runtimes(model, faces, _checkpoint_outputs(module, faces))
        runtime = Runtime(model, precision="32")
        _measure_dev(runtime, data, bool(int8))
        about.measurements += _test_measurements(trained, runtime, data)
        about = save_over(model, out)
    return ModelFolder(out, about)


def write_network(model: ModelFolder, network: nn.Module) -> None:
    """Write what `predict` and `verify` load: the network in both forms, and the detector."""
    add_detector(model)
    write_network_files(network, model.about.image_size, model.path)
    model.record_files()


@torch.inference_mode()
def _checkpoint_outputs(module: FaceModel, faces: np.ndarray) -> np.ndarray:
    outputs = module(torch.tensor(faces))
    if not outputs.isfinite().all():
        raise ModelError("The checkpoint's outputs are not finite: training has diverged.")
    # Probabilities near 0 or 1 would hide a difference.
    return (outputs.logit() if outputs.ndim == 1 else outputs).numpy()


def _description(
    trained: TrainedRun, model: FaceModel, data: FaceDataModule, detector: DetectorName | None
) -> Description:
    checkpoint, about = trained.checkpoint, trained.checkpoint.about
    crop = replace(about.crop, detector=detector or about.crop.detector)
    if not crop.frames_like(about.crop):
        raise CommandError(
            f"This model learnt from {about.crop.detector}'s boxes, and {detector}'s frame a face "
            f"differently. Prepare the data with --detector {detector} and train again."
        )
    subjects = _subjects(about)
    return Description(
        task=data.task,
        crop=crop,
        image_size=data.image_size,
        frames=data.frames_per_video or DEFAULT_FRAMES,
        model_class=path_of(type(model)),
        architecture=model.architecture(trained.model_arguments),
        training={
            "protocol": "+".join(subjects) if "/" in about.protocol else about.protocol,
            "selected_on": about.selected_on,
            "epoch": checkpoint.epoch,
            "step": checkpoint.step,
            "synthetic": about.synthetic,
            "datasets": {
                name: {**dataset, "subjects": len(set(subjects.get(name, ())) - {""})}
                for name, dataset in about.all_datasets.items()
            },
        },
        threshold_source=NO_THRESHOLD,
        pretrained=_pretrained(trained, model),
    )


def _pretrained(trained: TrainedRun, model: FaceModel) -> dict[str, str | None] | None:
    if trained.checkpoint.about.started_from:
        return {"those that `fit --init` started from": None}
    return model.pretrained_licences(trained.model_arguments)


def _subjects(about: Provenance) -> dict[str, list[str]]:
    """By store name, also where a config named a dataset by its path."""
    return {Path(name).name: people for name, people in about.training_subjects.items()}


def _measure_dev(runtime: Runtime, data: FaceDataModule, int8: bool) -> None:
    """Set the threshold, unless the run's dev set was its test set."""
    about, task, dev = runtime.model.about, TASKS[data.task], data.dev_set
    on_target = about.training["selected_on"] == "target"
    table = score_table(runtime, dev)
    if not on_target:
        figures = task.measure(judged(table), judged(table), **data.threshold_options)  # as `test` chooses it
        about.threshold, about.threshold_source = _threshold_to_ship(figures)
    name, role = "+".join(store.name for store in dev.stores), "target" if on_target else "dev"
    row = measurement(
        task, table, about.threshold, data=name, role=role, by=str(runtime), unscored=len(dev.unscored)
    )
    about.measurements.append(row)
    if (auc := figure_of(row, "auc")) <= 50:
        say(f"warning: the dev AUC is {auc:.1f}%, no better than chance. Do not ship this model.")
    if int8:
        coarse = Runtime(runtime.model, precision="int8")
        about.measurements.append(int8_measurement(task, coarse, score_table(coarse, dev), table, row))


def _threshold_to_ship(figures: Figures) -> tuple[float | None, str]:
    """With few pairs, `test` settles for a threshold that would let strangers in."""
    if "threshold_fmr" in figures and (figures["threshold_fmr"] or math.inf) > LOOSEST_FMR:
        reason = shortfall(figures["impostors"], LOOSEST_FMR, "impostor pairs")
        return None, f"Its dev set is too small for a safe false match rate. {reason}"
    return figures["threshold"], figures["threshold_source"]


def _test_measurements(trained: TrainedRun, runtime: Runtime, data: FaceDataModule) -> list[Measurement]:
    """A tested run's test sets, scored anew: `test` saved the papers' mean, which is not what decides."""
    about, task = runtime.model.about, TASKS[data.task]
    if not trained.run or not trained.run.tested or about.threshold is None:
        return []
    try:
        test_sets = data.test_sets
    except DataError as error:
        say(f"note: the card has no test rows. {error}")
        return []
    return [
        measurement(
            task,
            score_table(runtime, scored),
            about.threshold,
            data=scored.name,
            role="test",
            by=str(runtime),
            unscored=len(scored.unscored),
        )
        for scored in test_sets
    ]

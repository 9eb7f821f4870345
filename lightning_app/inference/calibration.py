"""Setting an exported model's threshold on the user's data."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.liveness.scored_set import LivenessSet
from datamodules.protocols.protocol import require_classes
from datamodules.protocols.selection import Pool
from datamodules.recognition.pairs import dev_pairs
from datamodules.recognition.splits import read_faces, with_face
from datamodules.recognition.verification_set import Pairing, VerificationSet, verification_set
from datamodules.store import Store
from lightning_app.inference.fingerprints import seen_in_training
from lightning_app.inference.measurements import int8_measurement, measurement, score_table
from lightning_app.inference.model_card import save_with_card
from lightning_app.inference.model_folder import FINGERPRINTS_FILE, INT8_FILE, Description, ModelFolder
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName
from lightning_app.terminal import say
from modules.errors import ModelError
from modules.metrics.thresholds import threshold_for_target

IMAGES_PER_IDENTITY = 50  # genuine pairs grow with its square
NAMES_SHOWN = 5
USELESS_RATE = 50  # percent


def calibrate(
    model: ModelFolder,
    prepared: Path,
    rate: Literal["apcer", "bpcer", "fmr"],
    target: float,
    *,
    worst_group: bool = False,
    runtime: RuntimeName | None = None,
    precision: Precision | None = None,
) -> list[dict[str, Any]]:
    """Save the threshold that keeps `rate` within `target` percent, and return the errors at it."""
    about = model.about
    if (rate == "fmr") != (about.task == "recognition"):
        fitting = "--fmr" if about.task == "recognition" else "--apcer or --bpcer"
        raise ModelError(f"{model.path} is a {about.task} model, so its target is {fitting}.")
    store = matching_store(about, prepared)
    _refuse_training_subjects(model, store)
    scored = _liveness_set(store, about) if about.task == "liveness" else _pairs(store, about)
    # Whether the sample supports the target follows from its counts, so it is refused before any scoring.
    blank = np.ones(len(scored) if about.task == "liveness" else (len(scored), 1))
    threshold_for_target(scored.score_table(blank), rate, target, worst_group)

    network = Runtime(model, runtime, precision)
    table = score_table(about.task, network, scored)
    value, source = threshold_for_target(table, rate, target, worst_group)
    context: dict[str, Any] = {"data": store.name, "role": "calibration", "unscored": len(scored.unscored)}
    rows = [measurement(about.task, table, value, by=str(network), **context)]
    if INT8_FILE in about.files and network.precision != "int8":
        rows.append(int8_measurement(about.task, Runtime(model, precision="int8"), scored, table, rows[0]))
    other = {"apcer": "bpcer", "bpcer": "apcer", "fmr": "fnmr"}[rate]
    if rows[0][other] >= USELESS_RATE:
        say(f"warning: at this threshold {other.upper()} is {rows[0][other]:.0f}%.")

    about.threshold = value
    about.threshold_source = f"{source} Calibrated on {'synthetic ' * store.synthetic}{store.name}."
    about.measurements = [*rows, *(row for row in about.measurements if row["role"] != "calibration")]
    save_with_card(model)
    return rows


def matching_store(about: Description, folder: Path) -> Store:
    """A prepared dataset whose faces are cut as the model cuts them."""
    store = Store(folder.resolve())
    if store.task != about.task:
        raise DataError(f"{folder} holds {store.task} data, and this is a {about.task} model.")
    if not store.crop.frames_like(crop := about.crop):
        raise DataError(
            f"{folder} is cropped as {store.crop}, and the model needs {crop}. Prepare it with "
            f"--detector {crop.detector} --margin {crop.margin:g} --size {crop.size}."
        )
    return store


def _refuse_training_subjects(model: ModelFolder, store: Store) -> None:
    seen, namesakes = seen_in_training(model.file(FINGERPRINTS_FILE), model.about.salt, store)
    if seen:
        raise DataError(
            f"The model was trained on {len(seen):,} of the subjects in {store.name} ({_some(seen)}), so a "
            "threshold set on them would promise too few errors. Prepare a dataset of other people."
        )
    if namesakes:
        say(
            f"warning: {len(namesakes):,} subjects have a training subject's name ({_some(namesakes)}) but "
            "none of the training files. If they are the same people, the threshold will be too optimistic."
        )


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:NAMES_SHOWN])) + (", ..." if len(names) > NAMES_SHOWN else "")


def _liveness_set(store: Store, about: Description) -> EvaluationSet:
    pools = [Pool(store, store.manifest())]
    require_classes(pools, "calibration", "Prepare live and attack samples together, as one dataset.")
    return LivenessSet(store.name, pools, about.image_size, by_frame=False)


def _pairs(store: Store, about: Description) -> EvaluationSet:
    """The dataset's own pairs, or else pairs made as the dev set's are."""
    if store.pairs() is not None:
        return verification_set(store, about.image_size, Pairing())
    faces = read_faces([store])
    chosen = with_face(faces).sample(frac=1, random_state=0).groupby("identity").head(IMAGES_PER_IDENTITY)
    return VerificationSet(store.name, [store], faces, dev_pairs(chosen.sort_index(), 0), about.image_size)

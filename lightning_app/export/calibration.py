"""Setting an exported model's threshold on the user's data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from datamodules.evaluation_sets import EvaluationSet
from datamodules.fingerprints import content_digest
from datamodules.overlap import of_role, require_unseen
from datamodules.protocols.selection import Pool
from datamodules.recognition.verification_set import VerificationSet
from datamodules.whole_sets import matching_store, whole_set
from lightning_app.export.equalising import fit_cohort, known_groups
from lightning_app.export.measurements import (
    decided_table,
    int8_measurement,
    measurement,
    network_outputs,
    target_threshold,
)
from lightning_app.export.model_card import earlier_card, save_with_card
from lightning_app.inference.embeddings import unit
from lightning_app.inference.model_folder import (
    INT8_FILE,
    Measurement,
    ModelFolder,
    figure_of,
)
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName
from lightning_app.inference.seen_data import seen_by
from lightning_app.reports.terminal import say
from lightning_app.tasks import RECOGNITION, TASKS
from modules.errors import ModelError
from modules.metrics.thresholds import threshold_for_target

USELESS_RATE = 50  # percent


def calibrate(
    model: ModelFolder,
    prepared: Path,
    rate: Literal["apcer", "bpcer", "fmr"],
    target: float,
    *,
    worst_group: bool = False,
    equalise: bool = False,
    by: Sequence[str] = (),
    runtime: RuntimeName | None = None,
    precision: Precision | None = None,
) -> list[Measurement]:
    """Save the threshold that keeps `rate` within `target` percent, and return the errors at it."""
    about, task = model.about, TASKS[model.about.task]
    if rate not in task.targets:
        fitting = " or ".join(f"--{name}" for name in task.targets)
        raise ModelError(f"{model.path} is a {about.task} model, so its target is {fitting}.")
    if equalise and task is not RECOGNITION:
        raise ModelError(f"--equalise evens out false matches, and {model.path} is a {about.task} model.")
    store = matching_store(prepared, about.task, about.crop)
    trained_on = of_role(seen_by(model), "training")
    for note in require_unseen(trained_on, Pool(store, store.manifest()), "calibration"):
        say(f"warning: {note}")
    scored = whole_set(store, about.image_size, by, official=not equalise)
    if equalise:
        known_groups(_faces(scored))
    # Whether the sample supports the target follows from its counts, so it is refused before any scoring.
    threshold_for_target(scored.score_table(task.blank_outputs(len(scored))), rate, target, worst_group)

    network = Runtime(model, runtime, precision)
    outputs = network_outputs(network, scored)
    cohort, own_centres = fit_cohort(unit(outputs), _faces(scored), target) if equalise else (None, None)
    table = decided_table(scored, outputs, cohort, own_centres)
    value, source = target_threshold(table, rate, target, worst_group)
    context: dict[str, Any] = {"data": store.name, "role": "calibration", "unscored": len(scored.unscored)}
    rows = [measurement(task, table, value, by=str(network), **context)]
    rows[0]["content"] = content_digest([Pool(store, store.manifest())])
    if INT8_FILE in about.files and network.precision != "int8":
        int8 = Runtime(model, precision="int8")
        coarse = decided_table(scored, network_outputs(int8, scored), cohort, own_centres)
        rows.append(int8_measurement(task, int8, coarse, table, rows[0]))
    if (price := figure_of(rows[0], task.targets[rate])) >= USELESS_RATE:
        say(f"warning: at this threshold {task.targets[rate].upper()} is {price:.0f}%.")

    card = earlier_card(model.path, about)
    if about.cohort and not cohort:
        say(f"{model.path} is no longer equalised. Pass --equalise to keep it so.")
    if cohort:
        source += f" Scores are equalised between groups, at strength {cohort.strength:g}."
    about.threshold, about.cohort = value, cohort.stored() if cohort else None
    origin = f"synthetic {store.name}" if store.synthetic else store.name
    about.threshold_source = f"{source} Calibrated on {origin}."
    about.measurements = [*rows, *(row for row in about.measurements if row["role"] != "calibration")]
    save_with_card(model, card)
    return rows


def _faces(scored: EvaluationSet) -> pd.DataFrame:
    assert isinstance(scored, VerificationSet)
    return scored.faces

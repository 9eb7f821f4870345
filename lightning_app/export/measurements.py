"""An exported network's error rates on prepared data, under the rule that `predict` and `verify` apply."""

from itertools import islice
from typing import Literal, cast

import numpy as np
import pandas as pd

from datamodules.evaluation_sets import CropSet, EvaluationSet
from datamodules.liveness.scored_set import LivenessSet
from datamodules.recognition.verification_set import VerificationSet
from datamodules.sources.records import LIVE
from lightning_app.inference.api import LivenessModel, Outcome, RecognitionModel
from lightning_app.inference.clips import Clip
from lightning_app.inference.cohort import Cohort, normalised
from lightning_app.inference.embeddings import unit
from lightning_app.inference.model_folder import Measurement, figure_of
from lightning_app.inference.runtimes import Runtime
from lightning_app.inference.scoring import BATCH_SIZE, as_scores
from lightning_app.reports.terminal import progress_bar
from lightning_app.tasks import Task
from modules.errors import ScoreError
from modules.metrics.thresholds import Threshold, threshold_for_target


def network_outputs(runtime: Runtime, scored: CropSet) -> np.ndarray:
    """Each position's live probability or embedding. `scored.score_table` makes `test`'s table of them."""
    outputs = []
    with progress_bar(f"{scored.name} ({runtime})") as show_progress:
        for start in range(0, len(scored), BATCH_SIZE):
            positions = range(start, min(start + BATCH_SIZE, len(scored)))
            outputs.append(runtime(scored.images(positions)))
            show_progress(positions.stop, len(scored))
    return as_scores(np.concatenate(outputs))


def score_table(runtime: Runtime, scored: EvaluationSet) -> pd.DataFrame:
    return decided_table(scored, network_outputs(runtime, scored), runtime.model.cohort)


def decided_table(
    scored: EvaluationSet,
    outputs: np.ndarray,
    cohort: Cohort | None,
    own_centres: np.ndarray | None = None,
    retakes: bool = True,
) -> pd.DataFrame:
    """The scores that `predict` or `verify` would give the set's original files.

    A row that they would refuse has its outcome under `refused`, and a score below every threshold.
    Without `retakes`, every pair keeps its score, as published protocols have it.
    """
    if isinstance(scored, LivenessSet):
        return _clip_table(scored, outputs)
    assert isinstance(scored, VerificationSet)
    table = scored.score_table(outputs)
    if cohort:
        offsets = scored.of_pairs(cohort.offsets(unit(outputs), own_centres))
        table["score"] = normalised(table["score"].to_numpy(), *offsets)
    poor_faces = [bool(look.retake) for look in scored.looks()] if retakes else [False] * len(scored)
    poor = np.logical_or(*scored.of_pairs(np.array(poor_faces)))
    refused = pd.Categorical.from_codes(poor.astype(np.int8), ["", Outcome.RETAKE.value])
    return table.assign(score=table["score"].mask(poor, RecognitionModel.lowest_score), refused=refused)


def _clip_table(scored: LivenessSet, outputs: np.ndarray) -> pd.DataFrame:
    frames, lowest = zip(scored.looks(), outputs, strict=True), float(LivenessModel.lowest_score)
    scores, refused = [], []
    for crops, faceless in zip(scored.samples["crops"], scored.samples["faceless_frames"], strict=True):
        clip = Clip(frames=faceless, faceless=faceless)
        usable = [score for look, score in islice(frames, crops) if clip.add(look)]
        refusal = clip.refusal()
        scores.append(lowest if refusal else clip.score(usable))
        refused.append(refusal.outcome.value if refusal else "")
    with_face = scored.score_table(outputs).assign(score=scores, refused=refused)
    without = scored.faceless.assign(score=lowest, refused=Outcome.NO_FACE.value)
    return pd.concat([with_face, without], ignore_index=True)


def judged(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that a threshold decides, unless they lack a class.

    An equal error rate over all rows would admit one attack for each live retake, and gain nothing by it.
    """
    rows = table[table["refused"] == ""]
    return rows if rows["label"].nunique() == 2 else table


def target_threshold(
    table: pd.DataFrame, rate: Literal["apcer", "bpcer", "fmr"], target: float, worst_group: bool
) -> Threshold:
    """`threshold_for_target`, unless that could be met only by accepting what is refused."""
    threshold, refused = threshold_for_target(table, rate, target, worst_group), table["refused"] != ""
    if (table["score"][refused] >= threshold.value).any():
        live = table["label"] == LIVE
        raise ScoreError(
            f"No threshold both meets a {rate.upper()} of {target:g}% and stops an attack: "
            f"{(refused & live).sum():,} of {live.sum():,} live samples are refused whatever their score "
            "(retake, no face or several faces). Use better captures or a higher target."
        )
    return threshold


def measurement(
    task: Task, table: pd.DataFrame, threshold: float | None, *, data: str, role: str, by: str, unscored: int
) -> Measurement:
    figures = task.measure(table, threshold=None if threshold is None else Threshold(threshold, ""))
    keys = [m.key for m in task.metrics if m.on_card and (threshold is not None or not m.at_threshold)]
    by_group = [*task.counts, *(key for key in keys if task.metric(key).at_threshold)]
    groups = figures.get("groups", {}) if "group" in table and threshold is not None else {}
    groups = {name: {key: group.get(key) for key in by_group} for name, group in groups.items()}
    row = Measurement(data=data, role=role, by=by, threshold=threshold, unscored=unscored, groups=groups)
    if "refused" in table:
        row["retakes"] = int((table["refused"] == Outcome.RETAKE).sum())
    return cast(Measurement, row | {key: figures[key] for key in (*task.counts, *keys)})


def int8_measurement(
    task: Task, runtime: Runtime, coarse: pd.DataFrame, table: pd.DataFrame, reference: Measurement
) -> Measurement:
    """The row for the int8 `runtime`'s `coarse` scores, with what they change of `table` and `reference`."""
    threshold = reference["threshold"]
    data, role, unscored = reference["data"], reference["role"], reference["unscored"]
    row = measurement(task, coarse, threshold, data=data, role=role, by=str(runtime), unscored=unscored)
    pairs = {m.key: (figure_of(row, m.key), figure_of(reference, m.key)) for m in task.metrics}
    row["change"] = {key: pair[0] - pair[1] for key, pair in pairs.items() if None not in pair}
    before, after = table["score"].to_numpy(), coarse["score"].to_numpy()
    row["change"]["largest_score_difference"] = float(np.abs(after - before).max())
    if threshold is not None:
        row["change"]["decisions"] = int(((before >= threshold) != (after >= threshold)).sum())
    return row

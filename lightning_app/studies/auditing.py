"""Auditing a model folder on prepared data: its scores, their figures by group, and one page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datamodules.audit_sets import AuditSet, audit_sets
from datamodules.evaluation_sets import CropSet
from datamodules.fingerprints import Seen, content_digest
from datamodules.groupings import group_columns
from datamodules.liveness.scored_set import LivenessSet
from datamodules.overlap import of_role, of_seen_people, require_unseen
from datamodules.protocols.selection import Pool
from datamodules.store import Store
from datamodules.tables import write_table
from datamodules.whole_sets import matching_store
from lightning_app.export.measurements import decided_table, judged, network_outputs
from lightning_app.export.replacing import replacing
from lightning_app.inference.cohort import Cohort
from lightning_app.inference.model_folder import ModelFolder
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName
from lightning_app.inference.seen_data import seen_by
from lightning_app.reports.audit_sections import Pictures, audit_sections, set_pictures
from lightning_app.reports.findings import findings
from lightning_app.reports.group_figures import refused_rows, with_gaps, with_refusals
from lightning_app.reports.rendering import write_sections
from lightning_app.runs.folder import PAGE_FILE, Run
from lightning_app.runs.records import AuditRecord, Results
from lightning_app.studies.audit_folder import check_is_audit
from lightning_app.tasks import TASKS, Task
from modules.errors import ModelError
from modules.metrics.score_table import checked
from modules.metrics.thresholds import Threshold

UNKNOWN_TRAINING = "The model's training data is unknown. If that held these people, the rates are too good."


def audit(
    model: ModelFolder,
    prepared: Path,
    columns: Sequence[str],
    out: Path,
    runtime: RuntimeName | None = None,
    precision: Precision | None = None,
) -> Results:
    """Whatever can be refused is refused before any scoring."""
    about = model.about
    store = matching_store(prepared, about.task, about.crop)
    pool, seen = Pool(store, store.manifest()), seen_by(model)
    notes = require_unseen(of_role(seen, "training"), pool, "audit") if seen else [UNKNOWN_TRAINING]
    sets, left_out = audit_sets(store, about.image_size, columns)
    with replacing(out, check_is_audit) as folder:
        network = Runtime(model, runtime, precision)
        test_sets, pictures = _measured(network, sets, Run(folder))
        record = AuditRecord(
            model=model.path.resolve().name,
            network_id=model.identity,
            data=store.name,
            scored_by=str(network),
            target_tuned=about.threshold is None,
            calibrated_here=_set_the_threshold(model, pool, seen),
            findings=[],
        )
        results = Results(
            task=about.task,
            test_sets=test_sets,
            run=out.resolve().name,
            synthetic=store.synthetic,
            trained_on_synthetic=about.training["synthetic"],
            accuracy=test_sets[store.name]["ave"] if sets[0].official else None,
            audit=record,
            notes=[*notes, *left_out, *_without_groups(store, sets)],
        )
        record["findings"] = findings(results)
        Run(folder).write_results(results)
        write_sections(folder / PAGE_FILE, audit_sections(results, pictures))
    return results


def _measured(
    network: Runtime, sets: Sequence[AuditSet], folder: Run
) -> tuple[dict[str, dict[str, Any]], Pictures]:
    """Each set's figures and plots. Its scores are written and let go before the next set's are made."""
    about, first = network.model.about, sets[0].scored
    crops = np.unique(np.concatenate([one.scored.crops for one in sets]))
    outputs = network_outputs(network, CropSet(first.name, [(first.stores[0], crops)], first.image_size))
    if not np.isfinite(outputs).all():
        raise ModelError(f"The network's outputs on {first.name} are not finite. Try --precision 32.")
    task, pictures = TASKS[about.task], {}
    test_sets: dict[str, dict[str, Any]] = {one.scored.name: {} for one in sets}
    threshold = None if about.threshold is None else Threshold(about.threshold, about.threshold_source)
    # Official pairs come last, since the others have more impostors to set a threshold on.
    for one in sorted(sets, key=lambda one: one.official):
        name = one.scored.name
        scores = _scores(one, outputs[crops.searchsorted(one.scored.crops)], network.model.cohort)
        write_table(path := folder.test_scores(name), scores)
        threshold = threshold or _tuned_threshold(task, scores)
        table, refused = checked(scores, task.layout), refused_rows(scores)
        figures = task.measure(table, threshold=threshold, detection=one.scored.detection)
        figures = with_refusals(task, table, refused, with_gaps(task, table, figures)) | _context(one)
        test_sets[name] = figures | {"scores": path.relative_to(folder.folder).as_posix()}
        pictures[name] = set_pictures(task, table, refused, figures)
    return test_sets, pictures


def _scores(one: AuditSet, outputs: np.ndarray, cohort: Cohort | None) -> pd.DataFrame:
    """Samples without a face are counted as failures to detect, and so have no row."""
    table = decided_table(one.scored, outputs, cohort, retakes=not one.official)
    if isinstance(one.scored, LivenessSet):
        return table[~table["sample"].isin(one.scored.faceless["sample"])]
    return table


def _context(one: AuditSet) -> dict[str, Any]:
    return {
        "official": one.official,
        "grouped_by": list(one.grouped_by),
        "unscored": one.scored.unscored,
        "notes": one.scored.notes,
    }


def _tuned_threshold(task: Task, scores: pd.DataFrame) -> Threshold:
    rows = judged(scores)[["label", "score"]]
    figures = task.measure(rows, rows)
    fmr = figures.get("threshold_fmr")
    aim = f"an FMR of at most {fmr:g}%" if fmr else "equal error rates"
    return Threshold(figures["threshold"], f"Set on this data for {aim} (target-tuned).")


def _set_the_threshold(model: ModelFolder, pool: Pool, seen: Seen) -> bool:
    """Whether this data calibrated the model or, if none did, shares people with its dev set."""
    row = next((row for row in model.about.measurements if row["role"] == "calibration"), None)
    if row is None:
        return model.about.threshold is not None and bool(of_seen_people(of_role(seen, "dev"), pool).any())
    if "content" not in row:  # format version 1
        return row["data"] == pool.store.name
    return row["content"] == content_digest([pool])


def _without_groups(store: Store, sets: Sequence[AuditSet]) -> list[str]:
    if any(one.grouped_by for one in sets):
        return []
    offered = [name for name in group_columns(store.manifest()) if name != "subject"]
    cure = f"Pass --by with any of: {', '.join(offered)}." if offered else "Name them in a labels.csv."
    return [f"No groups are compared. {cure}"]

"""The model card, and the tables that `export` and `calibrate` print from it."""

from collections.abc import Mapping
from typing import Any

from datamodules.atomic import write_text
from datamodules.sources.catalogue import SOURCES
from lightning_app.inference.measurements import COUNTS, RATES
from lightning_app.inference.model_folder import CARD_FILE, Description, ModelFolder
from lightning_app.reports.tables import Cell, Table

PURPOSES = {
    "liveness": "# LDCformerFAS\n\nDecides whether a face is live or a presentation attack: "
    "`livefair predict MODEL INPUT`. It may miss kinds of attack, cameras and lighting that it was not "
    "trained on, and it cannot detect a picture injected behind the camera.",
    "recognition": "# PCTFairFR\n\nDecides whether two faces are the same person: "
    "`livefair verify MODEL A B`. It does not check liveness, and it has no output for a person's race. "
    "Its rates are for one-to-one comparisons; searching a gallery multiplies false matches.",
}
SYNTHETIC = "Trained on synthetic data: these figures say nothing about real faces."
ROLES = {
    "dev": "dev: held out of the training datasets. It set the first threshold, so its rates are optimistic.",
    "target": "target: the test set, which picked the checkpoint, so its figures are target-tuned.",
    "calibration": "calibration: it set the threshold, so expect somewhat more errors on other people.",
    "test": "test: the scores that `livefair test` saved. They picked nothing.",
}


def save_with_card(model: ModelFolder) -> None:
    about = model.about
    tables = [*error_tables(about), _data_table(about), _settings_table(about), checks_table(about)]
    model.save_description()
    write_text(model.path / CARD_FILE, "\n".join([PURPOSES[about.task] + "\n", *map(Table.markdown, tables)]))


def error_tables(about: Description) -> list[Table]:
    keys = (*COUNTS[about.task], *RATES[about.task])
    headings = [key.upper() if key in RATES[about.task] else key.capitalize() for key in keys]
    rows: list[list[Cell]] = [
        [_label(row), row["by"], _exact(row["threshold"]), *map(row.get, (*keys, "auc", "eer", "unscored"))]
        for row in about.measurements
    ]
    notes = [f"Threshold: {_exact(about.threshold)}. {about.threshold_source}"]
    notes += ["Set one with `livefair calibrate`."] * (about.threshold is None)
    notes += [SYNTHETIC] * about.training["synthetic"]
    notes += [text for role, text in ROLES.items() if any(row["role"] == role for row in about.measurements)]
    if any(row["threshold"] != about.threshold for row in about.measurements):
        notes.append("Rows with another threshold were measured before calibration.")
    notes += [_int8_note(row) for row in about.measurements if "change" in row]
    columns = ["Data", "Scored by", "Threshold", *headings, "AUC", "EER", "No face"]
    tables = [Table("Error rates (%)", columns, rows, notes)]
    if groups := [
        [_label(row), row["by"], name, *map(group.get, keys)]
        for row in about.measurements
        for name, group in row["groups"].items()
    ]:
        tables.append(Table("Error rates by group (%)", ["Data", "Scored by", "Group", *headings], groups))
    return tables


def checks_table(about: Description) -> Table:
    rows: list[list[Cell]] = [
        [
            check["runtime"],
            check["precision"],
            _exact(check["difference"], 2),
            _exact(check["tolerance"]),
            "agrees" if check["passed"] else "too coarse: never the default",
        ]
        for check in about.checks
    ]
    unit = "change in live log-odds" if about.task == "liveness" else "distance between unit embeddings"
    columns = ["Runtime", "Bits", "Difference", "Tolerance", "Result"]
    return Table("Checked against the checkpoint", columns, rows, [f"The difference is the largest {unit}."])


def _data_table(about: Description) -> Table:
    rows = []
    for name, dataset in about.training["datasets"].items():
        source = SOURCES[dataset["dataset"]]
        if dataset["synthetic"]:
            origin = ["synthetic", "generated; it holds no licensed dataset"]
        else:
            origin = [f"{source.title}, from {source.distributor}", source.terms]
        rows.append([name, dataset["subjects"] or None, *origin])
    note = "These terms, and those of any pretrained weights, may bind this model too."
    return Table("Training data", ["Dataset", "Subjects", "Source", "Licence terms"], rows, [note])


def _settings_table(about: Description) -> Table:
    training = about.training
    rows: list[list[Cell]] = [
        ["Backbone", about.architecture["backbone"]],
        ["Protocol", training["protocol"]],
        ["Checkpoint", f"step {training['step']}, selected on {training['selected_on']}"],
        ["Crop", str(about.crop)],
        ["Detector", about.crop.detector],
        ["Network input", f"{about.image_size} x {about.image_size} uint8 RGB"],
        ["Frames per video", about.frames],
    ]
    return Table("Settings", ["Setting", "Value"], rows)


def _int8_note(row: Mapping[str, Any]) -> str:
    change = dict(row["change"])
    moved = f"On {row['data']}, int8 moves scores by up to {change.pop('largest_score_difference'):.4f}"
    if "decisions" in change:
        moved += f" and changes {change.pop('decisions'):,} decisions"
    return f"{moved}: {', '.join(f'{key.upper()} {points:+.2f}' for key, points in change.items())}."


def _label(row: Mapping[str, Any]) -> str:
    return f"{row['data']} ({row['role']})"


def _exact(value: float | None, digits: int = 6) -> str:
    return "none" if value is None else f"{value:.{digits}g}"

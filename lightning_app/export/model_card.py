"""The model card, and the tables that `export`, `import` and `calibrate` print from it."""

from pathlib import Path
from typing import NamedTuple

from datamodules.atomic import write_text
from datamodules.sources.catalogue import SOURCES
from lightning_app.export.card_edits import with_edits, with_leftovers
from lightning_app.inference.model_folder import (
    CARD_FILE,
    Description,
    Measurement,
    ModelFolder,
    RuntimeCheck,
    figure_of,
)
from lightning_app.reports.tables import Table, TableValue
from lightning_app.tasks import TASKS

PURPOSES = {
    "liveness": "Decides whether a face is live or a presentation attack: "
    "`livefair predict MODEL INPUT`. It may miss kinds of attack, cameras and lighting that it was not "
    "trained on, and it cannot detect a picture injected behind the camera.",
    "recognition": "Decides whether two faces are the same person: "
    "`livefair verify MODEL A B`. It does not check liveness, and it has no output for a person's race. "
    "Its rates are for one-to-one comparisons; searching a gallery multiplies false matches.",
}
DIFFERENCES = {"liveness": "change in live log-odds", "recognition": "distance between unit embeddings"}
SYNTHETIC = "Trained on synthetic data: these figures say nothing about real faces."
REFUSED = {"unscored": "No face", "retakes": "Retakes"}
ROLES = {
    "dev": "dev: held out of the training datasets. It set the first threshold, so its rates are optimistic.",
    "target": "target: the test set, which picked the checkpoint, so its figures are target-tuned.",
    "calibration": "calibration: it set the threshold, so expect somewhat more errors on other people.",
    "test": "test: it picked nothing. `livefair test` differs: it takes a video's mean and has no retakes.",
}


class EarlierCard(NamedTuple):
    found: list[str]  # with the user's edits
    generated: list[str]
    exact: bool  # otherwise `generated` is only what today's code makes of the same description


def earlier_card(folder: Path, about: Description | None) -> EarlierCard | None:
    """Read it before `about` is changed. That is None where model.json is damaged."""
    if not (folder / CARD_FILE).is_file():
        return None
    found = (folder / CARD_FILE).read_text("utf-8-sig", errors="backslashreplace").splitlines()
    if about and about.card:
        return EarlierCard(found, about.card, exact=True)
    return EarlierCard(found, _card(about) if about else [], exact=False)


def save_with_card(model: ModelFolder, earlier: EarlierCard | None) -> None:
    lines = model.about.card = _card(model.about)
    if earlier and earlier.exact:
        lines = with_edits(earlier.generated, earlier.found, lines)
    elif earlier:
        lines = with_leftovers(earlier.generated + lines, earlier.found, lines)
    model.save_description()
    write_text(model.path / CARD_FILE, "\n".join(lines) + "\n")


def _card(about: Description) -> list[str]:
    title = f"Imported {about.task} model" if about.imported else about.class_path.rpartition(".")[2]
    tables = [*error_tables(about), *origin_tables(about)]
    return "\n".join([f"# {title}\n\n{PURPOSES[about.task]}\n", *map(Table.markdown, tables)]).splitlines()


def origin_tables(about: Description) -> list[Table]:
    data = [] if about.imported else [_data_table(about)]
    return [*data, _weights_table(about), _settings_table(about), checks_table(about)]


def error_tables(about: Description) -> list[Table]:
    task, rows = TASKS[about.task], about.measurements
    counts = {key: key.capitalize() for key in task.counts}
    rates = counts | {m.key: m.heading for m in task.metrics if m.on_card and m.at_threshold}
    headings = rates | {m.key: m.heading for m in task.metrics if m.on_card} | REFUSED
    body: list[list[TableValue]] = [
        [_label(row), row["by"], _exact(row["threshold"]), *(figure_of(row, key) for key in headings)]
        for row in rows
    ]
    tables = [
        Table("Error rates (%)", ["Data", "Scored by", "Threshold", *headings.values()], body, _notes(about))
    ]
    if groups := [
        [_label(row), row["by"], name, *map(group.get, rates)]
        for row in rows
        for name, group in row["groups"].items()
    ]:
        tables.append(
            Table("Error rates by group (%)", ["Data", "Scored by", "Group", *rates.values()], groups)
        )
    return tables


def _notes(about: Description) -> list[str]:
    notes = [f"Threshold: {_exact(about.threshold)}. {about.threshold_source}"]
    if about.threshold is None:
        notes.append("Set one with `livefair calibrate`.")
    if about.training["synthetic"]:
        notes.append(SYNTHETIC)
    notes += [text for role, text in ROLES.items() if any(row["role"] == role for row in about.measurements)]
    if any(row["threshold"] != about.threshold for row in about.measurements):
        notes.append("Rows with another threshold were measured before calibration.")
    return notes + [_int8_note(row) for row in about.measurements if "change" in row]


def checks_table(about: Description) -> Table:
    rows: list[list[TableValue]] = [
        [
            check["runtime"],
            check["precision"],
            _exact(check["difference"], 2),
            _exact(check["tolerance"]),
            _verdict(check),
        ]
        for check in about.checks
    ]
    columns = ["Runtime", "Bits", "Difference", "Tolerance", "Result"]
    return Table(
        f"Checked against the {'imported file' if about.imported else 'checkpoint'}",
        columns,
        rows,
        [f"The difference is the largest {DIFFERENCES[about.task]}."],
    )


def _verdict(check: RuntimeCheck) -> str:
    if check["passed"]:
        return "agrees"
    return f"{'too coarse' if check['precision'] == '16' else 'fails'}: never the default"


def _weights_table(about: Description) -> Table:
    licences = {"not recorded": None} if about.pretrained is None else about.pretrained
    rows = [[name, licence or "unknown"] for name, licence in licences.items()]
    note = "Its training data is unknown here, so `calibrate` cannot tell whether it has seen your subjects."
    return Table(
        "Pretrained weights",
        ["Weights", "Licence"],
        rows or [["none: trained from scratch", "none needed"]],
        [note] if about.imported else [],
    )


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
    origin: dict[str, TableValue]
    if about.imported:
        origin = {"File's SHA-256": about.imported["sha256"], **about.imported["settings"]}
    else:
        origin = {
            "Backbone": about.architecture.get("backbone"),
            "Protocol": training["protocol"],
            "Checkpoint": f"step {training['step']}, selected on {training['selected_on']}",
        }
    rows: list[list[TableValue]] = [
        *([name, value] for name, value in origin.items()),
        ["Crop", str(about.crop)],
        ["Detector", about.crop.detector],
        ["Network input", f"{about.image_size} x {about.image_size} uint8 RGB"],
        ["Frames per video", about.frames],
    ]
    return Table("Settings", ["Setting", "Value"], rows)


def _int8_note(row: Measurement) -> str:
    change = dict(row["change"])
    moved = f"On {row['data']}, int8 moves scores by up to {change.pop('largest_score_difference'):.4f}"
    if "decisions" in change:
        moved += f" and changes {change.pop('decisions'):,} decisions"
    return f"{moved}: {', '.join(f'{key.upper()} {points:+.2f}' for key, points in change.items())}."


def _label(row: Measurement) -> str:
    return f"{row['data']} ({row['role']})"


def _exact(value: float | None, digits: int = 6) -> str:
    return "none" if value is None else f"{value:.{digits}g}"

"""`prepare`: a download or the user's own folder becomes a prepared dataset."""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from datamodules.cores import usable_cores
from datamodules.errors import DataError
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings, DetectorName
from datamodules.liveness_settings import LIVENESS_SETTINGS
from datamodules.sources.aligned import as_aligned, look_aligned
from datamodules.sources.catalogue import SOURCES, SYNTHETIC_MARKER, Task, list_source
from lightning_app.commands.options import command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json, progress_bar

EXAMPLES_PER_REASON = 5
ALIGNED_HINT = "These images are 112x112. If they are aligned already, --aligned keeps them as they are."


def main(argv: list[str]) -> None:
    options = _parser().parse_args(argv)
    task = SOURCES[options.dataset].task
    if options.consumer:
        _take_stated_crop(options, task)
    crop, frames = _settings(options, task)
    name = options.name or options.dataset
    if Path(name).name != name or name.startswith("."):
        raise CommandError(f"--name {name} must be a plain folder name. Use --root to say where it goes.")
    listing = list_source(options.dataset, options.source, **_reader_options(options))
    if not listing.records:
        raise DataError(f"{options.source} holds no {SOURCES[options.dataset].title} samples.")
    if options.aligned:
        listing.records = as_aligned(listing.records)
    hints = [ALIGNED_HINT] if task == "recognition" and look_aligned(listing.records) else []
    summary: dict[str, object] = {**listing.counts()}
    problems = [(skipped.path, skipped.reason) for skipped in listing.skipped]
    if not options.dry_run:
        from datamodules.preparation import prepare
        from datamodules.store import Store

        folder = options.root / name
        with progress_bar(name) as show_progress:
            kept = prepare(
                listing,
                folder,
                dataset=options.dataset,
                crop=crop,
                frames=frames,
                synthetic=(options.source / SYNTHETIC_MARKER).exists(),
                workers=options.workers,
                show_progress=show_progress,
            )
        rows = Store(folder).manifest(["sample", "problem", "crops", "faceless_frames"])
        failed, thinned = rows[rows["problem"] != ""], rows[rows["faceless_frames"] > 0]
        problems += zip(failed["sample"], failed["problem"], strict=True)
        problems += [(sample, "kept, less its frames with no face") for sample in thinned["sample"]]
        summary |= {
            "failed": len(failed),
            "crops": int(rows["crops"].sum()),
            "already_prepared": kept,
            "folder": str(folder),
        }
    if options.json:
        listed = [{"path": path, "reason": reason} for path, reason in problems]
        print_json(summary | {"problems": listed, "notes": listing.notes + hints})
    else:
        print("\n".join([*(f"{key}: {value}" for key, value in summary.items()), *_by_reason(problems)]))
        for note in listing.notes + hints:
            print(f"note: {note}")


def _parser() -> argparse.ArgumentParser:
    purpose = "Find and crop the faces of a dataset. Run it again to go on after an interruption."
    parser = command_parser("prepare", purpose, json="the summary, with every problem,")
    add = parser.add_argument
    add("dataset", metavar="DATASET", type=str.lower, choices=SOURCES, help=", ".join(SOURCES))
    add("source", metavar="SOURCE", type=Path, help="the unpacked download, or your own folder")
    add("--root", type=Path, default=Path("data"), help="where datasets go (default: data)")
    add("--name", help="the prepared dataset's name (default: DATASET)")
    add("--dry_run", action="store_true", help="count from names and lists; write nothing")
    add(
        "--for",
        dest="consumer",
        metavar="CONFIG_OR_MODEL",
        help="crop as this config or exported model needs",
    )
    add("--detector", choices=["mtcnn", "yunet"], help="(default: mtcnn)")
    add("--workers", type=int, default=usable_cores(), help="processes (default: every core)")
    add(
        "--subject_folder",
        type=int,
        metavar="N",
        help="your own folders: the Nth below SOURCE names the person (class and split folders aside)",
    )
    recognition = parser.add_argument_group("recognition data")
    recognition.add_argument(
        "--aligned", action="store_true", help="the images are aligned 112x112 faces: keep them byte for byte"
    )
    liveness = parser.add_argument_group("anti-spoofing data")
    for name, setting in LIVENESS_SETTINGS.items():
        liveness.add_argument(
            f"--{name}", type=type(setting.default), help=f"{setting.meaning} (default: {setting.default})"
        )
    return parser


def _reader_options(options: argparse.Namespace) -> dict[str, int]:
    if options.subject_folder is None:
        return {}
    if not SOURCES[options.dataset].is_own:
        raise CommandError("--subject_folder is for liveness_folder and identity_folder.")
    if options.subject_folder < 1:
        raise CommandError("--subject_folder counts from 1.")
    return {"subject_folder": options.subject_folder}


def _take_stated_crop(options: argparse.Namespace, task: Task) -> None:
    from lightning_app.inference.stated_crop import stated_crop

    stated = stated_crop(options.consumer)
    if stated.task not in (None, task):
        raise CommandError(
            f"{options.consumer} needs {stated.task} data, and {options.dataset} is {task} data."
        )
    for name, value in stated.options.items():
        if getattr(options, name) not in (None, value):
            raise CommandError(
                f"--{name} follows from {options.consumer}, which gives {value}. Leave it out."
            )
        setattr(options, name, value)


def _settings(options: argparse.Namespace, task: Task) -> tuple[CropSettings, int]:
    if options.aligned and task != "recognition":
        raise CommandError("--aligned is for recognition data; anti-spoofing crops come from the detector.")
    values: dict[str, Any] = {}
    for name, (default, lowest, highest, _) in LIVENESS_SETTINGS.items():
        given = getattr(options, name)
        if given is not None and task == "recognition":
            raise CommandError(
                f"--{name} is for anti-spoofing data; recognition faces are aligned to 112 px."
            )
        values[name] = default if given is None else given
        if not lowest <= values[name] <= highest:
            raise CommandError(f"--{name} must be from {lowest} to {highest}.")
    detector: DetectorName = options.detector or "mtcnn"
    if task == "recognition":
        return CropSettings("aligned", ALIGNED_SIZE, detector=detector), 1
    return CropSettings("box", values["size"], float(values["margin"]), detector), values["frames"]


def _by_reason(problems: Iterable[tuple[str, str]]) -> list[str]:
    grouped = defaultdict(list)
    for path, reason in problems:
        kind, _, detail = reason.partition(": ")
        grouped[kind].append(f"{path} ({detail})" if detail else path)
    lines = []
    for kind, paths in grouped.items():
        lines += [f"{kind} ({len(paths):,}):", *(f"  {path}" for path in paths[:EXAMPLES_PER_REASON])]
        if len(paths) > EXAMPLES_PER_REASON:
            lines.append(f"  and {len(paths) - EXAMPLES_PER_REASON:,} more; --json lists them all")
    return lines

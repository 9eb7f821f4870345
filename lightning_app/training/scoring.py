"""Scoring one checkpoint on its dev and test sets, and saving the results."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from datamodules.face_data import FaceDataModule
from datamodules.tables import write_table
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import say
from lightning_app.runs.changes import affects_learning, changed_settings
from lightning_app.runs.checkpoints import Checkpoint
from lightning_app.runs.classes import allow_configured
from lightning_app.runs.config_files import Layer, configs_among
from lightning_app.runs.folder import Run, new_retest
from lightning_app.runs.records import Config, Results
from lightning_app.runs.settings import Settings
from lightning_app.runs.trained import TrainedRun
from lightning_app.tasks import TASKS
from lightning_app.tracking.wandb_runs import log_results
from lightning_app.training.callbacks.scores import Scores
from lightning_app.training.trainer import build_trainer, running


def score_run(trained: TrainedRun, layers: Sequence[Layer], runs: Path) -> Results | None:
    """The results, on the first rank. Those of a checkpoint without a folder go under `runs`."""
    allow_configured(configs_among(layers))
    run, checkpoint = trained.run, trained.checkpoint
    stored: Config = trained.recipe | {"trainer": {}, "wandb": run.config.get("wandb", {}) if run else {}}
    settings = Settings(stored, *layers)
    before, config = Settings(stored).resolved if layers else settings.resolved, settings.resolved
    changed = [name for name in changed_settings(before, config) if affects_learning(name)]
    for name in ("model.class_path", "data.class_path", "data.image_size"):
        if name in changed:
            raise CommandError(f"--{name} must stay as {checkpoint.path} was trained. Leave it out.")
    data = trained.data(**config["data"]["init_args"])
    if {"data.protocol", "data.train"} & set(changed) and not trained.was_trained_on(data):
        raise CommandError(
            f"{data.protocol_name} trains on other data than {checkpoint.path} was trained on, so the result "
            "would be misnamed. Keep the training settings, and name other test data with --data.test."
        )
    if not data.test_sets:
        raise CommandError("This run names no test set. Name a prepared dataset with --data.test '[NAME]'.")
    for store in (store for scored in data.test_sets for store in scored.stores):
        store.require_crop(checkpoint.about.crop)
    model = trained.model(**_changed_model_arguments(before, config))

    scores = Scores(data)
    trainer = build_trainer(settings.trainer_settings() | {"logger": False}, [scores])
    with running(trainer):
        trainer.test(model, datamodule=data, verbose=False)
        if not trainer.is_global_zero:
            return None
        notes = list(checkpoint.about.notes)
        if trained.is_unfinished:
            notes.append(f"The run has not finished training; this is step {checkpoint.step}.")
        if changed:
            notes.append(f"Tested with other settings than it was trained with: {', '.join(changed)}.")
        if run and not changed and checkpoint.path.samefile(run.checkpoint):
            results = _write_results(run, checkpoint, data, scores.tables, notes)
            log_results(run, run.config | {"wandb": config["wandb"]}, results)
        else:
            run = new_retest(run.folder if run else runs, checkpoint.path, config, data)
            results = _write_results(run, checkpoint, data, scores.tables, notes)
    say(f"Scores and metrics.json are in {run.folder}")
    return results


def _changed_model_arguments(before: Config, after: Config) -> Config:
    trained, wanted = (config["model"]["init_args"] for config in (before, after))
    return {name: value for name, value in wanted.items() if value != trained[name]}


def _write_results(
    run: Run, checkpoint: Checkpoint, data: FaceDataModule, tables: Sequence[pd.DataFrame], notes: list[str]
) -> Results:
    """`tables` are the dev set's and then each test set's. Scores are saved first, whatever follows."""
    task, (dev, *tests) = TASKS[data.task], tables
    files = [run.test_scores(scored.name) for scored in data.test_sets]
    for path, table in zip([run.dev_scores, *files], tables, strict=True):
        write_table(path, table)
    test_sets = {}
    for scored, table, path in zip(data.test_sets, tests, files, strict=True):
        figures = task.measure(table, dev, detection=scored.detection, **data.threshold_options)
        test_sets[scored.name] = figures | {
            "scores": path.relative_to(run.folder).as_posix(),
            "unscored": scored.unscored,
            "notes": [*figures.get("notes", []), *scored.notes],
        }
    if unscored := len(data.dev_set.unscored):
        notes = [*notes, f"{unscored} dev samples have no face and did not count towards the threshold."]
    # Weights that the target picked stay target-picked, whatever sets the threshold now.
    target_picked = checkpoint.about.selected_on == "target"
    results = Results(
        task=task.name,
        test_sets=test_sets,
        run=run.name,
        protocol=data.protocol_name,
        synthetic=any(store.synthetic for scored in data.test_sets for store in scored.stores),
        trained_on_synthetic=checkpoint.about.synthetic,
        selected_on="target" if target_picked else data.selected_on,
        scored=data.scored,
        as_published=target_picked and data.selected_on == "target" and data.scored == "frames",
        checkpoint={"file": checkpoint.path.name, "epoch": checkpoint.epoch, "step": checkpoint.step},
        dev=task.dev_metrics(dev),
        notes=notes,
        content=data.scored_content(),
    )
    run.write_results(results)
    return results

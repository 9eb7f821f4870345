"""Scoring one checkpoint on its dev and test sets."""

from pathlib import Path
from typing import Any

import torch

from datamodules.face_data import FaceDataModule
from lightning_app import hardware
from lightning_app.callbacks.scores import Scores
from lightning_app.checkpoints import Checkpoint, load_checkpoint, load_model
from lightning_app.errors import CommandError
from lightning_app.run_results import write_results
from lightning_app.runs import Run, affects_learning, changed_settings, new_run
from lightning_app.settings import Settings
from lightning_app.terminal import say
from lightning_app.tracking import log_results
from lightning_app.trainers import build_trainer, running


def uses_several_devices(overrides: list[str]) -> bool:
    """Whether a Trainer might start further ranks. Under torchrun and srun they are there already."""
    asked = any(word.partition("=")[0] in ("--trainer.devices", "--config", "-c") for word in overrides)
    return not hardware.launcher_layout() and (asked or torch.cuda.device_count() > 1)


def test_run(
    run: Run | None, ckpt_path: str | None, overrides: list[str], runs: Path
) -> dict[str, Any] | None:
    """The metrics, on the first rank. `run` is None for a checkpoint that has no folder."""
    checkpoint = load_checkpoint(_checkpoint_path(run, ckpt_path))
    recipe = checkpoint.recipe
    if run:  # a resumed run may have moved its data since its best checkpoint
        recipe["data"]["init_args"]["root"] = run.config["data"]["init_args"]["root"]
    settings = Settings("test", overrides, recipe | {"wandb": run.config.get("wandb", {}) if run else {}})
    config, data = settings.resolved, settings.build_data()
    recipe = Settings("test", [], recipe).resolved
    changed = [name for name in changed_settings(recipe, config) if affects_learning(name)]
    _check_data(checkpoint, data)
    trained = recipe["model"]["init_args"]
    changes = {
        name: value for name, value in config["model"]["init_args"].items() if value != trained.get(name)
    }
    model = load_model(checkpoint, **changes)

    scores = Scores(data)
    trainer = build_trainer(settings.trainer_settings() | {"logger": False}, [scores])
    with running(trainer):
        trainer.test(model, datamodule=data, verbose=False)
        if not trainer.is_global_zero:
            return None
        notes = []
        if run and not run.record["finished"]:
            notes.append(
                f"{run.name} has not finished training; this is step {checkpoint.content['global_step']}."
            )
        if changed:
            notes.append(f"Tested with other settings than it was trained with: {', '.join(changed)}.")
        is_own_result = run and not changed and checkpoint.path.samefile(run.checkpoint)
        target = run if run and is_own_result else _retest_folder(run, runs, checkpoint, config, data)
        metrics = write_results(target, checkpoint, data, scores.tables, notes)
        if is_own_result and "wandb_id" in target.record:
            log_results(target, target.config | {"wandb": config["wandb"]}, metrics)
    say(f"Scores and metrics.json are in {target.folder}")
    return metrics


def _checkpoint_path(run: Run | None, ckpt_path: str | None) -> Path:
    if run and ckpt_path in (None, "best", "last"):
        return run.last_checkpoint if ckpt_path == "last" else run.checkpoint
    return Path(str(ckpt_path))


def _check_data(checkpoint: Checkpoint, data: FaceDataModule) -> None:
    if data.task != checkpoint.about["task"]:
        raise CommandError(
            f"{checkpoint.path} is a {checkpoint.about['task']} model; the data is for {data.task}."
        )
    if data.image_size != checkpoint.content["hyper_parameters"]["image_size"]:
        raise CommandError("--data.image_size must stay as the model was trained.")
    if not data.test_sets:
        raise CommandError("This run names no test set. Name a prepared dataset with --data.test '[NAME]'.")
    for store in (store for scored in (data.dev_set, *data.test_sets) for store in scored.stores):
        if not store.crop.frames_like(checkpoint.crop):
            raise CommandError(
                f"{store.folder} is cropped as {store.crop}, but the model was trained on {checkpoint.crop}. "
                "Prepare it with the same settings."
            )
    # Another protocol, or a dataset that has changed, could put what the model has seen into dev or test.
    if data.training_subjects() != checkpoint.about["training_subjects"]:
        raise CommandError(
            f"{checkpoint.path} was trained under {checkpoint.about['protocol']}, on other people than these "
            "settings train on, so dev or test could hold its training data. Keep the training settings, "
            "and keep in --data.test any dataset that was split between training and test."
        )


def _retest_folder(
    run: Run | None, runs: Path, checkpoint: Checkpoint, config: dict[str, Any], data: FaceDataModule
) -> Run:
    retest = new_run((run.folder if run else runs) / "retests", data.protocol_name)
    record = {"task": data.task, "protocol": data.protocol_name, "seed": data.seed, "finished": True}
    retest.start(config, record | {"checkpoint": str(checkpoint.path.resolve())})
    return retest

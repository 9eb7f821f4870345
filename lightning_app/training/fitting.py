"""Training a model, or continuing a run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from datamodules.face_data import FaceDataModule
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import say
from lightning_app.runs.changes import affects_learning, changed_settings
from lightning_app.runs.checkpoints import load_checkpoint, loadable_sections, provenance
from lightning_app.runs.classes import allow_configured
from lightning_app.runs.config_files import Layer, configs_among
from lightning_app.runs.folder import Destination
from lightning_app.runs.records import Config
from lightning_app.runs.settings import Settings
from lightning_app.runs.trained import TrainedRun
from lightning_app.training.callbacks.divergence import DivergenceGuard
from lightning_app.training.callbacks.progress import RunProgress
from lightning_app.training.callbacks.resume import ResumeCheckpoint
from lightning_app.training.callbacks.run_folder import RunFolder
from lightning_app.training.callbacks.scores import Scores
from lightning_app.training.callbacks.selection import BestCheckpoint
from lightning_app.training.callbacks.validation import ValidationSpacing
from lightning_app.training.starting import open_source, shape_layers, starting_settings
from lightning_app.training.trainer import build_trainer, running


def fit(layers: Sequence[Layer], destination: Destination, ckpt_path: Path | None = None) -> None:
    """`layers` are laid over the settings of the run or the checkpoint that is continued, if any."""
    allow_configured(configs_among(layers))
    resumed = destination.resumed
    ckpt_path = resumed.resume_point() if resumed else ckpt_path
    # A run that starts again from nothing still has to agree with a best checkpoint that it has kept.
    reference = ckpt_path or (resumed.kept_checkpoint if resumed else None)
    earlier = TrainedRun(load_checkpoint(reference), resumed) if reference else None
    if resumed:
        stored = [resumed.config | loadable_sections(resumed.config, resumed.record.format_version)]
    else:
        stored = [earlier.recipe] if earlier else []
    layers = [*stored, *layers]
    init = next((config["init"] for config in reversed(configs_among(layers)) if "init" in config), None)
    source, started_from = None, earlier.checkpoint.about.started_from if earlier else None
    if init and ckpt_path is None:
        source = open_source(Path(init))
        settings, started_from = starting_settings(source, layers)
    else:
        settings = Settings(*layers, *shape_layers(started_from["settings"] if started_from else {}))
    config, data = settings.resolved, settings.build_data()
    if earlier:
        _check_same_settings(earlier, config)
        data.seen = earlier.seen(data.root)
    elif source:
        data.seen = source.seen(data.root)
    data.check_prepared()
    if earlier:
        _check_resumable(earlier, config, data, continues=ckpt_path is not None)

    with ExitStack() as held:
        about = replace(provenance(config, data), started_from=started_from)
        if earlier and earlier.checkpoint.about.seen:
            about = replace(about, seen=earlier.checkpoint.about.seen)
        folder = RunFolder(destination, config, data, held)
        guard, scores = DivergenceGuard(), Scores(data)
        best = [] if data.selected_on == "last epoch" else [BestCheckpoint(folder, scores, about)]
        last = ResumeCheckpoint(folder, guard, data, about)
        pacing = [ValidationSpacing(data), RunProgress(scores, data.batch_size)]
        trainer = build_trainer(settings.trainer_settings(), [folder, guard, scores, *pacing, *best, last])
        if accumulation := data.accumulation(trainer.world_size):
            if trainer.accumulate_grad_batches not in (1, accumulation):
                raise CommandError("Accumulation follows from --data.images_per_step; change that instead.")
            trainer.accumulate_grad_batches = accumulation
        model = settings.build_model(data, initial_weights=ckpt_path is None)
        if source:
            model.start_from(source.start)
        if trainer.is_global_zero:
            for note in about.notes:
                say(note)
        del earlier, source  # they keep their files mapped
        with running(trainer):
            trainer.fit(model, datamodule=data, ckpt_path=ckpt_path, weights_only=True)
    if trainer.is_global_zero:
        tuned = " Its checkpoint was selected on the test set." if data.selected_on == "target" else ""
        following = "test" if data.names_test_sets else "export"
        dev = best[0].kept if best else scores.dev
        result = f", dev EER {dev['eer']:.2f}%.{tuned}" if dev else "."
        say(f"Finished at step {trainer.global_step}{result} Next: livefair {following} {folder.run.folder}")


def _check_same_settings(earlier: TrainedRun, config: Config) -> None:
    """A checkpoint would silently undo some changed settings, and be spoilt by others."""
    changed = changed_settings(Settings(earlier.recipe).resolved, config)
    if fixed := [name for name in changed if affects_learning(name, ("trainer.gradient_clip_val",))]:
        raise CommandError(
            f"A resumed run cannot change --{', --'.join(fixed)}. Leave that out, or start a new run. "
            "Devices, precision, length, workers and the data's folder can change."
        )


def _check_resumable(earlier: TrainedRun, config: Config, data: FaceDataModule, continues: bool) -> None:
    path, about = earlier.checkpoint.path, earlier.checkpoint.about
    if not earlier.was_trained_on(data):
        raise CommandError(
            f"The samples or labels in {data.root} are not those that {path} was trained on. Check "
            f"--data.root, or start a new run from its weights with --init {path}."
        )
    if continues and about.position is None:
        raise CommandError(f"{path} holds weights only. Continue from the run's last.ckpt.")
    if about.position and 0 <= (config["trainer"]["max_epochs"] or -1) < about.position["epoch"]:
        raise CommandError(
            f"The run has done {about.position['epoch']} epochs, more than --trainer.max_epochs."
        )

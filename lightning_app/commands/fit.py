"""`fit`: train a model, or continue a run."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning_app.errors import CommandError
from lightning_app.runs import DEFAULT_RUNS, Run, affects_learning, changed_settings, run_of_checkpoint
from lightning_app.terminal import say

if TYPE_CHECKING:
    from lightning_app.checkpoints import Checkpoint

OTHER_OPTIONS = """\
LightningCLI's options work too, and later ones win:
  --config NAME             a YAML file, or a packaged config such as fas_ocim.yaml; may be repeated
  --data.X, --model.X       such as --data.root, --data.protocol OCI-M, --model.sc_weight 0
  --trainer.X               such as --trainer.devices 4, --trainer.max_steps 100
  --wandb.X                 mode, project, entity, group, tags
  --seed_everything N
  --checkpoint_every_seconds N
  --as_published            select on the test set and score frames, as LDCformer's authors did
  --print_config            print every setting of a config, with the overrides applied
"""


def main(argv: list[str]) -> None:
    options, overrides = _parser().parse_known_args(argv)
    if not overrides and not options.resume and not options.ckpt_path:
        raise CommandError("Name a config, such as `livefair fit --config fas_ocim.yaml`.")
    run, resume_from = _destination(options, overrides)

    from lightning_app.callbacks.divergence import DivergenceGuard
    from lightning_app.callbacks.resume import ResumeCheckpoint
    from lightning_app.callbacks.run_folder import RunFolder
    from lightning_app.callbacks.scores import Scores
    from lightning_app.callbacks.selection import BestCheckpoint
    from lightning_app.checkpoints import load_checkpoint, provenance
    from lightning_app.settings import Settings
    from lightning_app.trainers import build_trainer, running

    checkpoint = load_checkpoint(resume_from) if resume_from else None
    resuming = bool(run and (options.resume or options.ckpt_path) and not options.name)
    stored = run.config if run and resuming and run.exists else _stored_in(checkpoint)
    settings = Settings("fit", overrides, stored)
    config, data = settings.resolved, settings.build_data()

    data.check_prepared()
    about = provenance(config, data)
    if checkpoint:
        _check_resumable(checkpoint, about)
    folder = RunFolder(options.runs, run, resuming, config, data)
    guard, scores = DivergenceGuard(), Scores(data)
    best = [] if data.selected_on == "last epoch" else [BestCheckpoint(folder, scores, about)]
    last = ResumeCheckpoint(folder, guard, data, about, config["checkpoint_every_seconds"])
    trainer = build_trainer(settings.trainer_settings(), [folder, guard, scores, *best, last])
    if accumulation := data.accumulation(trainer.world_size):
        if trainer.accumulate_grad_batches not in (1, accumulation):
            raise CommandError("Accumulation follows from --data.images_per_step; change that instead.")
        trainer.accumulate_grad_batches = accumulation
    model = settings.build_model(data, resuming=checkpoint is not None)

    failed = True
    try:
        with running(trainer):
            trainer.fit(model, datamodule=data, ckpt_path=resume_from, weights_only=True)
        failed = False
    finally:
        folder.close(failed)
    if trainer.is_global_zero:
        tuned = " Its checkpoint was selected on the test set." if data.selected_on == "target" else ""
        following = "test" if data.names_test_sets else "export"
        say(f"Finished at step {trainer.global_step}.{tuned} Next: livefair {following} {folder.run.folder}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livefair fit",
        description="Train a model on every device present.",
        epilog=OTHER_OPTIONS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--runs", type=Path, default=DEFAULT_RUNS, help="where runs go (default: runs)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--name", help="the run's folder name (default: the time and the protocol)")
    where.add_argument(
        "--resume", type=Path, metavar="RUN", help="continue RUN; with --config, start it if need be"
    )
    parser.add_argument("--ckpt_path", type=Path, help="continue from this checkpoint")
    return parser


def _destination(options: argparse.Namespace, overrides: list[str]) -> tuple[Run | None, Path | None]:
    """The folder to train in, unless it is to be a new one, and the checkpoint to go on from."""
    if options.resume:
        run = Run(options.resume)
        if options.ckpt_path:
            raise CommandError("Give --resume or --ckpt_path, not both.")
        if not run.exists and not any(
            argument.partition("=")[0] in ("--config", "-c") for argument in overrides
        ):
            raise CommandError(f"{run.folder} is not a run folder. Add --config to start a run there.")
        return run, run.last_checkpoint if run.last_checkpoint.is_file() else None
    if options.name:
        return Run(options.runs / options.name), options.ckpt_path
    owner = run_of_checkpoint(options.ckpt_path) if options.ckpt_path else None
    is_its_last = owner and owner.last_checkpoint == options.ckpt_path.resolve()
    return owner if is_its_last else None, options.ckpt_path


def _stored_in(checkpoint: "Checkpoint | None") -> dict[str, Any] | None:
    if checkpoint is None:
        return None
    trainer = checkpoint.about["config"]["trainer"]
    numbers = {name: value for name, value in trainer.items() if isinstance(value, int | float)}
    return checkpoint.recipe | {"trainer": numbers}


def _check_resumable(checkpoint: "Checkpoint", about: dict[str, Any]) -> None:
    """A checkpoint would silently undo some changed settings, such as rates, and be spoilt by others."""
    from lightning_app.settings import Settings

    if "optimizer_states" not in checkpoint.content:
        raise CommandError(f"{checkpoint.path} holds weights only. Continue from the run's last.ckpt.")
    changed = changed_settings(Settings("fit", [], _stored_in(checkpoint)).resolved, about["config"])
    if fixed := [name for name in changed if affects_learning(name, ("trainer.gradient_clip_val",))]:
        raise CommandError(
            f"A resumed run cannot change --{', --'.join(fixed)}. Leave that out, or start a new run. "
            "Devices, precision, length, workers and the data's folder can change."
        )
    if any(
        checkpoint.about[name] != about[name] for name in ("crop", "training_subjects", "draws_per_epoch")
    ):
        raise CommandError(
            f"The training data is not what {checkpoint.path} was trained on. Check --data.root."
        )
    trainer, position = about["config"]["trainer"], checkpoint.about["position"]
    if 0 <= (trainer["max_epochs"] or -1) < position["epoch"]:
        raise CommandError(f"The run has done {position['epoch']} epochs, more than --trainer.max_epochs.")

"""`fit`: train a model, or continue a run."""

import argparse
from pathlib import Path

from lightning_app.commands.options import add_run_options, command_parser
from lightning_app.errors import CommandError
from lightning_app.runs.config_files import configs_among, layers_of
from lightning_app.runs.folder import Destination, Run, located, run_of_checkpoint

OTHER_OPTIONS = """\
LightningCLI's options work too, and later ones win:
  --config NAME             a YAML file, or a packaged config such as fas_ocim.yaml; may be repeated
  --data.X, --model.X       such as --data.root, --data.protocol OCI-M, --model.sc_weight 0
  --model.help, --data.help list those options
  --plugin FILE.py          imports your own classes
  --trainer.X               such as --trainer.devices 4, --trainer.max_steps 100
  --wandb.X                 mode, project, entity, group, tags
  --seed_everything N
  --checkpoint_every_seconds N
  --as_published            select on the test set and score frames, as LDCformer's authors did
  --print_config            print every setting of a config, with the overrides applied
"""


def main(argv: list[str]) -> None:
    options, overrides = _parser().parse_known_args(argv)
    for section in ("model", "data"):
        if (asked := f"--{section}.help") in overrides:
            from lightning_app.runs.settings import print_options

            place = overrides.index(asked)
            if all(word.startswith("-") for word in overrides[place + 1 : place + 2]):  # else a class follows
                return print_options(section, layers_of(overrides[:place] + overrides[place + 1 :]))
    layers = layers_of(overrides)
    if options.init:
        layers.append({"init": str(located(options.init, options.runs).resolve())})
    if not layers and not options.resume and not options.ckpt_path:
        raise CommandError("Name a config, such as `livefair fit --config fas_ocim.yaml`.")
    destination = _destination(options, has_config=bool(configs_among(layers)))

    from lightning_app.training.fitting import fit

    return fit(layers, destination, options.ckpt_path)


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("fit", "Train a model on every device present.", epilog=OTHER_OPTIONS)
    add_run_options(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--name", help="the run's folder name (default: the time and the protocol)")
    where.add_argument(
        "--resume", type=Path, metavar="RUN", help="continue RUN; with --config, start it if need be"
    )
    start = "start a new run from the weights of a run, an export, or an arcface_torch or AdaFace file"
    parser.add_argument("--init", type=Path, metavar="RUN_OR_MODEL_OR_FILE", help=start)
    parser.add_argument("--ckpt_path", type=Path, help="continue from this checkpoint")
    return parser


def _destination(options: argparse.Namespace, has_config: bool) -> Destination:
    if options.resume:
        if options.ckpt_path:
            raise CommandError("Give --resume or --ckpt_path, not both.")
        if not Run(options.resume).exists and not has_config:
            raise CommandError(f"{options.resume} is not a run folder. Add --config to start a run there.")
        return Destination(options.runs, Run(options.resume), may_resume=True)
    if options.name:
        return Destination(options.runs, Run(options.runs / options.name))
    owner = run_of_checkpoint(options.ckpt_path) if options.ckpt_path else None
    if owner and owner.last_checkpoint == options.ckpt_path.resolve():
        return Destination(options.runs, owner, may_resume=True)
    return Destination(options.runs)

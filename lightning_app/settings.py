"""The LightningCLI behind `fit` and `test`. It parses; the commands decide what to build."""

import argparse
import json
import logging
import typing
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, instantiate_class

from datamodules.face_data import FaceDataModule
from lightning_app.config_files import config_layers
from lightning_app.errors import CommandError
from lightning_app.tracking import WandbSettings
from modules.face_model import FaceModel

TRAINER_DEFAULTS = {
    "logger": False,  # the run adds its CSV and W&B loggers to any that are configured
    "use_distributed_sampler": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
}
PARSER_DETAILS = (
    "Does not validate",
    "Subtypes:",
    "Errors:",
    "Given value",
    "Expected a <class 'NoneType",
    "Problem with given",
)
AS_PUBLISHED = ["--data.select_on=target", "--data.score_by=frame"]


class Settings(LightningCLI):
    """`stored` settings, then each --config and option in `argv` in turn."""

    def __init__(self, command: str, argv: Sequence[str], stored: Mapping[str, Any] | None = None) -> None:
        arguments = [] if stored is None else ["--config", json.dumps(stored)]
        logging.getLogger("lightning.fabric.utilities.seed").setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", "LightningCLI's args parameter")
        try:
            super().__init__(
                FaceModel,
                FaceDataModule,
                subclass_mode_model=True,
                subclass_mode_data=True,
                save_config_callback=None,
                trainer_defaults=TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_kwargs={"prog": f"livefair {command}", "exit_on_error": False, "allow_abbrev": False},
                args=arguments + _expanded(argv),
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except argparse.ArgumentError as error:
            raise CommandError(f"{_essence(str(error))} See `livefair {command} --help`.") from error

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--wandb", type=WandbSettings, default=WandbSettings())
        parser.add_argument(
            "--checkpoint_every_seconds", type=float, default=300, help="How often last.ckpt is refreshed."
        )

    def instantiate_classes(self) -> None:
        """Only resolves: the model's arguments depend on the data, and on resuming nothing is downloaded."""
        self.resolved: dict[str, Any] = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        if self.resolved["seed_everything"] is False:
            raise CommandError("--seed_everything must be a number: the ranks of a run draw from one seed.")
        for section in ("model", "data"):
            if not self.resolved.get(section):
                raise CommandError(f"No {section} is configured. Start from `--config fas_ocim.yaml`.")
            if unknown := self.resolved[section].get("dict_kwargs"):
                raise CommandError(f"The {section} has no setting {', '.join(unknown)}.")
            _refuse_empty(section, self.resolved[section])
        data = self.resolved["data"]["init_args"]
        data["root"] = str(Path(data["root"]).expanduser().resolve())

    def build_data(self) -> FaceDataModule:
        data = instantiate_class((), self.resolved["data"])
        data.seed = self.resolved["seed_everything"]
        return data

    def build_model(self, data: FaceDataModule, resuming: bool) -> FaceModel:
        section, from_data = self.resolved["model"], data.model_arguments()
        model_class = _imported(section["class_path"])
        if model_class.task != data.task:
            raise CommandError(f"{model_class.__name__} needs {model_class.task} data, not {data.task} data.")
        for name, value in from_data.items():
            if section["init_args"][name] not in (None, 0, value):
                raise CommandError(
                    f"--model.{name} follows from the data, which gives {value}. Leave it out."
                )
        return model_class(
            **section["init_args"] | from_data | dict(model_class.without_initial_weights if resuming else {})
        )

    def trainer_settings(self) -> dict[str, Any]:
        config = self.config.clone()
        config.pop("model")
        config.pop("data")
        return dict(vars(self.parser.instantiate(config)["trainer"]))


def _refuse_empty(section: str, config: dict[str, Any]) -> None:
    """jsonargparse lets `null` through for any type, and `pretrained:` would then mean false."""
    hints: dict[str, Any] = {}
    for base in reversed(_imported(config["class_path"]).__mro__):
        hints |= typing.get_type_hints(base.__init__)
    for name, value in config["init_args"].items():
        if value is None and type(None) not in typing.get_args(hints[name]):
            raise CommandError(f"--{section}.{name} is empty. Give it a value, or leave it out.")


def _essence(message: str) -> str:
    """jsonargparse lists each type that it tried; keep the lines that name the setting and the fault."""
    lines = (line.strip().removeprefix("- ") for line in message.splitlines())
    return (
        " ".join(dict.fromkeys(line for line in lines if not line.startswith(PARSER_DETAILS))).rstrip(".")
        + "."
    )


def _imported(class_path: str) -> Any:
    module, _, name = class_path.rpartition(".")
    return getattr(__import__(module, fromlist=[name]), name)


def _expanded(argv: Sequence[str]) -> list[str]:
    """Replace each config's name by its layers' settings, and --as_published by what it stands for."""
    expanded: list[str] = []
    remaining = iter(argv)
    for argument in remaining:
        option, has_value, value = argument.partition("=")
        if option in ("--config", "-c"):
            for layer in config_layers(value if has_value else next(remaining, "")):
                expanded += ["--config", json.dumps(layer, default=str)]
        elif argument != "--as_published":
            expanded.append(argument)
    return expanded + (AS_PUBLISHED if "--as_published" in argv else [])

"""The LightningCLI behind `fit` and `test`. It parses; the commands decide what to build."""

import argparse
import json
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import set_parsing_settings
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, instantiate_class

from datamodules.face_data import FaceDataModule
from lightning_app.errors import CommandError
from lightning_app.runs.changes import flat_settings
from lightning_app.runs.classes import allow_configured
from lightning_app.runs.config_files import (
    PACKAGED,
    Layer,
    as_options,
    configs_among,
    options_among,
    read_yaml,
)
from lightning_app.runs.records import Config, WandbSettings
from modules.face_model import FaceModel

SECTIONS = ("model", "data")
TRAINER_DEFAULTS = {
    "logger": False,  # the run adds its CSV and W&B loggers to any that are configured
    "use_distributed_sampler": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "check_val_every_n_epoch": 0,  # chosen from the sizes of the training and dev sets
}
PARSER_DETAILS = (
    "Does not validate",
    "Subtypes:",
    "Errors:",
    "Given value",
    "Expected a <class 'NoneType",
    "Problem with given",
)


class Settings(LightningCLI):
    """The layers, laid over each other. A config may also name a setting by its dotted name."""

    def __init__(self, *layers: Layer) -> None:
        # Or a `class_path` among a checkpoint's plain values would be imported.
        set_parsing_settings(instantiate_subclass_spec_in_any=False)
        allow_configured(configs_among(layers))
        given = {*options_among(layers), *(str(name) for config in configs_among(layers) for name in config)}
        if any(name.startswith(("optimizer", "lr_scheduler")) for name in given):
            raise CommandError(
                "Each part of a model has its own rate, so the model sets up the optimiser. Use "
                "--model.optimizer adamw, --model.schedule cosine and --model.warmup_steps; see --model.help."
            )
        try:
            super().__init__(
                FaceModel,
                FaceDataModule,
                subclass_mode_model=True,
                subclass_mode_data=True,
                save_config_callback=None,
                trainer_defaults=TRAINER_DEFAULTS,
                seed_everything_default=0,
                parser_kwargs={"prog": "livefair fit", "exit_on_error": False, "allow_abbrev": False},
                args=[word for layer in (_first_classes(layers), *layers) for word in _words(layer)],
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except argparse.ArgumentError as error:
            raise CommandError(f"{_essence(str(error))} See `livefair fit --help`.") from error

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--init", type=str | None, help="The weights that the run starts from.")
        parser.add_argument("--wandb", type=WandbSettings, default=WandbSettings())
        parser.add_argument(
            "--checkpoint_every_seconds", type=float, default=300, help="How often last.ckpt is refreshed."
        )

    def instantiate_classes(self) -> None:
        """Only resolves: the model's arguments depend on the data, and on resuming nothing is downloaded."""
        self.resolved: Config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        if self.resolved["seed_everything"] is False:
            raise CommandError("--seed_everything must be a number: the ranks of a run draw from one seed.")
        for section in SECTIONS:
            if not self.resolved.get(section):
                raise CommandError(f"No {section} is configured. Start from `--config fas_ocim.yaml`.")
            if unknown := self.resolved[section].get("dict_kwargs"):
                raise CommandError(f"The {section} has no setting {', '.join(unknown)}.")
            self.resolved[section].setdefault("init_args", {})
            _refuse_empty(section, self.resolved[section])
        data = self.resolved["data"]["init_args"]
        data["root"] = str(Path(data["root"]).expanduser().resolve())

    @property
    def task(self) -> str:
        return _imported(self.resolved["data"]["class_path"]).task

    @property
    def method(self) -> type[FaceModel]:
        return _imported(self.resolved["model"]["class_path"])

    def build_data(self) -> FaceDataModule:
        data = instantiate_class((), self.resolved["data"])
        data.seed = self.resolved["seed_everything"]
        return data

    def build_model(self, data: FaceDataModule, initial_weights: bool = True) -> FaceModel:
        arguments = dict(self.resolved["model"]["init_args"])
        model_class = self.method
        if model_class.task != data.task:
            raise CommandError(f"{model_class.__name__} needs {model_class.task} data, not {data.task} data.")
        for name, value in data.model_arguments().items():
            if arguments.get(name) not in (None, 0, value):
                raise CommandError(
                    f"--model.{name} follows from the data, which gives {value}. Leave it out."
                )
            if name in arguments:
                arguments[name] = value
        if not initial_weights:
            arguments |= model_class.initial_weights_off(arguments)
        return model_class(**arguments)

    def trainer_settings(self) -> dict[str, Any]:
        config = self.config.clone()
        config.pop("model")
        config.pop("data")
        return dict(vars(self.parser.instantiate(config)["trainer"]))


def print_options(section: str, layers: Sequence[Layer]) -> None:
    """List the options of the configured model or data, or else of each packaged one."""
    if layers:
        configs = [Settings(*layers).resolved]
    else:
        configs = [read_yaml(path) for path in sorted(PACKAGED.glob("*.yaml"))]
    for class_path in filter(None, dict.fromkeys(one.get(section, {}).get("class_path") for one in configs)):
        parser = LightningArgumentParser(
            usage=f"--{section}.class_path {class_path}", description="", add_help=False
        )
        parser.add_class_arguments(_imported(class_path), section)
        parser.print_help()


def _refuse_empty(section: str, config: Config) -> None:
    """jsonargparse lets `null` through for any type, and `pretrained:` would then mean false."""
    hints: dict[str, Any] = {}
    for base in reversed(_imported(config["class_path"]).__mro__):
        hints |= typing.get_type_hints(base.__init__)
    for name, value in config["init_args"].items():
        if value is None and name in hints and type(None) not in typing.get_args(hints[name]):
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


def _first_classes(layers: Sequence[Layer]) -> Config:
    """So that an option may stand before the config that names its class."""
    named = {name: one for config in configs_among(layers)[::-1] for name, one in flat_settings(config)}
    return {name: named[name] for name in ("model.class_path", "data.class_path") if name in named}


def _words(layer: Layer) -> list[str]:
    if isinstance(layer, str):
        return [layer]
    dotted = {name: value for name, value in layer.items() if "." in str(name)}
    nested = {name: value for name, value in layer.items() if name not in dotted}
    config = ["--config", json.dumps(nested, default=str)] if nested else []
    return config + as_options(dotted)

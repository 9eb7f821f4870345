"""`fit --init`: a new run from an earlier run, an export or another maker's file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file

from datamodules.fingerprints import Fingerprints
from datamodules.version_1_training import from_salted_hashes
from lightning_app.errors import CommandError
from lightning_app.inference.model_folder import WEIGHTS_FILE, ModelFolder, description_in, open_model
from lightning_app.inference.seen_data import seen_by
from lightning_app.inference.torch_runtime import model_arguments
from lightning_app.runs.checkpoints import KEY
from lightning_app.runs.config_files import Layer, configs_among, options_among
from lightning_app.runs.folder import PROTOCOL
from lightning_app.runs.records import Config, StartedFrom, TrainingDataset
from lightning_app.runs.settings import Settings
from lightning_app.runs.trained import TrainedRun
from modules.checkpoint_file import read_checkpoint_file
from modules.start import Start


@dataclass(frozen=True)
class Source:
    """At most one of `trained` and `model` is set. With neither, nothing is known of the training data."""

    start: Start
    task: str | None = None
    trained: TrainedRun | None = None
    model: ModelFolder | None = None

    @property
    def datasets(self) -> dict[str, TrainingDataset]:
        """All that the weights have learnt from, through earlier starts too."""
        if self.trained:
            return self.trained.checkpoint.about.all_datasets
        used = self.model.about.training["datasets"] if self.model else {}
        return {
            name: {"dataset": one["dataset"], "synthetic": one["synthetic"]} for name, one in used.items()
        }

    def seen(self, root: Path) -> list[Fingerprints]:
        """Their fingerprints. `root` may hold the datasets of which format version 1 says too little."""
        if self.trained:
            return self.trained.seen(None if Path(self.trained.data_root).is_dir() else root)
        seen = seen_by(self.model) if self.model else []
        return seen + from_salted_hashes(seen, [root / name for name in self.datasets])


def open_source(path: Path) -> Source:
    if description_in(path):
        model = open_model(path)
        if model.about.imported:
            raise CommandError(f"{path} is an import. Start from its maker's PyTorch file instead.")
        start = Start(
            path,
            "export",
            load_file(model.file(WEIGHTS_FILE)),
            model_arguments(model.about) | {"image_size": model.about.image_size},
        )
        return Source(start, model.about.task, model=model)
    if path.is_file() and KEY not in read_checkpoint_file(path):
        return Source(Start(path, "file", {}, {}))
    trained = TrainedRun.find(path)
    start = Start(
        path,
        "run",
        trained.checkpoint.content["state_dict"],
        trained.model_arguments | {"image_size": trained.image_size},
    )
    return Source(start, trained.checkpoint.about.task, trained)


def starting_settings(source: Source, layers: Sequence[Layer]) -> tuple[Settings, StartedFrom]:
    """The user's settings, with the network's shape taken from the weights."""
    if not any(name.startswith("model") for config in configs_among(layers) for name in config):
        layers = [_earlier_recipe(source, layers), *layers]
    asked, path = Settings(*layers), source.start.path
    if source.task not in (None, asked.task):
        raise CommandError(f"{path} is a {source.task} model, and the config is for {asked.task}.")
    sections = {section: asked.resolved[section]["init_args"] for section in ("model", "data")}
    current = {f"{section}.{name}": one for section, own in sections.items() for name, one in own.items()}
    given = asked.method.arguments_from(source.start)
    shape = {
        "data.image_size" if name == "image_size" else f"model.{name}": one for name, one in given.items()
    }
    shape = {name: value for name, value in shape.items() if name in current}
    for name in (".".join(option.split(".")[:2]) for option in options_among(layers)):
        if name in shape and shape[name] != current[name]:
            raise CommandError(f"--{name} follows from {path}, which gives {shape[name]}. Leave it out.")
    return Settings(asked.resolved, *shape_layers(shape)), StartedFrom(
        settings=shape, datasets=source.datasets
    )


def shape_layers(shape: Config) -> list[Layer]:
    """Each setting is emptied first, or a mapping would be merged with the config's."""
    return [{name: None for name, value in shape.items() if isinstance(value, dict)}, shape]


def _earlier_recipe(source: Source, layers: Sequence[Layer]) -> Config:
    if source.trained is None:
        raise CommandError(
            f"{source.start.path} holds weights, but no recipe to train them by. Add --config."
        )
    recipe = source.trained.recipe
    arguments = recipe["data"]["init_args"]
    if {"data.protocol", "data.train"} & set(options_among(layers)):  # new data replaces every earlier list
        arguments = {name: value for name, value in arguments.items() if f"data.{name}" not in PROTOCOL}
    lengths = ("max_epochs", "max_steps", "gradient_clip_val", "check_val_every_n_epoch")
    trainer = {name: value for name, value in recipe["trainer"].items() if name in lengths}
    return recipe | {"data": recipe["data"] | {"init_args": arguments}, "trainer": trainer}

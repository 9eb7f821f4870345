"""What a livefair checkpoint holds beside its weights, and opening one safely."""

import base64
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datamodules.face_data import FaceDataModule
from datamodules.faces.crop_settings import CropSettings
from datamodules.fingerprints import packed
from datamodules.limits import check_format_version
from lightning_app.runs.classes import path_of, recorded_class
from lightning_app.runs.records import FORMAT_VERSION, KEY, Config, Provenance
from modules.checkpoint_file import read_checkpoint_file
from modules.errors import ModelError
from modules.face_model import FaceModel

VERSION_1_FROM_DATA = ("image_size", "families", "identities", "groups")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    content: dict[str, Any]  # Lightning's
    about: Provenance

    @property
    def step(self) -> int:
        return self.content["global_step"]

    @property
    def epoch(self) -> int:
        return self.content["epoch"]

    @property
    def recipe(self) -> Config:
        """Its settings as a config. The trainer's can name classes, so only their numbers are kept."""
        config = self.about.config
        numbers = {name: one for name, one in config["trainer"].items() if isinstance(one, int | float)}
        sections = loadable_sections(config, self.about.format_version)
        return sections | {
            "seed_everything": int(config["seed_everything"]),
            "trainer": numbers,
            "init": config.get("init"),
        }


def provenance(config: Config, data: FaceDataModule) -> Provenance:
    arguments = config["model"]["init_args"]
    return Provenance(
        task=data.task,
        protocol=data.protocol_name,
        selected_on=data.selected_on,
        config=config,
        from_data={name: value for name, value in data.model_arguments().items() if name in arguments},
        crop=data.crop,
        datasets={s.name: {"dataset": s.dataset, "synthetic": s.synthetic} for s in data.training_stores},
        training_subjects=data.training_subjects(),
        draws_per_epoch=len(data.training_set),
        notes=list(data.division.notes),
        seen=base64.b64encode(packed([*data.seen, *data.fingerprints()])).decode(),
        content=data.training_content(),
    )


def load_checkpoint(path: Path) -> Checkpoint:
    content = read_checkpoint_file(path)
    about = content[KEY] if isinstance(content.get(KEY), dict) else {}
    check_format_version(about.get("format_version"), FORMAT_VERSION, path)
    try:
        read = {"crop": CropSettings(**about["crop"])}
        if about["format_version"] == 1:
            saved = content["hyper_parameters"]
            about = about | {
                "from_data": {name: saved[name] for name in VERSION_1_FROM_DATA if name in saved}
            }
        return Checkpoint(path, content, Provenance(**about | read))
    except (KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged ({error}).") from error


def loadable_sections(stored: Config, version: int) -> Config:
    """A stored config's model and data in today's format, if their classes may be loaded."""
    model = recorded_class(stored["model"]["class_path"], FaceModel)
    data = recorded_class(stored["data"]["class_path"], FaceDataModule)  # type: ignore[type-abstract]
    arguments = stored["model"].get("init_args", {})
    if version == 1:
        taken = inspect.signature(model).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
        added = {name: one for name, one in model.version_1_arguments.items() if takes_any or name in taken}
        arguments = added | arguments
    return {
        "model": {"class_path": path_of(model), "init_args": dict(arguments)},
        "data": {"class_path": path_of(data), "init_args": dict(stored["data"]["init_args"])},
    }

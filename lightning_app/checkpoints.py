"""What a livefair checkpoint holds beside its weights, and opening one safely."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from datamodules.face_data import FaceDataModule
from datamodules.faces.crop_settings import CropSettings
from datamodules.limits import check_format_version
from modules.checkpoint_file import read_checkpoint_file
from modules.errors import ModelError
from modules.face_model import FaceModel

FORMAT_VERSION = 1
KEY = "livefair"
# A checkpoint names its task, never a class: an import path in a user's file could run code.
CLASSES = {
    "liveness": {
        "model": "modules.ldcformer_fas.LDCformerFAS",
        "data": "datamodules.liveness.datamodule.LivenessDataModule",
    },
    "recognition": {
        "model": "modules.pct_fair_fr.PCTFairFR",
        "data": "datamodules.recognition.datamodule.RecognitionDataModule",
    },
}


def provenance(config: Mapping[str, Any], data: FaceDataModule) -> dict[str, Any]:
    """The entry under `KEY`: all that is needed to test, resume or ship the weights without their folder."""
    return {
        "format_version": FORMAT_VERSION,
        "task": data.task,
        "protocol": data.protocol_name,
        "selected_on": data.selected_on,
        "config": dict(config),
        "crop": asdict(data.crop),
        "datasets": {s.name: {"dataset": s.dataset, "synthetic": s.synthetic} for s in data.training_stores},
        "training_subjects": data.training_subjects(),
        "draws_per_epoch": len(data.training_set),
    }


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    content: dict[str, Any]

    @property
    def about(self) -> dict[str, Any]:
        """What `provenance` wrote."""
        return self.content[KEY]

    @property
    def crop(self) -> CropSettings:
        return CropSettings(**self.about["crop"])

    @property
    def synthetic(self) -> bool:
        return any(dataset["synthetic"] for dataset in self.about["datasets"].values())

    @property
    def recipe(self) -> dict[str, Any]:
        """The model, data and seed as a config. The trainer's section can name classes, so it is left out."""
        config, classes = self.about["config"], CLASSES[self.about["task"]]
        sections = {
            key: {"class_path": path, "init_args": config[key]["init_args"]} for key, path in classes.items()
        }
        return sections | {"seed_everything": config["seed_everything"]}


def load_checkpoint(path: Path) -> Checkpoint:
    content = read_checkpoint_file(path)
    about = content.get(KEY)
    check_format_version(
        about.get("format_version") if isinstance(about, dict) else None, FORMAT_VERSION, path
    )
    return Checkpoint(path, content)


def load_model(checkpoint: Checkpoint, **changes: Any) -> FaceModel:
    """The trained model in eval mode, with no download. `changes` replace constructor arguments."""
    model_class = _class(checkpoint, "model")
    model = model_class(
        **{**checkpoint.content["hyper_parameters"], **changes, **model_class.without_initial_weights}
    )
    try:
        model.load_state_dict(checkpoint.content["state_dict"])
    except RuntimeError as error:
        culprit = f"with {', '.join(changes)} changed" if changes else "that its settings describe"
        raise ModelError(f"The weights in {checkpoint.path} do not fit the model {culprit}.") from error
    return model.eval()


def load_data(checkpoint: Checkpoint, **changes: Any) -> FaceDataModule:
    """The DataModule that the checkpoint was trained with. `changes` replace constructor arguments."""
    data = _class(checkpoint, "data")(**checkpoint.recipe["data"]["init_args"] | changes)
    data.seed = checkpoint.recipe["seed_everything"]
    return data


def _class(checkpoint: Checkpoint, section: str) -> Any:
    module, _, name = CLASSES[checkpoint.about["task"]][section].rpartition(".")
    return getattr(import_module(module), name)

"""The crop that a config or an exported model asks of its data."""

from pathlib import Path
from typing import Any, NamedTuple, get_args

from datamodules.faces.crop_settings import DetectorName
from lightning_app.errors import CommandError
from lightning_app.inference.model_folder import open_model
from lightning_app.runs.changes import flat_settings
from lightning_app.runs.config_files import config_layers, setting_name
from lightning_app.tasks import TASKS


class StatedCrop(NamedTuple):
    task: str | None  # None for a config whose data class is the user's own
    options: dict[str, Any]  # those of `prepare`'s margin, size and detector that are stated


def stated_crop(name: str) -> StatedCrop:
    """`name` is a model folder, a config file or a packaged config."""
    if Path(name).is_dir():
        about = open_model(Path(name)).about
        framing = {"margin": about.crop.margin, "size": about.crop.size} if about.task == "liveness" else {}
        return StatedCrop(about.task, {"detector": about.crop.detector, **framing})
    settings = {
        setting_name(key): value for layer in config_layers(name) for key, value in flat_settings(layer)
    }
    if "data.class_path" not in settings:
        raise CommandError(f"{name} configures no data. Give it a base, such as `base: fas_own.yaml`.")
    data_class = str(settings["data.class_path"])
    task = next((task for task in TASKS if data_class.startswith(f"datamodules.{task}.")), None)
    stated = {option: settings.get(f"data.crop_{option}") for option in ("margin", "size", "detector")}
    usable = {
        "margin": type(stated["margin"]) in (int, float),
        "size": type(stated["size"]) is int,
        "detector": stated["detector"] in get_args(DetectorName),
    }
    options = {option: value for option, value in stated.items() if value is not None}
    for option, value in options.items():
        if not usable[option]:
            raise CommandError(
                f"crop_{option} is {value!r} in {name}. Give it a value for `prepare --{option}`."
            )
    return StatedCrop(task, options)

"""A trained run, for every command that takes one: its weights, and the data that they came from."""

import base64
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from datamodules.errors import NotPreparedError
from datamodules.face_data import FaceDataModule
from datamodules.fingerprints import Fingerprints, unpacked
from datamodules.overlap import of_role
from datamodules.version_1_training import from_subjects
from lightning_app.errors import CommandError
from lightning_app.runs.checkpoints import Checkpoint, load_checkpoint
from lightning_app.runs.classes import recorded_class
from lightning_app.runs.folder import DEFAULT_RUNS, Run, located, run_of_checkpoint
from lightning_app.runs.records import Config
from modules.errors import ModelError
from modules.face_model import FaceModel


@dataclass(frozen=True)
class TrainedRun:
    checkpoint: Checkpoint
    run: Run | None  # None for a checkpoint that lies in no run's folder
    moved_root: Path | None = None

    @classmethod
    def find(
        cls, name: Path, runs: Path = DEFAULT_RUNS, root: Path | None = None, ckpt_path: str | None = None
    ) -> Self:
        """`name` is a run's folder or name, or a checkpoint. `ckpt_path` is a file, "best" or "last"."""
        path = located(name, runs)
        if path.is_file():
            return cls(load_checkpoint(path), run_of_checkpoint(path), root)
        if not (run := Run(path)).exists:
            raise CommandError(f"{name} is neither a run folder nor a checkpoint. `livefair fit` makes one.")
        if ckpt_path in (None, "best"):
            return cls(load_checkpoint(run.checkpoint), run, root)
        return cls(
            load_checkpoint(run.last_checkpoint if ckpt_path == "last" else Path(ckpt_path)), run, root
        )

    @cached_property
    def recipe(self) -> Config:
        """The checkpoint's, with the data where it is now: a run may have moved it since."""
        recipe = self.checkpoint.recipe
        latest = self.run.config if self.run else recipe
        recipe["data"]["init_args"]["root"] = str(self.moved_root or latest["data"]["init_args"]["root"])
        return recipe

    @property
    def data_root(self) -> str:
        return self.recipe["data"]["init_args"]["root"]

    @property
    def model_arguments(self) -> dict[str, Any]:
        return self.recipe["model"]["init_args"] | self.checkpoint.about.from_data

    @property
    def image_size(self) -> int:
        return self.recipe["data"]["init_args"]["image_size"]

    @property
    def is_unfinished(self) -> bool:
        return self.run is not None and not self.run.record.finished

    def model(self, **changes: Any) -> FaceModel:
        """In eval mode, with no download. `changes` replace constructor arguments."""
        kind = recorded_class(self.recipe["model"]["class_path"], FaceModel)
        arguments = self.model_arguments | changes
        model = kind(**arguments | kind.initial_weights_off(arguments))
        try:
            model.load_state_dict(self.checkpoint.content["state_dict"])
        except RuntimeError as error:
            culprit = f"with {', '.join(changes)} changed" if changes else "that its settings describe"
            raise ModelError(
                f"The weights in {self.checkpoint.path} do not fit the model {culprit}."
            ) from error
        return model.eval()

    def data(self, **changes: Any) -> FaceDataModule:
        """Its data, with nothing that it has seen in dev or test. `changes` replace constructor arguments."""
        section = self.recipe["data"]
        kind = recorded_class(section["class_path"], FaceDataModule)  # type: ignore[type-abstract]
        data = kind(**section["init_args"] | changes)
        data.seed = self.recipe["seed_everything"]
        if not data.root.is_dir():
            raise NotPreparedError(
                f"The run's datasets ({', '.join(self.checkpoint.about.datasets)}) are not in {data.root}. "
                "Say where they are now with --root."
            )
        about, seen = self.checkpoint.about, self.seen(data.root)
        data.seen = of_role(seen, "training") if about.selected_on == "target" else seen
        data.trains = False
        data.training_stores[0].require_crop(about.crop)
        _ = data.division
        return data

    def tested_data(self) -> FaceDataModule:
        """As its folder's config has it: a retest's differs from the checkpoint's."""
        settings = (self.run.config if self.run else self.recipe)["data"]["init_args"]
        return self.data(**settings | {"root": self.data_root})

    def seen(self, root: Path | None = None) -> list[Fingerprints]:
        """What it was trained and picked on. Format version 1 has only names, which `root` fills in."""
        about = self.checkpoint.about
        if about.seen:
            return unpacked(base64.b64decode(about.seen))
        return [
            from_subjects((root or Path(self.data_root)) / name, people, **about.datasets[Path(name).name])
            for name, people in about.training_subjects.items()
        ]

    def was_trained_on(self, data: FaceDataModule) -> bool:
        """Whether `data` trains on the very samples and labels, as far as the checkpoint can tell."""
        about = self.checkpoint.about
        if about.content:
            return data.training_content() == about.content
        same_people = list(data.training_subjects().values()) == list(about.training_subjects.values())
        return same_people and len(data.training_set) == about.draws_per_epoch

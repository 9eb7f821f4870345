"""Lightning's logger for an `Upload`."""

from collections.abc import Mapping
from typing import Any

from lightning.pytorch.loggers import Logger

from lightning_app.tracking.uploads import STEP, Upload


class UploadLogger(Logger):
    def __init__(self, upload: Upload) -> None:
        super().__init__()
        self._upload = upload

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> None:
        return None

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._upload.send("history", {name: float(value) for name, value in metrics.items()} | {STEP: step})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run began with the whole config."""

"""Writing checkpoints: whole or not at all, and in the order asked."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.plugins import TorchCheckpointIO

from datamodules.atomic import atomic_path
from lightning_app.errors import CommandError

IN_BACKGROUND = "in background"  # as `storage_options`, for a checkpoint whose only tensors are its weights


class AtomicCheckpointIO(TorchCheckpointIO):
    """A write waits for the one before, so last.ckpt is never ahead of a best.ckpt that is still missing."""

    def __init__(self) -> None:
        self._writer = ThreadPoolExecutor(max_workers=1)
        self._pending: Future[None] | None = None

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        self.teardown()
        if storage_options != IN_BACKGROUND:
            _write(checkpoint, Path(path))
            return
        weights = checkpoint["state_dict"]
        for name, tensor in weights.items():  # training goes on changing the originals
            weights[name] = tensor.to("cpu", copy=True)
        self._pending = self._writer.submit(_write, checkpoint, Path(path))

    def teardown(self) -> None:
        """Wait for a write in the background, and raise its error."""
        pending, self._pending = self._pending, None
        if pending:
            pending.result()


def _write(checkpoint: dict[str, Any], path: Path) -> None:
    try:
        with atomic_path(path) as temporary:
            torch.save(checkpoint, temporary)
    except (OSError, RuntimeError) as error:  # torch reports a failed write as RuntimeError
        raise CommandError(
            f"{path} could not be written; is the disk full? Any earlier checkpoint is whole. "
            f"Make room, then run `livefair fit --resume {path.parent.parent}`."
        ) from error

"""How far the whole run is: a bar on a terminal, and elsewhere a line a minute."""

import math
import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from lightning_app.reports.terminal import say
from lightning_app.training.callbacks.scores import Scores

SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_REDRAWS = 60, 1


class RunProgress(Callback):
    """Shows only figures that are on the host already, so it never waits for a GPU."""

    as_bar = False

    def __init__(self, scores: Scores, batch_size: int) -> None:
        self._scores, self._batch_size = scores, batch_size
        self._bar: Progress | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._steps = trainer.estimated_stepping_batches  # infinite for a run without an end
        self._first_step = trainer.global_step
        self._started = self._shown = time.monotonic()
        if self.as_bar and trainer.is_global_zero:
            columns = BarColumn(bar_width=None), TextColumn("{task.description}")
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2)
            self._task = self._bar.add_task("starting", total=self._steps)
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        now, interval = time.monotonic(), SECONDS_BETWEEN_REDRAWS if self._bar else SECONDS_BETWEEN_LINES
        if (
            trainer.is_global_zero
            and now - self._shown >= interval
            and trainer.global_step > self._first_step
        ):
            self._shown = now
            if self._bar:
                self._bar.update(self._task, completed=trainer.global_step, description=self._line(trainer))
            else:
                say(self._line(trainer))

    on_validation_batch_end = on_train_batch_end

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self._bar:
            self._bar.stop()

    on_exception = on_train_end

    def _line(self, trainer: Trainer) -> str:
        """The rate and the time left include this attempt's validations and saves."""
        step = trainer.global_step
        rate = (step - self._first_step) / (self._shown - self._started)
        images = rate * self._batch_size * trainer.world_size * trainer.accumulate_grad_batches
        ends = self._steps < math.inf
        parts = [f"step {step:,}/{self._steps:,}" if ends else f"step {step:,}", f"{images:,.1f} images/s"]
        if self._scores.dev:
            parts.append(f"dev EER {self._scores.dev['eer']:.2f}%")
        if ends:
            minutes, seconds = divmod(round((self._steps - step) / rate), 60)
            parts.append(f"ETA {minutes // 60}:{minutes % 60:02}:{seconds:02}")
        return ", ".join(parts)

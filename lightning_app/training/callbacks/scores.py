"""Gathers what the model returns for dev and test images into score tables."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from datamodules.batches import EvaluationBatch
from datamodules.evaluation_sets import EvaluationSet
from datamodules.face_data import FaceDataModule
from lightning_app.errors import CommandError
from lightning_app.tasks import TASKS


class RawOutputs(Metric):
    """Carries outputs across devices untouched. torchmetrics' curves would put some through a sigmoid."""

    full_state_update = False
    positions: list[Tensor]
    outputs: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("positions", [], dist_reduce_fx="cat")
        self.add_state("outputs", [], dist_reduce_fx="cat")

    def update(self, positions: Tensor, outputs: Tensor) -> None:
        self.positions.append(positions)
        self.outputs.append(outputs)

    def compute(self) -> Tensor:
        """One output per position, in order; the repeats that filled a rank's share are dropped."""
        positions = dim_zero_cat(self.positions).cpu().numpy()
        _, first = np.unique(positions, return_index=True)
        return dim_zero_cat(self.outputs).cpu()[torch.from_numpy(first)]


class Scores(Callback):
    """Every rank ends up with the same tables, so that all agree on which checkpoint is best."""

    def __init__(self, data: FaceDataModule) -> None:
        self._data = data
        self._outputs: defaultdict[int, RawOutputs] = defaultdict(RawOutputs)
        self.dev: dict[str, float] = {}  # of the latest validation
        self.tables: list[pd.DataFrame] = []  # of the latest test: dev, then each test set

    def state_dict(self) -> dict[str, Any]:
        return {name: float(value) for name, value in self.dev.items()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.dev = state_dict

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: EvaluationBatch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._outputs[dataloader_idx].to(outputs.device).update(batch.position, outputs)

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.dev = TASKS[self._data.task].dev_metrics(self._table(0, self._data.dev_set))
        figures = {f"dev/{name}": value for name, value in self.dev.items()}
        pl_module.log_dict(figures, logger=False, prog_bar=True)  # for callbacks that monitor one
        for logger in trainer.loggers:
            logger.log_metrics(figures | {"epoch": trainer.current_epoch}, step=trainer.global_step - 1)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.tables = [
            self._table(*entry) for entry in enumerate([self._data.dev_set, *self._data.test_sets])
        ]

    def _table(self, loader: int, scored: EvaluationSet) -> pd.DataFrame:
        outputs = self._outputs.pop(loader).compute().numpy()
        if len(outputs) != len(scored):
            raise CommandError(
                f"Only {len(outputs)} of the {len(scored)} images of {scored.name} were scored. "
                "Leave out --trainer.limit_val_batches, limit_test_batches and fast_dev_run."
            )
        if not np.isfinite(outputs).all():
            raise CommandError(f"The model's outputs on {scored.name} are not finite: training has diverged.")
        return scored.score_table(outputs)

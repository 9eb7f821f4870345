"""Stops a run that can no longer learn, before it replaces a good checkpoint."""

from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from lightning_app.errors import CommandError

PATIENCE = 20  # batches in a row; the fp16 scaler recovers from a few
SMALLEST_SCALE = 2.0**-10
KEPT = "The last good checkpoint, if one was saved, is kept."


class DivergenceGuard(Callback):
    """Counts on the device and looks every `PATIENCE` batches, so that steps do not wait for the host."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._streaks = torch.zeros(())  # per term: batches since it was last finite
        self._batches = 0

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        terms = outputs.get("terms") or {"total": outputs["loss"]}  # a step may return a bare loss
        self._names = list(terms)
        self._streaks = torch.where(torch.stack(list(terms.values())).isfinite(), 0, self._streaks + 1)
        self._batches += 1
        if self._batches % PATIENCE == 0:
            self._check_terms(trainer, PATIENCE)
            scaler = getattr(trainer.precision_plugin, "scaler", None)
            if scaler is not None and scaler.get_scale() < SMALLEST_SCALE:
                self._check_terms(trainer, 1)
                values = ", ".join(f"{name} {float(term):.3g}" for name, term in terms.items())
                raise CommandError(
                    f"The fp16 loss scale has collapsed at step {trainer.global_step}: gradients overflow "
                    f"at any scale (loss terms: {values}). {KEPT} Resume with --trainer.precision 32-true."
                )

    def check_weights(self, trainer: Trainer) -> None:
        """Raise on every rank unless the weights are fit to be saved or scored."""
        tensors = [
            value for value in trainer.lightning_module.state_dict().values() if value.is_floating_point()
        ]
        finite = bool(torch.stack([tensor.sum() for tensor in tensors]).isfinite().all())
        if not trainer.strategy.reduce_boolean_decision(finite, all=True):
            self._check_terms(trainer, 1)
            raise CommandError(f"The weights are not finite at step {trainer.global_step}. {KEPT}")

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.check_weights(trainer)

    def _check_terms(self, trainer: Trainer, patience: int) -> None:
        if not self._names:
            return
        streaks = (
            trainer.strategy.all_gather(self._streaks).reshape(-1, len(self._names)).amax(dim=0).tolist()
        )
        if max(streaks) >= patience:
            # The term that failed first; the others follow once it has spoilt the weights.
            first = [
                name for name, streak in zip(self._names, streaks, strict=True) if streak == max(streaks)
            ]
            raise CommandError(
                f"The loss term {' and '.join(first)} has not been finite for {max(streaks):.0f} batches, "
                f"at step {trainer.global_step}. {KEPT} Lower the learning rate or that term's weight."
            )

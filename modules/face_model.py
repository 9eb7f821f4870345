"""What both LightningModules share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Literal, TypedDict

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from datamodules.batches import EvaluationBatch


class StepOutput(TypedDict):
    loss: Tensor
    terms: dict[str, Tensor]  # unweighted and detached, so that a callback can name a non-finite one


class FaceModel(LightningModule, ABC):
    """`forward` takes (B, H, W, 3) uint8 RGB and gives live probabilities (B,) or unit embeddings (B, D).

    Constructors take plain values only, since checkpoints store them and load with `weights_only`.
    """

    task: ClassVar[Literal["liveness", "recognition"]]
    # Constructor arguments that switch off reading other weights when a checkpoint is about to be loaded.
    without_initial_weights: ClassVar[Mapping[str, object]]

    @abstractmethod
    def inference_network(self) -> nn.Module:
        """A copy in eval mode with only what inference needs, normalisation included.

        It takes the same images as `forward` and gives live log-odds (B,) or unit embeddings (B, D).
        """

    def validation_step(self, batch: EvaluationBatch, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self(batch.images)

    def test_step(self, batch: EvaluationBatch, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self(batch.images)

    def weighted_loss(self, terms: Mapping[str, Tensor], weights: Mapping[str, float]) -> StepOutput:
        """Sum the terms, and log each as `loss/NAME` and `loss_weighted/NAME` beside `loss/total`."""
        weighted = {name: weights[name] * term for name, term in terms.items()}
        total = torch.stack(list(weighted.values())).sum()
        self.log("loss/total", total, prog_bar=True)
        self.log_dict({f"loss/{name}": term for name, term in terms.items()})
        self.log_dict({f"loss_weighted/{name}": term for name, term in weighted.items()})
        return {"loss": total, "terms": {name: term.detach() for name, term in terms.items()}}

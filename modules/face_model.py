"""What the commands ask of a method. docs/extending.md shows how to add one."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, TypedDict

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from datamodules.batches import EvaluationBatch
from modules.errors import ModelError
from modules.explanation import Sheet
from modules.optimisation import Optimisation, OptimizerName, ParameterGroup, ScheduleName
from modules.start import Start

TIMM_FILE_ARGUMENTS = ("checkpoint_path", "cache_dir", "pretrained_cfg", "pretrained_cfg_overlay")


class StepOutput(TypedDict):
    loss: Tensor
    terms: dict[str, Tensor]  # unweighted and detached, so that a callback can name a non-finite one


class FaceModel(LightningModule):
    """A method names its `task`, builds a `network` and defines `training_step`. The rest has defaults.

    Constructors take plain values only, since checkpoints store them and load with `weights_only`.

    Args:
        optimizer: Adam, AdamW or SGD.
        learning_rate: The peak rate.
        weight_decay: The optimiser's.
        momentum: SGD's.
        schedule: `step` changes the rates at `milestones`; `cosine` and `linear` bring them to 0 by the end.
        warmup_steps: The rates rise evenly over this many steps.
        milestones: After each of these many epochs, `step` multiplies the rates by `decay_factor`.
        decay_factor: See `milestones`.
    """

    task: ClassVar[Literal["liveness", "recognition"]]
    # Constructor arguments that switch off reading other weights when trained ones are about to be loaded.
    without_initial_weights: ClassVar[Mapping[str, object]] = {}
    # For arguments added since format version 1: the values that give the model of that time.
    version_1_arguments: ClassVar[Mapping[str, object]] = {}
    # Constructor arguments that `fit --init` takes from the weights that it starts from.
    shape_arguments: ClassVar[Sequence[str]] = ()
    network: nn.Module  # (B, H, W, 3) uint8 RGB to live log-odds (B,) or unit embeddings (B, D)

    def __init__(
        self,
        optimizer: OptimizerName = "adam",
        learning_rate: float = 1e-4,
        weight_decay: float = 0.0,
        momentum: float = 0.9,
        schedule: ScheduleName = "step",
        warmup_steps: int = 0,
        milestones: Sequence[int] = (),
        decay_factor: float = 0.1,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)  # the subclasses' arguments too
        self.optimisation = Optimisation(
            optimizer, learning_rate, weight_decay, momentum, schedule, warmup_steps, milestones, decay_factor
        )
        self._scheduled_groups: list[ParameterGroup] = []  # none if a subclass brings its own optimiser

    def forward(self, images: Tensor) -> Tensor:
        """Unit embeddings, or live probabilities. Those are float64, since 16 bits soon round them to 1."""
        outputs = self.network(images)
        return outputs.double().sigmoid() if self.task == "liveness" else outputs

    def validation_step(self, batch: EvaluationBatch, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self(batch.images)

    def test_step(self, batch: EvaluationBatch, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        return self(batch.images)

    def features(self, images: Tensor) -> Tensor:
        """(B, D) features for the report's t-SNE."""
        if self.task == "liveness":
            raise ModelError(f"{type(self).__name__} does not define `features`.")
        return self(images)

    def explanation(self, face: np.ndarray) -> Sheet:
        """One row of panels for an (H, W, 3) face. Called in eval mode."""
        raise ModelError(f"{type(self).__name__} does not define `explanation`, so there is nothing to draw.")

    def joint_explanation(self, faces: Sequence[np.ndarray]) -> Sheet | None:
        """What only several faces together can show, if anything."""
        return None

    def inference_network(self) -> nn.Module:
        """A frozen copy with only what inference needs. It maps images as `network` does."""
        return copy.deepcopy(self.network).eval().requires_grad_(False)

    @classmethod
    def initial_weights_off(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The changes to `arguments` with which the constructor reads and downloads nothing."""
        return {name: value for name, value in cls.without_initial_weights.items() if name in arguments}

    @classmethod
    def architecture(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """From a model's arguments, ones that build its `inference_network` again. None names a file."""
        kept = {**arguments, **cls.initial_weights_off(arguments)}
        for name, value in kept.items():
            if isinstance(value, dict):
                kept[name] = {key: one for key, one in value.items() if key not in TIMM_FILE_ARGUMENTS}
        return kept

    @classmethod
    def pretrained_licences(cls, arguments: Mapping[str, Any]) -> dict[str, str | None] | None:
        """For the card: the weights that `network` starts from, with their licences. None is unknown."""
        return None

    @classmethod
    def arguments_from(cls, start: Start) -> dict[str, Any]:
        """The constructor arguments and the `image_size` under which `start_from` takes these weights."""
        names = (*cls.shape_arguments, "image_size")
        return {name: start.arguments[name] for name in names if name in start.arguments}

    def start_from(self, start: Start) -> None:
        """Take on trained weights, so that the outputs equal theirs until the first step."""
        if start.kind == "file":
            raise ModelError(
                f"{type(self).__name__} starts from a run or an export; {start.path} is neither."
            )
        start.load(self.network, start.part("network") if start.kind == "run" else start.state)

    def weighted_loss(self, terms: Mapping[str, Tensor], weights: Mapping[str, float]) -> StepOutput:
        """Sum the terms, and log each as `loss/NAME` and `loss_weighted/NAME` beside `loss/total`."""
        if unweighted := terms.keys() - weights.keys():
            raise ModelError(f"The loss term {min(unweighted)} has no weight. Add it to `self.weights`.")
        weighted = {name: weights[name] * term for name, term in terms.items()}
        total = torch.stack(list(weighted.values())).sum()
        self.log("loss/total", total)  # not for the bar: Lightning would read it from the GPU at every step
        self.log_dict({f"loss/{name}": term for name, term in terms.items()})
        self.log_dict({f"loss_weighted/{name}": term for name, term in weighted.items()})
        return {"loss": total, "terms": {name: term.detach() for name, term in terms.items()}}

    def parameter_groups(self) -> list[ParameterGroup]:
        """Every parameter that learns, once. A resumed run needs the same groups in the same order."""
        learning = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return [ParameterGroup("main", learning, self.optimisation.learning_rate)]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self._scheduled_groups = self.parameter_groups()
        return self.optimisation.build(
            self._scheduled_groups, self.device.type == "cpu", bool(self.trainer.gradient_clip_val)
        )

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        if self._scheduled_groups:
            steps = self.trainer.estimated_stepping_batches
            for group, settings in zip(self._scheduled_groups, optimizer.param_groups, strict=True):
                rate = self.optimisation.rate(group, epoch, self.global_step, steps)
                settings.update(name=group.name, lr=rate)
        super().optimizer_step(epoch, batch_idx, optimizer, optimizer_closure)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.is_logged_step:
            groups = enumerate(optimizer.param_groups)
            self.log_dict({f"lr/{group.get('name', number)}": group["lr"] for number, group in groups})

    @property
    def is_logged_step(self) -> bool:
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        return bool(interval) and (self.global_step + 1) % interval == 0

"""LDCformer with its three training strategies. docs/ldcformer.md lists the departures from the paper."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.batches import NOISE_SIDE, LivenessBatch
from losses.attention import attention_loss
from losses.transition import transition_loss
from losses.triplet import triplet_loss
from modules.checkpoint_file import read_checkpoint_file
from modules.errors import ModelError
from modules.explanation import Sheet
from modules.face_model import TIMM_FILE_ARGUMENTS, FaceModel, StepOutput
from modules.networks.attention_maps import AttentionEstimators, AuxiliaryNet, paired_maps
from modules.networks.ldcformer import LDCformer
from modules.networks.local_operators import OperatorName, unfolded
from modules.optimisation import ParameterGroup
from modules.self_challenging import cells_to_mix, mixed_images, partners
from modules.start import Start


class LDCformerFAS(FaceModel):
    """Face anti-spoofing: is this face live?

    Args:
        backbone: A timm model. One that is not a ViT needs `ldc_blocks: 0`.
        backbone_args: Passed to timm, such as `depth` or `embed_dim`.
        pretrained: Start the backbone and the auxiliary net from timm's weights.
        ldc_blocks: N1, the number of leading blocks with an LDC encoder.
        operator: The local operator in those blocks.
        ls_weight: Weight of the cross-entropy L_ls.
        dual_weight: Beta, the weight of dual-attention supervision; 0 switches it off.
        sc_weight: Gamma, the weight of self-challenging supervision; 0 switches it off.
        trip_weight: Delta for the triplet loss; 0 switches it off.
        tran_weight: Delta for the transitional consistency loss; 0 switches it off.
        learning_rate: Of LDCformer, LE and SE.
        backbone_learning_rate: Of the backbone's own layers, if theirs is to differ from the new ones'.
        auxiliary_backbone: The timm CNN that supplies the activation maps.
        auxiliary_args: Passed to timm for the auxiliary net.
        auxiliary_learning_rate: Of the auxiliary net.
        auxiliary_epochs: The auxiliary net is frozen after this many epochs.
        auxiliary_weights: A checkpoint of a run whose backbone was `auxiliary_backbone`. With
            `auxiliary_epochs: 0` this is the fixed auxiliary net of the paper's Table 4.
        image_size: Set from the data.
        families: The number of attack families in training. Set from the data.
    """

    task = "liveness"
    without_initial_weights = MappingProxyType({"pretrained": False, "auxiliary_weights": None})
    shape_arguments = ("backbone", "backbone_args", "ldc_blocks", "operator")
    network: LDCformer

    def __init__(
        self,
        backbone: str = "vit_base_patch16_224.augreg_in21k_ft_in1k",
        backbone_args: dict[str, Any] | None = None,
        pretrained: bool = True,
        ldc_blocks: int = 2,
        operator: OperatorName = "ldc",
        ls_weight: float = 1.0,
        dual_weight: float = 0.004,
        sc_weight: float = 0.004,
        trip_weight: float = 0.1,
        tran_weight: float = 0.1,
        learning_rate: float = 1e-4,
        auxiliary_backbone: str = "resnet18.a1_in1k",
        auxiliary_args: dict[str, Any] | None = None,
        auxiliary_learning_rate: float = 5e-4,
        auxiliary_epochs: int = 100,
        auxiliary_weights: str | None = None,
        image_size: int = 0,
        families: int = 0,
        backbone_learning_rate: float | None = None,
        **optimisation: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **optimisation)
        optional = {"dual": dual_weight, "sc": sc_weight, "trip": trip_weight, "tran": tran_weight}
        if min(ls_weight, backbone_learning_rate or 0, auxiliary_learning_rate, *optional.values()) < 0:
            raise ModelError("Loss weights and learning rates cannot be negative.")
        self.weights = {"ls": ls_weight} | {name: weight for name, weight in optional.items() if weight}
        self.mixes = not self.weights.keys().isdisjoint({"sc", "trip", "tran"})
        self.families = families
        self.backbone_learning_rate = backbone_learning_rate
        self.auxiliary_learning_rate = auxiliary_learning_rate
        self.auxiliary_epochs = auxiliary_epochs

        self.network = LDCformer(backbone, pretrained, image_size, ldc_blocks, operator, backbone_args or {})
        self.grid_shape = self.network.grid_shape
        if max(self.grid_shape) > NOISE_SIDE:
            raise ModelError(
                f"The patch grid is {self.grid_shape}; at most {NOISE_SIDE} cells a side can be mixed."
            )
        estimates = "dual" in self.weights or "sc" in self.weights
        self.estimators = AttentionEstimators(self.network.grid_width) if estimates else None
        self.auxiliary = None
        if estimates or self.mixes:
            download = pretrained and auxiliary_weights is None
            self.auxiliary = AuxiliaryNet(auxiliary_backbone, download, image_size, auxiliary_args or {})
            if auxiliary_weights is not None:
                _load_auxiliary(self.auxiliary, Path(auxiliary_weights))
            self.auxiliary.requires_grad_(auxiliary_epochs > 0)

    def features(self, images: Tensor) -> Tensor:
        return self.network.features(images)

    def explanation(self, face: np.ndarray) -> Sheet:
        from modules.ldcformer_panels import maps_sheet  # grad-cam is slow to import

        return maps_sheet(self, face)

    def joint_explanation(self, faces: Sequence[np.ndarray]) -> Sheet | None:
        from modules.ldcformer_panels import mixed_sheet

        return mixed_sheet(self, faces) if self.mixes and len(faces) > 1 else None

    def inference_network(self) -> nn.Module:
        return self.network.folded()

    @classmethod
    def pretrained_licences(cls, arguments: Mapping[str, Any]) -> dict[str, str | None] | None:
        if set(arguments.get("backbone_args") or ()) & set(TIMM_FILE_ARGUMENTS):
            return {"a file named in backbone_args": None}
        if not arguments["pretrained"]:
            return {}
        weights = timm.models.get_pretrained_cfg(arguments["backbone"])
        return {f"timm's {arguments['backbone']}": weights.license if weights else None}

    @classmethod
    def arguments_from(cls, start: Start) -> dict[str, Any]:
        arguments = super().arguments_from(start)
        if start.part("auxiliary"):
            own = {
                name: start.arguments[name]
                for name in ("auxiliary_backbone", "auxiliary_args")
                if name in start.arguments
            }
            return arguments | own | dict(cls.without_initial_weights)
        if any(name.endswith(".operator.weight") for name in start.state):  # an export's is one plain kernel
            return arguments | {"operator": "vanilla"}
        return arguments

    def start_from(self, start: Start) -> None:
        if start.kind == "export":
            start = start._replace(state=unfolded(start.state))
        super().start_from(start)
        for name in ("estimators", "auxiliary"):
            if (part := getattr(self, name)) is not None and (state := start.part(name)):
                start.load(part, state)

    def training_step(self, batch: LivenessBatch, batch_idx: int) -> StepOutput:
        output = self.weighted_loss(self.loss_terms(batch), self.weights)
        if self.auxiliary is not None and not self.auxiliary.training and self.trainer.world_size > 1:
            # DDP waits for a gradient of every parameter that could learn when it started.
            output["loss"] = output["loss"] + 0 * sum(one.sum() for one in self.auxiliary.parameters())
        return output

    def loss_terms(self, batch: LivenessBatch) -> dict[str, Tensor]:
        """The unweighted terms of Eq. 10 that are switched on, from one pass over originals and mixed."""
        images, count = batch.images, len(batch.images)
        live = batch.family == 0
        labels = live.long()
        classified = []  # (logits, labels)
        targets = {}
        if self.auxiliary is not None:
            with nullcontext() if self.auxiliary.training else torch.no_grad():
                auxiliary_logits, stage = self.auxiliary.classify(images)
            classified += [(auxiliary_logits, labels)] if self.auxiliary_epochs else []
            maps = self.auxiliary.activation_maps(stage, labels, self.grid_shape)
            targets["dual"] = paired_maps(maps, torch.zeros_like(maps), live)
            if self.mixes:
                cells = cells_to_mix(images, maps, batch.noise)
                targets["sc"] = paired_maps(maps * ~cells, maps * cells, live)
                images = torch.cat([images, mixed_images(images, cells)])

        features, grid = self.network.encode(images)
        logits = self.network.classifier(features)
        classified.append((logits[:count], labels))
        if "sc" in self.weights:
            classified.append((logits[count:], torch.zeros_like(labels)))
        estimated = {}
        if self.estimators is not None:
            rows = slice(0 if "dual" in self.weights else count, None if "sc" in self.weights else count)
            names = [name for name in ("dual", "sc") if name in self.weights]
            estimated = dict(zip(names, self.estimators(grid[rows]).split(count), strict=True))

        with torch.autocast(images.device.type, enabled=False):
            terms = {"ls": torch.stack([functional.cross_entropy(*pair) for pair in classified]).sum()}
            for name, attention in estimated.items():
                terms[name] = attention_loss(attention.to(logits.dtype), targets[name])
            if "trip" in self.weights or "tran" in self.weights:
                terms |= self._transitional_triplet_terms(features.to(logits.dtype), batch.family)
        return terms

    def _transitional_triplet_terms(self, features: Tensor, family: Tensor) -> dict[str, Tensor]:
        """Over every device's features. Each rank takes the global mean; DDP's averaging makes that exact."""
        original, mixed = (self._from_all_devices(half) for half in features.chunk(2))
        family = self._from_all_devices(family)
        mixed_family = family + partners(family)  # the attack parent's, since live is 0
        terms = {}
        if "trip" in self.weights:
            classes = torch.cat([family, self.families + mixed_family])
            terms["trip"] = triplet_loss(torch.cat([original, mixed]), classes, classes > self.families)
        if "tran" in self.weights:
            live, attacks = original[0::2], original[1::2]
            terms["tran"] = transition_loss(live, attacks, family[1::2], mixed, mixed_family, self.families)
        return terms

    def _from_all_devices(self, rows: Tensor) -> Tensor:
        if not torch.distributed.is_initialized() or self.trainer.world_size == 1:
            return rows
        gathered = self.all_gather(rows.contiguous(), sync_grads=rows.requires_grad)
        assert isinstance(gathered, Tensor)
        return gathered.flatten(0, 1)

    def on_train_batch_start(self, batch: LivenessBatch, batch_idx: int) -> None:
        # Derived from the epoch, so that it holds after a resume.
        if self.auxiliary is not None:
            self.auxiliary.train(self.current_epoch < self.auxiliary_epochs)

    def parameter_groups(self) -> list[ParameterGroup]:
        auxiliary = list(self.auxiliary.parameters()) if self.auxiliary else []
        backbone = [] if self.backbone_learning_rate is None else self.network.backbone_parameters()
        apart = {*auxiliary, *backbone}
        main = [parameter for parameter in self.parameters() if parameter not in apart]
        groups = [ParameterGroup("main", main, self.optimisation.learning_rate)]
        if auxiliary:
            rate = self.auxiliary_learning_rate
            groups.append(ParameterGroup("auxiliary", auxiliary, rate, epochs=self.auxiliary_epochs))
        if self.backbone_learning_rate is not None:
            groups.append(ParameterGroup("backbone", backbone, self.backbone_learning_rate))
        return groups


def _load_auxiliary(auxiliary: AuxiliaryNet, path: Path) -> None:
    state = read_checkpoint_file(path).get("state_dict", {})
    network = {
        name.removeprefix("network."): value for name, value in state.items() if name.startswith("network.")
    }
    try:
        auxiliary.load_state_dict(network)
    except RuntimeError as error:
        raise ModelError(f"{path} is not from a run whose backbone was the auxiliary_backbone.") from error

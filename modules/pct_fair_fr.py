"""PCTFairFR: face recognition that subtracts race-induced components from its features (Li et al., 2021)."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datamodules.batches import IdentityBatch
from modules.errors import ModelError
from modules.explanation import Panel, Sheet
from modules.face_model import FaceModel, StepOutput
from modules.networks import pct_probes
from modules.networks.cross_transformer import CrossTransformer
from modules.networks.iresnet import DEPTHS, STAGES, IResNet, IResNetTrunk, stage_side
from modules.networks.pct import PCTEmbedder, PCTNetwork
from modules.optimisation import OptimizerName, ParameterGroup
from modules.pct_settings import MARGIN_LOSSES, Backbone, check_settings
from modules.pct_start import arguments_of, fit_to_data, load_start
from modules.start import Start

LOGGED_PROBES = {"attention_entropy": pct_probes.entropy, "epsilon_ratio": pct_probes.epsilon_ratio}
ATTENTION_CAPTION = (
    "The attention that each place receives from the identity branch, from its least (dark) to its most "
    "(bright). 1x is uniform attention."
)


class PCTFairFR(FaceModel):
    """The defaults are the paper's recipe; docs/pct.md lists what the paper leaves open.

    Args:
        identities: Training identities. Comes from the data.
        groups: Demographic groups. Comes from the data.
        image_size: The side of the aligned crops. Comes from the data.
        method: `baseline` is the identity branch alone; `mtl` adds a race head to it.
        backbone: The identity branch.
        race_backbone: The race branch.
        depths: Blocks in each of the four stages, in place of `backbone`'s.
        race_depths: The same for `race_backbone`.
        widths: Channels in each stage, of both branches.
        embedding_size: The length of an embedding.
        ct_stages: The stages, of 1 to 4, that a cross transformer follows.
        heads: Attention heads.
        normalised_attention: Bounds the attention scores. Without it, training turns attention one-hot.
        initial_weights: An arcface_torch or AdaFace file that the identity branch starts from.
        margin_loss: The identity loss.
        scale: Multiplies the cosines.
        margin: In radians for ArcFace, in cosine for CosFace.
        race_weight: The weight of the race cross-entropy.
        learning_rate: Of the identity branch and the class centres.
        race_learning_rate: Of the race branch and its head.
        weight_decay: On all but the query, key and position parameters.
        milestones: After each of these many epochs, `step` multiplies the rates by `decay_factor`.
        optimizer: Adam, AdamW or SGD.
    """

    task = "recognition"
    without_initial_weights: ClassVar[Mapping[str, object]] = {"initial_weights": None}
    version_1_arguments: ClassVar[Mapping[str, object]] = {"normalised_attention": False}
    network: PCTNetwork

    def __init__(
        self,
        identities: int = 0,
        groups: int = 0,
        image_size: int = 0,
        method: Literal["pct", "baseline", "mtl"] = "pct",
        backbone: Backbone = "iresnet34",
        race_backbone: Backbone = "iresnet18",
        depths: Sequence[int] | None = None,
        race_depths: Sequence[int] | None = None,
        widths: Sequence[int] = (64, 128, 256, 512),
        embedding_size: int = 512,
        ct_stages: Sequence[int] = STAGES,
        heads: int = 2,
        initial_weights: str | None = None,
        margin_loss: Literal["arcface", "cosface"] = "arcface",
        scale: float = 64.0,
        margin: float = 0.35,
        race_weight: float = 1.0,
        learning_rate: float = 0.1,
        race_learning_rate: float = 0.01,
        weight_decay: float = 5e-4,
        milestones: Sequence[int] = (16, 24, 28),
        optimizer: OptimizerName = "sgd",
        normalised_attention: bool = True,
        **optimisation: Any,
    ) -> None:
        super().__init__(
            optimizer=optimizer,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            milestones=milestones,
            **optimisation,
        )
        check_settings(self.hparams)
        identity = IResNet(depths or DEPTHS[backbone], widths, image_size, embedding_size)
        # Drawn before the other parts, so that one seed starts every method from the same identity weights.
        self.centres = nn.Parameter(torch.randn(identities, embedding_size).mul_(0.01))
        race, transformers = None, {}
        if method == "pct":
            race = IResNetTrunk(race_depths or DEPTHS[race_backbone], widths)
            for stage in sorted(set(ct_stages)):
                side = stage_side(image_size, stage)
                transformers[stage] = CrossTransformer(
                    widths[stage - 1], heads, (side, side), normalised_attention
                )
        race_head = None if method == "baseline" else nn.Linear(widths[-1], max(groups, 1))
        self.network = PCTNetwork(identity, race, transformers, race_head)
        self.weights = {"identity": 1.0, "race": race_weight}
        # Set while trained weights wait for their first look at the data.
        self._stand_in_norms: list[nn.Module] | None = None
        if initial_weights is not None:
            self.start_from(Start(Path(initial_weights), "file", {}, {}))

    def forward(self, images: Tensor) -> Tensor:
        return self.network.embed(images)

    def inference_network(self) -> nn.Module:
        return PCTEmbedder(self.network)

    @classmethod
    def architecture(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return super().architecture(arguments) | {"identities": 2, "groups": 2}  # both heads are dropped

    @classmethod
    def arguments_from(cls, start: Start) -> dict[str, Any]:
        return arguments_of(start) | dict(cls.without_initial_weights)

    def start_from(self, start: Start) -> None:
        self._stand_in_norms = load_start(self.network, start)

    def on_train_start(self) -> None:
        if self._stand_in_norms is not None and self.trainer.ckpt_path is None:
            fit_to_data(self.network, self.centres, self._stand_in_norms, self.trainer)
        self._stand_in_norms = None

    @classmethod
    def pretrained_licences(cls, arguments: Mapping[str, Any]) -> dict[str, str | None] | None:
        return {"an arcface_torch or AdaFace file": None} if arguments.get("initial_weights") else {}

    def explanation(self, face: np.ndarray) -> Sheet:
        """Titles give the range, since stretching it would make nearly uniform attention look sharp."""
        panels = []
        for stage, maps in self.attention_maps(torch.tensor(face)[None]).items():
            share = maps[0].numpy() * maps[0].numel()
            title = f"Stage {stage}\n{share.min():.2f}x to {share.max():.2f}x"
            panels.append(Panel(title, face, (share - share.min()) / max(np.ptp(share), 0.01)))
        if not panels:
            raise ModelError(
                f"This run's method is {self.hparams['method']}, which has no attention to draw."
            )
        return Sheet([panels], ATTENTION_CAPTION)

    @torch.no_grad()
    def attention_maps(self, images: Tensor) -> dict[int, Tensor]:
        """By stage, (B, rows, columns) maps that sum to 1: where the identity branch's queries look.

        Call it in eval mode. It is empty for the methods without cross transformers.
        """
        with pct_probes.probed(self.network, pct_probes.received_attention) as maps:
            self.network(images)
        return maps

    def loss_terms(
        self, batch: IdentityBatch, embeddings: Tensor, race_logits: Tensor | None
    ) -> dict[str, Tensor]:
        settings = self.hparams
        loss = MARGIN_LOSSES[settings["margin_loss"]]
        terms = {
            "identity": loss(embeddings, self.centres, batch.identity, settings["scale"], settings["margin"])
        }
        if race_logits is not None:
            terms["race"] = F.cross_entropy(race_logits.to(embeddings.dtype), batch.group)
        return terms

    def training_step(self, batch: IdentityBatch, batch_idx: int) -> StepOutput:
        probes = LOGGED_PROBES if self.is_logged_step else {}
        with ExitStack() as stack:
            found = {
                name: stack.enter_context(pct_probes.probed(self.network, probes[name])) for name in probes
            }
            terms = self.loss_terms(batch, *self.network(batch.images))
        for name, stages in found.items():
            self.log_dict({f"{name}/stage{stage}": value for stage, value in stages.items()})
        return self.weighted_loss(terms, self.weights)

    def parameter_groups(self) -> list[ParameterGroup]:
        race = set(self.network.race_parameters())
        undecayed = {p for attention in self.network.attentions() for p in attention.no_weight_decay()}
        rates = {"identity": self.optimisation.learning_rate, "race": self.hparams["race_learning_rate"]}
        groups: dict[str, ParameterGroup] = {}
        for parameter in filter(lambda p: p.requires_grad, self.parameters()):
            branch, decayed = "race" if parameter in race else "identity", parameter not in undecayed
            name = branch if decayed else f"{branch}_scores"
            groups.setdefault(name, ParameterGroup(name, [], rates[branch], decayed))
            groups[name].parameters.append(parameter)
        return list(groups.values())

    def on_train_batch_start(self, batch: IdentityBatch, batch_idx: int) -> None:
        if batch_idx % self.trainer.accumulate_grad_batches == 0:
            self.zero_grad()  # Lightning would hold the last step's gradients through the forward pass

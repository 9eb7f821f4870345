"""LDCformer's training step as the paper reads, and as a competent user would first write it.

The grad-cam package runs once per class, originals and mixed images get a forward pass each, and Adam is
the default one. Networks and loss functions are the product's, so only the way of computing differs.
"""

import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor
from torch.nn.functional import cross_entropy

from datamodules.batches import LivenessBatch
from losses.attention import attention_loss
from modules.ldcformer_fas import LDCformerFAS
from modules.networks.attention_maps import paired_maps
from modules.self_challenging import cells_to_mix, mixed_images


class PlainLDCformerFAS(LDCformerFAS):
    def loss_terms(self, batch: LivenessBatch) -> dict[str, Tensor]:
        live = batch.family == 0
        labels = live.long()
        maps = torch.where(
            live[:, None, None], self._grad_cam(batch.images, 1), self._grad_cam(batch.images, 0)
        )
        cells = cells_to_mix(batch.images, maps, batch.noise)
        features, grid = self.network.encode(batch.images)
        mixed_features, mixed_grid = self.network.encode(mixed_images(batch.images, cells))
        return {
            "ls": cross_entropy(self.network.classifier(features), labels)
            + cross_entropy(self.network.classifier(mixed_features), torch.zeros_like(labels))
            + cross_entropy(self.auxiliary(batch.images), labels),
            "dual": attention_loss(self.estimators(grid), paired_maps(maps, torch.zeros_like(maps), live)),
            "sc": attention_loss(self.estimators(mixed_grid), paired_maps(maps * ~cells, maps * cells, live)),
        } | self._transitional_triplet_terms(torch.cat([features, mixed_features]), batch.family)

    def _grad_cam(self, images: Tensor, label: int) -> Tensor:
        was_training = self.auxiliary.training
        with GradCAM(self.auxiliary, [self.auxiliary.backbone.layer4]) as cam:
            cam.get_target_width_height = lambda _: self.grid_shape
            maps = cam(images.float(), [ClassifierOutputTarget(label)] * len(images))
        self.auxiliary.train(was_training).zero_grad()
        return torch.from_numpy(maps).to(images.device)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = super().configure_optimizers().param_groups
        return torch.optim.Adam([{"params": group["params"], "lr": group["lr"]} for group in groups])

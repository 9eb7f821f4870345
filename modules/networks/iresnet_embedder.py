"""Another maker's IResNet for inference."""

from collections.abc import Mapping, Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from modules.networks.iresnet import IResNet
from modules.networks.pct import PCTNetwork


class IResNetEmbedder(nn.Module):
    """(B, H, W, 3) uint8 RGB to unit embeddings. As in its makers' inference, no mirror image is added."""

    def __init__(
        self,
        depths: Sequence[int],
        widths: Sequence[int],
        image_size: int,
        embedding_size: int,
        state: Mapping[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        identity = IResNet(depths, widths, image_size, embedding_size).eval()
        if state is not None:
            identity.load_state_dict(state)
        identity.fold_norms()
        self.network = PCTNetwork(identity, None, {}, None)
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        return F.normalize(self.network(images)[0])

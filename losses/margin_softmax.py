"""What ArcFace and CosFace share: cross-entropy over scaled cosines, with the true class's cosine lowered."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

# Large enough that the gradient of a zero embedding fits in fp16.
SHORTEST_NORM = 1e-2


def margin_softmax(
    embeddings: Tensor, centres: Tensor, identity: Tensor, scale: float, lower: Callable[[Tensor], Tensor]
) -> Tensor:
    """(B, D) embeddings and (K, D) centres, neither normalised. Computed in fp32 at least."""
    dtype = torch.promote_types(centres.dtype, torch.float32)
    embeddings, centres = embeddings.to(dtype), centres.to(dtype)
    with torch.autocast(embeddings.device.type, enabled=False):
        # Dividing the (B, K) products spares a normalised copy of the centres, and its gradient.
        lengths = torch.linalg.vector_norm(centres, dim=1).clamp_min(torch.finfo(dtype).eps)
        cosines = F.linear(F.normalize(embeddings, eps=SHORTEST_NORM), centres) / lengths
        target = identity[:, None]
        cosines = cosines.scatter(1, target, lower(cosines.gather(1, target)))
        return F.cross_entropy(scale * cosines, identity)

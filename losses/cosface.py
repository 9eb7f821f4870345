"""CosFace (Wang et al., 2018): a margin taken off the cosine between an embedding and its class centre."""

from torch import Tensor

from losses.margin_softmax import margin_softmax


def cosface_loss(
    embeddings: Tensor, centres: Tensor, identity: Tensor, scale: float, margin: float
) -> Tensor:
    return margin_softmax(embeddings, centres, identity, scale, lambda cosine: cosine - margin)

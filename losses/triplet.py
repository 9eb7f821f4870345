"""L_trip of LDCformer (Eqs. 7 and 8), with the hinge that Eq. 7 omits."""

import torch
from torch import Tensor

MARGIN = 0.1
MIXED_MARGIN = 0.05


def triplet_loss(features: Tensor, classes: Tensor, mixed: Tensor) -> Tensor:
    """Each anchor's hardest positive and negative, averaged over the anchors that have both.

    `features` is (N, D); `classes` and the boolean `mixed` are (N,).
    """
    with torch.no_grad():
        distances = torch.cdist(features, features, compute_mode="donot_use_mm_for_euclid_dist")
        negatives = classes[:, None] != classes
        positives = ~negatives & ~torch.eye(len(classes), dtype=torch.bool, device=classes.device)
        margins = torch.full_like(distances, MARGIN).masked_fill(mixed[:, None] | mixed, MIXED_MARGIN)
        positive = distances.masked_fill(~positives, -torch.inf).argmax(dim=1)
        negative = (margins - distances).masked_fill(~negatives, -torch.inf).argmax(dim=1)
        usable = positives.any(dim=1) & negatives.any(dim=1)
    to_positive = (features - features.index_select(0, positive)).norm(dim=1)
    to_negative = (features - features.index_select(0, negative)).norm(dim=1)
    hinges = (to_positive + margins.gather(1, negative[:, None])[:, 0] - to_negative).relu()
    return (hinges * usable).sum() / usable.sum().clamp(min=1)

"""What `explain` shows of one face, and of a pair that is mixed."""

import numpy as np
import torch

from lightning_app.explanations.sheets import Panel
from modules.ldcformer_fas import LDCformerFAS
from modules.pct_fair_fr import PCTFairFR
from modules.self_challenging import cells_to_mix, mixed_images

LIVENESS_CAPTION = (
    "Bright is high. Each Grad-CAM is scaled to its own peak; LE and SE share one scale, 0 to 1."
)
MIXED_CAPTION = (
    "Each face takes its partner's pixels in random cells where its auxiliary map is bright. "
    "Training treats every mixed face as an attack."
)
ATTENTION_CAPTION = (
    "The attention that each place receives from the identity branch, from its least (dark) to its most "
    "(bright). 1x is uniform attention."
)


@torch.no_grad()
def live_score(model: LDCformerFAS, face: np.ndarray) -> float:
    return model(torch.tensor(face)[None]).item()


def liveness_panels(model: LDCformerFAS, face: np.ndarray) -> list[Panel]:
    """Parts that the run's losses did not need were never built, and have no panel."""
    from lightning_app.explanations.grad_cam import grad_cams

    maps = dict(zip(["Grad-CAM: live", "Grad-CAM: attack"], grad_cams(model.network, face), strict=True))
    if model.estimators is not None:
        with torch.no_grad():
            estimated = model.estimators(model.network.encode(torch.tensor(face)[None])[1])[0].numpy()
        maps |= zip(["LE: live", "SE: attack"], estimated, strict=True)
    if model.auxiliary is not None:
        maps |= zip(
            ["Auxiliary net: live", "Auxiliary net: attack"], grad_cams(model.auxiliary, face), strict=True
        )
    return [Panel(title, face, heat) for title, heat in maps.items()]


@torch.no_grad()
def mixed_panels(model: LDCformerFAS, live: np.ndarray, attack: np.ndarray, seed: int) -> list[Panel]:
    """By the functions that training uses."""
    assert model.auxiliary is not None
    faces = torch.from_numpy(np.stack([live, attack]))
    _, stage = model.auxiliary.classify(faces)
    maps = model.auxiliary.activation_maps(stage, torch.tensor([1, 0]), model.grid_shape)
    noise = torch.rand(maps.shape, generator=torch.Generator().manual_seed(seed))
    mixed = mixed_images(faces, cells_to_mix(maps, noise))
    panels = []
    for role, face, heat, result in zip(("live", "attack"), faces, maps, mixed.numpy(), strict=True):
        panels += [
            Panel(f"Taken as {role}\nlive score {live_score(model, face.numpy()):.3f}", face.numpy()),
            Panel("Its auxiliary map", face.numpy(), heat.numpy()),
            Panel(f"Mixed\nlive score {live_score(model, result):.3f}", result),
        ]
    return panels


def attention_panels(model: PCTFairFR, face: np.ndarray) -> list[Panel]:
    """The title gives the range, since stretching it would make nearly uniform attention look sharp."""
    panels = []
    for stage, maps in model.attention_maps(torch.tensor(face)[None]).items():
        share = maps[0].numpy() * maps[0].numel()
        title = f"Stage {stage}\n{share.min():.2f}x to {share.max():.2f}x"
        panels.append(Panel(title, face, (share - share.min()) / max(np.ptp(share), 0.01)))
    return panels

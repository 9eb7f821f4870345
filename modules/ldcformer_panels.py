"""What `explain` shows of an LDCformer: one face's maps, and pairs that are mixed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from modules.explanation import Panel, Sheet
from modules.networks.grad_cam import grad_cams
from modules.self_challenging import cells_to_mix, mixed_images

if TYPE_CHECKING:
    from modules.ldcformer_fas import LDCformerFAS

MOST_PAIRS = 4
MAPS_CAPTION = "Bright is high. Each Grad-CAM is scaled to its own peak; LE and SE share one scale, 0 to 1."
MIXED_CAPTION = (
    "Each face takes its partner's pixels in random cells where its auxiliary map is bright. "
    "Training treats every mixed face as an attack."
)


@torch.no_grad()
def live_score(model: "LDCformerFAS", face: np.ndarray) -> float:
    return model(torch.tensor(face)[None]).item()


def maps_sheet(model: "LDCformerFAS", face: np.ndarray) -> Sheet:
    """Parts that the run's losses did not need were never built, and have no panel."""
    maps = dict(zip(["Grad-CAM: live", "Grad-CAM: attack"], grad_cams(model.network, face), strict=True))
    if model.estimators is not None:
        with torch.no_grad():
            estimated = model.estimators(model.network.encode(torch.tensor(face)[None])[1])[0].numpy()
        maps |= zip(["LE: live", "SE: attack"], estimated, strict=True)
    if model.auxiliary is not None:
        maps |= zip(
            ["Auxiliary net: live", "Auxiliary net: attack"], grad_cams(model.auxiliary, face), strict=True
        )
    return Sheet([[Panel(title, face, heat) for title, heat in maps.items()]], MAPS_CAPTION)


def mixed_sheet(model: "LDCformerFAS", faces: Sequence[np.ndarray]) -> Sheet:
    """Inputs have no labels, so those with the highest scores stand for live, and the lowest for attacks."""
    ranked = sorted(((live_score(model, face), face) for face in faces), key=lambda entry: -entry[0])
    pairs = zip(ranked[: min(MOST_PAIRS, len(ranked) // 2)], reversed(ranked), strict=False)
    rows = [
        mixed_panels(model, live, attack, seed=number)
        for number, ((high, live), (low, attack)) in enumerate(pairs)
        if number == 0 or high >= 0.5 > low
    ]
    return Sheet(rows, MIXED_CAPTION)


@torch.no_grad()
def mixed_panels(model: "LDCformerFAS", live: np.ndarray, attack: np.ndarray, seed: int) -> list[Panel]:
    """By the functions that training uses."""
    assert model.auxiliary is not None
    faces = torch.from_numpy(np.stack([live, attack]))
    _, stage = model.auxiliary.classify(faces)
    maps = model.auxiliary.activation_maps(stage, torch.tensor([1, 0]), model.grid_shape)
    noise = torch.rand(maps.shape, generator=torch.Generator().manual_seed(seed))
    mixed = mixed_images(faces, cells_to_mix(faces, maps, noise))
    panels = []
    for role, face, heat, result in zip(("live", "attack"), faces, maps, mixed.numpy(), strict=True):
        panels += [
            Panel(f"Taken as {role}\nlive score {live_score(model, face.numpy()):.3f}", face.numpy()),
            Panel("Its auxiliary map", face.numpy(), heat.numpy()),
            Panel(f"Mixed\nlive score {live_score(model, result):.3f}", result),
        ]
    return panels

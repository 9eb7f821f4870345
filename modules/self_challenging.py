"""Self-challenging data (section 3.2.2, Eq. 4): live and attack partners swap their most telling cells."""

import torch
from torch import Tensor
from torch.nn import functional

CELL_PROBABILITY = 0.4
ACTIVE_LEVEL = 0.5
VISIBLE_CHANGE = 16  # a cell's mean difference, of 255; sensor noise and flicker stay below it


def partners(batch: Tensor) -> Tensor:
    """Swap rows 2k and 2k + 1."""
    return batch.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def cells_to_mix(images: Tensor, maps: Tensor, noise: Tensor) -> Tensor:
    """S: random cells among those where each image's own map (B, h, w) is active, and never none.

    An unchanged live face must not be labelled spoof. So only cells that the partner would change count,
    and an empty S takes the most active of them or, if the map is flat, a random one of the central half.
    """
    height, width = maps.shape[1:]
    noise = noise[:, :height, :width]
    changing = _changing_cells(images, (height, width))
    cells = (noise < CELL_PROBABILITY) & (maps >= ACTIVE_LEVEL) & changing
    rows, columns = slice(height // 4, height - height // 4), slice(width // 4, width - width // 4)
    central = torch.zeros_like(maps)
    central[:, rows, columns] = 1 + noise[:, rows, columns]
    preference = torch.where(maps.amax(dim=(1, 2), keepdim=True) > 0, maps, central)
    best = torch.where(changing, preference, -1).flatten(1).argmax(dim=1)
    fallback = torch.arange(height * width, device=maps.device) == best[:, None]
    return torch.where(cells.any(dim=(1, 2), keepdim=True), cells, fallback.view_as(cells))


def mixed_images(images: Tensor, cells: Tensor) -> Tensor:
    """Each of `images` (B, H, W, 3) with its partner's pixels in `cells` (B, h, w)."""
    pixels = functional.interpolate(cells[:, None].to(torch.uint8), images.shape[1:3], mode="nearest")
    return torch.where(pixels[:, 0, :, :, None].bool(), partners(images), images)


def _changing_cells(images: Tensor, shape: tuple[int, int]) -> Tensor:
    """Where partners differ visibly, or else most. Those from a fixed camera share their background."""
    pixels = (images[0::2].float() - images[1::2]).abs().mean(dim=3)
    change = functional.adaptive_avg_pool2d(pixels, shape)
    least = change.amax(dim=(1, 2), keepdim=True).clamp(max=VISIBLE_CHANGE)
    return (change >= least).repeat_interleave(2, dim=0)

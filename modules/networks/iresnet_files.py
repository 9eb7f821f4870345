"""IResNet weights from arcface_torch's and AdaFace's files, as their training scripts save them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from modules.checkpoint_file import read_checkpoint_file
from modules.errors import ModelError
from modules.networks.iresnet import NORM_EPSILON, PIXEL_SCALE, STAGES, IResNet
from modules.networks.iresnet_norms import stand_in_norm

Maker = Literal["arcface_torch", "AdaFace"]
State = dict[str, Tensor]

# A tensor that only this maker's backbone has. What precedes it, such as `module.`, precedes them all.
LANDMARKS: dict[Maker, str] = {"arcface_torch": "features.running_mean", "AdaFace": "input_layer.0.weight"}
WRAPPERS = ("state_dict_backbone", "state_dict")
MAKERS_PIXEL_SCALE = 127.5
ADAFACE_LAYERS = {
    "input_layer.0": "conv1",
    "input_layer.1": "bn1",
    "input_layer.2": "prelu",
    "output_layer.0": "bn2",
    "output_layer.3": "fc",
    "output_layer.4": "features",
}
ADAFACE_BLOCK = {
    "res_layer.0": "bn1",
    "res_layer.1": "conv1",
    "res_layer.2": "bn2",
    "res_layer.3": "prelu",
    "res_layer.4": "conv2",
    "res_layer.5": "bn3",
    "shortcut_layer.0": "downsample.0",
    "shortcut_layer.1": "downsample.1",
}


@dataclass(frozen=True)
class IResNetFile:
    """With `state`, an `IResNet` of these sizes gives the maker's embeddings from our pixels."""

    maker: Maker
    depths: list[int]
    widths: list[int]
    image_size: int
    embedding_size: int
    state: State


def read_iresnet_file(path: Path) -> IResNetFile:
    """The backbone alone: class centres and optimiser states are left behind."""
    maker, state = _backbone(read_checkpoint_file(path), path)
    try:
        if maker == "AdaFace":
            state = _from_adaface(state)
        found = _measured(maker, state)
        with torch.device("meta"):
            wanted = IResNet(found.depths, found.widths, found.image_size, found.embedding_size).state_dict()
    except (KeyError, ValueError, TypeError, ZeroDivisionError) as error:
        raise _not_an_iresnet(path, maker, "its layers are others") from error
    for name in wanted.keys() - state.keys():
        if name.endswith("num_batches_tracked"):  # older files lack it
            state[name] = torch.tensor(0)
    for name in wanted | state:
        if name not in wanted or name not in state or state[name].shape != wanted[name].shape:
            raise _not_an_iresnet(path, maker, f"{name} is missing, extra or another shape")
        if not state[name].isfinite().all():
            raise ModelError(f"{name} in {path} is not finite: its training diverged. Use an earlier file.")
    _rescale_pixels(state)
    return found


def load_iresnet_file(network: IResNet, path: Path) -> None:
    found = read_iresnet_file(path)
    try:
        network.load_state_dict(found.state)
    except RuntimeError as error:
        raise ModelError(
            f"{path} does not fit the model. Set depths {found.depths}, widths {found.widths}, "
            f"embedding_size {found.embedding_size} and the data's image_size {found.image_size}."
        ) from error


def _backbone(content: dict[str, Any], path: Path) -> tuple[Maker, State]:
    content = next((content[key] for key in WRAPPERS if isinstance(content.get(key), dict)), content)
    tensors = {str(name): value for name, value in content.items() if isinstance(value, Tensor)}
    for maker, landmark in LANDMARKS.items():
        for prefix in (name.removesuffix(landmark) for name in tensors if name.endswith(landmark)):
            return maker, {
                name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)
            }
    raise ModelError(f"{path} holds no arcface_torch or AdaFace backbone. Name the file with its weights.")


def _from_adaface(state: State) -> State:
    """AdaFace numbers its blocks through all stages; stages 2 to 4 start with a shortcut layer."""
    layers, stage, block = dict(ADAFACE_LAYERS), 1, 0
    for number in range(_count(state, r"body\.\d+\.res_layer\.1\.weight")):
        if number and f"body.{number}.shortcut_layer.0.weight" in state:
            stage, block = stage + 1, 0
        layers |= {
            f"body.{number}.{old}": f"layer{stage}.{block}.{new}" for old, new in ADAFACE_BLOCK.items()
        }
        block += 1
    renamed = {}
    for name, tensor in state.items():
        layer, _, kind = name.rpartition(".")
        renamed[f"{layers.get(layer, layer)}.{kind}"] = tensor
    renamed["conv1.weight"] = renamed["conv1.weight"].flip(1)  # it takes BGR
    # Its first shortcut only subsamples, and its last norm has no scale or shift.
    width, size = len(renamed["conv1.weight"]), len(renamed["fc.weight"])
    absent = {
        "layer1.0.downsample.0.weight": torch.eye(width)[:, :, None, None],
        **stand_in_norm("layer1.0.downsample.1", torch.ones(width), torch.zeros(width)),
        "features.weight": torch.ones(size),
        "features.bias": torch.zeros(size),
    }
    return absent | renamed


def _measured(maker: Maker, state: State) -> IResNetFile:
    depths = [_count(state, rf"layer{stage}\.\d+\.conv1\.weight") for stage in STAGES]
    widths = [len(state[f"layer{stage}.0.conv1.weight"]) for stage in STAGES]
    embedding_size, inputs = state["fc.weight"].shape
    image_size = math.isqrt(inputs // widths[-1]) * 2 ** len(STAGES)
    return IResNetFile(maker, depths, widths, image_size, embedding_size, state)


def _rescale_pixels(state: State) -> None:
    """Our pixels are a little smaller than theirs, and so is what the first batch norm must expect."""
    ratio = MAKERS_PIXEL_SCALE / PIXEL_SCALE
    state["bn1.running_mean"] = state["bn1.running_mean"].double() * ratio
    state["bn1.running_var"] = (state["bn1.running_var"].double() + NORM_EPSILON) * ratio**2 - NORM_EPSILON


def _count(state: State, pattern: str) -> int:
    return sum(re.fullmatch(pattern, name) is not None for name in state)


def _not_an_iresnet(path: Path, maker: Maker, reason: str) -> ModelError:
    return ModelError(f"{path} is not one of {maker}'s plain IResNets: {reason}. Use one such as IResNet-50.")

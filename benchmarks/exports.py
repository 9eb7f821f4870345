"""Model folders and faces for the rows that time inference.

No trained weights ship, so the LDCformers are timm's ViTs with a head fitted to drawn faces, and PCT's
weights are random.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.plain_inference import MODULE_FILE
from datamodules.demo.attacks import presented
from datamodules.demo.faces import draw_portrait
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings, DetectorName
from datamodules.faces.images import resized
from lightning_app.inference.model_folder import GRAPH_FILE, INT8_FILE, Description, ModelFolder

VITS = {
    "ldcformer": "vit_base_patch16_224.augreg_in21k_ft_in1k",
    "realtime": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}
RECOGNISERS: dict[str, dict[str, Any]] = {
    "pct": {},
    "iresnet18": {"method": "baseline", "backbone": "iresnet18"},
}
TINY_VIT: dict[str, Any] = {"depth": 2, "embed_dim": 48, "num_heads": 2}
# Under 16 channels, PyTorch's strided 1x1 convolution can corrupt memory in its backward pass on a CPU.
TINY_PCT: dict[str, Any] = {"depths": [1] * 4, "race_depths": [1] * 4, "widths": [16] * 4, "ct_stages": [4]}
VIT_SIZE = 224
FITTING_FACES, FIRST_FITTING_PERSON = 24, 1000
FITTED_LOG_ODDS = 3.0


def drawn_picture(person: int) -> np.ndarray:
    """Even numbers are live, and odd ones attacks."""
    kind = ("live", "print", "live", "replay")[person % 4]
    return presented(kind, *draw_portrait(person), np.random.default_rng(person))


def drawn_faces(count: int, size: int, first: int = 0) -> np.ndarray:
    return np.stack([resized(drawn_picture(first + person), size) for person in range(count)])


def camera_frame(person: int, height: int, shift: int = 0) -> np.ndarray:
    """A 4:3 picture of one face."""
    picture, left = cv2.resize(drawn_picture(person), (height, height)), height // 12 + shift
    return cv2.copyMakeBorder(picture, 0, 0, left, height // 3 - left, cv2.BORDER_REPLICATE)


def export_model(name: str, folder: Path, tiny: bool, int8: bool = False) -> Path:
    """Export one of VITS or RECOGNISERS. For int8 the ViTs are pretrained, since its error shows."""
    import torch

    torch.manual_seed(0)
    module = _pct(name, tiny) if name in RECOGNISERS else _ldcformer(VITS[name], int8 and not tiny, tiny)
    size = module.hparams["image_size"]
    detector: DetectorName = "yunet" if name == "realtime" else "mtcnn"
    crop = CropSettings("aligned", size) if name in RECOGNISERS else CropSettings("box", size, 0.2, detector)
    about = description(module.task, crop, module.architecture(module.hparams))
    return write_folder(ModelFolder(folder, about), module.inference_network(), module.network, int8)


def description(task: Any, crop: CropSettings, architecture: dict[str, Any]) -> Description:
    training: Any = {"synthetic": True}
    return Description(task, crop, crop.size, 8, architecture, training, salt="", threshold=0.5)


def write_folder(model: ModelFolder, exported: Any, trained: Any, int8: bool) -> Path:
    """With the network as it was trained beside the export, for the baseline."""
    import torch

    from lightning_app.export.exporting import write_network
    from lightning_app.export.quantisation import write_int8

    model.path.mkdir(parents=True)
    write_network(model, exported)
    if int8:
        faces = drawn_faces(FITTING_FACES, model.about.image_size, FIRST_FITTING_PERSON)
        write_int8(model.path / GRAPH_FILE, faces, model.path / INT8_FILE)
    model.record_files()
    model.save_description()
    torch.save(trained, model.path / MODULE_FILE)
    return model.path


def _ldcformer(backbone: str, pretrained: bool, tiny: bool) -> Any:
    """Its head is a ridge fit that gives log-odds of a trained model's size."""
    import torch

    from modules.ldcformer_fas import LDCformerFAS

    plain: dict[str, Any] = dict.fromkeys(("dual_weight", "sc_weight", "trip_weight", "tran_weight"), 0)
    module = LDCformerFAS(
        backbone, TINY_VIT if tiny else None, pretrained=pretrained, image_size=VIT_SIZE, **plain
    )
    module.eval().requires_grad_(False)
    features = module.features(torch.tensor(drawn_faces(FITTING_FACES, VIT_SIZE, FIRST_FITTING_PERSON)))
    wanted = FITTED_LOG_ODDS * (-1) ** torch.arange(FITTING_FACES)
    centred = features - features.mean(0)
    gram = centred @ centred.T
    direction = centred.T @ torch.linalg.solve(gram + 0.1 * gram.diag().diag(), wanted)
    head = module.network.classifier
    head.weight.copy_(torch.stack([-direction, direction]) / 2)
    head.bias.copy_(-head.weight @ features.mean(0))
    return module


def _pct(name: str, tiny: bool) -> Any:
    """The cross transformers start at zero, where their rounding would not show."""
    from modules.pct_fair_fr import PCTFairFR

    settings = RECOGNISERS[name] | (TINY_PCT if tiny else {})
    module = PCTFairFR(identities=2, groups=2, image_size=ALIGNED_SIZE, **settings)
    module.eval().requires_grad_(False)
    for attention in module.network.attentions():
        attention.output.weight.normal_(std=0.02)
    return module

"""Exported networks against eager float32 PyTorch, in faces per second.

    python -m benchmarks.inference [--models ldcformer pct] [--faces 32] [--every_runtime]

The baseline is the trained module as it stands, in inference mode and in the same batches. No trained weights
ship, so the LDCformers are timm's pretrained ViTs with a head fitted to drawn faces, and PCT's are random.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measure import hardware, isolated, seconds
from datamodules.demo.attacks import presented
from datamodules.demo.faces import draw_portrait
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings, DetectorName
from datamodules.faces.images import resized
from lightning_app.inference.model_folder import GRAPH_FILE, INT8_FILE, Description, ModelFolder, open_model
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName, fastest_first
from lightning_app.inference.scoring import BATCH_SIZE, as_scores

VITS = {
    "ldcformer": "vit_base_patch16_224.augreg_in21k_ft_in1k",
    "realtime": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}
TARGETS = {("ldcformer", "16"): 4.0, ("ldcformer", "int8"): 6.0, ("pct", "16"): 3.0}
VIT_SIZE = 224
FITTING_FACES, FIRST_FITTING_PERSON = 24, 1000
FITTED_LOG_ODDS = 3.0
MODULE_FILE = "module.pt"


class Row(NamedTuple):
    work: str
    contender: str
    rate: float  # per second
    baseline_rate: float
    target: float | None  # for the ratio
    score_difference: float  # the largest, in live probability or in cosine
    peak_gib: float
    baseline_peak_gib: float

    @property
    def ratio(self) -> float:
        return self.rate / self.baseline_rate

    def __str__(self) -> str:
        target = f" (target {self.target:g}x)" if self.target else ""
        return (
            f"{self.work}, {self.contender}: {self.rate:.1f}/s against {self.baseline_rate:.1f}/s, "
            f"{self.ratio:.2f}x{target}; scores differ by up to {self.score_difference:.2g}; "
            f"peak {self.peak_gib:.2f} GiB against {self.baseline_peak_gib:.2f}"
        )


def drawn_picture(person: int) -> np.ndarray:
    """Even numbers are live, and odd ones attacks."""
    kind = ("live", "print", "live", "replay")[person % 4]
    return presented(kind, *draw_portrait(person), np.random.default_rng(person))


def drawn_faces(count: int, size: int, first: int = 0) -> np.ndarray:
    return np.stack([resized(drawn_picture(first + person), size) for person in range(count)])


def export_model(
    name: str, folder: Path, detector: DetectorName = "mtcnn", int8: bool = True, pretrained: bool = True
) -> Path:
    """Export "ldcformer", "realtime" or "pct" to `folder`, with the module for the baseline beside it."""
    import torch

    from lightning_app.export.exporting import write_network
    from lightning_app.export.quantisation import write_int8

    torch.manual_seed(0)
    module = _pct() if name == "pct" else _ldcformer(VITS[name], pretrained)
    size = module.hparams["image_size"]
    crop = CropSettings("aligned", size) if name == "pct" else CropSettings("box", size, 0.2, detector)
    shape = module.architecture(module.hparams)
    model = ModelFolder(folder, Description(module.task, crop, size, 8, shape, {"synthetic": True}, "", 0.5))
    folder.mkdir(parents=True)
    write_network(model, module.inference_network())
    if int8:
        faces = drawn_faces(FITTING_FACES, size, FIRST_FITTING_PERSON)
        write_int8(folder / GRAPH_FILE, faces, folder / INT8_FILE)
    model.record_files()
    model.save_description()
    torch.save(module.network, folder / MODULE_FILE)
    return folder


def compare(name: str, folder: Path, faces: int, every_runtime: bool = False) -> list[Row]:
    """A row for the default runtime at each precision, on what `export_model(name, folder)` wrote."""
    model = open_model(folder)
    (baseline_rate, expected), baseline_peak = isolated(_timed, folder, faces, None)
    rows, seen = [], set()
    for runtime, precision in fastest_first():
        if (precision in seen and not every_runtime) or (
            precision == "int8" and INT8_FILE not in model.about.files
        ):
            continue
        (rate, scores), peak = isolated(_timed, folder, faces, (runtime, precision))
        target = None if precision in seen else TARGETS.get((name, precision))
        difference = float(np.abs(scores - expected).max())
        rows.append(
            Row(
                f"{name}, {faces} faces",
                f"{runtime} {precision}",
                rate,
                baseline_rate,
                target,
                difference,
                peak,
                baseline_peak,
            )
        )
        seen.add(precision)
    return rows


def eager_network(folder: Path) -> Any:
    """The unexported network as a function of uint8 faces, on the GPU if there is one."""
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = torch.load(folder / MODULE_FILE, weights_only=False).to(device)  # written by `export_model`

    @torch.inference_mode()
    def run(faces: np.ndarray) -> np.ndarray:
        images = torch.tensor(faces, device=device)
        if hasattr(network, "embed"):
            return network.embed(images).cpu().numpy()
        logits = network.classifier(network.encode(images)[0])  # timm's own forward pass
        return (logits[:, 1] - logits[:, 0]).cpu().numpy()

    return run


def _timed(
    folder: Path, count: int, choice: tuple[RuntimeName, Precision] | None
) -> tuple[float, np.ndarray]:
    model = open_model(folder)
    network = Runtime(model, *choice) if choice else eager_network(folder)
    faces = drawn_faces(count, model.about.image_size)
    batches = np.split(faces, range(BATCH_SIZE, count, BATCH_SIZE))
    scores = as_scores(np.concatenate([network(batch) for batch in batches]))
    rate = count / seconds(lambda: [network(batch) for batch in batches], warmups=0)
    return rate, scores if scores.ndim == 1 else scores @ scores.T


def _ldcformer(backbone: str, pretrained: bool) -> Any:
    """Its head is a ridge fit that gives log-odds of a trained model's size."""
    import torch

    from modules.ldcformer_fas import LDCformerFAS

    plain: dict[str, Any] = dict.fromkeys(("dual_weight", "sc_weight", "trip_weight", "tran_weight"), 0)
    module = LDCformerFAS(backbone, pretrained=pretrained, image_size=VIT_SIZE, **plain)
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


def _pct() -> Any:
    """The cross transformers start at zero, where their rounding would not show."""
    from modules.pct_fair_fr import PCTFairFR

    module = PCTFairFR(identities=2, groups=2, image_size=ALIGNED_SIZE).eval().requires_grad_(False)
    for name, parameter in module.named_parameters():
        if name.endswith("output.weight"):
            parameter.normal_(std=0.02)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=[*VITS, "pct"], default=["ldcformer", "pct"])
    parser.add_argument("--faces", type=int, default=32)
    parser.add_argument("--every_runtime", action="store_true")
    options = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models:
            folder = export_model(name, Path(scratch) / name)
            print(*compare(name, folder, options.faces, options.every_runtime), sep="\n", flush=True)


if __name__ == "__main__":
    main()

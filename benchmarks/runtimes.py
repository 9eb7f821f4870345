"""An exported network in each runtime here, against the trained module in eager fp32 in the same batches.

int8's limit is the speed-up that its runtime reaches on nothing but a ViT-B's largest matrix products.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.exports import VIT_SIZE, description, drawn_faces, export_model, write_folder
from benchmarks.measure import isolated, seconds
from benchmarks.plain_inference import eager_network
from benchmarks.results import SHARE_OF_LIMIT, Result, Target
from datamodules.faces.crop_settings import CropSettings
from lightning_app.inference.model_folder import ModelFolder, open_model
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName, fastest_first
from lightning_app.inference.scoring import BATCH_SIZE, as_scores

Choice = tuple[RuntimeName, Precision]
FACES = (4, 32)
RATIOS_AT_16_BITS = {"ldcformer": 4, "pct": 3}


def results(name: str, scratch: Path, tiny: bool) -> Iterator[Result]:
    """Targets and the small input are for the runtime that each precision takes by default."""
    model = isolated(export_model, name, scratch / "model", tiny, True).value
    defaults = {precision: (runtime, precision) for runtime, precision in reversed(list(fastest_first()))}
    sizes = FACES[:1] if tiny else FACES
    for faces in sizes:
        is_large = faces == sizes[-1]
        baseline, expected = isolated(_timed, model, faces, None).split()
        for choice in fastest_first() if is_large else defaults.values():
            ours, scores = isolated(_timed, model, faces, choice).split()
            work = f"{name} in {', '.join(choice)}"
            target = Target(
                ratio=RATIOS_AT_16_BITS[name] if is_large and choice == defaults.get("16") else None
            )
            note = f"scores differ by up to {np.abs(scores - expected).max():.2g}"
            yield Result(work, faces, "faces", ours, baseline, target, note)
            if is_large and name == "ldcformer" and choice == defaults["int8"]:
                products = isolated(_export_products, scratch / "products", tiny).value
                eager, int8 = (isolated(_timed, products, faces, side).value[0] for side in (None, choice))
                limit = ours._replace(value=baseline.value * int8 / eager)
                note, target = f"bare products gain {eager / int8:.2f}x", Target(ratio=SHARE_OF_LIMIT)
                yield Result(f"{work}, against products", faces, "faces", ours, limit, target, note, "limit")


def _timed(folder: Path, count: int, choice: Choice | None) -> tuple[float, np.ndarray]:
    """Seconds, and the faces' live probabilities or cosines."""
    model = open_model(folder)
    network = Runtime(model, *choice) if choice else eager_network(folder)
    batches = np.split(drawn_faces(count, model.about.image_size), range(BATCH_SIZE, count, BATCH_SIZE))
    scores = as_scores(np.concatenate([network(batch) for batch in batches]))
    taken = seconds(lambda: [network(batch) for batch in batches], warmups=0)
    return taken, scores if scores.ndim == 1 else scores @ scores.T


def _export_products(folder: Path, tiny: bool) -> Path:
    from benchmarks.products import Products

    network = Products(width=48 if tiny else 768).eval()
    about = description("liveness", CropSettings("box", VIT_SIZE, 0.2), {})
    return write_folder(ModelFolder(folder, about), network, network, int8=True)

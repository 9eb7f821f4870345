"""`audit` of an IResNet-18: its embedding against the bare runtime on faces in memory, and all the rest.

Both sides have the same batches, of which the first is the warm-up.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.exports import export_model
from benchmarks.measure import isolated, run_command, seconds
from benchmarks.results import SHARE_OF_LIMIT, Result, Target
from benchmarks.stores import smooth_noise, write_identities
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.runtimes import Runtime

FACES = (160, 1600)
IMAGES_PER_IDENTITY = 4


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    model = isolated(export_model, "iresnet18", scratch / "model", tiny).value
    sizes = FACES[:1] if tiny else FACES
    for faces in sizes:
        write_identities(
            store := scratch / f"people{faces}", faces // IMAGES_PER_IDENTITY, IMAGES_PER_IDENTITY
        )
        embedding, rest, batches = isolated(_audit, model, store).split()
        target = Target(ratio=SHARE_OF_LIMIT if faces == sizes[-1] else None)
        bare = isolated(_bare, model, batches)
        yield Result("embedding through audit", sum(batches[1:]), "faces", embedding, bare, target)
        others = embedding._replace(value=rest)
        yield Result("the rest of audit", faces, "faces", others, target=Target(seconds=60))


def _audit(model: Path, store: Path) -> tuple[float, float, list[int]]:
    """Seconds from the end of the first batch to the end of the last, the other seconds, and batch sizes."""
    embed, ends, batches = Runtime.__call__, [], []

    def clocked(runtime: Runtime, images: np.ndarray) -> np.ndarray:
        outputs = embed(runtime, images)
        ends.append(time.perf_counter())
        batches.append(len(images))
        return outputs

    with patch.object(Runtime, "__call__", clocked):
        command = ["audit", model, store, "--out", store.with_suffix(".audit")]
        whole = seconds(lambda: run_command(*command), repeats=1, warmups=0)
    embedding = ends[-1] - ends[0]
    return embedding, whole - embedding, batches


def _bare(folder: Path, batches: list[int]) -> float:
    model = open_model(folder)
    runtime, faces = Runtime(model), np.stack(smooth_noise(max(batches), model.about.image_size))
    runtime(faces[: batches[0]])
    return seconds(lambda: [runtime(faces[:size]) for size in batches[1:]], repeats=1, warmups=0)

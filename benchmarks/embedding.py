"""PCT's embedding rate through `test`, against the bare model on batches that are already on its device.

Both sides have the same checkpoint, precision and batch size, and one batch to warm up. The images are far
fewer than RFW's, since the rate does not depend on their number.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import default_precision, isolated, run_command, seconds
from benchmarks.results import SHARE_OF_LIMIT, Result, Target
from benchmarks.step_clock import timed_command
from benchmarks.stores import smooth_noise, write_identities
from benchmarks.training import RECIPES, tiny_overrides
from datamodules.loaders import EVALUATION_BATCH_SIZE
from lightning_app.runs.trained import TrainedRun
from lightning_app.training.process import set_up_process
from modules.gpus import default_accelerator
from modules.networks.costs import AUTOCAST

IMAGES = {"cpu": (32, 160), "cuda": (1280, 12_800)}
IMAGES_PER_IDENTITY = 4


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    write_identities(scratch / "people", 10, EVALUATION_BATCH_SIZE // 2)  # two of them make one dev batch
    isolated(_fit_one_step, scratch, tiny_overrides("recognition") if tiny else ())
    sizes = (32,) if tiny else IMAGES[default_accelerator()]
    for size in sizes:
        write_identities(scratch / f"pairs{size}", size // IMAGES_PER_IDENTITY, IMAGES_PER_IDENTITY)
        ours, images = isolated(_through_test, scratch / "run", f"pairs{size}").split()
        baseline = isolated(_bare, scratch / "run", images)
        target = Target(ratio=SHARE_OF_LIMIT if size == sizes[-1] else None)
        yield Result("embedding through test", images, "faces", ours, baseline, target)


def _fit_one_step(root: Path, overrides: tuple[str, ...]) -> None:
    data = [f"--data.root={root}", "--data.train=people", "--data.batch_size=4", "--data.images_per_step=4"]
    trainer = ["--trainer.devices=1", "--trainer.max_steps=1"]
    place = ["--runs", root, "--name", "run"]
    run_command("fit", "--config", RECIPES["recognition"].config, *data, *trainer, *place, *overrides)


def _through_test(run: Path, dataset: str) -> tuple[float, int]:
    clock = json.dumps([{"class_path": "benchmarks.step_clock.EmbeddingClock"}])
    return timed_command(
        "test", run, "--data.test", dataset, "--trainer.devices=1", "--trainer.callbacks", clock
    )


@torch.inference_mode()
def _bare(run: Path, count: int) -> float:
    device = default_accelerator()
    dtype = AUTOCAST.get(default_precision())
    torch.backends.cudnn.benchmark = True  # both as in `test`
    set_up_process()
    model = TrainedRun.find(run).model().to(device).eval()
    images = torch.from_numpy(np.stack(smooth_noise(count, model.hparams["image_size"]))).to(device)
    batches = images.split(EVALUATION_BATCH_SIZE)
    with torch.autocast(device, dtype, enabled=dtype is not None):
        model(batches[0]).cpu()
        return seconds(lambda: [model(batch) for batch in batches], repeats=1, warmups=0)

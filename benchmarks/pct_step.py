"""PCT training through `fit` against explicit attention in fp32: seconds per step and peak memory.

Each contender runs fr_balancedface.yaml on generated JPEGs, on one GPU if there is one, with an optimiser
step after every batch. At --batch 32 the baseline needs roughly 16 GiB.
"""

import argparse
import os
import tempfile
from pathlib import Path

import yaml

from benchmarks.measure import hardware, isolated
from benchmarks.pct_clock import Timed
from lightning_app import cli
from lightning_app.hardware import default_accelerator, native_precision

OURS = "modules.pct_fair_fr.PCTFairFR"
PLAIN = "benchmarks.pct_plain.PlainPCT"
FP32 = "32-true"
DEV_IDENTITIES = 2


def write_faces(root: Path, identities: int, images: int) -> None:
    from benchmarks.recognition_loader import jpegs
    from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings
    from datamodules.sources.records import Record
    from datamodules.store_writer import write_store

    pool = jpegs(64)
    samples = (
        (Record(f"{person}/{n}", None, str(person), group=str(person % 4)), [pool[(person + n) % len(pool)]])
        for person in range(identities + DEV_IDENTITIES)
        for n in range(images)
    )
    crop = CropSettings("aligned", ALIGNED_SIZE)
    write_store(root / "bupt_balancedface", "bupt_balancedface", crop, samples, synthetic=True)


def step_seconds(model: str, precision: str, root: Path, options: argparse.Namespace) -> float:
    timing = {"warmups": options.warmups, "steps": options.steps}
    config = {
        "model": {"class_path": model},
        "data": {
            "init_args": {
                "root": str(root),
                "batch_size": options.batch,
                "images_per_step": options.batch,
                "image_size": options.image_size,
                "max_dev_identities": DEV_IDENTITIES,
            }
        },
        "trainer": {
            "devices": 1,
            "precision": precision,
            "enable_progress_bar": False,
            "callbacks": [{"class_path": "benchmarks.pct_clock.StepClock", "init_args": timing}],
        },
    }
    (root / "timed.yaml").write_text(yaml.safe_dump(config))
    configs = ["--config", "fr_balancedface.yaml", "--config", str(root / "timed.yaml")]
    try:
        status = cli.main(["fit", *configs, "--runs", str(root / "runs")])
    except Timed as timed:
        return timed.args[0]
    raise RuntimeError(f"fit ended with status {status} before the steps were timed")


def main() -> None:
    on_gpu = default_accelerator() == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32 if on_gpu else 8)
    parser.add_argument("--warmups", type=int, default=10 if on_gpu else 2)
    parser.add_argument("--steps", type=int, default=40 if on_gpu else 3)
    parser.add_argument("--identities", type=int, default=28_000)
    parser.add_argument("--image_size", type=int, default=112)
    parser.add_argument("--precision", default=native_precision(default_accelerator()))
    options = parser.parse_args()
    os.environ["WANDB_MODE"] = "disabled"

    print(f"{hardware()}; batch {options.batch}, {options.identities:,} identities, {options.image_size} px")
    print(f"{'':<30}{'s/step':>9}{'images/s':>10}{'peak GiB':>10}{'speed':>8}{'memory':>8}")
    contenders = dict.fromkeys([(PLAIN, FP32), (OURS, FP32), (OURS, options.precision)])
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        draws = options.batch * (options.warmups + options.steps + 1)
        write_faces(root, options.identities, images=draws // options.identities + 2)
        baseline = None
        for model, precision in contenders:
            measured = isolated(step_seconds, model, precision, root, options)
            baseline = baseline or measured
            name = f"{'explicit attention' if model == PLAIN else 'livefair'}, {precision}"
            print(
                f"{name:<30}{measured.value:>9.3f}{options.batch / measured.value:>10.1f}"
                f"{measured.peak_gib:>10.2f}{baseline.value / measured.value:>7.2f}x"
                f"{measured.peak_gib / baseline.peak_gib:>8.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()

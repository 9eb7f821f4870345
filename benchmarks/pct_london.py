"""Does a small PCT learn real faces, and do its cross transformers take part?

It goes through `prepare`, `fit` and `test` on the Face Research Lab London Set (DeBruine and Jones, 2017), or
any identity_folder with groups. A third of the people are held out and every pair of their images is scored.
One studio makes matching easy, and the groups are too small to say anything about fairness.
"""

import argparse
import copy
import os
import tempfile
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

from lightning_app import cli
from lightning_app.runs.checkpoints import load_checkpoint
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from modules.networks import pct_probes

NAME = "london"
TARGET_AUC = 94.0
BATCH_SIZE = 32


def small_config(root: Path, options: argparse.Namespace) -> dict[str, Any]:
    """The paper's recipe on a narrow, shallow network, with its schedule scaled to the epochs."""
    model = {
        "method": options.method,
        "depths": [1, 1, 1, 1],
        "race_depths": [1, 1, 1, 1],
        "widths": [16, 32, 64, 128],
        "embedding_size": 128,
        "milestones": [round(options.epochs * milestone / 32) for milestone in (16, 24, 28)],
    }
    data = {
        "root": str(root),
        "train": NAME,
        "test": NAME,
        "image_size": 64,
        "batch_size": BATCH_SIZE,
        "images_per_step": BATCH_SIZE,
        "max_dev_identities": 4,  # they only set the threshold, which AUC does not use
        "pairs_per_group": None,
    }
    trainer = {"max_epochs": options.epochs, "devices": 1}
    return {
        "base": "fr_balancedface.yaml",
        "seed_everything": options.seed,
        "model": {"init_args": model},
        "data": {"init_args": data},
        "trainer": trainer,
    }


def livefair(*arguments: object) -> None:
    if status := cli.main([str(argument) for argument in arguments]):
        raise SystemExit(status)


def embeddings(model: Any, images: Tensor) -> Tensor:
    return torch.cat([model(batch) for batch in images.split(BATCH_SIZE)])


def report_race_head(model: Any, images: Tensor, truth: list[str], groups: list[str]) -> None:
    guesses = torch.cat([model.network(batch)[1] for batch in images.split(BATCH_SIZE)]).argmax(1)
    accuracy = sum(groups[guess] == group for guess, group in zip(guesses, truth, strict=True)) / len(truth)
    commonest = max(map(truth.count, set(truth))) / len(truth)
    print(
        f"race head's held-out accuracy: {accuracy:.1%} (always naming the commonest group: {commonest:.1%})"
    )


def report_stages(model: Any, images: Tensor) -> None:
    probes = (pct_probes.entropy, pct_probes.epsilon_ratio)
    samples = []
    for batch in images.split(pct_probes.SAMPLED_IMAGES):
        with pct_probes.probed(model.network, lambda seen: torch.stack([p(seen) for p in probes])) as found:
            model.network(batch)
        samples.append(found)
    whole = embeddings(model, images)
    print("stage  entropy (1 is uniform)  |eps|/|X|  mean distance moved by unit embeddings with W_o zeroed")
    for stage in model.network.cross_transformers():
        without = copy.deepcopy(model)
        # The bias stays, so that a constant shift cannot pass for attention.
        without.network.cross_transformers()[stage].identity.output.weight.zero_()
        moved = (embeddings(without, images) - whole).norm(dim=1).mean()
        entropy, ratio = torch.stack([sample[stage] for sample in samples]).mean(0)
        print(f"{stage:>5}{entropy:>24.3f}{ratio:>11.3f}{moved:>8.3f}")


@torch.no_grad()
def report(run: Run) -> None:
    checkpoint = load_checkpoint(run.checkpoint)
    model: Any = TrainedRun(checkpoint, None).model()
    data: Any = TrainedRun(checkpoint, None).data()
    (held_out,) = data.test_sets
    images = held_out[range(len(held_out))].images
    auc = run.results.test_sets[NAME]["auc"]
    people = held_out.faces["subject"].nunique()
    print(f"trained on {len(model.centres)} people; tested on {len(images)} images of {people} others")
    print(f"all-pairs AUC: {auc:.2f} (target {TARGET_AUC:.0f}: {'met' if auc >= TARGET_AUC else 'missed'})")
    if model.network.race_head is not None:
        report_race_head(model, images, held_out.faces["group"].tolist(), data.groups)
    if model.network.cross_transformers():
        report_stages(model, images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the images, with their labels.csv")
    parser.add_argument("--out", type=Path, help="keeps the prepared data and the runs (default: temporary)")
    parser.add_argument("--method", choices=["pct", "baseline", "mtl"], default="pct")
    parser.add_argument("--epochs", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["WANDB_MODE"] = "disabled"
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch)
        livefair("prepare", "identity_folder", options.source, "--root", out / "data", "--name", NAME)
        config = Path(scratch) / "small.yaml"
        config.write_text(yaml.safe_dump(small_config(out / "data", options)))
        run = Run(out / "runs" / f"{options.method}-{options.epochs}epochs-seed{options.seed}")
        livefair("fit", "--config", config, "--resume", run.folder)
        livefair("test", run.folder)
        report(run)


if __name__ == "__main__":
    main()

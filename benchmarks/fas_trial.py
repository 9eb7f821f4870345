"""Does LDCformer learn, and do the paper's losses help on an unseen partial attack?

    python -m benchmarks.fas_trial LONDON_FOLDER --work trial

Real faces under simulated attacks and cameras (see trial_attacks.py) go through `prepare`, `fit` and `test`.
The attacks are synthetic, so the result shows only that the parts work together. The exit status is 1 if a
target is missed.
"""

import argparse
import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean

from benchmarks.trial_attacks import EYE_BAND, TRAINING_SETS, WHOLE_FACE, trial_sets
from datamodules.demo.writing import generate_once
from datamodules.store import is_prepared
from lightning_app import cli
from lightning_app.runs.folder import Run

IMAGE_SIZE = 128
ALL_LOSSES, LS_ALONE = "all_losses", "ls_alone"
VARIANTS = {
    ALL_LOSSES: {},
    LS_ALONE: {f"model.{term}_weight": 0 for term in ("dual", "sc", "trip", "tran")},
}
RECIPE = {
    "config": "fas_ocim.yaml",
    "model.backbone": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "data.image_size": IMAGE_SIZE,
    "data.train": json.dumps(TRAINING_SETS),
    "data.test": json.dumps([WHOLE_FACE, EYE_BAND]),
    "trainer.devices": 1,
    "wandb.mode": "disabled",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("london", type=Path, help="the Face Research Lab London Set, a folder per person")
    parser.add_argument("--work", type=Path, required=True, help="keeps the data and the finished runs")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()

    prepare(options.london, options.work)
    means = {}
    print(f"AUC on synthetic attacks after {options.steps} steps, for unseen people and camera\n")
    print("| Losses | Seed | Whole-face attacks | Unseen eye-band attacks |\n|---|---|---|---|")
    for variant in VARIANTS:
        cells = []
        for seed in options.seeds:
            cells.append(run_cell(options.work, variant, seed, options.steps))
            print_row(variant, seed, cells[-1])
        means[variant] = {name: mean(cell[name] for cell in cells) for name in (WHOLE_FACE, EYE_BAND)}
        print_row(variant, "mean", means[variant])

    full, plain = means[ALL_LOSSES], means[LS_ALONE]
    checks = [
        ("whole-face AUC", full[WHOLE_FACE], 0.97),
        ("eye-band AUC", full[EYE_BAND], 0.90),
        ("eye-band AUC above L_ls alone", full[EYE_BAND] - plain[EYE_BAND], 0.15),
    ]
    print()
    for name, value, target in checks:
        print(f"{name}: {value:.3f}, target {target:.2f}: {'met' if value >= target else 'MISSED'}")
    return int(any(value < target for _, value, target in checks))


def prepare(london: Path, work: Path) -> None:
    for name, write in trial_sets(london).items():
        source, root = work / "sources" / name, work / "data"
        if not is_prepared(root / name):
            generate_once(source, write)
            livefair("prepare", "liveness_folder", source, root=root, name=name, size=IMAGE_SIZE)


def run_cell(work: Path, variant: str, seed: int, steps: int) -> dict[str, float]:
    """AUC from 0 to 1 by test set. A finished cell is only read, and an interrupted one goes on."""
    run = Run(work / "runs" / f"{variant}-seed{seed}-{steps}steps")
    if not run.tested:
        # One validation, at the end, so that the weights under test are those of the last step.
        schedule = {"max_steps": steps, "val_check_interval": steps, "check_val_every_n_epoch": "null"}
        settings = RECIPE | VARIANTS[variant] | {f"trainer.{name}": n for name, n in schedule.items()}
        livefair("fit", **settings, **{"data.root": work / "data"}, seed_everything=seed, resume=run.folder)
        livefair("test", run.folder, **{"trainer.devices": 1})
    return {name: figures["auc"] / 100 for name, figures in run.results.test_sets.items()}


def livefair(*words: object, **options: object) -> None:
    with redirect_stdout(sys.stderr):
        status = cli.main([*map(str, words), *(f"--{name}={value}" for name, value in options.items())])
    if status:
        sys.exit(status)


def print_row(variant: str, seed: object, aucs: Mapping[str, float]) -> None:
    print(f"| {variant} | {seed} | {aucs[WHOLE_FACE]:.3f} | {aucs[EYE_BAND]:.3f} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())

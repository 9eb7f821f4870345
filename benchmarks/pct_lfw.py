"""Baseline, MTL and PCT on real faces: LFW's people with two or more images, with gender as the group.

A small network trains from scratch on three quarters of them. Every pair of the others' images is scored.
Each baseline is then fine-tuned as a PCT on the same people, by fr_finetune.yaml.
"""

from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.pct_trials import RECIPE, SMALL_LOSS, measured_run, print_figures, trial_parser, write_once
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings
from datamodules.sources.records import Record
from datamodules.store_writer import write_store

NAME = "lfw_repeated"
SPLIT = {
    "data.train": NAME,
    "data.test": NAME,
    "data.test_fraction": 0.25,
    "data.dev_fraction": 0.03,
    "data.pairs_per_group": "null",
}
SCHEDULE = {"trainer.max_epochs": 16, "model.milestones": [10, 14]}
# The small recipe's batch and precision, since a config brings its own.
FINE_TUNING = {
    "config": "fr_finetune.yaml",
    "data.images_per_step": 32,
    "data.num_workers": 0,
    "trainer.devices": 1,
    "trainer.precision": "32-true",
    "model.race_depths": [1, 1, 1, 1],
}


def write_repeated_people(source: Path, folder: Path) -> None:
    faces = pd.read_csv(source / "labels.csv")
    samples = (
        (Record(face.path, None, face.identity, group=face.gender), [(source / face.path).read_bytes()])
        for face in faces[faces["identity"].duplicated(keep=False)].itertuples()
    )
    write_store(folder, "identity_folder", CropSettings("aligned", ALIGNED_SIZE), samples)


def main() -> None:
    parser = trial_parser(__doc__)
    parser.add_argument("source", type=Path, help="aligned faces, and a labels.csv of path, identity, gender")
    options, overrides = parser.parse_known_args()
    root, runs = options.work / "data", options.work / "runs"
    write_once(root / NAME, partial(write_repeated_people, options.source))
    figures = {}
    for seed in options.seeds:
        shared = SPLIT | {"data.root": root, "seed_everything": seed}
        variants = {method: RECIPE | SCHEDULE | {"model.method": method} for method in options.methods}
        if "baseline" in variants:
            variants["fine_tuned"] = FINE_TUNING | SMALL_LOSS | {"init": runs / f"baseline-{seed}"}
        for name, settings in variants.items():
            figures[name, seed] = measured_run(runs / f"{name}-{seed}", settings | shared, overrides)
    print_figures(figures)


if __name__ == "__main__":
    main()

"""Baseline, MTL and PCT on generated faces with a planted bias. The results are synthetic.

The bias is the kind that PCT is meant to remove. Each picture is blended with one face that its whole group
shares, and the rarer the group, the larger that face's share. The blend comes after the camera's noise, so a
network that knows the group can undo it, up to rounding. Settings are chosen with --dev, on other people.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.pct_trials import RECIPE, measured_run, print_figures, trial_parser, write_once
from datamodules.demo.cameras import CAMERAS
from datamodules.demo.faces import draw_face
from datamodules.demo.people import GROUPS, group_of
from datamodules.faces.crop_settings import CropSettings
from datamodules.recognition.pairs import PossiblePairs
from datamodules.sources.records import Record
from datamodules.store_writer import write_store

SIDE, BORDER = 24, 6
GROUP_SHARES = (0.38, 0.31, 0.18, 0.13)  # BUPT-Globalface's
STRONGEST_BLEND = 0.5  # chosen on the baseline and the dev people
TRAINING_PEOPLE, SCORED_PEOPLE_PER_GROUP, PICTURES = 2000, 200, 5
IMPOSTOR_PAIRS_PER_GROUP = 20_000
FIRST_PERSON = {"train": 100_000, "dev": 200_000, "test": 300_000}
SCHEDULE = {"trainer.max_epochs": 6, "model.milestones": [4, 5], "data.max_dev_identities": 8}


def photograph(person: int, take: int) -> np.ndarray:
    rng = np.random.default_rng([person, take, 3])
    camera = CAMERAS[rng.integers(len(CAMERAS))]
    picture = camera.photograph(draw_face(person, take, SIDE + 2 * BORDER), rng)
    return picture[BORDER:-BORDER, BORDER:-BORDER]


@cache
def shared_face(group: int) -> np.ndarray:
    return photograph(group, 0)


def biased_photograph(person: int, take: int, strongest_blend: float) -> np.ndarray:
    group = GROUPS.index(group_of(person))
    blend = strongest_blend * group / (len(GROUPS) - 1)
    return cv2.addWeighted(photograph(person, take), 1 - blend, shared_face(group), blend, 0)


def people(part: str, counts: Sequence[int]) -> Iterator[int]:
    for group, count in enumerate(counts):
        yield from (FIRST_PERSON[part] + group + len(GROUPS) * place for place in range(count))


def pairs_within_groups(faces: pd.DataFrame) -> pd.DataFrame:
    rng, tables = np.random.default_rng(0), [PossiblePairs(faces, genuine=True).all()]
    for _, members in faces.groupby("group"):
        tables.append(PossiblePairs(members, genuine=False).sample(IMPOSTOR_PAIRS_PER_GROUP, rng))
    return pd.concat(tables).sample(frac=1, random_state=0, ignore_index=True)


def write_part(folder: Path, part: str, strongest_blend: float) -> None:
    counts = [SCORED_PEOPLE_PER_GROUP] * len(GROUPS)
    if part == "train":
        counts = [round(share * TRAINING_PEOPLE) for share in GROUP_SHARES]
    takes = [(person, take) for person in people(part, counts) for take in range(PICTURES)]
    faces = pd.DataFrame([{"identity": person, "group": group_of(person)} for person, _ in takes])
    samples = (
        (
            Record(f"{person}/{take}", None, f"person{person}", group=group_of(person)),
            [biased_photograph(person, take, strongest_blend)],
        )
        for person, take in takes
    )
    pairs = None if part == "train" else pairs_within_groups(faces)
    write_store(folder, "identity_folder", CropSettings("aligned", SIDE), samples, pairs, synthetic=True)


def main() -> None:
    parser = trial_parser(__doc__)
    parser.add_argument(
        "--dev", action="store_true", help="score the dev people, and leave the test's unseen"
    )
    parser.add_argument(
        "--blend", type=float, default=STRONGEST_BLEND, help="the rarest group's; 0 plants none"
    )
    options, overrides = parser.parse_known_args()
    work, scored = options.work / f"blend{options.blend:g}", "dev" if options.dev else "test"
    for part in ("train", scored):
        write_once(work / "data" / part, partial(write_part, part=part, strongest_blend=options.blend))
    data = {"data.root": work / "data", "data.train": "train", "data.test": scored, "data.image_size": SIDE}
    figures = {}
    for seed in options.seeds:
        for method in options.methods:
            settings = RECIPE | SCHEDULE | data | {"model.method": method, "seed_everything": seed}
            figures[method, seed] = measured_run(work / scored / f"{method}-{seed}", settings, overrides)
    print_figures(figures)


if __name__ == "__main__":
    main()

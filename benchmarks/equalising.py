"""Does `calibrate --equalise` even out women's and men's false matches on LFW, for people it has not seen?

LFW's people are halved. One half calibrates the model for FMR 0.1%; the other is scored on every pair within
a gender. Three halvings go through the command line, and 50 more through its fit alone, to show the spread.
The method was chosen on other halvings of the same people.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import run_command
from datamodules.faces.images import decode_image
from lightning_app.export.equalising import FNMR_ALLOWANCE, fit_cohort
from lightning_app.inference.api import RecognitionModel
from lightning_app.inference.cohort import Cohort
from lightning_app.inference.embeddings import similarities, unit
from lightning_app.inference.scoring import BATCH_SIZE
from modules.metrics.thresholds import highest_rejected

FMR = 0.1
SEEDS, FURTHER_SEEDS = (0, 1, 2), range(3, 53)
EVEN_RATIOS = (0.8, 1.25)


def embeddings(model: RecognitionModel, files: list[Path]) -> np.ndarray:
    faces = np.stack([decode_image(np.fromfile(file, np.uint8)) for file in files])
    return np.concatenate(
        [model.runtime(faces[n : n + BATCH_SIZE]) for n in range(0, len(faces), BATCH_SIZE)]
    )


def rates(faces: pd.DataFrame, vectors: np.ndarray, cohort: Cohort | None, threshold: float | None) -> dict:
    """Without a threshold, at the one that gives the target FMR over all of these pairs."""
    genuine, impostors = {}, {}
    for group, rows in faces.groupby("group"):
        a, b = np.triu_indices(len(rows), 1)
        scores = similarities(vectors[rows.index], vectors[rows.index], cohort)[a, b]
        people = pd.factorize(rows["identity"])[0]
        genuine[group], impostors[group] = scores[people[a] == people[b]], scores[people[a] != people[b]]
    genuine["all"], impostors["all"] = (np.concatenate(list(side.values())) for side in (genuine, impostors))
    if threshold is None:
        threshold = highest_rejected(impostors["all"], FMR)
    found = {f"FMR {group}": 100 * (scores > threshold).mean() for group, scores in impostors.items()}
    found["ratio"] = found["FMR female"] / found["FMR male"]
    return found | {f"FNMR {group}": 100 * (scores <= threshold).mean() for group, scores in genuine.items()}


def equalised(model: Path, lfw: Path, faces: pd.DataFrame, work: Path) -> RecognitionModel:
    for path in faces["path"]:
        (work / "source" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(lfw / path, work / "source" / path)
    faces.to_csv(work / "source" / "labels.csv", index=False)
    run_command("prepare", "identity_folder", work / "source", "--aligned", "--root", work, "--name", "half")
    run_command(
        "calibrate", shutil.copytree(model, work / "model"), work / "half", "--fmr", FMR, "--equalise"
    )
    return RecognitionModel(work / "model")


def half_of(faces: pd.DataFrame, seed: int) -> pd.Series:
    people = np.sort(faces["identity"].unique().astype(str))
    return faces["identity"].isin(np.random.default_rng(seed).permutation(people)[: len(people) // 2])


def print_spread(faces: pd.DataFrame, vectors: np.ndarray) -> None:
    rows = []
    for calibrates in (half_of(faces, seed) for seed in FURTHER_SEEDS):
        cohort, _ = fit_cohort(unit(vectors[calibrates]), faces[calibrates].reset_index(drop=True), FMR)
        plain, even = (rates(faces[~calibrates], vectors, one, None) for one in (None, cohort))
        rows.append({"ratio": even["ratio"], "FNMR over plain": even["FNMR all"] / plain["FNMR all"]})
    found = pd.DataFrame(rows)
    print(found.describe().round(3).to_string())
    print(f"{found['ratio'].between(*EVEN_RATIOS).sum()} ratios are within {EVEN_RATIOS}")
    print(f"{(found['FNMR over plain'] <= FNMR_ALLOWANCE).sum()} FNMRs are within {FNMR_ALLOWANCE}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model folder, as of `livefair import sface`")
    parser.add_argument(
        "lfw", type=Path, help="aligned faces, with a labels.csv of path, identity and gender"
    )
    options = parser.parse_args()
    faces = (
        pd.read_csv(options.lfw / "labels.csv").rename(columns={"gender": "group"}).dropna(ignore_index=True)
    )
    vectors = embeddings(RecognitionModel(options.model), [options.lfw / path for path in faces["path"]])
    rows = {}
    for seed in SEEDS:
        calibrates = half_of(faces, seed)
        with tempfile.TemporaryDirectory() as work:
            model = equalised(options.model, options.lfw, faces[calibrates], Path(work))
        cohort, others = model.runtime.model.cohort, faces[~calibrates]
        rows[seed, "plain"] = rates(others, vectors, None, None)
        rows[seed, "equalised"] = rates(others, vectors, cohort, None)
        rows[seed, "equalised, its own threshold"] = rates(others, vectors, cohort, model.threshold)
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())
    print_spread(faces, vectors)


if __name__ == "__main__":
    main()

"""Faces that were not found, from a prepared dataset to the figures."""

import json

import numpy as np
import pandas as pd
import pytest

from datamodules.faces.crop_settings import CropSettings
from datamodules.liveness.scored_set import LivenessSet
from datamodules.protocols.selection import Pool
from datamodules.recognition.verification_set import Pairing, verification_set
from datamodules.sources.records import Record
from datamodules.store import Store
from datamodules.store_writer import write_store
from modules.metrics.intervals import pad_intervals, verification_intervals
from modules.metrics.pad import pad_metrics
from modules.metrics.thresholds import Threshold
from modules.metrics.verification import verification_metrics
from tests.recognition_data import SIDE, write_people

HALF = Threshold(0.5, "Given.")


def column(metrics, key):
    return {name: group[key] for name, group in metrics["groups"].items()}


@pytest.mark.parametrize("by_frame", [False, True])
def test_live_samples_without_a_face_count_as_rejected_in_their_group(tmp_path, by_frame):
    faceless = {("B", "live", 0), ("B", "live", 1), ("B", "attack", 0)}
    samples = [
        (
            Record(f"{group}/{label}/{n}", None, f"{group}{n}", label, group=group),
            [] if group == "C" or (group, label, n) in faceless else [np.zeros((8, 8, 3), np.uint8)] * 2,
        )
        for group in "ABC"
        for label in ("live", "attack")
        for n in range(4)
    ]
    write_store(tmp_path / "own", "liveness_folder", CropSettings("box", 8), samples)
    store = Store(tmp_path / "own")
    scored = LivenessSet("own", [Pool(store, store.manifest())], 8, by_frame)
    table = scored.score_table(np.zeros(len(scored)))
    table["score"] = ((table["label"] == "live") & (table["sample"] != "B/live/2")).astype(float)

    metrics = pad_metrics(table, threshold=HALF, detection=scored.detection)
    assert column(metrics, "undetected") == {"A": 0, "B": 3, "C": 8}
    assert column(metrics, "failure_to_detect") == {"A": 0, "B": 37.5, "C": 100}
    assert column(metrics, "bpcer") == {"A": 0, "B": 50, "C": None}
    assert column(metrics, "bpcer_with_undetected") == {"A": 0, "B": 75, "C": 100}
    assert metrics["bpcer_with_undetected"] == pytest.approx(100 * 7 / 12)
    assert {sample["group"] for sample in scored.unscored} == {"B", "C"}
    json.dumps(metrics | pad_intervals(table, metrics), allow_nan=False)


def perfect_metrics(folder, pairing):
    scored = verification_set(Store(folder), SIDE, pairing)
    table = scored.score_table(np.eye(30)[pd.factorize(scored.faces["subject"])[0]])
    metrics = verification_metrics(table, threshold=HALF, detection=scored.detection)
    json.dumps(metrics | verification_intervals(table, metrics), allow_nan=False)
    return metrics


@pytest.mark.parametrize("pairs_per_group", [None, 20])
def test_generated_pairs_count_those_that_a_lost_image_would_have_made(tmp_path, pairs_per_group):
    faceless = {(4, 0), (5, 0), (5, 1), *((8, n) for n in range(4))}
    write_people(tmp_path / "own", {"a": 4, "b": 4, "c": 1}, faceless=faceless)
    metrics = perfect_metrics(tmp_path / "own", Pairing(pairs_per_group))
    assert column(metrics, "failure_to_detect") == {"a": 0, "b": 100 * 3 / 16, "c": 100}
    assert column(metrics, "fnmr") == {"a": 0, "b": 0, "c": None}
    assert column(metrics, "fnmr_with_undetected") == pytest.approx({"a": 0, "b": 100 * 8 / 24, "c": 100})
    assert metrics["fnmr_with_undetected"] == pytest.approx(100 * 14 / 54)


@pytest.mark.parametrize(("groups", "name"), [({"x": 3}, "x"), ({"": 3}, "all")])
def test_official_pairs_count_their_own_lost_genuine_pairs(tmp_path, groups, name):
    pairs = pd.DataFrame({"a": [0, 0, 4, 1, 8], "b": [1, 4, 5, 8, 9], "label": [1, 0, 1, 0, 1], "fold": 1})
    write_people(tmp_path / "rfw", groups, faceless={(2, 0)}, dataset="rfw", pairs=pairs)
    metrics = perfect_metrics(tmp_path / "rfw", Pairing())
    assert column(metrics, "fnmr_with_undetected") == pytest.approx({name: 100 / 3})
    assert (metrics["undetected"], metrics["samples"]) == (1, 12)

"""Imported one-layer models, and stores whose faults are planted."""

import cv2
import numpy as np
import pandas as pd
import pytest

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.records import Record
from datamodules.store_writer import write_store
from lightning_app.cli import main
from tests import tiny
from tests.inference.exports import edit_description
from tests.inference.graphs import MINUS_1_TO_1, SIDE, graph, layer, saved


def _imported(tmp_path_factory, name, values, threshold, *options):
    folder = tmp_path_factory.mktemp(name)
    arguments = ["import", saved(graph(values), folder), "--out", folder / name, *MINUS_1_TO_1, *options]
    assert main([str(argument) for argument in arguments]) == 0
    edit_description(folder / name, threshold=threshold, threshold_source="Given.")
    return folder / name


@pytest.fixture(scope="session")
def recogniser(tmp_path_factory):
    return _imported(tmp_path_factory, "recogniser", 64, 0.5)


@pytest.fixture(scope="session")
def spoof_detector(tmp_path_factory):
    return _imported(tmp_path_factory, "detector", 2, 0.5, "--margin", 0.2, "--live", 1)


@pytest.fixture(scope="session")
def write_people():
    """Three pictures each. Even people look much alike, and are the `twins` of column `kin`."""

    def write(folder, people=40, tags=lambda person: {}, faceless=0, official=False, named=True):
        rng, samples = np.random.default_rng(0), []
        family = rng.normal(0, 30, (8, 8, 3))
        for person in range(people):
            look = rng.normal(0, 30, family.shape) + (0 if person % 2 else family)
            columns = {
                "kin": "others" if person % 2 else "twins",
                "age": "old" if person % 4 < 2 else "young",
            }
            for take in range(3):
                picture = (128 + look + rng.normal(0, 18, look.shape)).clip(0, 255).astype(np.uint8)
                crops = [cv2.resize(picture, (112, 112), interpolation=cv2.INTER_NEAREST)]
                subject, own = f"p{person}" if named else "", columns | {"take": str(take)} | tags(person)
                record = Record(f"p{person}/{take}.png", None, subject, group=own.pop("group", ""), tags=own)
                samples.append((record, [] if take == 2 and person < faceless else crops))
        pairs = None
        if official:
            first = np.arange(people).repeat(2) * 3
            label = np.tile([1, 0], people)
            second = np.where(label, first + 1, (first + 6) % len(samples))
            pairs = pd.DataFrame({"a": first, "b": second, "label": label, "fold": first // 3 % 10 + 1})
        write_store(folder, "identity_folder", CropSettings("aligned", 112), samples, pairs, synthetic=True)
        return folder

    return write


@pytest.fixture(scope="session")
def people(write_people, tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("data") / "people", faceless=3)


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """A live still and a print of 80 people. Live faces of group `dim` look like attacks half the time."""
    folder, rng = tmp_path_factory.mktemp("data") / "captures", np.random.default_rng(0)
    towards_live = np.sign(layer(2) @ [-1, 1]).reshape(3, SIDE, SIDE).transpose(1, 2, 0)
    samples = []
    for person in range(80):
        group = "dim" if person % 2 else "bright"
        for label, attack in (("live", ""), ("attack", "print")):
            side = -1 if attack or person % 4 == 1 else 1
            picture = (128 + side * 4 * towards_live + rng.normal(0, 20, towards_live.shape)).astype(np.uint8)
            record = Record(f"{person}_{label}.png", None, str(person), label, attack, group)
            samples.append((record, [] if person == 3 else [picture]))
    write_store(folder, "liveness_folder", tiny.BOX, samples, synthetic=True)
    return folder

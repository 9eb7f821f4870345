"""An imported linear model, and generated people of whom one group look more alike."""

import json
import shutil
import statistics

import cv2
import numpy as np
import pytest

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.records import Record
from datamodules.store import Store
from datamodules.store_writer import write_store
from lightning_app.cli import main
from lightning_app.inference.api import Embedding, RecognitionModel
from lightning_app.inference.cohort import Cohort
from lightning_app.inference.embeddings import similarities
from tests.inference.exports import description, edit_description
from tests.inference.graphs import MINUS_1_TO_1, SIDE, graph, saved, unit

LIKENESS = {"alike": 0.6, "varied": 0.2}  # of a group's common look, beside a person's own
COMMON = dict(zip(LIKENESS, np.random.default_rng(0).normal(size=(2, 16, 16, 3)), strict=True))
FMR = 1


def write_people(folder, seed, people=(120, 120)):
    rng, samples = np.random.default_rng(seed), []
    for group, count in zip(LIKENESS, people, strict=True):
        for person in range(count):
            look = LIKENESS[group] * COMMON[group] + rng.normal(size=(16, 16, 3))
            for take in range(2):
                image = cv2.resize(127.5 + 25 * (look + rng.normal(0, 1.1, look.shape)), (112, 112))
                record = Record(
                    f"{group}{person}/{take}",
                    None,
                    f"{group}{person}",
                    group=group,
                    tags={"look": group.upper()},
                )
                samples.append((record, [image.clip(0, 255).astype(np.uint8)]))
    write_store(folder, "identity_folder", CropSettings("aligned", 112), samples, synthetic=True)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("equalise")
    write_people(folder / "calibration", 1, (100, 200))
    write_people(folder / "others", 2)
    theirs = [saved(graph(64), folder), *MINUS_1_TO_1, "--colour", "rgb", "--detector", "mtcnn"]
    assert main(["import", *map(str, theirs), "--out", str(folder / "model")]) == 0
    return folder


@pytest.fixture
def calibrate(livefair, folder, tmp_path):
    model = shutil.copytree(folder / "model", tmp_path / "model")
    return lambda *options, data=folder / "calibration": livefair(
        "calibrate", model, data, "--fmr", FMR, "--precision", 32, *options
    )


def embedded(model, data):
    store = Store(data)
    rows = store.manifest()
    return rows, model.runtime(np.stack([store.image(crop, SIDE) for crop in rows["first_crop"]]))


def rates_on_others(folder, path):
    """Each group's FMR, and the FNMR, through the API alone."""
    model = RecognitionModel(path, precision="32")
    rows, vectors = embedded(model, folder / "others")
    scores = similarities(vectors, vectors, model.runtime.model.cohort)
    through_api = model.compare(Embedding("a", vectors[0]), Embedding("b", vectors[5])).score
    assert through_api == pytest.approx(scores[0, 5], abs=1e-6)
    people, groups = (rows[column].to_numpy(str) for column in ("subject", "group"))
    matched, same = scores >= model.threshold, people[:, None] == people
    fmr = [100 * matched[np.outer(groups == name, groups == name) & ~same].mean() for name in LIKENESS]
    return fmr, 100 * (~matched)[same].mean()


def test_one_threshold_becomes_equally_safe_for_people_that_it_has_not_seen(calibrate, folder, tmp_path):
    assert calibrate().status == 0
    (alike, varied), plain_fnmr = rates_on_others(folder, tmp_path / "model")
    assert alike > 4 * varied
    [row] = json.loads(calibrate("--equalise", "--by", "look", "--json").out)["measurements"]
    assert {name: group["fmr"] for name, group in row["groups"].items()} == pytest.approx(
        {"ALIKE": FMR, "VARIED": FMR}, rel=0.3
    )
    (alike, varied), fnmr = rates_on_others(folder, tmp_path / "model")
    assert 0.6 < alike / varied < 1.6 and (alike + varied) / 2 == pytest.approx(FMR, rel=0.35)
    assert fnmr <= plain_fnmr + 0.5

    assert "no longer equalised" in calibrate().err
    assert description(tmp_path / "model")["cohort"] is None


def test_the_cohort_is_balanced_and_holds_no_person_or_group(calibrate, folder, tmp_path):
    calibrate("--equalise")
    stored = description(tmp_path / "model")["cohort"]
    rows, vectors = embedded(RecognitionModel(tmp_path / "model"), folder / "calibration")
    cosines = Cohort.read(stored).centres @ unit(vectors[0::2] + vectors[1::2]).T
    assert cosines.max() < 0.85
    nearest = rows["group"].to_numpy(str)[0::2][cosines.argmax(axis=1)]
    assert (nearest == "alike").sum() == (nearest == "varied").sum() == 20
    assert sorted(nearest) != list(nearest) and "alike" not in json.dumps(stored)


@pytest.mark.parametrize(
    ("unnamed", "count", "deviations"), [((), 15, 2), (("nearest_share", "deviations"), 3, 0)]
)
def test_a_stored_cohorts_offsets_equal_a_plain_loop(unnamed, count, deviations):
    rng = np.random.default_rng(0)
    centres, vectors, own = unit(rng.normal(size=(60, 8))), unit(rng.normal(size=(9, 8))), np.arange(9) - 1
    stored = {name: value for name, value in Cohort(centres, 2, 0.1).stored().items() if name not in unnamed}
    for vector, skipped, offset in zip(vectors, own, Cohort.read(stored).offsets(vectors, own), strict=True):
        cosines = sorted(centre @ vector for number, centre in enumerate(centres) if number != skipped)
        crowding = statistics.mean(cosines[-count:]) + deviations * statistics.pstdev(cosines[-count:])
        assert offset == pytest.approx(2 * (crowding - 0.1), abs=0.005)  # centres are stored in 16 bits


def test_a_small_cohort_is_applied_gently_even_against_a_wide_gap(calibrate, tmp_path, monkeypatch):
    monkeypatch.setitem(LIKENESS, "alike", 1.0)
    calibrate("--equalise", data=write_people(tmp_path / "few", 3, (50, 50)))
    assert description(tmp_path / "model")["cohort"]["strength"] == 0.7


@pytest.mark.parametrize(("people", "cause"), [((60, 0), "two groups"), ((60, 20), "'varied' has 20")])
def test_too_few_people_are_refused(calibrate, tmp_path, people, cause):
    outcome = calibrate("--equalise", data=write_people(tmp_path / "few", 3, people))
    assert outcome.status == 1 and cause in outcome.err


def test_a_damaged_cohort_is_refused(calibrate, tmp_path):
    edit_description(tmp_path / "model", cohort={"centres": "AAA", "count": 7, "strength": 1, "usual": 0})
    assert "is damaged" in calibrate().err

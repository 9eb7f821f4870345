import json
import shutil

import numpy as np
import pytest
import torch

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.records import Record
from datamodules.store import Store
from datamodules.store_writer import write_store
from lightning_app.runs.trained import TrainedRun
from modules.metrics.thresholds import threshold_for_target
from tests import tiny
from tests.inference.exports import contents, description


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    """Unrelated people, numbered as the training subjects are."""
    folder = tmp_path_factory.mktemp("calibration") / "others"
    tiny.write_liveness(folder, subjects=30, frames=1)
    return folder


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    """Group b is a pair of twins, so that any model matches them falsely before anyone in group a."""
    folder, rng = tmp_path_factory.mktemp("calibration") / "strangers", np.random.default_rng(5)
    twin = tiny.pattern(rng)
    faces = [("a", n // 2, tiny.pattern(rng)) for n in range(20)]
    faces += [("b", 10 + n % 2, (twin + rng.normal(0, 5, twin.shape)).clip(0, 255)) for n in range(20)]
    samples = [
        (
            Record(f"{n}.png", None, f"s{person}", group=group),
            [np.kron(face[:28, :28].astype(np.uint8), np.ones((4, 4, 1), np.uint8))],
        )
        for n, (group, person, face) in enumerate(faces)
    ]
    write_store(folder, "identity_folder", CropSettings("aligned", 112), samples, synthetic=True)
    return folder


@pytest.mark.parametrize("rate", ["apcer", "bpcer"])
def test_the_checkpoint_meets_the_target_at_the_saved_threshold(livefair, fas_run, fas_copy, others, rate):
    outcome = livefair("calibrate", fas_copy, others, f"--{rate}", 10, "--precision", 32, "--json")
    threshold = description(fas_copy)["threshold"]
    assert json.loads(outcome.out)["threshold"] == threshold
    assert f"{threshold:.6g}" in (fas_copy / "README.md").read_text()

    store, trained = Store(others), TrainedRun.find(fas_run).model()
    rows = store.manifest()
    scores = (
        trained(torch.tensor(np.stack([store.image(n, 32) for n in rows["first_crop"]]))).detach().numpy()
    )
    accepted = rows.assign(accepted=scores >= threshold).groupby("attack")["accepted"].sum()
    assert (accepted.drop("").max() if rate == "apcer" else 30 - accepted[""]) <= 3
    assert threshold == pytest.approx(
        threshold_for_target(rows.assign(score=scores), rate, 10).value, abs=1e-4
    )


def test_the_worst_group_meets_the_target(livefair, fr_copy, strangers):
    def group_rates(*options):
        result = json.loads(livefair("calibrate", fr_copy, strangers, "--fmr", 7, "--json", *options).out)
        plain, int8 = result["measurements"]
        assert int8["change"]["fmr"] == int8["fmr"] - plain["fmr"]
        return [group["fmr"] for group in plain["groups"].values()]

    assert max(group_rates()) > 7
    assert max(group_rates("--worst_group")) <= 7
    assert [row["role"] for row in description(fr_copy)["measurements"]].count("calibration") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--apcer", 1], "at least 300 attacks"),
        (["--bpcer", 0], "between 0 and 100"),
        (["--fmr", 10], "--apcer or --bpcer"),
        (["--apcer", 10, "--worst_group"], "no groups"),
    ],
)
def test_a_target_that_cannot_be_met_changes_nothing(livefair, fas_model, fas_copy, others, options, message):
    outcome = livefair("calibrate", fas_copy, others, *options)
    assert outcome.status == 1 and message in outcome.err
    assert contents(fas_copy) == contents(fas_model)


def test_training_subjects_are_refused_under_any_name(livefair, fas_copy, fr_copy, tiny_root, tmp_path):
    renamed = shutil.copytree(tiny_root / "people", tmp_path / "renamed")
    tiny.write_liveness(tmp_path / "new_takes", "casia_fasd")
    for model, data, rate in [(fr_copy, renamed, "--fmr"), (fas_copy, tmp_path / "new_takes", "--apcer")]:
        outcome = livefair("calibrate", model, data, rate, 50)
        assert outcome.status == 1 and "was trained on" in outcome.err
    assert livefair("calibrate", fas_copy, tiny_root / "oulu_npu", "--apcer", 50).status == 0


def test_other_data_is_refused(livefair, fas_copy, tiny_root, tmp_path):
    record = Record("a.png", None, "a", "live")
    write_store(
        tmp_path / "wide",
        "liveness_folder",
        CropSettings("box", 32, 1.0),
        [(record, [np.zeros((32, 32, 3), np.uint8)])],
    )
    assert "--margin 0.2 --size 32" in livefair("calibrate", fas_copy, tmp_path / "wide", "--apcer", 50).err
    assert (
        "holds recognition data" in livefair("calibrate", fas_copy, tiny_root / "people", "--apcer", 50).err
    )

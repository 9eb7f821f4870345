"""`v1` holds synthetic stores, runs and exports as commit 7f23d05 wrote them, and what it computed from them.

Never write them again: they stand for what users have stored.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_app.inference.api import Embedding, LivenessModel, RecognitionModel
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.runtimes import Runtime
from tests.released.stored import RELEASED

EXPECTED = json.loads((RELEASED / "expected.json").read_text())
ON_A_CPU = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")
both_models = pytest.mark.parametrize("task", ["fas", "fr"])


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "v1"))


@both_models
def test_a_run_scores_as_it_did(livefair, task):
    run = Path("runs", task)
    assert livefair("report", run).status == 0
    shutil.rmtree(run / "scores")
    assert livefair("test", run, *ON_A_CPU).status == 0
    for stored in (RELEASED / run).glob("scores/*.csv"):
        before, now = pd.read_csv(stored), pd.read_csv(run / "scores" / stored.name)
        pd.testing.assert_frame_equal(now[before.columns], before, atol=1e-4)


@pytest.mark.parametrize(("task", "epochs"), [("fas", 13), ("fr", 3)])
def test_a_run_resumes_as_it_would_have(livefair, task, epochs):
    assert livefair("fit", "--resume", f"runs/{task}", "--trainer.max_epochs", epochs).status == 0
    losses = pd.read_csv(f"runs/{task}/logs/version_1/metrics.csv")["loss/total"].dropna()
    assert losses.tolist() == pytest.approx(EXPECTED[f"{task}_resumed_losses"], rel=0.01)


@pytest.mark.parametrize("runtime", ["onnxruntime", "torch"])
def test_an_export_decides_as_it_did(runtime):
    liveness = LivenessModel("models/fas", runtime=runtime, precision="32")
    assert liveness.predict("faces/0.jpg").score == pytest.approx(EXPECTED["live_score"], abs=0.005)
    assert liveness.threshold == json.loads(Path("models/fas/model.json").read_text())["threshold"]
    identity = RecognitionModel("models/fr", runtime=runtime, precision="32")
    stored = Embedding("enrolled", np.array(EXPECTED["vector"], np.float32))
    score = identity.compare(stored, identity.embed("faces/1.jpg")).score
    assert score == pytest.approx(EXPECTED["cosine"], abs=0.005)


def test_an_export_can_be_calibrated_and_knows_its_training_data(livefair):
    assert "was trained on" in livefair("calibrate", "models/fas", "data/office", "--apcer", 60).err
    assert livefair("calibrate", "models/fas", "data/street", "--apcer", 60).status == 0
    assert "Calibrated" in LivenessModel("models/fas").about.threshold_source


@pytest.mark.slow
@both_models
def test_a_run_exports_the_network_that_it_did(livefair, task):
    assert livefair("export", f"runs/{task}", "--out", "again").status == 0
    before, now = (open_model(Path(name)) for name in (f"models/{task}", "again"))
    images = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    old, new = (Runtime(model, "onnxruntime", "32")(images) for model in (before, now))
    assert new == pytest.approx(old, abs=1e-4) and not now.about.measurements[0]["retakes"]

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from lightning_app.inference.api import LivenessModel, Outcome, RecognitionModel
from tests.inference.exports import description, edit_description


def test_cosines_of_the_original_files_equal_those_of_test(
    livefair, fr_run, recognition, tiny_root, pictures, tmp_path
):
    root, run = shutil.copytree(tiny_root, tmp_path / "data"), shutil.copytree(fr_run, tmp_path / "run")
    assert (
        livefair("prepare", "identity_folder", pictures / "people", "--root", root, "--workers", 1).status
        == 0
    )
    data = ["--data.root", root, "--data.test", "[people, identity_folder]", "--data.pairs_per_group", "null"]
    assert (
        livefair("test", run, *data, "--trainer.accelerator", "cpu", "--trainer.precision", "32-true").status
        == 0
    )
    tested = pd.read_csv(next(run.glob("retests/*/scores/test_identity_folder.csv")))
    embeddings = list(recognition.embed_many(pictures / "people"))
    scores = [recognition.compare(a, b).score for n, a in enumerate(embeddings) for b in embeddings[:n]]
    assert sorted(scores) == pytest.approx(sorted(tested["score"]), abs=1e-5)


def test_outcomes(livefair, fr_model, pictures):
    def verify(b, *options):
        outcome = livefair("verify", fr_model, pictures / "face.png", pictures / b, "--json", *options)
        return json.loads(outcome.out)["outcome"], outcome.status

    assert verify("face.png", "--threshold", 0.9999, "--strict") == ("match", 0)
    assert verify("other.png", "--threshold", 0.9999) == ("no match", 3)
    assert verify("other.png", "--threshold", 0.9999, "--no-strict") == ("no match", 0)
    assert verify("wall.png") == ("no face", 3)
    assert verify("two.png") == ("several faces", 3)
    assert verify("broken.jpg") == ("unreadable", 1)


def test_an_attack_is_never_compared(livefair, fr_model, fas_copy, pictures):
    edit_description(fas_copy, threshold=1)
    outcome = livefair("verify", fr_model, *[pictures / "face.png"] * 2, "--liveness", fas_copy, "--json")
    result = json.loads(outcome.out)
    assert (result["outcome"], result["score"], len(result["liveness"])) == ("attack", None, 2)
    assert outcome.status == 3


def test_both_must_be_live_unless_the_first_is_enrolled(fr_model, fas_model, liveness, pictures):
    low, high = sorted(
        liveness.predict_many([pictures / "face.png", pictures / "other.png"]), key=lambda p: p.score
    )
    gate = LivenessModel(fas_model, precision="32", threshold=(low.score + high.score) / 2)
    model = RecognitionModel(fr_model, threshold=-0.99)
    assert model.verify(low.input, high.input, liveness=gate).outcome is Outcome.ATTACK
    assert model.verify(low.input, high.input, liveness=gate, enrolled=True).outcome is Outcome.MATCH
    assert not model.verify(high.input, low.input, liveness=gate, enrolled=True)


def test_embeddings(recognition, fr_model, pictures):
    video, wall = recognition.embed_many([pictures / "captures/live/0/clip.mp4", pictures / "wall.png"])
    assert video.vector.shape == (description(fr_model)["architecture"]["embedding_size"],)
    assert video.vector.dtype == np.float32 and np.linalg.norm(video.vector) == pytest.approx(1)
    assert (wall.vector, wall.failure) == (None, Outcome.NO_FACE)
    assert recognition.compare(wall, wall).outcome is Outcome.NO_FACE


@pytest.mark.slow
def test_an_export_carries_yunet(livefair, fr_run, pictures, real_data, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LIVEFAIR_YUNET", str(next(real_data.glob("models/*yunet*.onnx"))))
        assert livefair("export", fr_run, "--out", tmp_path / "model", "--detector", "yunet").status == 0
    monkeypatch.setenv("LIVEFAIR_YUNET", str(tmp_path / "absent.onnx"))
    assert RecognitionModel(tmp_path / "model").verify(*[pictures / "face.png"] * 2).outcome is Outcome.MATCH

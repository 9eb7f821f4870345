import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from datamodules.demo import cameras
from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_photo
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.crops import box_crop
from datamodules.faces.detectors import shared_detector
from datamodules.faces.images import read_image
from datamodules.faces.quality import Look, retake_reason
from datamodules.faces.scenes import find_faces
from datamodules.sources.records import Record
from datamodules.store import Store, arrow_table
from datamodules.store_writer import write_store
from lightning_app.export.measurements import judged, target_threshold
from lightning_app.inference.api import LivenessModel, Outcome, RecognitionModel
from modules.errors import ScoreError
from modules.metrics.pad import pad_metrics
from tests.inference.scripted import ANN, BO, MODELS, blurred

POOR = [
    ("too dark", cv2.convertScaleAbs(ANN, alpha=0.12)),
    ("too dark", cv2.convertScaleAbs(ANN, alpha=0.04)),  # the detector finds nothing here
    ("washed out", cv2.convertScaleAbs(ANN, alpha=0.3, beta=178)),
    ("too small", cv2.resize(ANN, (72, 72), interpolation=cv2.INTER_AREA)),
    ("blurred", blurred(ANN)),
    ("blurred", cv2.blur(ANN, (21, 1))),
]


@pytest.fixture(scope="module")
def lenient():
    return LivenessModel(MODELS / "fas", threshold=1e-9), RecognitionModel(MODELS / "fr", threshold=-0.99)


@pytest.mark.parametrize(("reason", "capture"), POOR)
def test_a_poor_capture_is_asked_for_again(lenient, reason, capture):
    liveness, identity = lenient
    result = liveness.predict(capture)
    assert (result.outcome, result.detail, result.score) == (Outcome.RETAKE, reason, None)
    for gate in (None, liveness):
        result = identity.verify(ANN, capture, liveness=gate, enrolled=True)
        assert (result.outcome, result.detail) == (Outcome.RETAKE, f"<array>: {reason}")


def test_a_trusted_reference_is_taken_as_it_is(livefair, tmp_path):
    write_photo(tmp_path / "old.png", blurred(ANN))
    write_photo(tmp_path / "new.png", ANN)
    verify = ["verify", MODELS / "fr", tmp_path / "old.png", tmp_path / "new.png", "--threshold", -0.99]
    plain = livefair(*verify)
    assert plain.status == 3 and plain.out.startswith("retake") and "old.png: blurred" in plain.out
    assert livefair(*verify, "--enrolled").status == 0


def test_no_skin_tone_gets_a_retake(lenient):
    rng = np.random.default_rng(0)
    faces = [camera.photograph(draw_face(n), rng) for n in range(4) for camera in cameras.CAMERAS]
    darkest = cv2.convertScaleAbs(BO, alpha=0.28)  # skin near (40, 27, 21), and nothing brighter than 70
    assert all(lenient[0].predict_many([*faces, darkest]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mtcnn", "yunet"])
def test_real_views_short_of_a_profile_get_no_retake(real_data, name):
    detector = shared_detector(name, *(real_data.glob("models/*yunet*.onnx") if name == "yunet" else ()))
    views = pd.read_csv(real_data / "london/labels.csv")
    scenes = (find_faces(detector, read_image(real_data / "london" / path)) for path in views["path"])
    refused = pd.Series([not scene.faces or bool(retake_reason(scene, scene.faces[0])) for scene in scenes])
    profile = views["view"].str.endswith("profile")
    assert not refused[~profile].any() and refused[profile].mean() > 0.5


@pytest.mark.parametrize(("margin", "size"), [(0.2, 96), (1.7, 504)])
def test_crops_without_a_verdict_are_judged_by_their_pixels(tmp_path, margin, size):
    [face] = find_faces(shared_detector("mtcnn"), ANN).faces
    crops = [box_crop(image, face, margin, size) for image in (ANN, ANN // 9, blurred(ANN))]
    samples = [(Record("clip", None, "ann", "live"), crops)]
    write_store(tmp_path / "old", "liveness_folder", CropSettings("box", size, margin), samples)
    assert [Store(tmp_path / "old").look(n).retake for n in range(3)] == ["", "too dark", "blurred"]


def test_a_store_without_verdicts_can_be_extended(livefair, tmp_path):
    source, folder = tmp_path / "captures", tmp_path / "liveness_folder"
    prepare = ["prepare", "liveness_folder", source, "--root", tmp_path, "--size", 32, "--workers", 1]
    write_photo(source / "live/ann/0.png", ANN)
    write_photo(source / "print/ann/0.png", BO)
    assert livefair(*prepare).status == 0
    shard = folder / "crops-00000.arrow"
    old = arrow_table(shutil.copy(shard, tmp_path / "copy")).drop_columns(["people", "retake"])
    with pa.ipc.new_file(str(shard), old.schema) as file:
        file.write_table(old)
    settings = json.loads((folder / "settings.json").read_text())
    settings["shards"][shard.name] = shard.stat().st_size
    (folder / "settings.json").write_text(json.dumps(settings))
    write_photo(source / "live/ann/1.png", blurred(ANN))
    assert livefair(*prepare).status == 0
    assert [Store(folder).look(n) for n in range(3)] == [Look(1), Look(1), Look(1, "blurred")]


def test_live_retakes_never_lower_a_threshold():
    live = pd.DataFrame(
        {"label": "live", "score": [0.0] * 5 + [0.9] * 15, "refused": ["retake"] * 5 + [""] * 15}
    )
    table = pd.concat(
        [live, pd.DataFrame({"label": "attack", "score": np.linspace(0.1, 0.3, 20), "refused": ""})]
    )
    figures = pad_metrics(table, judged(table))
    assert (figures["apcer"], figures["bpcer"]) == (0, 25)
    assert 0.3 < target_threshold(table, "bpcer", 25, False).value < 0.9
    with pytest.raises(ScoreError, match="5 of 20 live samples are refused"):
        target_threshold(table, "bpcer", 20, False)

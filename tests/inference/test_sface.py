import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from datamodules.faces import detectors
from datamodules.faces.crops import aligned_crop
from lightning_app.export import sface
from lightning_app.export.importing import sha256_of
from lightning_app.inference.api import RecognitionModel
from tests.inference.exports import description
from tests.inference.graphs import graph, saved, unit

WITHOUT_TORCH = """
import sys
from lightning_app.cli import main
file, out, a, b = sys.argv[1:]
assert main(["import", "sface", "--file", file, "--out", out]) == 0
assert main(["verify", out, a, b, "--strict"]) == 0
assert not {"torch", "lightning"} & set(sys.modules)
"""


@pytest.fixture
def hub(monkeypatch):
    """What can be downloaded, by repository and file."""
    files = {}
    monkeypatch.delenv(detectors.YUNET_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *name: str(files[name]))
    return files


@pytest.fixture(scope="module")
def weights(real_data):
    return next(real_data.glob("models/*sface*.onnx")), next(real_data.glob("models/*yunet*.onnx"))


@pytest.fixture(scope="module")
def fronts(real_data):
    return [sorted(person.glob("*_front.jpg")) for person in sorted(real_data.glob("london/*/"))[:6]]


@pytest.fixture(scope="module")
def model(weights, fronts, tmp_path_factory):
    """Imported and tried in a process of its own, which must not import torch."""
    folder = tmp_path_factory.mktemp("sface") / "model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(detectors.YUNET_VARIABLE, str(weights[1]))
        command = [sys.executable, "-c", WITHOUT_TORCH, weights[0], folder, *fronts[0]]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    return RecognitionModel(folder, precision="32")


def test_it_embeds_as_opencv_does(model, weights, fronts, tmp_path):
    images = [cv2.imread(str(person[0]), cv2.IMREAD_COLOR_RGB) for person in fronts[:3]]
    detector = detectors.YuNet(weights[1])
    crops = np.stack([aligned_crop(image, detector.detect(image)[0].landmarks) for image in images])
    original = onnx.load(weights[0])
    del original.graph.input[1:]  # OpenCV 5 refuses its stale inputs
    theirs = cv2.FaceRecognizerSF.create(str(saved(original, tmp_path)), "")
    expected = np.concatenate([theirs.feature(cv2.cvtColor(crop, cv2.COLOR_RGB2BGR)) for crop in crops])
    np.testing.assert_allclose(model.runtime(crops), unit(expected), atol=1e-4)


def test_it_tells_london_set_people_apart(model, fronts):
    neutral, smiling = ([model.embed(person[view]) for person in fronts] for view in (0, 1))
    matched = [[model.compare(a, b).accepted for b in smiling] for a in neutral]
    np.testing.assert_array_equal(matched, np.eye(len(fronts), dtype=bool))


def test_a_download_is_checked_and_brings_its_makers_threshold(livefair, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "could not be downloaded" in livefair("import", "sface").err
    hub[sface.REPOSITORY, sface.FILE] = file = saved(graph(first=("Sub", 127.5)), tmp_path)
    assert "SHA-256 differs" in livefair("import", "sface").err
    assert "SHA-256 differs" in livefair("import", "sface", "--file", file).err
    assert "Leave --colour out" in livefair("import", "sface", "--colour", "bgr").err
    assert not Path("models").exists()

    monkeypatch.setattr(sface, "SHA256", [sha256_of(file)])
    outcome = livefair("import", "sface")
    assert outcome.status == 0 and "uses MTCNN" in outcome.err
    about = description(Path("models/sface"))
    assert about["threshold"] == 0.363 and "makers' threshold" in about["threshold_source"]
    assert "Apache-2.0" in Path("models/sface/README.md").read_text()


def test_yunet_is_downloaded_with_it(livefair, hub, weights, tmp_path, monkeypatch):
    hub[sface.REPOSITORY, sface.FILE] = file = saved(graph(first=("Sub", 127.5)), tmp_path)
    hub[detectors.YUNET_REPOSITORY, detectors.YUNET_FILE] = weights[1]
    monkeypatch.setattr(sface, "SHA256", [sha256_of(file)])
    assert livefair("import", "sface", "--out", tmp_path / "model").status == 0
    assert (tmp_path / "model" / "yunet.onnx").read_bytes() == weights[1].read_bytes()

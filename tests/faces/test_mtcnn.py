"""Our MTCNN against facenet-pytorch's, whose weights it uses."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from facenet_pytorch import MTCNN

from datamodules.demo.faces import draw_face
from datamodules.faces import mtcnn
from datamodules.faces.images import read_image
from tests.released.stored import RELEASED

WITHOUT_TORCH = """
import sys
from lightning_app.cli import main
assert main(["predict", *sys.argv[1:], "--runtime", "onnxruntime"]) == 0
assert "datamodules.faces.mtcnn" in sys.modules and "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def theirs():
    return MTCNN(min_face_size=mtcnn.SMALLEST_FACE).eval()


@pytest.fixture(scope="module")
def ours():
    return mtcnn.Cascade()


def assert_same_faces(ours, theirs, image):
    boxes, confidences, landmarks = theirs.detect(image, landmarks=True)
    faces = ours.faces(image)
    assert boxes is not None and len(faces) == len(boxes)
    for box, confidence, points in zip(boxes.astype(float), confidences, landmarks, strict=True):
        face = min(faces, key=lambda face: np.abs(face.box - box).sum())
        np.testing.assert_allclose(face.box, box, atol=0.01)
        np.testing.assert_allclose(face.landmarks, points.astype(float), atol=0.01)
        assert face.confidence == pytest.approx(confidence, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_drawn_faces_of_any_size_and_cut_are_found_alike(ours, theirs, seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(60, 300))
    top, left, right = rng.integers(size // 4, size=3)
    image = np.hstack([draw_face(seed + n, size=size) for n in range(1 + seed % 3)])
    assert_same_faces(ours, theirs, image[top:, left : image.shape[1] - right].copy())


def test_a_crowd_is_judged_in_parts(ours, theirs, monkeypatch):
    monkeypatch.setattr(mtcnn, "BOXES_AT_ONCE", 5)
    crowd = np.vstack([np.hstack([draw_face(4 * row + n, size=80) for n in range(4)]) for row in range(3)])
    assert len(ours.faces(crowd)) > 10
    assert_same_faces(ours, theirs, crowd)


def test_photos_are_found_alike(ours, theirs, real_data):
    photos = sorted(real_data.glob("photos/*.jpg"))
    assert photos
    for image in map(read_image, photos):
        scale = 480 / max(image.shape)
        assert_same_faces(ours, theirs, cv2.resize(image, None, fx=scale, fy=scale))


@pytest.mark.parametrize("shape", [(24, 24), (24, 500), (301, 25)])
def test_the_smallest_pictures_without_a_face_give_none(ours, shape):
    assert ours.faces(np.full((*shape, 3), 128, np.uint8)) == []


def test_the_last_stage_alone_is_theirs(ours, theirs):
    pixels = np.stack([np.rot90(draw_face(0, size=48), turns) for turns in range(4)]).transpose(0, 3, 1, 2)
    _, _, expected = theirs.onet((torch.tensor(pixels) - 127.5) / 128)
    np.testing.assert_allclose(ours.last_stage(pixels)[0].ravel(), expected[:, 1].detach(), atol=1e-5)


def test_predict_imports_no_torch():
    model, face = RELEASED / "models" / "fas", RELEASED / "faces" / "0.jpg"
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, model, face], check=True)

import cv2
import numpy as np
import pytest

from datamodules.demo.attacks import eye_band_attack, presented
from datamodules.demo.cameras import CAMERAS
from datamodules.demo.faces import draw_face, draw_portrait
from datamodules.faces.crops import aligned_crop
from datamodules.faces.detectors import YUNET_FILE, YUNET_VARIABLE, Mtcnn, YuNet


@pytest.fixture(params=["mtcnn", "yunet"])
def detector(request, monkeypatch):
    if request.param == "mtcnn":
        return Mtcnn()
    monkeypatch.setenv(YUNET_VARIABLE, str(request.getfixturevalue("real_data") / "models" / YUNET_FILE))
    return YuNet()


def test_a_picture_follows_from_its_person_and_variation():
    picture = draw_face(3, 1, 100)
    assert (picture.shape, picture.dtype) == ((100, 100, 3), np.uint8)
    assert np.array_equal(picture, draw_face(3, 1, 100))
    assert not np.array_equal(picture, draw_face(3, 2, 100))


@pytest.mark.parametrize("kind", ["live", "print", "replay", "partial"])
def test_detectors_find_one_face_with_its_eyes_where_they_were_drawn(detector, kind):
    rng = np.random.default_rng(0)
    for person in range(8):
        image, eyes = draw_portrait(person, len(kind), 160)
        [face] = detector.detect(CAMERAS[person // 2].photograph(presented(kind, image, eyes, rng), rng))
        assert np.abs(face.landmarks[:2] - eyes).max() < np.linalg.norm(eyes[1] - eyes[0]) / 4


def test_a_person_looks_more_like_themselves_than_like_others_of_their_group():
    detector = Mtcnn()

    def aligned(person, variation):
        image = draw_face(person, variation)
        crop = aligned_crop(image, detector.detect(image)[0].landmarks)[:, 24:-24]
        return cv2.resize(crop, (16, 28), interpolation=cv2.INTER_AREA).ravel()

    pictures = [aligned(person, variation) for variation in (0, 1) for person in range(0, 40, 4)]
    likeness = np.corrcoef(pictures)[:10, 10:]
    assert (likeness.argmax(1) == np.arange(10)).mean() >= 0.7


def test_an_eye_band_covers_both_eyes_and_leaves_the_rest_live():
    image = np.full((100, 140, 3), 90, np.uint8)
    attacked = eye_band_attack(image, np.array([[50.0, 40], [90, 40]]), np.random.default_rng(0))
    rows, columns = np.nonzero((attacked != image).any(2))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (26, 54, 28, 112)


@pytest.mark.parametrize(("kind", "cycles"), [("print", (28, 64)), ("replay", (10, 34))])
def test_each_medium_leaves_its_own_pattern_under_every_camera(kind, cycles):
    grey, rng = np.full((192, 192, 3), 128, np.uint8), np.random.default_rng(0)
    radius = np.hypot(*np.meshgrid(*2 * [np.fft.fftfreq(192, 1 / 192)]))

    def strongest(scene, camera):
        spectrum = np.abs(np.fft.fft2(camera.photograph(scene, rng)[..., 1]))
        return spectrum[(radius > cycles[0]) & (radius < cycles[1])].max()

    for camera in CAMERAS:
        assert strongest(presented(kind, grey, None, rng), camera) > 5 * strongest(grey, camera)

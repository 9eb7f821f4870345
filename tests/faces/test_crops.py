import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from datamodules import limits
from datamodules.demo.faces import draw_face
from datamodules.errors import DataError
from datamodules.faces.crops import TEMPLATE, aligned_crop, box_crop, similarity_to_template
from datamodules.faces.detectors import YUNET_VARIABLE, yunet_weights
from datamodules.faces.face import Face
from datamodules.faces.images import read_image
from datamodules.faces.media import ImageFile, MediaFile


@given(st.integers(0, 9999))
def test_the_similarity_is_the_least_squares_one(seed):
    points = np.random.default_rng(seed).uniform(0, 400, (5, 2))
    equations = np.concatenate([[[x, -y, 1, 0], [y, x, 0, 1]] for x, y in points])
    a, b, right, down = np.linalg.lstsq(equations, TEMPLATE.ravel())[0]
    np.testing.assert_allclose(similarity_to_template(points), [[a, -b, right], [b, a, down]], atol=1e-8)


@pytest.mark.parametrize("scale", [1, 2, 9])
def test_landmarks_land_on_the_template(scale):
    points = TEMPLATE @ np.array([[0.96, 0.28], [-0.28, 0.96]]) * scale + 40 * scale
    rows, columns = np.mgrid[: 200 * scale, : 200 * scale]
    coordinates = np.dstack([columns, rows, rows]).astype(np.float32)
    crop = aligned_crop(coordinates, points)
    found = [crop[round(y), round(x), :2] for x, y in TEMPLATE]
    np.testing.assert_allclose(found, points, atol=0.8 * scale)


@given(st.integers(-90, 130), st.integers(-90, 130), st.integers(1, 300))
def test_a_box_anywhere_gives_a_full_crop_without_black_bars(left, top, side):
    face = Face(np.array([left, top, left + side, top + side]), TEMPLATE, 1.0)
    crop = box_crop(np.full((60, 80, 3), 200, np.uint8), face, 0.2, 32)
    assert crop.shape == (32, 32, 3)
    assert (crop == 200).all()


def test_the_box_crop_is_centred_with_its_margin():
    image = np.random.default_rng(0).integers(256, size=(100, 120, 3), dtype=np.uint8)
    crop = box_crop(image, Face(np.array([45, 30, 75, 70]), TEMPLATE, 1.0), 0.5, 60)
    assert np.array_equal(crop, image[20:80, 30:90])


def test_an_image_over_the_pixel_limit_is_refused_from_its_header(tmp_path):
    side = int(limits.MAX_IMAGE_PIXELS**0.5) + 1
    Image.new("1", (side, side)).save(tmp_path / "huge.png")
    (tmp_path / "huge.png").write_bytes((tmp_path / "huge.png").read_bytes()[:200])
    with pytest.raises(DataError, match="over the limit"):
        read_image(tmp_path / "huge.png")


def test_other_weights_than_yunets_are_refused(tmp_path, monkeypatch):
    (tmp_path / "other.onnx").write_bytes(b"something else")
    monkeypatch.setenv(YUNET_VARIABLE, str(tmp_path / "other.onnx"))
    with pytest.raises(DataError, match="SHA-256"):
        yunet_weights()


def test_real_clips_and_sideways_photos_give_upright_faces(detector, real_data):
    media = [*map(MediaFile, (real_data / "video").glob("*.m*"))]
    media += map(ImageFile, (real_data / "liveness/minivision").glob("*/*.jpg"))
    assert len(media) == 6
    for one in media:
        left_eye, right_eye, _, mouth, _ = detector.detect(one.frames(4)[0].image)[0].landmarks
        assert right_eye[0] - left_eye[0] > 2 * abs(right_eye[1] - left_eye[1])
        assert mouth[1] > left_eye[1]


def test_a_small_face_in_a_large_frame_is_found(detector):
    frame = np.full((1080, 1920, 3), 128, np.uint8)
    frame[300:428, 900:1028] = draw_face(0, size=128)
    [face] = detector.detect(frame)
    np.testing.assert_allclose(face.centre, [964, 364], atol=20)

import numpy as np
import pytest
from PIL import Image

from datamodules.demo.faces import draw_face
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.extraction import extract
from datamodules.faces.images import read_image
from datamodules.faces.media import media_file
from datamodules.faces.scenes import find_faces
from datamodules.sources.records import Record


def two_faces(second_size):
    gap = (192 - second_size) // 2
    second = np.pad(draw_face(1, size=second_size), ((gap, gap), (0, 0), (0, 0)), "edge")
    return np.hstack([draw_face(0, size=192), second])


def assert_found_upright_at_every_turn(detector, upright):
    [expected] = detector.detect(upright)
    for turns in range(4):
        scene = find_faces(detector, np.rot90(upright, -turns).copy())
        assert scene.turns == turns and np.array_equal(scene.image, upright)
        assert np.array_equal(scene.people()[0].landmarks, expected.landmarks)


def test_a_turned_drawing_gives_the_upright_face(detector):
    assert_found_upright_at_every_turn(detector, draw_face(0))


@pytest.mark.parametrize(
    "name", ["inputs/photos/selfie.jpg", "photos/pose_2.jpg", "photos/distance_60cm.jpg"]
)
def test_a_turned_photo_gives_the_upright_face(detector, real_data, name):
    assert_found_upright_at_every_turn(detector, read_image(real_data / name))


def test_a_picture_without_a_face_is_left_as_it_is(detector):
    scene = find_faces(detector, np.full((60, 90, 3), 128, np.uint8))
    assert (scene.turns, scene.people(), scene.portraits()) == (0, [], [])


def test_an_upright_photo_is_searched_once(detector, real_data, monkeypatch):
    searches, search = [], detector.candidates
    monkeypatch.setattr(detector, "candidates", lambda *given: searches.append(given) or search(*given))
    photos = sorted((real_data / "london/002").glob("*.jpg"))
    assert [find_faces(detector, read_image(photo)).turns for photo in photos] == [0] * 10
    assert len(searches) == 10


@pytest.mark.parametrize("turns", range(4))
def test_a_shipped_box_chooses_among_faces(tmp_path, turns):
    class OnTheSmallerFace:
        def centre(self, frame, width, height):
            x, y = [(0.8, 0.5), (0.5, 0.2), (0.2, 0.5), (0.5, 0.8)][turns]
            return x * width, y * height

    Image.fromarray(np.rot90(two_faces(128), turns)).save(tmp_path / "two.png")
    largest, hinted = (
        extract(Record("two", media_file(tmp_path / "two.png"), "", hint=hint), CropSettings("box", 32), 1)
        for hint in (None, OnTheSmallerFace())
    )
    assert largest.crops[0] != hinted.crops[0]


@pytest.mark.parametrize(("second_size", "portraits"), [(96, 1), (176, 2)])
def test_a_ghost_image_is_no_portrait_but_a_face_of_similar_size_is(detector, second_size, portraits):
    scene = find_faces(detector, two_faces(second_size))
    assert (len(scene.people()), len(scene.portraits())) == (2, portraits)


def test_a_real_id_card_gives_its_main_portrait(detector, real_data):
    ghost, plain = (read_image(real_data / f"inputs/photos/id_{kind}.jpg") for kind in ("ghost", "plain"))
    [portrait], [alone] = find_faces(detector, ghost).portraits(), find_faces(detector, plain).people()
    np.testing.assert_allclose(portrait.box, alone.box, atol=2)


def test_real_photos_give_their_faces(detector, real_data):
    for path in [*(real_data / "photos").iterdir(), real_data / "inputs/photos/cutout_hidden_bystander.png"]:
        scene = find_faces(detector, read_image(path))
        assert (scene.turns, len(scene.people())) == (0, 2 if path.stem == "two_faces" else 1), path.name

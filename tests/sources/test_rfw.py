import contextlib
import pickle
from collections import OrderedDict, defaultdict
from itertools import count

import numpy as np
import pytest

from datamodules.errors import DataError
from datamodules.faces.crops import TEMPLATE
from datamodules.recognition.verification_set import Pairing, verification_set
from datamodules.sources import rfw
from tests.damage import damaged_copies
from tests.recognition_downloads import crops, encoded, flat_face, marked, prepared, save, shows_template

PEOPLE = ("m.0a_b", "m.0c")  # under both races, as some real ids are
PAIRS = "m.0a_b\t1\t2\nm.0a_b\t2\tm.0c\t1\n" * 10
FACES = [flat_face(red) for red in (0, 100, 200)]


@pytest.fixture
def download(tmp_path):
    folder = tmp_path / "download/RFW/test"
    shifts = count(0, 5)
    for race in ("African", "Indian"):
        lines = []
        for label, person, number in ((0, PEOPLE[0], 1), (0, PEOPLE[0], 2), (1, PEOPLE[1], 1)):
            points, name = TEMPLATE * 1.2 + next(shifts), f"{race}/{person}/{person}_{number:04}"
            save(folder / f"data/{name}.JPG", encoded(marked(points, 160, 160), ".jpg"))
            lines.append("\t".join(map(str, [f"/test/data/{name}.jpg", label, *points.ravel()])))
        save(folder / f"txts/{race}/{race}_lmk.txt", "\n".join(lines))
        save(folder / f"txts/{race}/{race}_pairs.txt", PAIRS)
    return tmp_path / "download"


def test_images_are_aligned_by_their_landmarks_and_paired_within_their_race(livefair, download, tmp_path):
    summary, store = prepared(livefair, "rfw", download, tmp_path / "data")
    assert list(map(shows_template, crops(store))) == [True] * 6
    assert store.pairs()[["a", "b", "label"]].to_numpy().tolist() == [
        *[[0, 1, 1], [1, 2, 0]] * 10,
        *[[3, 4, 1], [4, 5, 0]] * 10,
    ]
    assert list(store.pairs()["fold"]) == [n // 2 + 1 for n in range(20)] * 2
    assert list(store.manifest()["subject"][1:3]) == list(PEOPLE)
    assert "Asian 0 (official 6,000)" in summary["notes"][-1]
    assert verification_set(store, 112, Pairing()).notes == summary["notes"]


def test_a_header_crlf_and_blank_lines_change_nothing(download):
    clean = rfw.read(download).pairs
    save(next(download.rglob("Indian_pairs.txt")), "\ufeff10\t1\r\n" + PAIRS.replace("\n", "\t\r\n\r\n"))
    assert rfw.read(download).pairs.equals(clean)


def test_images_without_landmarks_are_left_to_the_detector(download):
    next(download.rglob("Indian_lmk.txt")).unlink()
    listing = rfw.read(download)
    assert [record.landmarks is None for record in listing.records] == [False] * 3 + [True] * 3
    assert "3 images" in listing.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Indian_pairs.txt", PAIRS + "m.0c\t1\t7", "line 21: there is no image Indian/m.0c/m.0c_0007.jpg"),
        ("Indian_pairs.txt", "../../x\t1\t2", "line 1: there is no image"),
        ("Indian_pairs.txt", "m.0c\tone\t2", "line 1: expected"),
        ("Indian_pairs.txt", "\n", "lists no pairs"),
        ("Indian_lmk.txt", "/a.jpg\t0" + "\t1" * 9, "line 1: expected"),
        ("Indian_lmk.txt", "/a.jpg\t0" + "\tnan" * 10, "line 1: expected"),
    ],
)
def test_a_bad_line_is_named(download, name, content, message):
    save(next(download.rglob(name)), content)
    with pytest.raises(DataError, match=message):
        rfw.read(download)


def test_lfws_real_pair_list(real_data):
    pairs = rfw.read_pairs(real_data / "pairs/lfw_pairs.txt", "lfw", Numbered())
    assert [label for _, _, label in pairs] == ([1] * 300 + [0] * 300) * 10
    assert len({image for pair in pairs for image in pair[:2]}) == 7701


class Numbered(defaultdict):
    """Holds every image."""

    def __init__(self):
        super().__init__(count().__next__)

    def __contains__(self, key):
        return True


@pytest.mark.parametrize("form", ["bytes", "arrays"])
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_bin_stores_each_distinct_image_once(livefair, tmp_path, form, protocol):
    images, flags = [FACES[n] for n in (0, 1, 1, 2, 0, 2)], [True, False, False]
    if form == "arrays":
        images, flags = [np.frombuffer(image, np.uint8)[:, None].copy() for image in images], np.array(flags)
    save(tmp_path / "download/RFW_test/Asian_test.BIN", pickle.dumps((images, flags), protocol))
    _, store = prepared(livefair, "rfw", tmp_path / "download", tmp_path / "data")
    np.testing.assert_allclose([crop[0, 0, 0] for crop in crops(store)], [0, 100, 200], atol=2)
    assert store.pairs()[["a", "b", "label"]].to_numpy().tolist() == [[0, 1, 1], [1, 2, 0], [0, 2, 0]]
    table = verification_set(store, 112, Pairing()).score_table(np.eye(3))
    assert list(table) == ["label", "score", "group", "group_b", "fold", "sample", "sample_b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OrderedDict(), "not on the allow-list"),
        ((FACES, [True]), "one flag for each two"),
        (([1, 2], [True]), "other than image files"),
        ((FACES[:2], ["yes"]), "neither true nor false"),
    ],
)
def test_a_bin_with_other_content_is_refused(livefair, tmp_path, content, message):
    save(tmp_path / "Asian_test.bin", pickle.dumps(content))
    outcome = livefair("prepare", "rfw", tmp_path, "--dry_run")
    assert outcome.status and message in outcome.err and "Asian_test.bin" in outcome.err


def test_damaged_lists_end_in_a_result_or_a_clear_error(download):
    pairs, landmarks = (next(download.rglob(f"Indian_{name}.txt")) for name in ("pairs", "lmk"))
    for copy in damaged_copies(pairs.read_bytes(), 200):
        with contextlib.suppress(DataError):
            assert rfw.read_pairs(save(pairs, copy), "Indian", Numbered())
    for copy in damaged_copies(landmarks.read_bytes(), 200):
        with contextlib.suppress(DataError):
            assert np.isfinite(list(rfw.read_landmarks(save(landmarks, copy)).values())).all()


def test_a_damaged_bin_ends_in_a_result_or_a_clear_error(tmp_path):
    content = pickle.dumps(([b"a", np.ones(2, np.uint8), b"a", b"c"], [True, False]))
    for copy in damaged_copies(content, 200):
        save(tmp_path / "Asian_test.bin", copy)
        with contextlib.suppress(DataError):
            assert rfw.read(tmp_path).pairs["label"].isin([0, 1]).all()


def test_images_without_their_lists_are_refused(download):
    with pytest.raises(DataError, match="holds neither"):
        rfw.read(download / "RFW/test/data")

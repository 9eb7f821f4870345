import contextlib
import pickle

import pandas as pd
import pytest

from datamodules.errors import DataError
from datamodules.faces.crops import TEMPLATE
from datamodules.sources import bfw
from datamodules.sources.pickled_tables import read_pickled_table
from tests.damage import damaged_copies
from tests.recognition_downloads import crops, encoded, marked, prepared, save, shows_template

IMAGES = ["asian_females/n01/0001_01.jpg", "asian_females/n01/0002_01.jpg", "white_males/n02/0001_01.jpg"]
PAIRS = {"a": [0, 1, 2], "b": [1, 2, 2], "label": [1, 0, 1], "fold": [1, 1, 5]}
POINTS = TEMPLATE * 1.2 + 15
CSV = "bfw-v0.1.5-datatable.csv"


def table():
    """Its text is in Python objects, as it was when BFW was released."""
    first, second = (pd.Series([IMAGES[n] for n in PAIRS[side]], dtype=object) for side in "ab")
    second = second.astype(pd.CategoricalDtype(pd.Index(IMAGES, dtype=object)))
    columns = {"fold": PAIRS["fold"], "p1": first, "p2": second, "label": PAIRS["label"]}
    frame = pd.DataFrame(columns | {"senet50": 0.5})
    return frame.set_axis(frame.columns.astype(object), axis=1)


def add_tree(download, folder, image):
    for name in IMAGES:
        save(download / folder / name, encoded(image, ".jpg"))


def add_landmarks(download, found=IMAGES):
    face = {"box": [0, 0, 9, 9], "keypoints": dict(zip(bfw.KEYPOINTS, POINTS.tolist(), strict=True))}
    detections = {name: [face, {"keypoints": None}] if name in found else [] for name in IMAGES}
    return save(download / bfw.LANDMARKS_FILE, pickle.dumps(detections))


@pytest.fixture
def download(tmp_path):
    folder = tmp_path / "download"
    save(folder / CSV, table().to_csv(index=False))
    add_tree(folder, "Users/jrobby/bfw/bfw-cropped-aligned", marked(TEMPLATE - [8, 0], 108, 124))
    return folder


def test_aligned_crops_are_moved_onto_the_template(livefair, download, tmp_path):
    summary, store = prepared(livefair, "bfw", download, tmp_path / "data")
    assert list(map(shows_template, crops(store))) == [True] * 3
    assert store.pairs().to_dict("list") == PAIRS
    assert list(store.manifest()["group"]) == ["asian_females", "asian_females", "white_males"]
    notes = " ".join(summary["notes"])
    assert "genuine 2 (official 242,519)" in notes and "1 pairs hold one image twice" in notes


def test_landmarks_are_used_with_the_images_they_describe(livefair, download, tmp_path):
    add_tree(download, "face-samples", marked(POINTS, 160, 150))
    add_tree(download, "uncropped-face-samples", marked(POINTS + 30, 200, 200))
    add_landmarks(download)
    summary, store = prepared(livefair, "bfw", download, tmp_path / "data")
    assert list(map(shows_template, crops(store))) == [True] * 3
    assert "from face-samples: 3 framed by shipped landmarks" in summary["notes"][0]


def test_crops_that_the_authors_did_not_align_go_to_the_detector(download):
    add_landmarks(download, found=IMAGES[:2])
    save(next(download.rglob("0002_01.jpg")), encoded(marked(POINTS, 160, 150), ".jpg"))
    assert [record.landmarks is None for record in bfw.read(download).records] == [False, True, True]


def test_uncropped_images_go_to_the_detector(livefair, real_data, tmp_path):
    download = save(tmp_path / "download" / CSV, table().to_csv()).parent
    for name in IMAGES:
        face = (real_data / "london/001/001_neutral_front.jpg").read_bytes()
        save(download / "uncropped-face-samples" / name, face)
    add_landmarks(download)
    summary, _ = prepared(livefair, "bfw", download, tmp_path / "data")
    assert summary["crops"] == 3 and "3 by the detector" in summary["notes"][0]


class OldManager:
    """Pickles as a BlockManager did before pandas 1.3."""

    def __init__(self, manager):
        self.kind = type(manager)
        blocks = [{"values": block.values, "mgr_locs": block.mgr_locs.indexer} for block in manager.blocks]
        self.state = (manager.axes, [], [], {"0.14.1": {"axes": manager.axes, "blocks": blocks}})

    def __reduce__(self):
        return self.kind, (), self.state


class OldFrame:
    def __reduce__(self):
        return pd.DataFrame, (), {"_data": OldManager(table()._mgr), "_typ": "dataframe"}


@pytest.mark.parametrize("frame", [table(), OldFrame()], ids=["current", "old"])
@pytest.mark.parametrize("protocol", [2, 5])
def test_the_pickled_table_gives_the_same_pairs(livefair, download, tmp_path, frame, protocol):
    (download / CSV).unlink()
    save(download / "bfw-v0.1.5-datatable.pkl", pickle.dumps(frame, protocol))
    assert prepared(livefair, "bfw", download, tmp_path / "data")[1].pairs().to_dict("list") == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [(table().drop(columns="fold"), "no column named fold"), ([1], "Use the CSV"), (range(2), "allow-list")],
)
def test_other_pickles_are_refused(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read_pickled_table(save(tmp_path / "table.pkl", pickle.dumps(content)), bfw.COLUMNS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p1": [IMAGES[0], "../../gone.jpg", IMAGES[0]]}, "line 3: there is no image '../../gone.jpg'"),
        ({"label": [1, 0, 2]}, "line 4: label must be 0 or 1"),
        ({"fold": [1.5, 1, 1]}, "line 2: fold must be"),
    ],
)
def test_a_bad_row_is_named(livefair, download, change, message):
    save(download / CSV, table().assign(**change).to_csv(index=False))
    outcome = livefair("prepare", "bfw", download, "--dry_run")
    assert outcome.status and message in outcome.err


def test_a_missing_table_or_tree_is_named(download, tmp_path):
    with pytest.raises(DataError, match="no table of pairs"):
        bfw.read(download / "Users")
    with pytest.raises(DataError, match="no folders such as"):
        bfw.read(save(tmp_path / "alone" / CSV, "").parent)


def test_damage_ends_in_a_result_or_a_clear_error(download):
    positions = {name.removesuffix(".jpg"): n for n, name in enumerate(IMAGES)}
    for path, read, copies in [
        (download / CSV, lambda path: bfw.read_pairs(path, positions), 60),
        (save(download / "t.pkl", pickle.dumps(table())), lambda path: bfw.read_pairs(path, positions), 300),
        (add_landmarks(download), bfw.read_landmarks, 300),
    ]:
        assert len(read(path)) == 3
        for copy in damaged_copies(path.read_bytes(), copies):
            with contextlib.suppress(DataError):
                read(save(path, copy))

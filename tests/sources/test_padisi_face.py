import bz2
import gc
import json
import pickle
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pytest

from datamodules.demo.faces import draw_face
from datamodules.errors import DataError
from datamodules.sources.padisi_face import STILLS_FILE, TABLE_FILE, read
from datamodules.store import Store
from tests.damage import damaged_copies
from tests.liveness_data import padisi_rows, write_padisi_table

ROWS = [("m00000", "ann"), ("m50102", "ann"), ("m50801", "bob")]
NOISE = np.random.default_rng(0).integers(0, 256, (3, 5, 4, 3), dtype=np.uint8)


def write_download(folder, stills, rows=ROWS, dtype=np.float32, protocol=4):
    """The stills are stored in the reverse of the table's order."""
    identifiers = write_padisi_table(folder, rows)[: len(stills)]
    data = np.ascontiguousarray(np.transpose(stills, (0, 3, 1, 2))[::-1, ::-1] / 255, dtype)
    content = {"data": data, "identifiers": identifiers[::-1], "labels": [np.True_] * len(data)}
    joblib.dump(content, folder / STILLS_FILE, protocol=protocol)
    return folder


def first_still(folder):
    return read(folder).records[0].media.frames(1)[0].image


def test_the_table_alone_gives_the_official_counts(tmp_path):
    write_padisi_table(tmp_path, padisi_rows())
    listing = read(tmp_path)
    assert (len(listing.records), listing.skipped, listing.notes) == (2029, [], [])
    (tmp_path / TABLE_FILE).unlink()
    with pytest.raises(DataError, match=f"has no {TABLE_FILE}"):
        read(tmp_path / STILLS_FILE)


@pytest.mark.parametrize(
    ("dtype", "protocol"), [(np.float16, 2), (np.float32, 3), (">f8", 4), (np.float64, 5)]
)
def test_stills_are_rgb_and_matched_by_identifier(tmp_path, dtype, protocol):
    records = read(write_download(tmp_path, NOISE, dtype=dtype, protocol=protocol)).records
    assert [(r.subject, r.attack) for r in records] == [
        ("ann", ""),
        ("ann", "funny_eye"),
        ("bob", "paper_glasses"),
    ]
    assert np.array_equal([record.media.frames(8)[0].image for record in records], NOISE)


def test_files_from_before_joblib_padded_its_arrays(tmp_path, monkeypatch):
    describe = joblib.numpy_pickle.NumpyPickler._create_array_wrapper

    def unpadded(pickler, array):
        wrapper = describe(pickler, array)
        del wrapper.numpy_array_alignment_bytes
        return wrapper

    monkeypatch.setattr(joblib.numpy_pickle.NumpyPickler, "_create_array_wrapper", unpadded)
    assert np.array_equal(first_still(write_download(tmp_path, NOISE)), NOISE[0])


def test_handles_are_small_and_only_the_listing_owns_the_scratch_folder(tmp_path):
    records = read(write_download(tmp_path, NOISE)).records
    folder, sent = records[0].media.scratch.folder, pickle.dumps(records[1].media)
    assert len(sent) < 1000
    assert np.array_equal(pickle.loads(sent).frames(1)[0].image, NOISE[1])
    gc.collect()
    assert folder.exists()
    del records
    gc.collect()
    assert not folder.exists()


def test_unpacking_holds_one_still_at_a_time(tmp_path):
    stills = np.zeros((100, 128, 128, 3), np.uint8)  # 20 MB as floats
    media = read(write_download(tmp_path, stills, [ROWS[0]] * 100)).records[0].media
    tracemalloc.start()
    media.frames(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000


def test_the_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    joblib.dump({"data": Payload()}, write_download(tmp_path, NOISE) / STILLS_FILE)
    with pytest.raises(DataError, match="not on the allow-list"):
        first_still(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"data": np.full((1, 3, 2, 2), 255.0)}, "not scaled from 0 to 1"),
        ({"data": np.array([{}], object)}, "an array other than the stills"),
        ({"data": np.zeros((1, 3, 2, 2)), "identifiers": []}, "one of `identifiers` per still"),
        ({"data": np.zeros((1, 3, 2, 2)), "identifiers": ["other"]}, "in the ground truth, but not in"),
        ({"padding": bytes(5 << 20)}, "damaged"),
    ],
)
def test_other_content_is_refused(tmp_path, content, message):
    joblib.dump(content, write_download(tmp_path, NOISE) / STILLS_FILE)
    with pytest.raises(DataError, match=message):
        first_still(tmp_path)


def test_damaged_pickles_give_a_still_or_a_clear_error(tmp_path):
    path = write_download(tmp_path, NOISE) / STILLS_FILE
    outcomes = set()
    for content in damaged_copies(bz2.decompress(path.read_bytes()), 100):
        path.write_bytes(bz2.compress(content))
        try:
            outcomes.add(first_still(tmp_path).shape)
        except DataError:
            outcomes.add("refused")
    assert outcomes == {(5, 4, 3), "refused"}


@pytest.mark.slow
def test_prepare_with_workers(livefair, tmp_path):
    source = write_download(tmp_path / "download", [draw_face(0), draw_face(1)])
    outcome = livefair("prepare", "padisi_face", source, "--root", tmp_path, "--workers", 2, "--json")
    (problem,) = json.loads(outcome.out)["problems"]
    assert "in the ground truth, but not in" in problem["reason"]
    rows = Store(tmp_path / "padisi_face").manifest(["category", "crops"])
    assert rows.values.tolist() == [["", 1], ["01", 1], ["08", 0]]

import contextlib

import pytest

from datamodules.errors import DataError
from datamodules.sources import bupt_balancedface, bupt_globalface
from datamodules.store import arrow_table
from tests.damage import damaged_copies
from tests.recognition_downloads import flat_face, prepared, record_bytes, save, write_recordio

RACES = ["Caucasian", "Indian", "Asian", "African"]
IMAGES = [flat_face(30 * n) for n in range(8)]


def race_list(images_each=2):
    return "".join(f"m.0{n}/{k}-FaceId-0.jpg\t{n}\t{n}\n" for n in (3, 1, 0, 2) for k in range(images_each))


@pytest.fixture
def download(tmp_path):
    """Four people with two images each. The list lies outside the archive's folder, in another order."""
    records = {n + 1: record_bytes([n // 2, 1], image) for n, image in enumerate(IMAGES)}
    records |= {0: record_bytes([9, 13])} | {9 + n: record_bytes([2 * n + 1, 2 * n + 3]) for n in range(4)}
    write_recordio(tmp_path / "download/Equalizedface/train.rec", records)
    save(tmp_path / "download/train_balancedface.lst", race_list())
    save(tmp_path / "download/__MACOSX/Equalizedface/._train.rec", "litter")
    return tmp_path / "download"


@pytest.mark.parametrize("given", ["", "Equalizedface", "Equalizedface/train.rec"])
def test_records_are_stored_as_they_are_with_the_lists_races(livefair, download, tmp_path, given):
    summary, store = prepared(livefair, "bupt_balancedface", download / given, tmp_path / "data")
    assert (summary["images"], summary["identities"], summary["failed"]) == (8, 4, 0)
    assert "Indian 2 (official 275,063)" in summary["notes"][0]
    manifest = store.manifest()
    assert list(manifest["subject"]) == [f"m.0{n // 2}" for n in range(8)]
    assert list(manifest["group"]) == [RACES[n // 2] for n in range(8)]
    assert arrow_table(next(store.folder.glob("*.arrow")))["pixels"].to_pylist() == IMAGES


def test_files_written_by_mxnet(livefair, real_data, tmp_path):
    summary, store = prepared(
        livefair, "bupt_balancedface", real_data / "recordio/insightface_layout", tmp_path
    )
    assert (summary["crops"], summary["identities"]) == (16, 8)
    assert list(store.manifest()["group"][::4]) == RACES


def test_each_set_takes_its_own_files_from_a_shared_folder(livefair, download, tmp_path):
    write_recordio(download / "Globalface/train.rec", {n: record_bytes(n, IMAGES[n]) for n in range(4)})
    save(download / "train_globalface.lst", race_list(images_each=1))
    assert len(bupt_balancedface.read(download).records) == 8
    summary, _ = prepared(livefair, "bupt_globalface", download, tmp_path / "data")
    assert summary["crops"] == 4
    assert "unconfirmed" in summary["notes"][0] and "official 38,737" in summary["notes"][1]


def test_a_rec_without_its_list_names_the_list(livefair, download):
    (download / "train_balancedface.lst").unlink()
    outcome = livefair("prepare", "bupt_balancedface", download, "--dry_run")
    assert outcome.status and "no race list" in outcome.err and "train_balancedface.lst" in outcome.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (race_list(images_each=3), "disagree on most identities"),
        (race_list().replace("\t2\t2", "\t5\t2"), "has no identity 2"),
        (race_list() + "m.01/9.jpg\t1\t3\n", "identity 1 as both"),
        (race_list() + "m.01/9.jpg\t1\t4\n", "line 9"),
        ("0\t1\tm.01/9.jpg\n", "line 1"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(download, content, message):
    save(download / "train_balancedface.lst", content)
    with pytest.raises(DataError, match=message):
        bupt_balancedface.read(download)


def test_a_damaged_list_ends_in_a_result_or_a_clear_error(download):
    for copy in damaged_copies(race_list().encode(), 200):
        save(download / "train_balancedface.lst", copy)
        with contextlib.suppress(DataError):
            assert len(bupt_balancedface.read(download).records) == 8


def test_trees_are_found_under_nesting_and_litter(tmp_path):
    for path in [
        "images/race_per_7000/African/m.01/10-FaceId-0_align.JPG",
        "images/race_per_7000/indian/m.02/a.b.jpg",
        "images/race_per_7000/indian/m.02/._a.b.jpg",
        "images/race_unbalance/Asian/m.03/1.jpg",
        "cover.jpg",
        "other/train.rec",
    ]:
        save(tmp_path / path, "")
    listing = bupt_balancedface.read(tmp_path)
    assert [(record.subject, record.group) for record in listing.records] == [
        ("m.01", "African"),
        ("m.02", "Indian"),
    ]
    assert [skipped.path for skipped in listing.skipped] == ["cover.jpg"]
    assert [record.sample for record in bupt_globalface.read(tmp_path).records] == ["Asian/m.03/1.jpg"]


def test_a_tree_is_aligned_by_the_detector(livefair, real_data, tmp_path):
    face = (real_data / "london/001/001_neutral_front.jpg").read_bytes()
    save(tmp_path / "download/race_per_7000/Caucasian/m.01/0-FaceId-0_align.jpg", face)
    save(tmp_path / "download/race_per_7000/Caucasian/m.01/1-FaceId-0_align.jpg", flat_face(99))
    _, store = prepared(livefair, "bupt_balancedface", tmp_path / "download", tmp_path / "data")
    assert list(store.manifest()["problem"]) == ["", "no face found"]


def test_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(DataError, match=r"neither a \.rec file nor"):
        bupt_balancedface.read(tmp_path)

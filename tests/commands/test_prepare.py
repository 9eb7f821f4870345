import json
import os
import shutil

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from datamodules import preparation, store_writer
from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_video
from datamodules.errors import DataError
from datamodules.store import Store


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for person, kind in enumerate(["live", "live", "print", "screen"]):
        (source / kind).mkdir(exist_ok=True)
        write_video(source / kind / f"{person}.avi", [draw_face(person, n, 128) for n in range(6)], "mjpeg")
    return source


@pytest.fixture
def source(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "source")


@pytest.fixture
def prepare(livefair, source, tmp_path):
    def run(*options):
        common = ["--root", tmp_path / "data", "--name", "mine", "--frames", 2, "--size", 32, "--workers", 1]
        return livefair("prepare", "liveness_folder", source, *common, *options)

    return run


def contents(folder):
    store = Store(folder)
    return {
        row.sample: [store.image(row.first_crop + n, 32).tobytes() for n in range(row.crops)]
        for row in store.manifest().itertuples()
    }


def test_the_store_holds_its_settings_and_can_be_moved(prepare, tmp_path):
    summary = json.loads(prepare("--json", "--margin", 0.4).out)
    assert (summary["live"], summary["attack"], summary["crops"], summary["failed"]) == (2, 2, 8, 0)
    before = contents(tmp_path / "data/mine")
    shutil.rmtree(tmp_path / "source")
    moved = Store((tmp_path / "data/mine").rename(tmp_path / "elsewhere"))
    assert contents(moved.folder) == before
    assert (moved.crop.margin, moved.crop.detector, moved.settings["frames"]) == (0.4, "mtcnn", 2)
    assert [list(frames) for frames in moved.manifest()["frames"]] == [[1, 4]] * 4


def test_workers_give_the_same_store_as_one_process(prepare, tmp_path):
    prepare()
    prepare("--name", "parallel", "--workers", 2)
    assert contents(tmp_path / "data/parallel") == contents(tmp_path / "data/mine")


def test_a_dry_run_writes_nothing(prepare, tmp_path):
    assert prepare("--dry_run").out.splitlines()[:4] == ["live: 2", "attack: 2", "subjects: 0", "skipped: 0"]
    assert not (tmp_path / "data").exists()


def test_bad_files_are_named_and_retried_once_mended(prepare, source, tmp_path):
    whole = (source / "live/0.avi").read_bytes()
    (source / "live/0.avi").write_bytes(whole[: len(whole) * 2 // 3])
    (source / "live/junk.mp4").write_bytes(b"not a video")
    Image.new("RGB", (99, 99)).save(source / "print/wall.png")
    write_video(
        source / "print/leaves.avi", [draw_face(0, 0, 128), np.zeros((128, 128, 3), np.uint8)], "mjpeg"
    )
    reasons = {
        problem["path"]: problem["reason"] for problem in json.loads(prepare("--json").out)["problems"]
    }
    assert reasons.keys() == {"live/0.avi", "live/junk.mp4", "print/wall.png", "print/leaves.avi"}
    assert "truncated" in reasons["live/0.avi"]
    assert "no face" in reasons["print/wall.png"]
    assert "live/junk.mp4" in prepare().out
    (source / "live/0.avi").write_bytes(whole)
    summary = json.loads(prepare("--json").out)
    assert (summary["already_prepared"], summary["failed"]) == (4, 2)
    assert len(contents(tmp_path / "data/mine")["live/0.avi"]) == 2


def test_an_interrupted_prepare_is_no_dataset_and_goes_on_where_it_stopped(prepare, tmp_path, monkeypatch):
    prepare("--name", "unbroken")
    extract, seen = preparation.extract, []

    def interrupted(record, *settings):
        seen.append(record.sample)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return extract(record, *settings)

    monkeypatch.setattr(preparation, "extract", interrupted)
    assert prepare().status == 130
    with pytest.raises(DataError, match="not a prepared dataset"):
        Store(tmp_path / "data/mine")
    assert "was prepared with" in prepare("--margin", 1).err
    assert prepare().status == 0
    assert len(seen) == 5
    assert contents(tmp_path / "data/mine") == contents(tmp_path / "data/unbroken")


def test_crops_spread_over_shards_read_the_same(prepare, tmp_path, monkeypatch):
    prepare("--name", "single")
    monkeypatch.setattr(store_writer, "PART_BYTES", 1)
    monkeypatch.setattr(store_writer, "SHARD_BYTES", 10_000)
    prepare()
    assert len(list((tmp_path / "data/mine").glob("*.arrow"))) == 2
    assert contents(tmp_path / "data/mine") == contents(tmp_path / "data/single")


@pytest.mark.parametrize("failing_write", range(1, 6))
def test_a_full_disk_at_any_write_leaves_the_earlier_store_whole(
    prepare, source, tmp_path, monkeypatch, failing_write
):
    prepare()
    before, writes = contents(tmp_path / "data/mine"), []
    Image.fromarray(draw_face(9)).save(source / "live/new.png")

    def fsync(descriptor):
        writes.append(descriptor)
        if len(writes) >= failing_write:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        outcome = prepare()
    assert outcome.status == 1
    assert "No space left" in outcome.err
    assert contents(tmp_path / "data/mine") == before
    assert prepare().status == 0
    assert len(contents(tmp_path / "data/mine")["live/new.png"]) == 1


def test_stores_cannot_be_mixed(prepare, source, tmp_path):
    prepare()
    before = contents(tmp_path / "data/mine")
    assert "was prepared with frames 2, not 3" in prepare("--frames", 3).err
    with FileLock(tmp_path / "data/mine/.lock"):
        assert "Another `prepare`" in prepare().err
    shutil.copy(source / "live/1.avi", source / "live/0.avi")
    assert "1 samples that are not in this source, or have changed" in prepare().err
    assert contents(tmp_path / "data/mine") == before


def test_a_folder_of_other_files_is_left_alone(prepare, tmp_path):
    (tmp_path / "data/mine").mkdir(parents=True)
    (tmp_path / "data/mine/thesis.tex").touch()
    assert "holds other files" in prepare().err
    assert [path.name for path in (tmp_path / "data/mine").iterdir()] == ["thesis.tex"]


def test_a_cut_copy_and_a_newer_format_are_named(prepare, tmp_path):
    prepare()
    folder = tmp_path / "data/mine"
    os.truncate(folder / "crops-00000.arrow", 99)
    with pytest.raises(DataError, match=r"crops-00000\.arrow is missing or incomplete"):
        Store(folder)
    assert "crops-00000.arrow" in prepare().err
    (folder / "settings.json").write_text('{"format_version": 99}')
    with pytest.raises(DataError, match=r"format version 99.*Upgrade"):
        Store(folder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["oulu_npu", "."], "OULU-NPU"),
        (["oulu_npu", "absent"], "absent does not exist"),
        (["liveness_folder", ".", "--frames", "0"], "--frames must be from 1"),
        (["liveness_folder", ".", "--name", "../up"], "plain folder name"),
        (["liveness_folder", ".", "--aligned"], "--aligned is for recognition"),
        (["liveness_folder", ".", "--subject_folder", "0"], "counts from 1"),
        (["liveness_folder", "live/0.avi", "--subject_folder", "1"], "leave out --subject_folder"),
        (["oulu_npu", ".", "--subject_folder", "1"], "is for liveness_folder and identity_folder"),
        (["identity_folder", ".", "--margin", "1"], "--margin is for anti-spoofing"),
    ],
)
def test_wrong_requests_get_one_message(livefair, source, monkeypatch, arguments, message):
    monkeypatch.chdir(source)
    outcome = livefair("prepare", *arguments)
    assert outcome.status == 1
    assert message in outcome.err

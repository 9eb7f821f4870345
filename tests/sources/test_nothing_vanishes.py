"""Every file under a source is read, or listed with its reason."""

import json
import os
from pathlib import Path

import pytest

from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_video
from datamodules.sources.catalogue import list_source
from datamodules.store import arrow_table
from tests.liveness_data import NAMES, touch
from tests.recognition_downloads import encoded, prepared, save

STRAYS = {
    "notes.txt": "BMW",
    "README": "P1 was ill",
    "ehthumbs.db": b"\xd0\xcf\x11\xe0",
    "voice.m4a": b"\0\0\0\x14ftypM4A \0\0\0\0M4A ",
    "a.THM": b"\xff\xd8\xff\xe0",
    "empty": b"",
}
LITTER = [".DS_Store", "._a.jpg", "Thumbs.db"]


@pytest.mark.parametrize("with_table", [False, True])
@pytest.mark.parametrize("dataset", ["liveness_folder", "identity_folder"])
def test_content_decides_and_strays_are_no_samples(livefair, tmp_path, dataset, with_table):
    folder = touch(tmp_path / "own/inner/live/ann", LITTER)
    save(folder / "upload", encoded(draw_face(0)))
    write_video(folder / "clip.avi", [draw_face(0, 0, 128)], "mjpeg")
    (folder / "clip.avi").rename(folder / "blob.bin")
    for name, content in STRAYS.items():
        save(folder / name, content)
    os.mkfifo(folder / "pipe")
    save(tmp_path / "own/outside.pdf", "%PDF")
    if with_table:
        rows = "".join(f"ann/{name},live,ann\n" for name in ("upload", "blob.bin", "README"))
        save(folder.parent / "labels.csv", f"path,label,identity\n{rows}")
    summary, store = prepared(livefair, dataset, tmp_path / "own", tmp_path / "data")
    read = ["blob.bin", "upload"] if dataset == "liveness_folder" else ["upload"]
    assert [sample.rpartition("/")[2] for sample in store.manifest()["sample"]] == read
    assert summary["failed"] == 0
    others = [f"inner/live/ann/{name}" for name in {*STRAYS, "pipe", "blob.bin"} - set(read)]
    assert sorted(problem["path"] for problem in summary["problems"]) == sorted([*others, "outside.pdf"])


@pytest.mark.parametrize("relative", [False, True])
def test_lists_and_annotations_count_as_read_only_where_they_are_used(tmp_path, monkeypatch, relative):
    monkeypatch.chdir(tmp_path)
    video = NAMES["msu_mfsd"](1)[0]
    unused = ["README.pdf", "old/train_sub_list.txt", "scene01/real/gone.face"]
    touch(tmp_path, [video, video.replace(".mp4", ".face"), "SYNTHETIC.txt", *unused])
    save(tmp_path / "train_sub_list.txt", "02")
    source = Path() if relative else tmp_path
    assert [path for path, _ in list_source("msu_mfsd", source).skipped] == unused


def test_each_frame_of_an_unknown_video_is_listed_once(tmp_path):
    unknown = [f"train/real/holiday_frame{n}.png" for n in (0, 1)]
    touch(tmp_path, ["train/real/1_1_frame0.png", "train/real/1_1_frame1.png", *unknown])
    assert [path for path, _ in list_source("flip_frames", tmp_path).skipped] == unknown


@pytest.mark.parametrize(
    ("dataset", "folder", "counts"),
    [
        ("identity_folder", "mixed_identities", {"images": 14, "identities": 3}),
        ("liveness_folder", "mixed_liveness", {"live": 6, "attack": 6}),
    ],
)
def test_real_folders_of_mixed_formats(livefair, real_data, dataset, folder, counts):
    summary = json.loads(
        livefair("prepare", dataset, real_data / "inputs" / folder, "--dry_run", "--json").out
    )
    assert summary.items() >= (counts | {"skipped": 0}).items()


def test_a_second_group_extends_a_store_whose_names_left_out_the_first(livefair, tmp_path):
    save(tmp_path / "own/north/ann/1.png", encoded(draw_face(0)))
    prepared(livefair, "identity_folder", tmp_path / "own", tmp_path)
    save(tmp_path / "own/south/bob/1.png", encoded(draw_face(1)))
    for already in (1, 2):
        summary, store = prepared(livefair, "identity_folder", tmp_path / "own", tmp_path)
        assert summary["already_prepared"] == already
    assert store.manifest(["sample", "first_crop"]).to_numpy().tolist() == [
        ["north/ann/1.png", 0],
        ["south/bob/1.png", 1],
    ]
    assert sum(len(arrow_table(shard)) for shard in store.folder.glob("*.arrow")) == 2

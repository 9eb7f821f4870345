import json
from pathlib import Path

import pytest
from PIL import Image

from datamodules.demo.faces import draw_face
from datamodules.errors import DataError
from datamodules.protocols.named import OCIM, named_protocol
from datamodules.sources.catalogue import list_source
from datamodules.store import Store
from tests.liveness_data import NAMES, store_records, touch


def flat_name(dataset, path, normal=""):
    if dataset == "casia_fasd":
        return f"{path.parent.name}_{'' if 'HR' in path.stem else normal}{path.stem}"
    return f"{path.parent.name}_{path.stem}" if dataset == "replay_attack" else path.stem


def flip(dataset, record, path):
    folder = f"{record.split}/{'fake' if record.attack else 'real'}"
    return [f"{folder}/{flat_name(dataset, path)}_frame{n}.png" for n in (0, 1) if record.split != "dev"]


def safas(dataset, record, path):
    prefix = {"oulu_npu": "oulu", "casia_fasd": "casia"}.get(dataset, "replay")
    folder = (
        f"{prefix}_{record.split}_{'spoof' if record.attack else 'live'}_{flat_name(dataset, path, 'NM_')}"
    )
    return [f"preposess/{folder}/{name}" for name in ("org_0000.jpg", "org_0005.jpg", "crop_0000.jpg")]


def ssdg(dataset, record, path):
    video = f"{record.subject[1:]}_{path.stem}" if dataset == "msu_mfsd" else path.stem
    folder = f"replayattack-{path.parent}" if dataset == "replay_attack" else path.parent
    return [f"{folder}/{video}/{n}.png" for n in (9, 10)]


def essentials(record):
    return record.sample, record.subject, record.label, record.attack, record.split


@pytest.mark.parametrize("frames_of", [flip, safas, ssdg])
def test_frames_stand_for_the_original_videos_in_ocim(tmp_path, frames_of):
    reader = f"{frames_of.__name__}_frames"
    for dataset in OCIM.values():
        source = touch(tmp_path / "videos" / dataset, NAMES[dataset](1))
        videos = list_source(dataset, source).records
        frames = [frames_of(dataset, video, video.media.path.relative_to(source)) for video in videos]
        folder = touch(tmp_path / "frames" / dataset, [path for paths in frames for path in paths])
        listing = list_source(reader, folder)
        extracted = [(video, paths) for video, paths in zip(videos, frames, strict=True) if paths]
        assert [(essentials(record), record.media.paths) for record in listing.records] == [
            (essentials(video), [folder / path for path in paths[:2]]) for video, paths in extracted
        ]
        assert sorted(dict(listing.skipped)) == sorted(path for paths in frames for path in paths[2:])
        assert f"--name {dataset}" in listing.notes[0]
        store_records(tmp_path / "data" / dataset, reader, listing.records)

    protocol = named_protocol("OCI-M")
    for train, dev in zip(*protocol.training_pools(tmp_path / "data"), strict=True):
        assert len(dev.rows) and not set(train.rows["subject"]) & set(dev.rows["subject"])
    assert len(protocol.test_pools(tmp_path / "data")["msu_mfsd"].rows) == 16
    with pytest.raises(DataError, match="one dataset's folder at a time"):
        list_source(reader, tmp_path / "frames")


def test_ssdg_msu_folders_need_only_start_with_the_subject(tmp_path):
    touch(tmp_path, ["real/02_android/0.png", "attack/13_laptop_ipad/0.png", "attack/13_4/0.png"])
    assert [essentials(record)[1:] for record in list_source("ssdg_frames", tmp_path).records] == [
        ("013", "attack", "unspecified", "test"),
        ("013", "attack", "replay", "test"),
        ("002", "live", "", "train"),
    ]


def test_prepare_keeps_a_videos_frames_together(livefair, tmp_path):
    names = [f"train/real/1_1_frame{n}.png" for n in (0, 1)] + ["test/fake/1_HR_4_frame0.png"]
    for variation, name in enumerate(names):
        Image.fromarray(draw_face(0, variation)).save(touch(tmp_path / "casia", [name]) / Path(name))
    options = ["--root", tmp_path, "--name", "casia_fasd", "--workers", 1, "--json"]
    assert json.loads(livefair("prepare", "flip_frames", tmp_path / "casia", *options).out)["failed"] == 0
    assert Store(tmp_path / "casia_fasd").manifest(["sample", "attack", "crops"]).values.tolist() == [
        ["test_release/1/HR_4", "replay", 1],
        ["train_release/1/1", "", 2],
    ]

"""`--aligned`, and the readers of LFW and of insightface's files."""

import json
import pickle

import numpy as np
import pytest

from datamodules.demo.faces import draw_face
from datamodules.errors import DataError
from datamodules.sources.catalogue import list_source
from datamodules.sources.records import MANIFEST_COLUMNS
from datamodules.store import arrow_table
from tests import tiny
from tests.recognition_downloads import encoded, flat_face, prepared, record_bytes, save, write_recordio

FACES = [flat_face(20 * n) for n in range(12)]
STRANGERS = [flat_face(20 * n + 10) for n in range(8)]
LFW_IMAGES = ["Ann_Lee/Ann_Lee_0001.jpg", "Ann_Lee/Ann_Lee_0002.jpg", "Bo/Bo_0001.jpg"]
LFW_PAIRS = "10\t1\n" + "Ann_Lee\t1\t2\nAnn_Lee\t2\tBo\t1\n" * 10


def stored_bytes(folder):
    return arrow_table(folder / "crops-00000.arrow")["pixels"].to_pylist()


@pytest.fixture
def prepare_own(livefair, tmp_path):
    options = ["--root", tmp_path, "--name", "mine", "--workers", 1, "--json"]
    return lambda *more: livefair("prepare", "identity_folder", tmp_path / "own", *options, *more)


def test_aligned_faces_are_kept_byte_for_byte_and_other_sizes_are_named(prepare_own, tmp_path):
    faces = {"ann/1.jpg": FACES[0], "ann/2.png": encoded(draw_face(0, 0, 112)), "bo/1.jpg": flat_face(9, 96)}
    for name, content in faces.items():
        save(tmp_path / "own" / name, content)
    assert "--aligned" in json.loads(prepare_own("--dry_run").out)["notes"][-1]
    summary = json.loads(prepare_own("--aligned").out)
    assert stored_bytes(tmp_path / "mine") == list(faces.values())[:2]
    assert summary["problems"] == [
        {"path": "bo/1.jpg", "reason": "not an aligned face: 96x96 pixels instead of 112x112"}
    ]
    assert summary["notes"] == []
    assert "prepared with aligned True" in prepare_own().err


def test_a_mistaken_aligned_can_be_left_out_and_never_passes_for_done(prepare_own, tmp_path):
    save(tmp_path / "own/ann/1.png", encoded(draw_face(0)))
    assert "Without --aligned" in prepare_own("--aligned").err
    assert json.loads(prepare_own().out)["crops"] == 1
    settings = json.loads((tmp_path / "mine/settings.json").read_text())
    del settings["aligned"]  # as the first release wrote them
    save(tmp_path / "mine/settings.json", json.dumps(settings))
    assert "prepared with aligned False" in prepare_own("--aligned").err
    assert json.loads(prepare_own().out)["already_prepared"] == 1


def write_lfw(folder, images):
    for name, content in zip(LFW_IMAGES, images, strict=True):
        save(folder / "lfw" / name, content)
    return save(folder / "pairs.txt", LFW_PAIRS).parent


@pytest.mark.parametrize("given", ["", "lfw"])
def test_an_aligned_lfw_keeps_its_faces_pairs_and_columns(livefair, tmp_path, given):
    download = write_lfw(tmp_path / "download", FACES[:3])
    save(
        download / "lfw/labels.csv",
        f"path,identity,Gender\n{LFW_IMAGES[2]},Bo,male\n{LFW_IMAGES[0]},A,female",
    )
    summary, store = prepared(livefair, "lfw", download / given, tmp_path / "data")
    assert (stored_bytes(store.folder), summary["skipped"]) == (FACES[:3], 0)
    assert store.manifest(["subject", "gender"]).to_numpy().tolist() == [
        ["Ann_Lee", "female"],
        ["Ann_Lee", ""],
        ["Bo", "male"],
    ]
    assert store.pairs().to_numpy().tolist() == [
        [*pair, fold] for fold in range(1, 11) for pair in ([0, 1, 1], [1, 2, 0])
    ]


def test_the_original_lfw_gives_the_middle_face_rather_than_the_largest(livefair, tmp_path):
    alone = np.full((250, 250, 3), 128, np.uint8)
    alone[85:185, 85:185] = draw_face(0, 0, 100)
    crowded = alone.copy()
    crowded[:130, :100] = draw_face(1, 0, 130)[:, 15:115]
    stranger = np.full_like(alone, 128)
    stranger[:130, :100] = crowded[:130, :100]
    download = write_lfw(
        tmp_path / "download", [encoded(image, ".jpg") for image in (alone, crowded, stranger)]
    )
    summary, store = prepared(livefair, "lfw", download, tmp_path / "data")
    assert summary["crops"] == 3
    named, chosen, other = (store.image(crop, 112).astype(float) for crop in range(3))
    assert np.abs(chosen - named).mean() < np.abs(chosen - other).mean() / 2


def test_lfw_needs_its_pairs_and_all_of_their_images(tmp_path):
    download = write_lfw(tmp_path / "download", FACES[:3])
    (download / "lfw" / LFW_IMAGES[1]).unlink()
    with pytest.raises(DataError, match="line 2: there is no image lfw/Ann_Lee/Ann_Lee_0002"):
        list_source("lfw", download)
    (download / "pairs.txt").unlink()
    with pytest.raises(DataError, match=r"has no pairs\.txt"):
        list_source("lfw", download)


def write_emore(folder, label=lambda n: n // 2):
    records = {n + 1: record_bytes([label(n), 1], image) for n, image in enumerate(FACES)}
    write_recordio(folder / "train.rec", records | {0: record_bytes([13, 19])})
    save(folder / "lfw.bin", pickle.dumps((STRANGERS * 5, [True, False] * 10), 2))
    return folder


def test_insightfaces_files_are_trained_and_tested_on(livefair, tmp_path):
    download, root = write_emore(tmp_path / "faces_emore"), tmp_path / "data"
    _, store = prepared(livefair, "insightface_rec", download, root)
    assert stored_bytes(store.folder) == FACES
    assert list(store.manifest()["subject"]) == [str(n // 2) for n in range(12)]
    _, store = prepared(livefair, "insightface_bin", download, root)
    assert stored_bytes(store.folder) == STRANGERS
    prepared(livefair, "lfw", write_lfw(tmp_path / "download", STRANGERS[:3]), root)

    def fit(train):
        data = ["--data.train", train, "--data.test", "[insightface_bin,lfw]", "--model.method", "baseline"]
        return livefair(*tiny.fit_arguments("fr", root, tmp_path / "runs" / train, *data))

    assert "is a test set" in fit("lfw").err
    assert "is a test set" in fit("insightface_bin").err
    assert fit("insightface_rec").status == 0
    assert livefair("test", tmp_path / "runs/insightface_rec").status == 0
    for name in ("insightface_bin", "lfw"):
        assert len((tmp_path / f"runs/insightface_rec/scores/test_{name}.csv").read_text().splitlines()) == 21


def test_one_of_several_bins_must_be_named(tmp_path):
    save(write_emore(tmp_path) / "cfp_fp.bin", pickle.dumps((FACES[:2], [False])))
    with pytest.raises(DataError, match=r"cfp_fp\.bin --name cfp_fp"):
        list_source("insightface_bin", tmp_path)
    assert list(list_source("insightface_bin", tmp_path / "cfp_fp.bin").pairs["label"]) == [0]


@pytest.mark.parametrize("label", [0.5, -1, float("nan"), float("inf")])
def test_a_rec_whose_labels_are_not_identities_is_refused(tmp_path, label):
    with pytest.raises(DataError, match="no identity's number"):
        list_source("insightface_rec", write_emore(tmp_path, lambda n: label))


@pytest.mark.parametrize(("dataset", "images"), [("insightface_rec", 16), ("insightface_bin", 21)])
def test_a_real_faces_emore(livefair, real_data, tmp_path, dataset, images):
    summary, _ = prepared(livefair, dataset, real_data / "inputs/faces_emore", tmp_path)
    assert (summary["crops"], summary["failed"]) == (images, 0)


@pytest.mark.parametrize(
    ("dataset", "needed", "value"),
    [("identity_folder", "identity", "ann"), ("liveness_folder", "label", "live")],
)
def test_other_columns_reach_the_manifest_and_displace_none(livefair, tmp_path, dataset, needed, value):
    save(tmp_path / "own/1.png", encoded(draw_face(0)))
    clashing = ["sample", "crops", "problem", "frames", "origin", "__filename"]
    header, row = ["path", needed, "Gender", "a.b", "own_crops", *clashing], ["1.png", value, "f", "x", "y"]
    save(tmp_path / "own/labels.csv", f"{','.join(header)}\n{','.join(row + clashing)}")
    _, store = prepared(livefair, dataset, tmp_path / "own", tmp_path / "data")
    expected = {"sample": "1.png", "crops": 1, "problem": "", "gender": "f", "a.b": "x", "own_crops": "y"}
    expected |= {"own_own_crops": "crops"} | {f"own_{name}": name for name in clashing if name != "crops"}
    assert store.manifest(list(expected)).iloc[0].to_dict() == expected
    assert set(store.manifest()) - set(expected) <= set(MANIFEST_COLUMNS)

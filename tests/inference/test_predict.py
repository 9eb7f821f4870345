import csv
import io
import json
import os
import shutil
import tracemalloc
from itertools import count

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_video
from datamodules.faces.detectors import shared_detector
from datamodules.faces.images import read_image
from datamodules.faces.scenes import find_faces
from lightning_app.inference.api import LivenessModel, Outcome
from tests import tiny
from tests.inference.exports import description, edit_description
from tests.inference.scripted import MODELS

DECISIONS = (Outcome.LIVE, Outcome.ATTACK)


def test_test_takes_the_mean_of_the_frames_that_predict_scores(
    livefair, fas_run, fas_model, tiny_root, pictures, tmp_path
):
    root, run = shutil.copytree(tiny_root, tmp_path / "data"), shutil.copytree(fas_run, tmp_path / "run")
    source = pictures / "captures"
    assert (
        livefair("prepare", "liveness_folder", source, "--root", root, "--size", 32, "--workers", 1).status
        == 0
    )
    on_cpu = ["--trainer.accelerator", "cpu", "--trainer.precision", "32-true"]
    assert livefair("test", run, "--data.root", root, "--data.test", "[liveness_folder]", *on_cpu).status == 0
    tested = pd.read_csv(next(run.glob("retests/*/scores/test_*.csv")))
    rows = json.loads(livefair("predict", fas_model, source, "--json", "--per_frame", "--precision", 32).out)
    expected = {
        str(source / sample): score for sample, score in zip(tested["sample"], tested["score"], strict=True)
    }
    scores = pd.DataFrame(rows).groupby("input")["score"]
    assert scores.mean().to_dict() == pytest.approx(expected, abs=1e-5)
    assert list(zip(scores.size(), scores.count(), strict=True)) == [(8, 7), (1, 1)] * 2


def test_every_input_gets_an_outcome_and_bad_ones_stop_nothing(livefair, fas_model, pictures, tmp_path):
    video = (pictures / "captures/live/0/clip.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(video[: len(video) // 2])
    (tmp_path / "cut.png").write_bytes((pictures / "face.png").read_bytes()[:2000])
    (tmp_path / "script.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n")
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe.jpg")
    bad = [
        tmp_path / name for name in ("cut.mp4", "cut.png", "script.jpg", "empty", "pipe.jpg", "absent.png")
    ]
    inputs = [*bad, *(pictures / name for name in ("broken.jpg", "wall.png", "two.png", "face.png"))]
    outcome = livefair("predict", fas_model, *inputs, "--json", "--threshold", 1e-9)
    rows = json.loads(outcome.out)
    assert outcome.status == 0 and [row["input"] for row in rows] == list(map(str, inputs))
    assert [row["outcome"] for row in rows] == ["unreadable"] * 7 + ["no face", "several faces", "live"]
    assert all(row["score"] is None for row in rows[:-1]) and all(row["detail"] for row in rows[:7])
    assert "not in a known image format" in rows[2]["detail"]


def test_every_file_in_a_folder_gets_an_outcome_by_its_content(livefair, fas_model, pictures, tmp_path):
    shutil.copyfile(pictures / "captures/live/0/clip.mp4", tmp_path / "blob")
    shutil.copyfile(pictures / "face.png", tmp_path / "still.mp4")
    Image.open(pictures / "face.png").rotate(90).save(tmp_path / "turned.dat", "PNG")
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / ".hidden").write_text("passed over")
    blob, notes, still, turned = json.loads(livefair("predict", fas_model, tmp_path, "--json").out)
    assert blob["frames"] == 8 and blob["outcome"] in DECISIONS and notes["outcome"] == "unreadable"
    assert still["outcome"] in DECISIONS and turned["score"] == pytest.approx(still["score"], abs=1e-6)


def test_exit_status(livefair, fas_model, pictures):
    def status(name, *options):
        return livefair("predict", fas_model, pictures / name, *options).status

    assert status("face.png", "--strict", "--threshold", 1e-9) == status("face.png", "--threshold", 1) == 0
    assert status("face.png", "--strict", "--threshold", 1) == status("wall.png", "--strict") == 3
    assert status("absent.png") == status("face.png", "--threshold", "nan") == 1


def test_csv_and_json_agree_and_names_stay_text(livefair, fas_model, pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1.png", 'a,"b".PNG', os.fsdecode(b"\xff.png")]
    for name in names:
        shutil.copyfile(pictures / "face.png", name)
    inputs = [*names, *["absent.png"] * 40]
    assert livefair("predict", fas_model, *inputs, "--out", "out/result.json").out == ""
    rows = list(csv.DictReader(io.StringIO(livefair("predict", fas_model, *inputs, "--csv").out)))
    saved = json.loads((tmp_path / "out/result.json").read_text())
    assert [row["input"] for row in rows[:3]] == ["'=1+1.png", 'a,"b".PNG', "\\xff.png"]
    assert [(r["outcome"], float(r["score"] or 0)) for r in rows] == [
        (r["outcome"], r["score"] or 0) for r in saved
    ]
    assert livefair("predict", fas_model, names[0], "--out", names[0]).status == 1


def test_the_wrong_kind_of_folder_is_named(livefair, fas_run, fr_model, pictures):
    assert f"livefair export {fas_run}" in livefair("predict", fas_run, pictures / "face.png").err
    assert "goes with `verify`" in livefair("predict", fr_model, pictures / "face.png").err


def test_paths_images_and_arrays_agree(liveness, pictures):
    path = pictures / "face.png"
    array = read_image(path)
    with_alpha = np.dstack([array, np.full(array.shape[:2], 255, np.uint8)])
    flipped_view = np.ascontiguousarray(array[:, :, ::-1])[:, :, ::-1]
    scores = [
        one.score
        for one in liveness.predict_many([path, str(path), Image.open(path), array, with_alpha, flipped_view])
    ]
    assert scores == pytest.approx([liveness.predict(path).score] * 6, abs=1e-6)


@pytest.mark.parametrize(
    "source",
    [np.zeros((64, 64, 3)), np.zeros((3, 64, 64), np.uint8), np.zeros((0, 0, 3), np.uint8), None, "", "\0"],
)
def test_an_unusable_object_is_unreadable_and_false(liveness, source):
    result = liveness.predict(source)
    assert result.outcome is Outcome.UNREADABLE and not result


def test_an_output_that_is_not_finite_is_no_acceptance(fas_model, pictures, monkeypatch):
    model = LivenessModel(fas_model)
    monkeypatch.setattr(model.runtime, "_network", lambda images: np.full(len(images), np.inf))
    assert model.predict(pictures / "face.png").outcome is Outcome.UNREADABLE


def test_grey_16_bit_and_sideways_files_read_as_their_plain_forms(liveness, pictures, tmp_path):
    colour = Image.open(pictures / "face.png")
    grey = colour.convert("L")
    grey.save(tmp_path / "grey.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "grey16.png")
    cv2.imwrite(str(tmp_path / "colour16.png"), np.asarray(colour)[:, :, ::-1].astype(np.uint16) * 257)
    colour.convert("RGBA").save(tmp_path / "alpha.png")
    exif = Image.Exif()
    exif[Image.ExifTags.Base.Orientation] = 6
    colour.rotate(90, expand=True).save(tmp_path / "sideways.png", exif=exif)
    plain = {"grey": grey.convert("RGB"), "grey16": grey.convert("RGB")}
    for path in tmp_path.iterdir():
        result = liveness.predict(path)
        assert (
            result.outcome in DECISIONS
            and result.score == liveness.predict(plain.get(path.stem, colour)).score
        )


def test_48_megapixels(liveness, tmp_path):
    image = np.full((6000, 8000, 3), 128, np.uint8)
    image[1000:5000, 2000:6000] = cv2.resize(draw_face(0), (4000, 4000))
    cv2.imwrite(str(tmp_path / "large.jpg"), image[:, :, ::-1])
    assert liveness.predict(tmp_path / "large.jpg").outcome in DECISIONS


def test_a_video_has_the_score_that_most_of_its_frames_reach(liveness, pictures):
    video = pictures / "captures/live/0/clip.mp4"
    frames = list(liveness.predict_many(video, every_frame=True, per_frame=True))
    assert [one.frame for one in frames] == list(range(11)) and frames[2].outcome is Outcome.NO_FACE
    median = np.median([one.score or 0 for one in frames])
    assert liveness.predict(video, every_frame=True).score == pytest.approx(median, abs=1e-6)


def test_a_second_person_in_a_third_of_the_frames_refuses_the_video(liveness, pictures, tmp_path):
    two = read_image(pictures / "two.png")
    alone = np.hstack([draw_face(0), read_image(pictures / "wall.png")])
    write_video(tmp_path / "clip.mp4", [alone, two, alone], "h264")
    result = liveness.predict(tmp_path / "clip.mp4")
    assert (result.outcome, result.detail) == (Outcome.SEVERAL_FACES, "2 faces in frame 1")
    assert liveness.predict(tmp_path / "clip.mp4", largest_face=True).scored_frames == 3


def test_an_endless_stream_gives_results(liveness):
    face, tiny, taken = draw_face(0), np.zeros((8, 8, 3), np.uint8), count()
    stream = (tiny if number else face for number in taken)
    assert next(liveness.predict_many(stream)).outcome in DECISIONS
    assert next(taken) < 20


@pytest.mark.slow
def test_memory_does_not_grow_with_a_video(liveness, tmp_path):
    peaks, face = [], draw_face(0)
    for frames in (20, 200):
        write_video(tmp_path / f"{frames}.mp4", [face] * frames, "h264")
        tracemalloc.start()
        assert liveness.predict(tmp_path / f"{frames}.mp4", every_frame=True).scored_frames == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + face.nbytes


def test_real_captures(liveness, real_data):
    found = liveness.predict_many([real_data / name for name in ("video", "photos", "liveness/minivision")])
    results = {os.path.basename(one.input): one for one in found}  # noqa: PTH119
    assert results.pop("two_faces.png").outcome is Outcome.SEVERAL_FACES
    for name in ("LICENSE.txt", "labels.csv"):
        assert results.pop(name).outcome is Outcome.UNREADABLE
    leaving = results.pop("face_noface.mov")
    assert (leaving.outcome, leaving.detail) == (Outcome.NO_FACE, "a face in 3 of 8 frames")
    assert len(results) == 8 and all(one.outcome in DECISIONS for one in results.values())
    upright, turned = results["single_face.mp4"], results["single_face_rotated_derived.mp4"]
    assert turned.scored_frames == 8 and turned.score == pytest.approx(upright.score, abs=0.02)


@pytest.mark.parametrize("name", ["mtcnn", "yunet"])
def test_a_tilted_second_face_counts_and_clutter_does_not(real_data, name):
    detector = shared_detector(name, *(real_data.glob("models/*yunet*.onnx") if name == "yunet" else ()))
    assert len(find_faces(detector, read_image(real_data / "photos/two_faces.png")).people()) == 2
    for file in ("live/live_a_009.jpg", "live/live_a_103.jpg", "attack/screen_a_099.jpg"):
        assert len(find_faces(detector, read_image(real_data / "liveness/visagetrack" / file)).people()) == 1


def test_with_yunet_a_csv_needs_neither_torch_nor_pandas(pictures, real_data, tmp_path):
    model = shutil.copytree(MODELS / "fas", tmp_path / "model")
    weights = shutil.copyfile(next(real_data.glob("models/*yunet*.onnx")), model / "yunet.onnx")
    about = description(model)
    files = about["files"] | {weights.name: weights.stat().st_size}
    edit_description(model, crop=about["crop"] | {"detector": "yunet"}, files=files)
    predict = ["predict", model, pictures / "captures", "--csv", "--runtime", "onnxruntime"]
    imports = tiny.run_cli(*predict, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "cv2" in imports and not {"torch", "pandas"} & set(imports)

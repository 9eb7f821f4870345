import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.demo.writing import write_photo, write_video
from datamodules.faces.images import read_image
from datamodules.faces.quality import Look
from lightning_app.inference import scoring
from lightning_app.inference.api import LivenessModel, Outcome, RecognitionModel
from lightning_app.inference.clips import Clip
from tests.inference.scripted import ANN, BO, MODELS, WALL, beside, blurred, clip, printed, script_networks

FRAMES = {
    "A": beside(ANN),
    "B": beside(BO),
    "a": beside(printed(ANN)),
    "b": beside(printed(BO)),
    "-": beside(WALL),
    "~": beside(blurred(ANN)),
    "2": beside(ANN, BO),
}


@pytest.fixture
def scripted(monkeypatch):
    script_networks(monkeypatch)
    return LivenessModel(MODELS / "fas", threshold=0.5), RecognitionModel(MODELS / "fr", threshold=0.3)


@pytest.fixture
def filmed(tmp_path):
    return lambda letters: clip(tmp_path, [FRAMES[letter] for letter in letters])


@given(st.lists(st.none() | st.sampled_from([0.1, 0.4, 0.5, 0.9]), min_size=1, max_size=12))
def test_a_clips_score_passes_a_threshold_if_most_frames_do(frames):
    seen = Clip()
    usable = [score for score in frames if seen.add(Look(people=int(score is not None)))]
    passed = not seen.refusal() and seen.score(usable) >= 0.5
    assert passed == (sum(score >= 0.5 for score in usable) > len(frames) / 2)


@pytest.mark.parametrize(
    ("letters", "outcome"),
    [
        ("AAaaaaaa", "attack"),
        ("AaAaAaAa", "attack"),
        ("AAAA-aa-", "attack"),
        ("---A----", "no face"),
        ("~~A~~A-A", "retake"),
        ("AA2AAA2A", "several faces"),
    ],
)
def test_most_frames_must_be_live(livefair, scripted, filmed, letters, outcome):
    ran = livefair("predict", MODELS / "fas", filmed(letters), "--threshold", 0.01, "--json")
    assert json.loads(ran.out)[0]["outcome"] == outcome


def test_every_frame_follows_the_same_rule(scripted, filmed):
    liveness, _ = scripted
    video = filmed("aA" * 8)
    assert liveness.predict(video) and not liveness.predict(video, every_frame=True)


@pytest.mark.parametrize("letters", ["AA-AAAAA", "~AAAAAAA", "AAAAA2AA", "AAAaAAAA"])
def test_one_bad_frame_does_not_stop_an_honest_clip(scripted, filmed, letters):
    liveness, identity = scripted
    assert identity.verify(ANN, filmed(letters), liveness=liveness).outcome is Outcome.MATCH


def test_a_model_trained_on_single_frames_looks_at_more(scripted, filmed, tmp_path):
    model = shutil.copytree(MODELS / "fas", tmp_path / "model")
    about = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(about | {"frames": 1}))
    liveness = LivenessModel(model, threshold=0.5)
    assert not liveness.predict(filmed("aaAa")) and liveness.predict(filmed("AA-A"))


@pytest.mark.parametrize("letters", ["AAbbbbbb", "AbAAbAbA", "BBBBAAAA", "AAAAAAAB"])
def test_a_clip_of_two_people_matches_neither(scripted, filmed, letters):
    liveness, identity = scripted
    video = filmed(letters)
    assert identity.embed(video).failure is Outcome.SEVERAL_FACES
    for person in map(identity.embed, (ANN, BO)):
        assert identity.compare(person, person)
        assert not identity.verify(person, video, liveness=liveness, enrolled=True)
    assert not identity.verify(video, ANN, enrolled=True)


def test_a_print_adds_nothing_to_the_identity(scripted, filmed):
    liveness, _ = scripted
    lenient = RecognitionModel(MODELS / "fr", threshold=-0.5)  # it takes the two for one person
    video = filmed("AbAAbAbA")
    assert lenient.verify(BO, video).score > 0.5
    assert lenient.verify(BO, video, liveness=liveness, enrolled=True).score == 0


def test_verify_finds_each_face_once(scripted, monkeypatch):
    liveness, identity = scripted
    searched, find = [], scoring.find_faces
    monkeypatch.setattr(scoring, "find_faces", lambda *given: searched.append(1) or find(*given))
    assert identity.verify(ANN, ANN, liveness=liveness) and len(searched) == 2


@pytest.fixture
def captures(tmp_path):
    """Two of the six live samples are refused, and one of the four attacks has mostly live frames."""
    source = tmp_path / "captures"
    clips = {"live": ["AAAA", "AA-A", "A--A", "A2AA"], "print": ["aaAA", "aaaa", "AAAa"]}
    for kind, takes in clips.items():
        for number, letters in enumerate(takes):
            write_video(source / kind / f"p{number}" / "clip.mp4", [FRAMES[one] for one in letters], "h264")
    write_photo(source / "live/p4/dark.png", ANN // 9)
    write_photo(source / "live/p5/fine.png", ANN)
    write_photo(source / "print/p4/wall.png", WALL)
    return source


def test_calibrate_measures_what_predict_decides(livefair, scripted, captures, tmp_path):
    model, root = shutil.copytree(MODELS / "fas", tmp_path / "model"), tmp_path / "data"
    prepare = ["prepare", "liveness_folder", captures, "--root", root, "--size", 32, "--workers", 1]
    assert livefair(*prepare).status == 0
    calibrated = livefair("calibrate", model, root / "liveness_folder", "--bpcer", 60, "--json")
    [row] = json.loads(calibrated.out)["measurements"]
    live, attacks = (
        [one.accepted for one in LivenessModel(model).predict_many(captures / kind)]
        for kind in ("live", "print")
    )
    assert (row["live"], row["attacks"], row["retakes"]) == (6, 4, 1)
    assert row["bpcer"] == pytest.approx(100 * live.count(False) / 6) and live.count(False) >= 2
    assert row["apcer"] == pytest.approx(100 * np.mean(attacks))
    assert "Retakes" in (model / "README.md").read_text()


@pytest.mark.slow
def test_real_faces(livefair, real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("LIVEFAIR_YUNET", str(next(real_data.glob("models/*yunet*.onnx"))))
    weights = next(real_data.glob("models/*sface*.onnx"))
    assert livefair("import", "sface", "--file", weights, "--out", tmp_path / "sface").status == 0
    identity = RecognitionModel(tmp_path / "sface")

    def view(person, name="smiling_front"):
        return read_image(real_data / f"london/{person:03}/{person:03}_{name}.jpg")

    for person in range(1, 14, 2):
        stored, own = identity.embed(view(person, "neutral_front")), [view(person)] * 7
        assert identity.verify(stored, clip(tmp_path, [*own, view(person, "smiling_right_profile")]))
        assert not identity.verify(stored, clip(tmp_path, [*own, view(person + 1)]))

import html
import json
import shutil
import subprocess
import sys
from itertools import combinations

import pandas as pd
import pytest

from datamodules.faces.quality import Look
from datamodules.store import Store
from lightning_app.inference.api import Embedding, RecognitionModel
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.runtimes import Runtime
from tests import tiny
from tests.inference.exports import edit_description

HOSTILE = '=1+1<script>"\x1b[2J$\\x$'


@pytest.fixture
def audit(livefair, tmp_path):
    def run(model, data, *options, out="audit"):
        outcome = livefair("audit", model, data, "--out", tmp_path / out, "--precision", 32, *options)
        assert outcome.status == 0, outcome.err
        return json.loads((tmp_path / out / "metrics.json").read_text()), outcome.out

    return run


@pytest.fixture
def embedded(monkeypatch):
    """The sizes of the batches that reach a network."""
    sizes, call = [], Runtime.__call__
    monkeypatch.setattr(
        Runtime, "__call__", lambda own, images: sizes.append(len(images)) or call(own, images)
    )
    return sizes


def test_rates_are_those_of_all_pairs_within_each_group(
    audit, livefair, recogniser, people, tmp_path, embedded
):
    results, printed = audit(recogniser, people, "--by", "KIN", "age")
    assert list(results["test_sets"]) == ["people", "people_by_age", "people_by_kin_and_age"]
    assert sum(embedded) == 117

    store, network = Store(people), Runtime(open_model(recogniser), precision="32")
    rows = store.manifest().query("crops > 0")
    vectors = {crop: network(store.image(crop, 32)[None])[0] for crop in rows["first_crop"]}
    for (kin, age), members in rows.groupby(["kin", "age"]):
        pairs = pd.DataFrame(
            (a.subject == b.subject, vectors[a.first_crop] @ vectors[b.first_crop] >= 0.5)
            for a, b in combinations(members.itertuples(), 2)
        )
        matched = 100 * pairs.groupby(0)[1].mean()
        group = results["test_sets"]["people_by_kin_and_age"]["groups"][f"{kin} / {age}"]
        assert (group["fmr"], group["fnmr"]) == pytest.approx((matched[False], 100 - matched[True]))
        assert group["subjects"] == 10

    by_kin, by_age = (results["test_sets"][name]["gaps"]["fmr"] for name in ("people", "people_by_age"))
    assert (by_kin["higher"], by_kin["clear"], by_age["clear"]) == ("twins", True, False)
    page = html.unescape((tmp_path / "audit" / "report.html").read_text())
    assert all(sentence in printed and sentence in page for sentence in results["audit"]["findings"])
    assert page.index('can show is "twins') < page.index("DET") < page.index("<table")
    assert "No face was found in 3 of 120 samples" in printed

    scores = tmp_path / "audit" / "scores" / "test_people.csv"
    evaluated = json.loads(livefair("evaluate", "verification", scores, "--threshold", 0.5, "--json").out)
    assert evaluated["groups"]["twins"]["fmr"] == results["test_sets"]["people"]["groups"]["twins"]["fmr"]
    assert livefair("report", tmp_path / "audit", "--out", tmp_path / "again.html").status == 0
    assert html.unescape((tmp_path / "again.html").read_text()).count("<img") == page.count("<img")


def test_liveness_counts_a_missing_face_once(audit, spoof_detector, captures):
    results, printed = audit(spoof_detector, captures)
    dim = results["test_sets"]["captures"]["groups"]["dim"]
    assert (dim["live"], dim["undetected"], dim["errors"]["live_rejected"]) == (39, 2, 20)
    assert dim["bpcer_with_undetected"] == pytest.approx(100 * 21 / 40)
    assert 'can show is "dim" (by group) for rejected live faces.' in printed
    assert "have no accepted attacks, but the data cannot rule out" in printed


@pytest.mark.parametrize("named", [True, False])
def test_official_pairs_give_the_accuracy(audit, livefair, recogniser, write_people, tmp_path, named):
    data = write_people(tmp_path / "set", official=True, named=named)
    results, printed = audit(recogniser, data, "--by", "kin", "--json")
    evaluated = livefair("evaluate", "verification", tmp_path / "audit" / "scores" / "test_set.csv", "--json")
    assert json.loads(printed)["accuracy"] == results["accuracy"] == json.loads(evaluated.out)["ave"]
    assert results["audit"]["findings"][0].startswith(f"Accuracy is {results['accuracy']:.2f}%")
    assert results["test_sets"]["set_by_kin"]["groups"]["twins"]["impostors"] == (1710 if named else 20)


def test_a_model_without_a_threshold_is_tuned_here_and_compared(
    audit, livefair, recogniser, people, tmp_path
):
    bare = shutil.copytree(recogniser, tmp_path / "bare")
    edit_description(bare, threshold=None)
    results, printed = audit(bare, people, "--by", "kin", out="b")
    assert results["audit"]["target_tuned"] and "target-tuned" in printed
    assert results["test_sets"]["people"]["fmr"] <= 0.1
    own, printed = audit(recogniser, people, "--by", "kin", out="a")
    assert "target-tuned" not in printed
    compared = json.loads(livefair("compare", tmp_path / "a", tmp_path / "b", "--json").out)
    change = compared["test_sets"]["people"]["differences"]["fmr"]
    assert (change["a"], change["b"]) == (
        own["test_sets"]["people"]["fmr"],
        results["test_sets"]["people"]["fmr"],
    )
    assert "target-tuned" in compared["labels"]


def test_liveness_without_a_threshold(audit, spoof_detector, captures, tmp_path):
    bare = shutil.copytree(spoof_detector, tmp_path / "bare")
    edit_description(bare, threshold=None)
    figures = audit(bare, captures)[0]["test_sets"]["captures"]
    assert figures["hter"] == pytest.approx(figures["eer"]) and "target-tuned" in figures["threshold_source"]


def test_calibration_data_is_known_by_content(audit, livefair, recogniser, people, write_people, tmp_path):
    model = shutil.copytree(recogniser, tmp_path / "model")
    assert livefair("calibrate", model, people, "--fmr", 1).status == 0
    assert "calibrated on this data" in audit(model, shutil.copytree(people, tmp_path / "renamed"))[1]
    assert "calibrated on this data" not in audit(model, write_people(tmp_path / "people", people=12))[1]


def test_untidy_hostile_and_tiny_groups(audit, recogniser, write_people, tmp_path):
    def tags(person):
        side = [HOSTILE, "Left", " LEFT", "", "Unknown"][person % 5]
        return {"../side": side, "town": f"t{person // 2}"}

    data = write_people(tmp_path / "set", people=100, tags=tags)
    results, printed = audit(recogniser, data, "--by", "../side", "town")
    sides, towns = results["test_sets"]["set"], results["test_sets"]["set_by_town"]
    assert {name: group["subjects"] for name, group in sides["groups"].items()} == {
        HOSTILE: 20,
        "Left": 40,
        "unknown": 40,
    }
    assert len(towns["groups"]) == 41 and towns["groups"]["(smaller groups)"]["impostors"] == 10 * 9
    assert towns["gaps"] == {"fmr": None, "fnmr": None} and "too small to judge" in printed
    assert "\x1b" not in printed and "<script" not in (tmp_path / "audit" / "report.html").read_text()
    assert ",\"'=1+1" in (tmp_path / "audit" / "scores" / "test_set.csv").read_text()
    assert len(list((tmp_path / "audit" / "scores").iterdir())) == 3


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("gender", "It has: 'age', 'kin', 'subject', 'take'."),
        ("take", "has two images of one person"),
        ("subject", "has two people"),
    ],
)
def test_useless_columns_are_refused_before_scoring(
    livefair, recogniser, people, tmp_path, embedded, column, message
):
    outcome = livefair("audit", recogniser, people, "--by", column, "--out", tmp_path / "audit")
    assert outcome.status == 1 and message in outcome.err
    assert not embedded and not list(tmp_path.iterdir())


def test_only_an_audit_is_replaced(audit, livefair, recogniser, people, tmp_path):
    audit(recogniser, people, "--by", "kin", "age")
    assert "Pass --by with any of: age, kin, take." in audit(recogniser, people)[1]
    scores = tmp_path / "audit" / "scores"
    assert [path.name for path in scores.iterdir()] == ["test_people.csv"]
    (scores / "test_mine.csv").write_text("mine")
    for folder in (tmp_path / "audit", scores, recogniser, people):
        before = sorted(folder.rglob("*"))
        outcome = livefair("audit", recogniser, people, "--out", folder)
        assert outcome.status == 1 and "no part of an audit" in outcome.err
        assert sorted(folder.rglob("*")) == before


def test_neither_torch_nor_lightning_is_imported(recogniser, people, tmp_path):
    arguments = ["audit", str(recogniser), str(people), "--runtime", "onnxruntime", "--out", str(tmp_path)]
    code = f"import sys; from lightning_app.cli import main; assert not main({arguments})\n"
    code += "assert not {'torch', 'lightning'} & set(sys.modules)"
    finished = subprocess.run([sys.executable, "-c", code], cwd=tiny.PROJECT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_retakes_count_as_rejections_except_in_official_pairs(
    audit, recogniser, write_people, tmp_path, monkeypatch
):
    monkeypatch.setattr(Store, "look", lambda store, crop: Look(1, "blurred" if crop == 0 else ""))
    results, printed = audit(recogniser, write_people(tmp_path / "set", official=True), "--by", "kin")
    official, by_kin = results["test_sets"].values()
    assert (official["refused"], official["fnmr"]) == (0, 0)
    assert [group["refused"] for group in by_kin["groups"].values()] == [0, 59]
    assert by_kin["errors"]["false_non_matches"] == 2 and by_kin["without_refused"]["fnmr"] == 0
    assert "59 of 3,540 pairs were refused" in printed


def test_three_people_are_called_too_few(audit, recogniser, write_people, people, tmp_path):
    assert "too few people" in audit(recogniser, write_people(tmp_path / "few", people=3))[1]
    assert "too few people" not in audit(recogniser, people)[1]


def test_an_equalised_model_gets_the_scores_that_it_decides_by(
    audit, livefair, recogniser, write_people, people, tmp_path
):
    model = shutil.copytree(recogniser, tmp_path / "model")
    cohort = write_people(tmp_path / "cohort", people=100, tags=lambda person: {"group": "ab"[person % 2]})
    assert livefair("calibrate", model, cohort, "--fmr", 1, "--equalise").status == 0
    audit(model, people)
    store, network = Store(people), Runtime(open_model(model), precision="32")
    crops = store.manifest().set_index("sample")["first_crop"]
    row = pd.read_csv(tmp_path / "audit" / "scores" / "test_people.csv").query("label == 1").iloc[0]
    vectors = [network(store.image(crops[name], 32)[None])[0] for name in row[["sample", "sample_b"]]]
    decided = RecognitionModel(model, precision="32").compare(*(Embedding("", vector) for vector in vectors))
    assert row["score"] == pytest.approx(decided.score, abs=1e-5)
    assert row["score"] != pytest.approx(vectors[0] @ vectors[1], abs=1e-4)

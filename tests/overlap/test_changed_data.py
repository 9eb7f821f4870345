"""Runs and results after their data has been added to or corrected."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from tests import tiny
from tests.inference.exports import description
from tests.overlap.own_data import GUESTS, STAFF, write_captures, write_photos
from tests.released.stored import RELEASED

NEWCOMERS = [f"new{n}" for n in range(25)]


def people_in(scores):
    return set(pd.read_csv(scores).filter(like="subject").stack())


def roles(model):
    return [row["role"] for row in description(Path(model))["measurements"]]


def test_a_liveness_run_is_tested_and_exported_after_people_are_added(copied, livefair, data, run):
    trained = set(STAFF) - people_in(Run(run).dev_scores)
    copies = {f"twin{n}": who for n, who in enumerate(sorted(trained))}
    write_captures(data / "office", [*STAFF, *NEWCOMERS, *copies], looks=copies)
    assert livefair("test", run).status == 0
    dev = people_in(Run(run).dev_scores)
    assert len(dev) == 9 and dev.isdisjoint([*trained, *copies])
    assert livefair("export", run, "--out", "again").status == 0
    assert roles("again") == ["dev", "test"]


def test_a_recognition_run_is_tested_after_people_are_added(fit, livefair, data, run):
    write_photos(data / "a", NEWCOMERS)
    assert fit("fr", "a", "a").status == 0
    trained = set(TrainedRun.find(run).checkpoint.about.training_subjects["a"])
    write_photos(data / "a", [*NEWCOMERS, *STAFF, *GUESTS])
    assert livefair("test", run).status == 0
    dev, tested = people_in(Run(run).dev_scores), people_in(Run(run).test_scores("a"))
    assert (len(dev), len(tested), len(dev | tested | trained)) == (5, 13, 18 + len(trained))


def test_corrected_labels_reach_every_output(copied, fit, livefair, data, run):
    write_captures(data / "door", NEWCOMERS[:3])
    assert fit("fas", "office", "door", name="newer").status == 0
    assert "Out of date" not in livefair("report", run, "--tsne_points", 0).err
    written = (run / "metrics.json").stat().st_mtime_ns
    assert livefair("test").status == 0 and (run / "metrics.json").stat().st_mtime_ns == written
    before = Run(run).results.test_sets["gate"]["auc"]

    write_captures(data / "gate", GUESTS, inverted=GUESTS)
    assert livefair("report", run, "--tsne_points", 0).status == 0
    assert "Out of date" in (run / "report.html").read_text()
    assert livefair("export", run, "--out", "again").status == 0
    assert description(Path("again"))["measurements"][1]["auc"] == pytest.approx(100 - before)
    results = {one["run"]: one for one in json.loads(livefair("test", "--json").out)["runs"]}
    assert results["run"]["test_sets"]["gate"]["auc"] == pytest.approx(100 - before) != before

    shutil.rmtree(data / "gate")
    assert "saved figures" in " ".join(livefair("test").out.split())


def test_a_version_1_result_is_checked_by_its_score_files(livefair, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "v1"))
    report = ["report", "runs/fas", "runs/fr", "--tsne_points", 0, "--root", "data"]
    assert "Out of date" not in livefair(*report).err
    rows = pd.read_parquet("data/street/manifest.parquet")
    rows.loc[0, ["label", "attack"]] = "attack", "mask"
    rows.to_parquet("data/street/manifest.parquet")
    warnings = livefair(*report).err
    assert "fas: Out of date" in warnings and "fr: Out of date" not in warnings


@pytest.mark.slow
def test_a_study_scores_again_and_never_mixes(livefair, data, tmp_path):
    (tmp_path / "s.yaml").write_text("config: fas_ocim.yaml\nvariants: {one: {}}\n")
    lists = ["--data.train", "[office]", "--data.test", "[gate]", "--trainer.max_steps", 2]
    line = ["ablate", tmp_path / "s.yaml", "--config", tiny.CONFIGS["fas"], "--root", data, *lists]
    line += ["--out", tmp_path / "study", "--json"]

    def auc():
        return json.loads(livefair(*line).out)["rows"][0]["figures"]["auc"]["mean"]

    write_captures(data / "office", STAFF)
    write_captures(data / "gate", GUESTS)
    before = auc()
    write_captures(data / "gate", GUESTS, inverted=GUESTS)
    assert auc() == pytest.approx(100 - before) != before
    write_captures(data / "gate", STAFF)
    assert "too good" in livefair(*line).err
    write_captures(data / "gate", GUESTS)
    write_captures(data / "office", STAFF, inverted=STAFF)
    assert "differed, in content" in livefair(*line).err

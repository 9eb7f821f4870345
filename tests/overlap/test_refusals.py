"""What a model learns from is never what it is judged on."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_video
from datamodules.fingerprints import Samples
from datamodules.protocols.selection import Pool
from datamodules.store import Store
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from tests import tiny
from tests.overlap.own_data import GUESTS, SPLITS, STAFF, SWAPPED, write_captures, write_photos
from tests.released.stored import RELEASED

PEOPLE = [f"person{n}" for n in range(18)]


def refused(outcome, *texts):
    return outcome.status == 1 and all(text in outcome.err for text in ("too good", *texts))


@pytest.mark.parametrize(("task", "write"), [("fas", write_captures), ("fr", write_photos)])
@pytest.mark.parametrize("others", [PEOPLE, GUESTS], ids=["a second name", "one renamed person"])
def test_the_same_pictures_in_another_dataset(fit, data, run, task, write, others):
    write(data / "a", PEOPLE)
    write(data / "b", others, looks={"guest2": "person5"})
    assert refused(fit(task, "a", "b"), "'guest2/0." if others is GUESTS else "/0.", "data of a ('person")
    assert not run.exists()


@pytest.mark.parametrize(("copy", "role"), [("staff4", "dev"), ("staff8", "test")])
def test_the_same_files_in_two_splits(fit, data, copy, role):
    write_captures(data / "a", STAFF, SPLITS, looks={copy: "staff0"})
    assert refused(fit("fas", "a", "a"), f"{role} data of a ('{copy}/0.avi'", "'staff0/0.avi'")


@pytest.mark.parametrize(("task", "write"), [("fas", write_captures), ("fr", write_photos)])
def test_copies_across_a_split_that_livefair_chose(fit, data, task, write):
    write(data / "a", PEOPLE, looks=dict.fromkeys(PEOPLE, "person0"))
    assert refused(fit(task, "a", None), "dev data of a")


@pytest.mark.parametrize("named", [True, False], ids=["renamed subjects", "no subjects"])
def test_splits_that_were_swapped_after_training(fit, livefair, data, run, tmp_path, named):
    write_captures(data / "a", STAFF, SPLITS, named=named)
    assert fit("fas", "a", "a").status == 0
    renamed = {f"new{who}": who for who in STAFF}
    splits = {new: SWAPPED[who] for new, who in renamed.items()}
    write_captures(data / "a", renamed, splits, looks=renamed, named=named)
    for command in (["test", run], ["export", run, "--out", tmp_path / "model"], ["fit", "--resume", run]):
        assert refused(livefair(*command), "was trained on 8 of the 8 test samples", "'newstaff0/0.avi'")


@pytest.mark.parametrize(
    "change", [{"inverted": STAFF}, {"inverted": ["staff1"]}, {"looks": {"staff1": "x"}}]
)
def test_a_resume_on_other_labels_or_pictures(copied, livefair, data, run, change):
    write_captures(data / "office", STAFF, **change)
    outcome = livefair("fit", "--resume", run, "--trainer.max_steps", 3)
    assert outcome.status == 1 and "samples or labels" in outcome.err and Run(run).tested


def test_another_protocols_name_is_not_put_on_the_results(copied, livefair, data, run):
    write_captures(data / "other", PEOPLE)
    assert "misnamed" in livefair("test", run, "--data.train", "[other]").err


def test_the_dev_people_cannot_become_the_test_set(copied, livefair, data, run):
    dev = set(pd.read_csv(Run(run).dev_scores)["subject"])
    write_captures(data / "gate", dev)
    write_captures(data / "office", [*set(STAFF) - dev, *PEOPLE])
    assert refused(livefair("test", run), "had in its dev set")


@pytest.mark.parametrize("digests", [True, False], ids=["renamed", "as version 1 prepared them"])
def test_a_video_is_known_whichever_frames_were_kept(livefair, data, tmp_path, digests):
    (source := tmp_path / "source").mkdir()
    for person, kind in enumerate(["live", "print"]):
        write_video(source / kind / f"p{person}/a.mp4", [draw_face(person, n) for n in range(4)], "h264")
    prepare = ["prepare", "liveness_folder", source, "--root", data, "--workers", 1]
    assert livefair(*prepare, "--name", "a", "--frames", 1).status == 0
    if digests:
        (source / "live/p0").rename(source / "live/other")
    else:
        manifest = data / "a/manifest.parquet"
        pd.read_parquet(manifest).drop(columns="file_digest").to_parquet(manifest)
    assert livefair(*prepare, "--name", "b", "--frames", 2).status == 0
    a, b = Store(data / "a"), Store(data / "b")
    assert not set(a.crop_digests) & set(b.crop_digests)
    known = Samples(Pool(a, a.manifest())).fingerprints("training")
    assert Samples(Pool(b, b.manifest())).copies_of(known).all()
    lists = ["--data.train", "[a]", "--data.dev", "[b]"]
    assert refused(livefair(*tiny.fit_arguments("fas", data, tmp_path / "run", *lists)), "dev data of b")


@pytest.mark.parametrize("rfw_first", [True, False])
def test_people_that_benchmarks_share(fit, livefair, data, run, rfw_first):
    names = [f"m.{n:02}" for n in range(24)]
    shared, copy = names[12:15], {"m.20": "m.00"}
    write_photos(data / "bupt_balancedface", names[:15], dataset="bupt_balancedface")
    looks = {who: f"other {who}" for who in shared} | copy
    write_photos(data / ("rfw" if rfw_first else "later"), names[12:], looks, dataset="rfw")
    outcome = fit("fr", "bupt_balancedface", None)
    assert outcome.status == 0 and ("left out of training" in outcome.err) == rfw_first
    trained = TrainedRun.find(run).checkpoint.about.training_subjects["bupt_balancedface"]
    assert {*shared, "m.00"}.isdisjoint(trained) == rfw_first
    if not rfw_first:
        (data / "later").rename(data / "rfw")
    assert livefair("fit", "--resume", run, "--trainer.max_steps", 3).status == 0
    assert livefair("test", run).status == 0
    results = Run(run).results
    notes = " ".join([*results.notes, *results.test_sets["rfw"]["notes"]])
    assert ("left out of training" if rfw_first else "optimistic") in notes and "m.1" not in notes


def test_an_official_protocol_runs_without_its_duplicates(livefair, data, run):
    for dataset in ("msu_mfsd", "replay_attack", "casia_fasd"):
        people = [f"{dataset}{n}" for n in range(6)]
        looks = {"casia_fasd0": "msu_mfsd0"}
        write_captures(data / dataset, people, dict.fromkeys(people, "train"), looks=looks, dataset=dataset)
    outcome = livefair(*tiny.fit_arguments("fas", data, run, "--data.protocol", "MI-C"))
    assert outcome.status == 0 and "2 samples of msu_mfsd were left out" in outcome.err
    [results] = json.loads(livefair("test", run, "--json").out)["runs"]
    assert len(pd.read_csv(Run(run).test_scores("casia_fasd"))) == 12
    assert "learnt from" not in str(results["test_sets"]["casia_fasd"]["notes"])


def test_a_version_1_run_knows_its_training_data_under_another_name(livefair, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "v1"))
    shutil.rmtree("data/street")
    shutil.copytree("data/office", "data/street")
    assert refused(livefair("test", "runs/fas"), "was trained on")


def test_digests_are_made_once_and_follow_the_crops(data, monkeypatch):
    write_captures(data / "a", STAFF)
    write_captures(data / "b", [f"other{n}" for n in range(10)])
    a, b = Store(data / "a").crop_digests, Store(data / "b").crop_digests
    assert len({*a, *b}) == 80
    for damage in (lambda kept: kept.unlink(), lambda kept: kept.write_bytes(b.tobytes())):
        damage(data / "a/crops-00000.digests")
        np.testing.assert_array_equal(Store(data / "a").crop_digests, a)
    monkeypatch.delattr("datamodules.digests._digests_of")
    np.testing.assert_array_equal(Store(data / "a").crop_digests, a)

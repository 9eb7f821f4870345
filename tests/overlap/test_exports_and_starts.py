"""What an export keeps of its training data, and what `fit --init` carries over."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from datamodules.errors import DataError
from datamodules.fingerprints import publishable
from datamodules.overlap import require_unseen
from datamodules.protocols.selection import Pool
from datamodules.store import Store
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from tests.overlap.own_data import SPLITS, STAFF, write_captures
from tests.released.stored import RELEASED

OTHERS = [f"other{n}" for n in range(10)]
STILL = ("--model.learning_rate", 0)


def test_an_exports_fingerprints_do_not_depend_on_any_name(fit, livefair, data, run, monkeypatch):
    graphs, files = [], []
    for people in (STAFF, OTHERS):
        looks = dict(zip(people, STAFF, strict=True))
        write_captures(data / "a", people, {who: SPLITS[looks[who]] for who in people}, looks=looks)
        assert fit("fas", "a", None, name=people[0]).status == 0
        model = run.with_name(f"model{len(files)}")
        assert livefair("export", run.with_name(people[0]), "--out", model).status == 0
        graphs.append(model / "model.onnx")
        files.append((model / "fingerprints.bin").read_bytes())
        monkeypatch.setattr(
            "lightning_app.export.network_files.write_onnx",
            lambda *given: shutil.copyfile(graphs[0], given[-1]),
        )
    assert files[0] == files[1]


@pytest.mark.parametrize(("command", "options"), [("calibrate", ["--apcer", 50]), ("audit", [])])
def test_renamed_training_pictures_are_refused(copied, livefair, data, command, options):
    write_captures(data / "new", [*OTHERS, "alias"], looks={"alias": "staff0", "other0": "staff1"})
    outcome = livefair(command, "model", data / "new", *options)
    assert outcome.status == 1 and "was trained on" in outcome.err and "/0.avi'" in outcome.err


@pytest.mark.parametrize("start", ["runs/run", "model"])
def test_what_the_earlier_model_saw_stays_out_of_dev_and_test(copied, fit, livefair, data, run, start):
    trained = set(STAFF) - set(pd.read_csv(Run(run).dev_scores)["subject"])
    copies = {f"twin{n}": who for n, who in enumerate(sorted(trained))}
    shutil.rmtree(data / "office")
    write_captures(data / "twins", copies, looks=copies)
    write_captures(data / "mixed", [*copies, *OTHERS[:4]], looks=copies)
    write_captures(data / "fresh", OTHERS)
    init = ("--init", start, *STILL)
    assert "was trained on" in fit("fas", "fresh", "twins", *init, name="no").err
    assert "was trained on" in fit("fas", "fresh", None, *init, "--data.dev", "[twins]", name="no").err
    assert "too many of the people" in fit("fas", "twins", None, *init, name="no").err

    assert fit("fas", "mixed", "gate", *init, name="mixed").status == 0
    assert livefair("fit", "--resume", "runs/mixed", "--trainer.max_steps", 3).status == 0
    assert livefair("test", "runs/mixed").status == 0
    assert set(pd.read_csv("runs/mixed/scores/dev.csv")["subject"]) <= set(OTHERS)

    assert fit("fas", "fresh", "gate", *init, name="later").status == 0
    assert "was trained on" in livefair("test", "runs/later", "--data.test", "[twins]").err


@pytest.mark.slow
def test_the_later_export_knows_the_earlier_training_data(shipped, fit, livefair, data, run, tmp_path):
    write_captures(data / "fresh", OTHERS)
    assert fit("fas", "fresh", None, "--init", shipped / "model").status == 0
    assert livefair("export", run, "--out", tmp_path / "later").status == 0
    outcome = livefair("calibrate", tmp_path / "later", shipped / "data/office", "--apcer", 50)
    assert "was trained on" in outcome.err


@pytest.mark.parametrize("start", ["runs/fas", "models/fas"])
def test_a_start_from_version_1(fit, data, run, tmp_path, monkeypatch, start):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data / "office", data / "renamed")
    assert "was trained on" in fit("fas", "street", "renamed", "--init", start).err
    assert fit("fas", "street", None, "--init", start).status == 0
    exported, store = publishable(TrainedRun.find(run).seen()), Store(Path("data/renamed"))
    assert not any(one.salt or len(one.names) for one in exported)
    with pytest.raises(DataError, match="was trained on"):
        require_unseen(exported, Pool(store, store.manifest()), "calibration")

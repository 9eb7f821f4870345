import json
from pathlib import Path

import pytest

from datamodules.demo.datasets import DATASETS
from datamodules.store import Store
from lightning_app.runs.folder import Run


@pytest.mark.parametrize("mine", ["demo", "demo/notes.txt", "demo/runs/liveness/run.json"])
def test_a_place_that_is_not_the_demos_is_refused_untouched(mine, tmp_path, monkeypatch, livefair):
    monkeypatch.chdir(tmp_path)
    Path(mine).parent.mkdir(parents=True, exist_ok=True)
    Path(mine).write_text("mine")
    outcome = livefair("demo")
    assert outcome.status == 1
    assert "--out" in outcome.err
    assert [path for path in Path().rglob("*") if path.is_file()] == [Path(mine)]
    assert Path(mine).read_text() == "mine"


@pytest.mark.slow
def test_the_demo_trains_models_that_work_and_can_be_run_again(tmp_path, monkeypatch, livefair):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "offline")  # anything but "disabled" would leave a wandb folder
    out = Path("my demo")
    first = livefair("demo", "--out", out)
    assert first.status == 0, first.err
    assert first.out.splitlines()[-1] == f"Report: {out / 'report.html'}"
    assert "synthetic" in (out / "report.html").read_text(encoding="utf-8")
    assert list(Path().iterdir()) == [out]
    assert not list(out.rglob("wandb"))

    for name in DATASETS:
        store = Store(out / "data" / name)
        assert store.synthetic
        assert (store.manifest()["crops"] > 0).all()
    for task, test_set in (("liveness", "oulu_npu"), ("recognition", "identities")):
        results = Run(out / "runs" / task).results
        assert results.synthetic
        assert results.test_sets[test_set]["auc"] > 95
    assert "partial_attacks" in first.out

    models, samples = out / "models", out / "samples"
    decided = livefair("predict", models / "liveness", samples / "live.jpg", samples / "attack.jpg", "--json")
    assert [one["outcome"] for one in json.loads(decided.out)] == ["live", "attack"]
    for other, expected in (("person_a_2.jpg", "match"), ("person_b.jpg", "no match")):
        pair = (samples / "person_a_1.jpg", samples / other)
        assert (
            json.loads(livefair("verify", models / "recognition", *pair, "--json").out)["outcome"] == expected
        )

    mine = [out / folder / "mine.txt" for folder in ("", "data", "runs/liveness", "models/liveness")]
    for path in mine:
        path.write_text("mine")
    second = livefair("demo", "--out", out)
    assert (second.status, second.out) == (0, first.out)
    assert all(path.exists() for path in mine)

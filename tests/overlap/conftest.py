import shutil

import pytest

from lightning_app.cli import main
from tests import tiny
from tests.overlap.own_data import GUESTS, STAFF, write_captures

BRIEFLY = ("--trainer.max_steps", 2)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "runs" / "run"


@pytest.fixture
def fit(livefair, data, run):
    def fit(task, train, test, *more, name=run.name):
        lists = ["--data.train", f"[{train}]", "--data.test", f"[{test}]" if test else "null"]
        return livefair(*tiny.fit_arguments(task, data, run.with_name(name), *BRIEFLY, *lists, *more))

    return fit


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    """`data`, `runs/run` and `model`: trained on `office`, tested on `gate`, and exported."""
    folder = tmp_path_factory.mktemp("shipped")
    write_captures(folder / "data/office", STAFF)
    write_captures(folder / "data/gate", GUESTS)
    run, lists = folder / "runs/run", ["--data.train", "[office]", "--data.test", "[gate]"]
    assert main(tiny.fit_arguments("fas", folder / "data", run, *BRIEFLY, *lists)) == 0
    assert main(["test", str(run), "--trainer.accelerator", "cpu"]) == 0
    assert main(["export", str(run), "--out", str(folder / "model")]) == 0
    return folder


@pytest.fixture
def copied(shipped, tmp_path, monkeypatch):
    """A copy of `shipped` as the current folder. Exports of its weights reuse the traced graph."""
    shutil.copytree(shipped, tmp_path, dirs_exist_ok=True)
    config = tmp_path / "runs/run/config.yaml"
    config.write_text(config.read_text().replace(str(shipped), str(tmp_path)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "lightning_app.export.network_files.write_onnx",
        lambda network, size, path: shutil.copyfile(shipped / "model/model.onnx", path),
    )

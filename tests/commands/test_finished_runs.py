"""Nothing that a finished run holds is lost or mislabelled."""

import json
import shutil

import pytest

from lightning_app.runs.folder import Run
from tests import tiny
from tests.overlap.own_data import GUESTS, write_captures


@pytest.fixture
def run(fas_run, tmp_path):
    return Run(shutil.copytree(fas_run, tmp_path / "run"))


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("more", [(), ("--model.sc_weight", 0)])
@pytest.mark.parametrize("gone", ["last.ckpt", "*.ckpt"])
def test_without_its_last_checkpoint_it_is_not_started_again(livefair, run, gone, more):
    for path in run.last_checkpoint.parent.glob(gone):
        path.unlink()
    before = files_of(run.folder)
    outcome = livefair("fit", "--resume", run.folder, *more)
    assert outcome.status == 1 and "last.ckpt" in outcome.err
    assert files_of(run.folder) == before


def test_resuming_keeps_its_results_until_the_weights_change(livefair, run):
    before = run.results
    assert livefair("fit", "--resume", run.folder).status == 0
    assert run.results == before and run.record.finished
    assert livefair("fit", "--resume", run.folder, "--trainer.max_epochs", 11).status == 0
    assert not run.tested


def test_a_users_config_in_the_folder_is_not_overwritten(livefair, tiny_root, tmp_path):
    (folder := tmp_path / "exp").mkdir()
    config = shutil.copyfile(tiny.CONFIGS["fas"], folder / "config.yaml")
    outcome = livefair("fit", "--resume", folder, "--config", config, "--data.root", tiny_root)
    assert outcome.status == 1 and "is taken" in outcome.err
    assert files_of(folder) == {config: tiny.CONFIGS["fas"].read_bytes()}


def test_real_test_data_is_not_called_synthetic(livefair, run, tmp_path):
    write_captures(tmp_path / "real", GUESTS)
    line = ["test", run.folder, "--data.test", f"[{tmp_path / 'real'}]"]
    [results] = json.loads(livefair(*line, "--json").out)["runs"]
    assert (results["synthetic"], results["trained_on_synthetic"]) == (False, True)
    table = " ".join(livefair(*line).out.split())
    assert "trained on synthetic data" in table and "say nothing about real faces" not in table
